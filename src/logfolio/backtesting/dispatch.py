"""Which trader carries out a strategy."""

import numpy as np

from logfolio.backtesting.comparators import optimum_of
from logfolio.backtesting.costs import effort_of, suits_threads
from logfolio.backtesting.mixing import MixingTrader
from logfolio.backtesting.table_trader import TableTrader
from logfolio.backtesting.terms import Terms
from logfolio.backtesting.trader import LearningTrader, Trader
from logfolio.data.market import Market
from logfolio.learning.setting import Setting
from logfolio.learning.strategy import Strategy
from logfolio.numerics.leaders.hindsight import without_gaps
from logfolio.numerics.simplex import TIE
from logfolio.strategies.benchmarks.constant import CRP, BestAsset, BestCRP, BuyAndHold
from logfolio.strategies.benchmarks.weights import Weights
from logfolio.strategies.mixtures.mix import Composite
from logfolio.strategies.mixtures.walk_forward import WalkForward

THREAD_SECONDS = 2e-6
"""Members that take longer than this over a period are worth a thread."""


def trader_for(strategy: Strategy, market: Market, terms: Terms, setting: Setting) -> Trader:
    delay = min(terms.delay, market.periods + 1)
    if isinstance(strategy, Composite):
        members = [trader_for(member, market, terms, setting) for member in strategy.members]
        if len(members) == 1:
            return members[0]
        rule, among = strategy.allocator(), setting.of_members([m.spec for m in strategy.members])
        band = 0.0 if rule.only_drifts or isinstance(strategy, WalkForward) else terms.band
        allocator = LearningTrader(rule, among, band, delay)
        effort = effort_of(strategy, market)
        are_slow = effort.seconds > THREAD_SECONDS * market.periods * len(members)
        in_threads = are_slow and suits_threads(strategy, market, effort)
        return MixingTrader(members, allocator, setting, in_threads)
    if isinstance(strategy, Weights):
        return TableTrader(strategy.table, market, terms, setting)
    if isinstance(strategy, BestCRP):
        strategy = CRP(tuple(optimum_of(market, terms.limits)[0]))
    elif isinstance(strategy, BestAsset):
        strategy = BuyAndHold(_best_assets(market))
    return LearningTrader(strategy, setting, terms.band, delay)


def members_of(strategy: Strategy) -> tuple[Strategy, ...]:
    """Those that have books of their own. A mix of one member is that member."""
    members = strategy.members if isinstance(strategy, Composite) else ()
    return members_of(members[0]) if len(members) == 1 else members


def _best_assets(market: Market) -> tuple[float, ...]:
    logs, rows = np.zeros(market.n_assets), 1 + 2**16 // market.n_assets
    with np.errstate(divide="ignore"):
        for start in range(0, market.periods, rows):
            piece = market.values[start : start + rows]
            logs += np.log(without_gaps(piece) if market.has_gaps else piece).sum(axis=0)
    best = logs >= logs.max() - TIE * max(1, abs(logs.max()))
    return tuple(best / best.sum())
