"""The best constant rebalanced portfolio in hindsight, with a proof of how good it is."""

import threading
from collections.abc import Iterable
from typing import NamedTuple
from weakref import WeakKeyDictionary

import numpy as np
import pandas as pd

from logfolio.backtesting.limits import SLACK, Limits
from logfolio.backtesting.terms import Terms
from logfolio.core.arrays import Array
from logfolio.data.listing import OUT
from logfolio.data.market import Market
from logfolio.numerics.leaders.hindsight import BestConstant
from logfolio.numerics.limited.shape import by_group, whole_simplex
from logfolio.numerics.region import Region

GAP = 1e-9
CURVE_GAP = 1e-5

type Solution = tuple[Array, float, float]


class Optimum(NamedTuple):
    weights: "pd.Series[float]"
    log_wealth: float
    gap: float
    """No constant portfolio within the limits has a log wealth above `log_wealth` + `gap`."""


_known: WeakKeyDictionary[Market, tuple[threading.Lock, dict[bytes, Solution]]]
_known, _lock = WeakKeyDictionary(), threading.Lock()


def best_crp(market: Market, limits: Limits | None = None) -> Optimum:
    """The constant weights with the most wealth, before fees. Gaps carry prices forward.

    >>> best = best_crp(Market.from_relatives([[1, 3], [1, 0.5]]))
    >>> best.weights.round(9).tolist(), round(float(np.exp(best.log_wealth)), 9)
    ([0.25, 0.75], 1.5625)
    >>> best_crp(Market.from_relatives([[1, 3], [1, 0.5]]), Limits(max_weight=0.6)).weights.tolist()
    [0.4, 0.6]
    """
    market = Terms(limits=limits).market_for(market)
    weights, log_wealth, gap = optimum_of(market, limits)
    return Optimum(pd.Series(weights, market.assets, name="weight", copy=True), log_wealth, gap)


def optimum_of(market: Market, limits: Limits | None) -> Solution:
    """`best_crp` without labels, computed once for each market and region, on any thread."""
    region = _region_of(market, limits)
    key = b"".join(part.tobytes() for part in region) if limits else b""
    with _lock:
        lock, known = _known.setdefault(market, (threading.Lock(), {}))
    with lock:
        if key not in known:
            known[key] = _solver(market, region).solve(market.periods, GAP)
        return known[key]


def best_so_far(market: Market, ends: Iterable[int], limits: Limits | None) -> Array:
    """The best CRP's log wealth over the first n periods, for each n in rising order."""
    solver = _solver(market, _region_of(market, limits))
    return np.array([solver.solve(int(end), CURVE_GAP)[1] for end in ends])


def _solver(market: Market, region: Region) -> BestConstant:
    market.check_shapes()
    return BestConstant(market.values, market.has_gaps, region)


def _region_of(market: Market, limits: Limits | None) -> Region:
    if not limits:
        return whole_simplex(market.n_assets)
    region = limits.region(market)
    if (
        region.lower.sum() > 1 + SLACK
        or (by_group(region, region.lower)[:-1] > region.caps + SLACK).any()
    ):
        # Least weights can be met only because their assets are never all listed together.
        always_listed = (market.status[market.opening :] != OUT).all(axis=0)
        return region._replace(lower=region.lower * always_listed)
    return region
