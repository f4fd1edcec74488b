"""What regret is measured against, shared by all the results on one market."""

from collections.abc import Callable, Hashable
from typing import Any, cast
from weakref import WeakKeyDictionary

import numpy as np

from logfolio.backtesting.comparators import best_so_far
from logfolio.backtesting.limits import Limits
from logfolio.core.arrays import Array
from logfolio.data.market import Market

_latest: WeakKeyDictionary[Market, dict[str, tuple[Hashable, Any]]] = WeakKeyDictionary()


def part_of(market: Market, span: slice) -> Market:
    """Some periods as a market of their own, only to find their best CRP."""

    def cut() -> Market:
        status = market.status[span.start : span.stop + 1]
        part = Market(market.values[span], market.assets, market.index[span], status=status)
        part.cash_rate = market.cash_rate
        return part

    return _shared(market, "part", (span.start, span.stop), cut)


def best_curve(market: Market, points: int, limits: Limits | None) -> tuple[Array, Array]:
    """Evenly spaced counts of periods, and the best CRP's log wealth after each, unless ruined."""

    def solve() -> tuple[Array, Array]:
        ends = np.unique(np.ceil(np.linspace(0, market.periods, points + 1)[1:]).astype(int))
        best = best_so_far(market, ends, limits)
        return ends[np.isfinite(best)], best[np.isfinite(best)]

    return _shared(market, "curve", (points, limits), solve)


def _shared[Value](market: Market, kind: str, key: Hashable, compute: Callable[[], Value]) -> Value:
    """Only the latest of each kind is kept."""
    known = _latest.setdefault(market, {})
    entry = known.get(kind)
    if entry is None or entry[0] != key:
        entry = known[kind] = key, compute()
    return cast(Value, entry[1])
