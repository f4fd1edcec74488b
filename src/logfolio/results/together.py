"""Taking several runs through a market side by side."""

import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import partial

from logfolio.backtesting.costs import suits_threads
from logfolio.backtesting.run import Run
from logfolio.core.threads import side_by_side

Progress = Callable[[str, int, int], object]

TURN_SECONDS = 0.25
"""After a turn the calling thread reports progress, and notices Ctrl-C."""
THREAD_SECONDS = 0.02
"""Less work than this is not worth a second thread."""


class _TurnIsOver(Exception):
    pass


def advance_all(runs: Sequence[Run], progress: Progress | None) -> list[float]:
    """Users' code, `progress` too, stays on this thread. The last run left has every core.

    Returns the seconds that each run took while it ran alone.
    """
    shared = [run for run in runs if suits_threads(run.strategy, run.market, run.effort)]
    shared.sort(key=lambda run: -run.effort.seconds)
    if sum(run.effort.seconds for run in shared[1:]) < THREAD_SECONDS:
        shared = []
    for run in shared:  # Compiling cannot be interrupted on another thread.
        run.advance(run.period + 1)
    while len(shared := [run for run in shared if run.period < run.market.periods]) > 1:
        side_by_side(partial(_take_turn, time.perf_counter() + TURN_SECONDS), shared)
        if progress:
            progress(shared[0].strategy.spec, shared[0].period, shared[0].market.periods)
    spent = []
    for run in runs:
        began, report = time.perf_counter(), progress and partial(progress, run.strategy.spec)
        if report and run.period == run.market.periods:
            report(run.period, run.period)
        run.advance(progress=report)
        spent.append(time.perf_counter() - began)
    return spent


def _take_turn(end: float, run: Run) -> None:
    def stop_if_over(*_: int) -> None:
        if time.perf_counter() > end:
            raise _TurnIsOver

    with suppress(_TurnIsOver):
        stop_if_over()
        run.advance(progress=stop_if_over)
