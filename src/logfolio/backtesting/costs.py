"""What a run will cost in time and memory, and what to say or refuse because of it."""

import logging
import math
import timeit
from functools import cache

import numpy as np

from logfolio.core.arrays import Array
from logfolio.core.errors import InputError
from logfolio.core.memory import available_bytes
from logfolio.data.market import Market
from logfolio.learning.effort import Effort, Workload
from logfolio.learning.rule import Rule, every_part
from logfolio.learning.strategy import Strategy
from logfolio.numerics.compiler.kernels import kernel

LONG_RUN_SECONDS = 600
CHANGE_OPERATIONS = 2e5
"""What a listing or a delisting costs each part of a strategy."""
BLOCKS_NUMBERS = 5e5
"""What a run holds of the periods that it is passing through."""
SAMPLED_ROWS, SAMPLED_ASSETS = 64, 256
YARDSTICK_SECONDS = 4.5e-6
_ALWAYS_FITS = 2e8
_NEVER_LONG = LONG_RUN_SECONDS / 20


def workload_of(market: Market) -> Workload:
    changes, has_gaps = len(market.listing_changes), len(market.status) > 0
    volatility, correlation = _moves_of(market.values)
    return Workload(market.periods, market.most_listed, volatility, changes, has_gaps, correlation)


def effort_of(strategy: Strategy, market: Market) -> Effort:
    """A rough forecast, good to a factor of a few."""
    rule, work = strategy.implementation(), workload_of(market)
    operations, numbers = rule.effort(work)
    if type(rule).resize is Rule.resize:  # Each change replays half the history, on average.
        operations *= 1 + work.changes / 2
    return Effort(operations + relisting_of(market, strategy).operations, numbers + BLOCKS_NUMBERS)


def suits_threads(strategy: Strategy, market: Market, effort: Effort) -> bool:
    """Not where Python's work at listings prevails. Threads would fight over the interpreter."""
    return strategy.is_built_in and effort.seconds > 2 * relisting_of(market, strategy).seconds


def relisting_of(market: Market, strategy: Strategy | None = None) -> Effort:
    """What the changes of universe cost the parts of this strategy, or else the plainest run."""
    changes = len(market.listing_changes)
    parts = len(list(every_part(strategy.implementation()))) if changes and strategy else 1
    return Effort(CHANGE_OPERATIONS * changes * parts)


@kernel
def _moves_of(values: Array) -> tuple[float, float]:
    """The volatility and the correlation, from the quoted neighbours in some rows.

    A zero counts as a wild move.
    """
    apart = together = pairs = 0.0
    for t in range(0, len(values), 1 + len(values) // SAMPLED_ROWS):
        before = math.nan
        for i in range(min(values.shape[1], SAMPLED_ASSETS)):
            value = values[t, i]
            if value + before > 0.0:
                apart += abs(value - before) / (value + before)
                together += 2.0 * abs(value + before - 2.0) / (value + before + 2.0)
                pairs += 1.0
            before = before if math.isnan(value) else value
    # Two moves differ with a variance of 1 - correlation, and add up with one of 1 + correlation.
    ratio = min(apart / max(together, 1e-300), 1.0) ** 2
    return max(math.sqrt(math.pi) * apart / max(pairs, 1.0), 1e-6), (1.0 - ratio) / (1.0 + ratio)


def check_effort(strategy: Strategy, market: Market, effort: Effort) -> None:
    needed = 8 * effort.numbers
    if needed > _ALWAYS_FITS or effort.seconds > _NEVER_LONG:
        size = f"{market.periods:,} periods of {market.n_assets:,} assets"
        if needed > (available := available_bytes()):
            raise InputError(
                f"{strategy.spec} needs about {needed / 1e9:.1f} GB for {size}, and "
                f"{available / 1e9:.1f} GB are free. Choose fewer assets or dates."
            )
        warn_if_long(effort.seconds, f"{strategy.name} on {size}")


def warn_if_long(forecast: float, what: str) -> None:
    if forecast > _NEVER_LONG and (seconds := forecast * slowness()) > LONG_RUN_SECONDS:
        time = f"{seconds / 3600:,.0f} hours" if seconds > 7200 else f"{seconds / 60:.0f} minutes"
        logging.getLogger("logfolio").warning("%s may take about %s. Ctrl-C stops it.", what, time)


@cache
def slowness() -> float:
    """This machine's time over that which `Effort` forecasts, from a moment's timing.

    Only notices use it, so that no result depends on a timing.
    """
    x = np.linspace(0.9, 1.1, 36)

    def yardstick() -> None:
        w = x * np.exp(0.05 * x / (x @ x))
        w /= w.sum()

    return min(timeit.repeat(yardstick, number=1000, repeat=7)) / 1000 / YARDSTICK_SECONDS
