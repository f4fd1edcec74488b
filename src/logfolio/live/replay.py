"""Taking an account's strategy to its last row. A saved run spares the replay of its history."""

import hashlib
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import NamedTuple

from logfolio.backtesting.costs import effort_of
from logfolio.backtesting.run import Run
from logfolio.data.market import Market

WORTH_SECONDS = 0.003
"""A shorter replay is cheaper than writing a checkpoint."""
MOST_BYTES = 500_000_000

type Progress = Callable[[int, int], object] | None


class Checkpoint(NamedTuple):
    key: str
    """The period, and a digest of the code and the data that led to it."""
    arrays: bytes


def advance_to(
    run: Run, period: int, saved: Checkpoint | None, progress: Progress
) -> Checkpoint | None:
    """Advance a new run, from `saved` if that fits. Returns a checkpoint that is worth writing."""
    strategy, market = run.strategy, run.market
    can_be_saved = strategy.is_built_in and not strategy.needs_horizon
    if can_be_saved and saved:
        at = saved.key.partition(" ")[0]
        if at.isdecimal() and int(at) <= period and saved.key == _key(market, int(at)):
            run.restore(saved.arrays)
    replayed = (period - run.period) / market.periods
    run.advance(period, progress)
    if not can_be_saved or replayed * effort_of(strategy, market).seconds <= WORTH_SECONDS:
        return None
    arrays = run.save()
    return Checkpoint(_key(market, period), arrays) if len(arrays) < MOST_BYTES else None


def _key(market: Market, period: int) -> str:
    digest = hashlib.sha256(_code_digest())
    digest.update(market.values[:period].tobytes())
    digest.update(market.status[: period + 1].tobytes())
    if market.days is not None:
        digest.update(market.days[: period + 1].tobytes())
    for signal in market.signals.values():
        seen = signal.rows <= market.index[period - 1]
        digest.update(signal.rows[seen].to_numpy().tobytes() + signal.values[seen].tobytes())
    return f"{period} {digest.hexdigest()}"


@cache
def _code_digest() -> bytes:
    sources = sorted(Path(__file__).parents[1].rglob("*.py"))
    return hashlib.sha256(b"".join(source.read_bytes() for source in sources)).digest()
