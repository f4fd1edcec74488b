"""Weights that were decided elsewhere."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from logfolio.core.arrays import Array
from logfolio.core.errors import InputError
from logfolio.learning.effort import Effort, Workload
from logfolio.learning.setting import Change, Setting
from logfolio.learning.strategy import Strategy

ROUNDING = 1e-6


@dataclass(frozen=True, eq=False)
class Weights(Strategy):
    """A dated table with a column for each asset, traded on the same books as any strategy.

    The row dated t is decided at t's quotes, and held until the next. What a row lacks of 1 is
    cash, and so is everything before the first. A blank is 0, and a blank row is no decision.
    """

    table: Any = field(repr=False)
    label: str = "weights"

    def __post_init__(self) -> None:
        from logfolio.data.dates import label  # These bring pandas, which `list` does without.
        from logfolio.data.timing import in_time_order, one_level

        table = one_level(in_time_order(self.table, "Weights"), "Weights")
        table = table.rename(columns=str).dropna(how="all")
        if table.empty or table.columns.has_duplicates:
            raise InputError("Weights need at least one value, and one column for each asset.")
        try:
            values = table.to_numpy(float, na_value=0.0)
        except TypeError, ValueError:
            raise InputError("Weights must be numbers, with a column for each asset.") from None
        for row, column in np.argwhere(values < -1e-12)[:1]:
            where = f"{table.columns[column]} at {label(table.index[row])}"
            raise InputError(f"The weight of {where} is negative, and portfolios are long only.")
        sums = values.sum(axis=1)
        for row in np.flatnonzero(sums > 1 + ROUNDING)[:1]:
            when = label(table.index[row])
            raise InputError(f"The weights at {when} sum to {sums[row]:g}, which is more than 1.")
        values = np.maximum(values, 0) / np.where(sums > 1 - ROUNDING, sums, 1)[:, None]
        vars(self)["table"] = type(table)(values, table.index, table.columns)

    def __eq__(self, other: object) -> bool:
        return self is other

    __hash__ = object.__hash__

    @property
    def is_built_in(self) -> bool:
        return False

    def written(self, defaults: bool) -> str:
        return self.label

    def effort(self, work: Workload) -> Effort:
        return Effort(work.periods * (300 + 15.0 * work.n_assets))

    def initial_weights(self, setting: Setting) -> ArrayLike:
        raise InputError("A table of weights has dates, so it runs only in a backtest.")

    def resize(self, state: Any, weights: Array, change: Change) -> Any:
        return state
