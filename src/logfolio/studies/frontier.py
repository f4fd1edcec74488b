"""Table 1 of the open-problem paper, measured: regret against running time."""

import math
import time
from functools import partial
from typing import TYPE_CHECKING, Any

import pandas as pd

from logfolio import markets
from logfolio.bounds import cover_bound, minimax_regret
from logfolio.core.parameters import number, whole
from logfolio.learning.grids import Grids
from logfolio.learning.strategy import Strategy
from logfolio.studies.outcome import Study, legend, scale_for, style, tabulated
from logfolio.studies.progress import Progress, counted, silent
from logfolio.studies.trials import bound_of, exponent, horizons, labelled, named
from logfolio.studies.worst_case import WorstCase, affordable_trials, worst_case

if TYPE_CHECKING:
    from matplotlib.figure import Figure

METHODS = (
    "universal",
    "ons:r={floor}",
    "exp-concave-ftl",
    "eg:r={floor},tuned=true",
    "adahedge",
    "ogd",
    "eg-tilde",
    "soft-bayes",
    "lb-omd",
    "ada-barrons",
    "bisons",
    "lb-ftrl",
    "lb-ftrl:tuned=true",
    "vb-ftrl",
)
"""Each method with a guarantee, in the setting that its theorem covers."""
SHARE = 0.05
"""Of a full search's trials, what each of the many searches here gets."""


def run(
    *,
    strategies: Grids | None = None,
    assets: int = 3,
    periods: int = 2000,
    floor: float = 0.1,
    seed: int = 0,
    trials: int | None = None,
    progress: Progress = silent,
) -> Study:
    """The worst regret that a search finds for each strategy, its bound, growth and speed.

    The default `strategies` are those with a guarantee, and are told `floor` if they assume one.
    All markets keep that promise, but for one table. Each search has `trials`: by default 150,
    or fewer for a slow strategy.
    """
    assets, periods = whole("assets", assets, at_least=2), whole("periods", periods, at_least=64)
    floor = number("floor", floor, at_least=0 if strategies else 1e-12, at_most=0.5)
    seed = whole("seed", seed, at_least=0)
    chosen = labelled(
        [m.format(floor=floor) for m in METHODS] if strategies is None else strategies
    )
    # Growth in d is measured at the middle length, which keeps the sampled runs short.
    lengths, widths = horizons(periods), [assets, 2 * assets, 4 * assets]
    by_length = {f"T={length}": (length, assets, floor) for length in lengths}
    by_width = {f"d={width}": (lengths[1], width, floor) for width in widths}
    shapes = dict.fromkeys([*by_length.values(), *by_width.values(), (periods, assets, 0.0)])
    found: dict[tuple[str, tuple[int, int, float]], dict[str, Any]] = {}
    for key in counted(progress, "searches", [(label, s) for label in chosen for s in shapes]):
        strategy, (length, width, least) = chosen[key[0]], key[1]
        budget = affordable_trials(strategy, length, width, SHARE) if trials is None else trials
        found[key] = _row(
            worst_case(strategy, length, width, floor=least, seed=seed, trials=budget)
        )

    floored, free = (
        tabulated("strategy", {label: found[label, (periods, assets, least)] for label in chosen})
        for least in (floor, 0.0)
    )
    against_t, against_d = (
        tabulated(
            "strategy",
            {label: {k: found[label, s]["regret"] for k, s in by.items()} for label in chosen},
        )
        for by in (by_length, by_width)
    )
    growth = tabulated(
        "strategy",
        {
            label: {
                "p": exponent(lengths, against_t.loc[label]),
                "q": exponent(widths, against_d.loc[label]),
                **{
                    f"us, d={d}": _microseconds(chosen[label], periods, d, seed)
                    for d in widths[::2]
                },
            }
            for label in counted(progress, "timing", chosen)
        },
    )
    minimax, cover = minimax_regret(periods, assets), cover_bound(periods, assets) or 0.0
    panels = [("periods", lengths, against_t), ("assets", widths, against_d)]
    return Study(
        "frontier",
        f"Regret against running time: {assets} assets, {periods:,} periods",
        {"assets": assets, "periods": periods, "floor": floor, "seed": seed, "minimax": minimax},
        {
            f"Worst regret with the floor r = {floor:g}": floored,
            "Worst regret without a floor": free.assign(minimax=minimax),
            "With the floor: regret as T^p and d^q, and microseconds per period": growth,
            f"With the floor: regret against T, for {assets} assets": against_t,
            f"With the floor: regret against d, for {lengths[1]:,} periods": against_d,
        },
        _findings(floored, free, growth, minimax, cover),
        partial(_draw, floored, free, growth[f"us, d={assets}"], panels, floor, minimax),
    )


def _row(found: WorstCase) -> dict[str, Any]:
    name, fixed = max(found.fixed.items(), key=lambda pair: pair[1])
    market = "searched" if found.regret > fixed + 1e-6 else name
    return {
        "regret": found.regret,
        "market": market,
        "fixed": fixed,
        "bound": bound_of(found.result),
    }


def _microseconds(strategy: Strategy, periods: int, n_assets: int, seed: int) -> float:
    """The learner's time per period on a volatile market. The best of three is a warm one."""
    if strategy.hindsight:
        return math.nan
    rows = markets.lognormal(periods, n_assets, volatility=0.1, seed=seed).values
    seconds = []
    for _ in range(3):
        learner = strategy.start(n_assets, periods)
        began = time.perf_counter()
        learner.update(rows)
        seconds.append(time.perf_counter() - began)
    return 1e6 * min(seconds) / periods


def _findings(
    floored: pd.DataFrame, free: pd.DataFrame, growth: pd.DataFrame, minimax: float, cover: float
) -> tuple[str, ...]:
    bounded = pd.concat([floored, free]).dropna()
    kept = (bounded["regret"] <= bounded["bound"] + 1e-6).sum()
    return (
        f"Without a floor no strategy can guarantee regret below {minimax:.3g}, and Cover's "
        f"portfolio guarantees {cover:.3g}. Within that: {named(free['regret'] < cover + 1e-3)}. "
        f"Ruined: {named(free['regret'] == math.inf)}.",
        f"Of {len(bounded)} worst runs with a proven bound, {kept} keep it.",
        f"Regret grows slower than T^0.3 for: {named(growth['p'] < 0.3)}. "
        f"It grows faster than T^0.8 for: {named(growth['p'] > 0.8)}.",
        "'fixed' is the worst of five fixed markets. A short search does better, but is still only "
        "a lower bound on a worst case; the study worst-case searches longer.",
    )


def _draw(
    floored: pd.DataFrame,
    free: pd.DataFrame,
    times: "pd.Series[float]",
    panels: list[tuple[str, list[int], pd.DataFrame]],
    floor: float,
    minimax: float,
    figure: "Figure",
) -> None:
    figure.set_size_inches(10, 8)
    (left, right), below = figure.subplots(2, 2, sharey="row")
    left.set(xscale=scale_for(times), yscale=scale_for(floored["regret"], free["regret"]))
    below[0].set(yscale=scale_for(*(table for *_, table in panels)))
    right.sharex(left)
    for axes, table in ((left, floored), (right, free)):
        for position, (spec, regret) in enumerate(table["regret"].items()):
            axes.plot(times.iloc[position], regret, ls="", ms=8, label=spec, **style(position))
        axes.set(xlabel="microseconds per period")
    right.axhline(minimax, color="0.3", ls="--", lw=1, label="minimax")
    for axes, (name, sizes, table) in zip(below, panels, strict=True):
        for position, regrets in enumerate(table.to_numpy()):
            axes.semilogx(sizes, regrets, lw=1, **style(position))
        axes.set_xticks(sizes, [f"{size:,}" for size in sizes])
        axes.set_xticks([], minor=True)
        axes.set_xlabel(name)
    for axes in (left, *below):
        axes.set_title(f"floor r = {floor:g}", fontsize="medium")
    right.set_title("no floor (ruined methods are absent)", fontsize="medium")
    for axes in (left, below[0]):
        axes.set_ylabel("worst regret found")
    legend(figure, right)
