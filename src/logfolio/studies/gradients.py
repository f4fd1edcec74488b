"""What large gradients do to each method, as the floor r on relatives goes to 0."""

import math
from collections.abc import Callable
from functools import partial
from typing import TYPE_CHECKING

import pandas as pd

from logfolio import markets
from logfolio.data.market import Market
from logfolio.learning.catalogue import strategy as as_strategy
from logfolio.learning.grids import Grids
from logfolio.learning.strategy import Strategy
from logfolio.results.backtest import backtest
from logfolio.results.result import Result
from logfolio.studies.linearising import linearised_regret
from logfolio.studies.outcome import Study, legend, scale_for, style, tabulated
from logfolio.studies.progress import Progress, counted, silent
from logfolio.studies.trials import (
    bound_of,
    checked_market,
    exponent,
    floor_of,
    horizons,
    labelled,
    named,
    regret_of,
    sizes,
)
from logfolio.studies.worst_case import affordable_trials, worst_case

if TYPE_CHECKING:
    from matplotlib.figure import Figure

type Methods = Callable[[float], dict[str, Strategy]]
"""Gives the strategies by label for a floor, which some of them are told."""

FLOORS = (0.5, 0.1, 1e-2, 1e-4, 1e-8)
TRAP_FLOOR = 0.5
SHARE = 0.04
"""Of a full search's trials, what each of the many searches here gets."""
METHODS = {
    "linear-ftl": "linear-ftl",
    "eg": "eg",
    "eg (told r)": "eg:r={floor},tuned=true",
    "eg:least=0.02": "eg:least=0.02",
    "ogd": "ogd",
    "ogd:least=0.02": "ogd:least=0.02",
    "ons": "ons",
    "ons (told r)": "ons:r={floor}",
    "adahedge": "adahedge",
    "eg-tilde": "eg-tilde",
    "soft-bayes": "soft-bayes",
    "lb-omd": "lb-omd",
    "lb-ftrl": "lb-ftrl",
    "vb-ftrl": "vb-ftrl",
}


def run(
    *,
    strategies: Grids | None = None,
    market: Market | None = None,
    assets: int | None = None,
    periods: int | None = None,
    seed: int | None = None,
    trials: int | None = None,
    progress: Progress = silent,
) -> Study:
    """Worst regret as the floor r falls, and regret on the follow-the-leader trap.

    The markets have 3 `assets` and 4,000 `periods`, and each search has `trials`: by default up
    to 120. With a `market` it is instead the regret, linearised regret and bound on that.
    """
    own = None if strategies is None else labelled(strategies)
    methods: Methods = _usual_methods if own is None else lambda floor: own
    if market is not None:
        checked_market(market, assets=assets, periods=periods, seed=seed, trials=trials)
        return _on_market(methods, market, progress)
    assets, periods, seed = sizes(assets, periods, seed, (3, 4000), shortest=64)
    cases = [(label, one, floor) for floor in FLOORS for label, one in methods(floor).items()]
    cells: dict[str, dict[str, dict[str, float]]] = {}
    for label, strategy, floor in counted(progress, "searches", cases):
        budget = affordable_trials(strategy, periods, assets, SHARE) if trials is None else trials
        found = worst_case(strategy, periods, assets, floor=floor, seed=seed, trials=budget)
        cells.setdefault(label, {})[f"r={floor:g}"] = _row(found.result)
    regrets, bounds, linear = (
        tabulated(
            "strategy", {k: {r: c[figure] for r, c in row.items()} for k, row in cells.items()}
        )
        for figure in ("regret", "bound", "linearised")
    )
    trap = _trap(methods(TRAP_FLOOR), periods, progress)
    uniform = worst_case("crp", periods, assets, floor=FLOORS[-1], trials=0).regret
    return Study(
        "gradients",
        f"Regret as gradients grow: {assets} assets, {periods:,} periods",
        {"assets": assets, "periods": periods, "seed": seed},
        {
            "Worst regret on hard markets with the floor r": regrets,
            "The proven bound on each of those runs": bounds.dropna(how="all"),
            "Linearised regret on each of those runs": linear,
            f"Regret on the two-asset leader trap with r = {TRAP_FLOOR}, as T^p": trap,
        },
        _findings(regrets, trap, uniform),
        partial(_draw, regrets, trap, horizons(periods)),
    )


def _usual_methods(floor: float) -> dict[str, Strategy]:
    """No method can be told a floor that is all but 0."""
    specs = {label: spec for label, spec in METHODS.items() if floor > 1e-100 or "{" not in spec}
    return {label: as_strategy(spec.format(floor=floor)) for label, spec in specs.items()}


def _row(result: Result) -> dict[str, float]:
    return {
        "regret": regret_of(result),
        "linearised": linearised_regret(result),
        "bound": bound_of(result),
    }


def _on_market(methods: Methods, market: Market, progress: Progress) -> Study:
    floor = floor_of(market)
    chosen = methods(floor)
    rows = {k: _row(backtest(chosen[k], market)) for k in counted(progress, "backtests", chosen)}
    table = tabulated("strategy", rows)
    return Study(
        "gradients",
        f"Regret and its linearisation on {market.name}",
        {"assets": market.n_assets, "periods": market.periods, "floor": floor},
        {"Regret, linearised regret, and the proven bound on regret": table},
        (
            f"This market's floor is r = {floor:.4g}. A method that is told it has looked ahead.",
            f"Linearising more than doubles the regret of: "
            f"{named((table['linearised'] > 2 * table['regret']) & (table['regret'] > 0))}. "
            f"Ruined: {named(table['regret'] == math.inf)}.",
        ),
        partial(_draw_market, table),
    )


def _trap(methods: dict[str, Strategy], periods: int, progress: Progress) -> pd.DataFrame:
    lengths = horizons(periods)
    traps = {f"T={length}": markets.leader_trap(length, floor=TRAP_FLOOR) for length in lengths}
    rows = {}
    for label in counted(progress, "the leader trap", methods):
        regrets = {key: regret_of(backtest(methods[label], trap)) for key, trap in traps.items()}
        rows[label] = {**regrets, "p": exponent(lengths, list(regrets.values()))}
    return tabulated("strategy", rows)


def _findings(regrets: pd.DataFrame, trap: pd.DataFrame, uniform: float) -> tuple[str, ...]:
    last = regrets.iloc[:, -1]
    rise = last / regrets.iloc[:, 2]
    span = f"From r = {FLOORS[2]:g} to {FLOORS[-1]:g}"
    frozen = abs(last / uniform - 1) < 0.01
    return (
        f"On the trap regret grows faster than T^0.9 for: {named(trap['p'] > 0.9)}.",
        f"{span} worst regret more than doubles for: {named(rise > 2)}.",
        f"{span} it rises by less than a quarter for: {named((rise < 1.25) & ~frozen)}.",
        f"Uniform weights, which never learn, have worst regret {uniform:,.0f} at the least r. "
        f"Within 1% of that: {named(frozen)}. "
        f"Worse: {named((last > uniform) & ~frozen)}.",
    )


def _draw(regrets: pd.DataFrame, trap: pd.DataFrame, lengths: list[int], figure: "Figure") -> None:
    left, right = figure.subplots(1, 2, width_ratios=[3, 2])
    for position, label in enumerate(regrets.index):
        left.semilogx(FLOORS, regrets.loc[label], lw=1, label=label, **style(position))
        right.semilogx(lengths, trap.loc[label].iloc[:-1], lw=1, **style(position))
    left.invert_xaxis()
    left.set(xlabel="floor r", ylabel="worst regret found", yscale=scale_for(regrets))
    right.set(
        xlabel="periods", ylabel="regret on the leader trap", yscale=scale_for(trap.iloc[:, :-1])
    )
    right.minorticks_off()
    right.set_xticks(lengths, [f"{length:,}" for length in lengths])
    legend(figure, left)


def _draw_market(table: pd.DataFrame, figure: "Figure") -> None:
    axes = figure.subplots()
    axes.set_xscale("symlog")  # Regret can be negative, and a bound enormous.
    for position, column in enumerate(table.columns):
        axes.plot(table[column], range(len(table)), ls="", label=column, **style(position))
    axes.set_yticks(range(len(table)), table.index, parse_math=False)
    axes.set(xlabel="log wealth")
    axes.invert_yaxis()
    legend(figure, axes)
