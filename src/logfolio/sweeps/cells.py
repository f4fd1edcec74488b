"""One run of a sweep, and the little that is kept of it."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from logfolio.backtesting.terms import Terms
from logfolio.core.arrays import Array
from logfolio.core.threads import one_blas_thread, one_core
from logfolio.data.market import Market
from logfolio.evaluation.metrics import Metrics
from logfolio.evaluation.significance import shape_of
from logfolio.learning.strategy import Strategy
from logfolio.results.backtest import result_of
from logfolio.results.result import Result

type Row = dict[str, Any]

FIGURES = ("wealth", "log_wealth", "regret", "regret_bound", *Metrics.__dataclass_fields__)
"""Those of the table."""
KEPT = (*FIGURES, "skewness", "kurtosis", "least_log_growth")


class Cell(NamedTuple):
    number: int
    strategy: Strategy
    fee: float


class Outcome(NamedTuple):
    row: Row
    levels: Array
    """Log wealth at the task's `moments`."""


@dataclass(frozen=True, eq=False)
class Task:
    """What all the runs on one market share."""

    market: Market
    terms: Terms
    span: slice
    """The periods that are judged."""
    moments: Array
    """Those at which a run's log wealth is kept, in order."""

    def result(self, strategy: Strategy, fee: float) -> Result:
        """The whole run, of which `span` is judged."""
        return result_of(strategy, self.market, self.terms.replace(fee=fee), keep_weights=False)

    def judged(self, whole: Result) -> Result:
        return whole if whole.span == self.span else whole.over(self.span, None)

    def outcome(self, whole: Result) -> Outcome:
        judged, market = self.judged(whole), self.market
        invested = slice(max(self.span.start, market.opening), None)
        excess = np.exp(whole.log_growth[invested])
        if market.cash_column is not None:
            excess -= market.values[invested, market.cash_column]
        row = judged.summary() | shape_of(excess)._asdict()
        row["least_log_growth"] = float(whole.log_growth.min())
        return Outcome(row, whole.log_levels[self.moments])


def run_cells(task: Task, cells: Sequence[Cell]) -> list[Outcome | str]:
    """Each cell's outcome, or its error."""
    # One BLAS thread avoids oversubscription, and rounds alike on any number of cores.
    with one_blas_thread, one_core():
        return [_run_cell(task, cell) for cell in cells]


def _run_cell(task: Task, cell: Cell) -> Outcome | str:
    try:
        return task.outcome(task.result(cell.strategy, cell.fee))
    except Exception as error:
        return f"{type(error).__name__}: {error}"
