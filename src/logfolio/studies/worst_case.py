"""A seeded search for the market on which a strategy has the most regret."""

import math
from dataclasses import dataclass
from itertools import chain, islice, repeat
from typing import TYPE_CHECKING, Literal

import numpy as np
import pandas as pd

from logfolio.bounds import cover_bound, minimax_regret
from logfolio.core.parameters import checked, number, whole
from logfolio.data.market import Market
from logfolio.learning.catalogue import strategy as as_strategy
from logfolio.learning.effort import Workload
from logfolio.learning.strategy import Strategy
from logfolio.output.exports import PathLike
from logfolio.results.backtest import backtest
from logfolio.results.result import Result
from logfolio.studies.outcome import Study, drawn, legend, tabulated
from logfolio.studies.progress import Progress, silent
from logfolio.studies.search import Climber, Search
from logfolio.studies.stretches import Stretches, relay
from logfolio.studies.trials import ambushes, bound_of, fixed_markets, regret_of

if TYPE_CHECKING:
    from matplotlib.figure import Figure

Aim = Literal["regret", "bound"]

MOST_TRIALS = 3000
MOST_STARTS = 250
WORK = 1.3e10
"""The operations that a search may spend by default, as its strategy forecasts them."""
MOST_STRETCHES_SHOWN = 40


@dataclass(frozen=True, eq=False)
class WorstCase:
    """The worst market that a search has found. A worse one may exist."""

    result: Result
    """The strategy's backtest on it."""
    fixed: dict[str, float]
    """The regret on each of the fixed markets, by name."""
    trials: int
    """How many further markets were tried."""

    @property
    def market(self) -> Market:
        return self.result.market

    @property
    def regret(self) -> float:
        """Infinite if the strategy is ruined."""
        return regret_of(self.result)

    @property
    def regret_bound(self) -> float | None:
        return self.result.regret_bound

    def save(self, path: PathLike) -> None:
        """Write the rows and their counts to a CSV file, which `lf.read_market` reads back."""
        Stretches.of(self.market.values).save(path)

    def figure(self) -> "Figure":
        """The relatives, the strategy's weights and its regret, period by period."""
        return drawn(f"The worst market found for {self.result.name}", self.draw)

    def draw(self, figure: "Figure") -> None:
        figure.set_size_inches(10, 7)
        paid, held, lost = figure.subplots(3, sharex=True)
        periods = np.arange(1, self.market.periods + 1)
        paid.semilogx(periods, self.market.values, drawstyle="steps-mid", label=self.market.names)
        held.plot(periods, self.result.weights.to_numpy())
        curve = self.result.regret_curve(min(len(periods), 1000))["regret"]
        lost.plot(periods[self.market.index.get_indexer(curve.index)], curve, color="0.2")
        paid.set(ylabel="relative")
        held.set(ylabel="weight")
        lost.set(ylabel="regret so far", xlabel="period")
        if self.market.n_assets <= 10:
            legend(figure, paid)

    def __repr__(self) -> str:
        size = f"{self.market.periods} periods of {self.market.n_assets} assets"
        return f"<WorstCase for {self.result.name}: regret {self.regret:.6g} in {size}>"


def worst_case(
    strategy: Strategy | str,
    periods: int = 2000,
    n_assets: int = 3,
    *,
    floor: float = 0.0,
    seed: int = 0,
    trials: int | None = None,
    aim: Aim = "regret",
    progress: Progress | None = None,
) -> WorstCase:
    """Search for the market, with relatives from `floor` to 1, that is worst for a strategy.

    It plays five fixed markets and then at most `trials` others: by default 3,000, or fewer
    for a slow strategy. The same arguments find the same market. With `aim="bound"` the worst
    market is the one on which regret is the largest share of the strategy's own bound.

    >>> found = worst_case("lb-ftrl", periods=100, n_assets=2, trials=400)
    >>> found.regret > 5 > cover_bound(100, 2)
    True
    """
    strategy, aim = as_strategy(strategy), checked("aim", aim, Aim)
    periods, n_assets = whole("periods", periods, at_least=1), whole("assets", n_assets, at_least=2)
    floor, seed = number("floor", floor, at_least=0, at_most=1), whole("seed", seed, at_least=0)
    if trials is None:
        trials = affordable_trials(strategy, periods, n_assets)
    trials, report = whole("trials", trials, at_least=0), progress or silent
    report("fixed markets", 0, 0)
    fixed = [
        backtest(strategy, own) for own in fixed_markets(strategy, periods, n_assets, floor, seed)
    ]
    judge, hardest = _JUDGES[aim], max(fixed, key=_JUDGES[aim])
    tried = 0

    def play(market: Stretches) -> Result:
        return backtest(strategy, Market(market.values, names, hardest.market.index))

    def score(market: Stretches) -> float:
        nonlocal tried
        report("searching", tried := tried + 1, trials)
        return judge(play(market))

    names = pd.Index([f"asset_{i + 1}" for i in range(n_assets)])
    best = Climber(judge(hardest), Stretches.of(hardest.market.values))
    if best.score < math.inf:
        rng = np.random.default_rng(seed)
        count = min(MOST_STARTS, trials // 3)
        relays = (relay(periods, n_assets, floor, rng) for _ in repeat(None))
        starts = islice(chain(ambushes(strategy, periods, n_assets, floor), relays), count)
        best = Search(score, floor, rng).run(best, starts, trials - count)
    market = Market(best.market.values, names, hardest.market.index).described(
        "worst-case", f"the worst market found for {strategy.spec}"
    )
    regrets = {own.market.name: regret_of(own) for own in fixed}
    return WorstCase(backtest(strategy, market), regrets, tried)


def affordable_trials(strategy: Strategy, periods: int, n_assets: int, share: float = 1.0) -> int:
    """The default number of trials, or a `share` of it. No clock has a say in it."""
    operations = (
        strategy.implementation().effort(Workload(periods, n_assets, volatility=1.0)).operations
    )
    operations = max(operations, 500.0 * periods * n_assets)  # The best CRP takes about that.
    return int(share * min(MOST_TRIALS, WORK / operations))


def _share_of_bound(result: Result) -> float:
    bound = result.regret_bound
    return -math.inf if bound is None else regret_of(result) / max(bound, 1e-9)


_JUDGES = {"regret": regret_of, "bound": _share_of_bound}


def run(
    *,
    strategy: Strategy | str = "lb-ftrl",
    assets: int = 3,
    periods: int = 2000,
    floor: float = 0.0,
    seed: int = 0,
    trials: int | None = None,
    aim: Aim = "regret",
    save: PathLike | None = None,
    progress: Progress = silent,
) -> Study:
    """`worst_case` as a study. `save` names a CSV file for the rows and their counts."""
    found = worst_case(
        strategy, periods, assets, floor=floor, seed=seed, trials=trials, aim=aim, progress=progress
    )
    if save is not None:
        found.save(save)
    (periods, assets), spec = found.market.values.shape, found.result.name
    regrets = {"found": found.regret, **found.fixed}
    tables = {
        "Regret by market": tabulated("market", {k: {"regret": v} for k, v in regrets.items()})
    }
    rows, counts = Stretches.of(found.market.values)
    if len(rows) <= MOST_STRETCHES_SHOWN and assets <= 6:
        stretches = pd.DataFrame(rows.round(3), pd.Index(counts, name="count"), found.market.assets)
        tables["The market: each row's relatives, and how often it repeats"] = stretches
    facts = {
        "strategy": spec,
        "assets": assets,
        "periods": periods,
        "floor": float(floor),
        "seed": int(seed),
        "trials": found.trials,
        "regret": found.regret,
        "regret_bound": found.regret_bound,
        "cover_bound": cover_bound(periods, assets),
    }
    title = f"The worst market found for {spec}: {assets} assets, {periods:,} periods"
    details = {"market": found.market, "result": found.result}
    return Study("worst-case", title, facts, tables, _findings(found), found.draw, details)


def _findings(found: WorstCase) -> tuple[str, ...]:
    size, bound = found.market.values.shape, bound_of(found.result)
    outcome = "is ruined" if found.regret == math.inf else f"has regret {found.regret:.4g}"
    promise = "no bound" if math.isnan(bound) else f"a bound of {bound:.4g}"
    broken = ", which is broken" if found.regret > bound + 1e-9 * (1 + bound) else ""
    return (
        f"After {found.trials:,} trials: {found.result.name} {outcome}, and states {promise} "
        f"on this market{broken}. A worse market may exist.",
        f"Cover's portfolio never has more than {cover_bound(*size):.4g}. Without a floor, "
        f"no strategy can guarantee less than {minimax_regret(*size):.4g}.",
    )
