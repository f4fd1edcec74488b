"""Forecasts of what a run will cost. Their constants are fitted to timings."""

import math
from collections.abc import Iterable
from typing import NamedTuple

from logfolio.numerics.leaders.history import MOST_ASSETS_FOR_CUBIC

OPERATIONS_PER_SECOND = 4e9


class Effort(NamedTuple):
    """A rough price of a run: arithmetic operations, and numbers held in memory."""

    operations: float
    numbers: float = 0.0

    @property
    def seconds(self) -> float:
        return self.operations / OPERATIONS_PER_SECOND


class Workload(NamedTuple):
    """What the cost of a run depends on."""

    periods: int
    n_assets: int
    """The most that are listed at a time."""
    volatility: float = 0.02
    """How far the assets' relatives typically are from each other in one period."""
    changes: int = 0
    """How often assets list or delist."""
    has_gaps: bool = False
    correlation: float = 0.3
    """The share of an asset's variance that is the whole market's."""


def summed(efforts: Iterable[Effort]) -> Effort:
    return Effort(*map(sum, zip(*efforts, strict=True)))


def rebuilding(work: Workload) -> float:
    """The operations that a history's moments take at all the changes of universe."""
    periods, size = work.periods, work.n_assets
    return work.changes * (8e5 + periods * size * (9 + size / 13) + size**3 / 20)


def exact_leader_effort(work: Workload) -> Effort:
    """For a leader without a barrier. Its passes lengthen until third moments take over."""
    periods, size, wildness = work.periods, work.n_assets, math.sqrt(work.volatility)
    passing = min(periods, 50 * size**2)
    per_round = 3000 + wildness * size * (11 * size + 0.65 * passing)
    per_round += size * passing / 50 if size <= MOST_ASSETS_FOR_CUBIC else 0
    numbers = (periods * size + 4.0 * size**2) * (2 if work.changes else 1)
    return Effort(periods * per_round + rebuilding(work), numbers)
