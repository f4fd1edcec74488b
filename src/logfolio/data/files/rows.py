"""Which rows lie between a start and an end, and their order."""

from typing import Any

import numpy as np
import pandas as pd

from logfolio.core.arrays import Array
from logfolio.core.errors import InputError
from logfolio.core.parameters import whole
from logfolio.data.dates import label
from logfolio.data.files.cells import Column, Table


def sides(times: Array, start: Any, end: Any) -> Array:
    """-1 for each time before the span, 1 after it, and 0 within it.

    `times` are dates or row numbers. A faulty date is outside only if its neighbours are.
    """
    side = np.zeros(len(times), np.int8)
    if start is None and end is None:
        return side
    dated = times.dtype.kind == "M"
    if start is not None:
        side[times < _limits(start, dated)[0]] = -1
    if end is not None:
        side[times > _limits(end, dated)[1]] = 1
    if dated and (faulty := np.isnat(times)).any():
        known = pd.Series(side).mask(faulty)
        above, below = known.ffill().bfill(), known.bfill().ffill()
        side[faulty] = above.where(above == below, 0)[faulty]
    return side


def _limits(moment: Any, dated: bool) -> tuple[Any, Any]:
    """The first and last instant of what is named, such as the whole of 2024-01."""
    if not dated:
        return (whole("Without dates, a start or end", moment),) * 2
    try:
        period = pd.Period(str(moment))
        return period.start_time.to_datetime64(), period.end_time.to_datetime64()
    except ValueError, OverflowError, AttributeError:
        raise InputError(f"Cannot start or end at {moment!r}; write 2024-01-31.") from None


def first_of_each(
    table: Table, columns: list[Column], values: Array, times: Array, rows: Any, keys: Array
) -> Array:
    """These rows in the order of their keys, without those that only repeat another."""
    order = np.argsort(keys, kind="stable")
    again = np.flatnonzero(keys[order][1:] == keys[order][:-1]) + 1
    order = np.arange(len(times))[rows][order]
    earlier, later = values[order[again - 1]], values[order[again]]
    differ = (earlier != later) & ~(np.isnan(earlier) & np.isnan(later))
    if differ.any():
        at, column = np.argwhere(differ)[0]
        row, other = order[again[at]], order[again[at] - 1]
        when = label(pd.Index(times)[row])
        problem = f"conflicts with row {table.rows[other]}: {when} is a duplicate date."
        parts = any(remark.startswith("no asset in") for remark in table.remarks)
        hint = " If its parts are in several columns, join them in one." if parts else ""
        raise table.error(row, columns[column], problem + hint)
    if len(again):
        table.remarks.append(f"dropped {len(again)} repeated row{'s' * (len(again) > 1)}")
    return np.delete(order, again)


def in_order(
    table: Table, columns: list[Column], values: Array, times: Array, rows: Any
) -> pd.DataFrame:
    own = times[rows]
    if not (own[1:] > own[:-1]).all():
        if (own[1:] < own[:-1]).any():
            table.remarks.append("newest first" if (own[1:] < own[:-1]).all() else "sorted by date")
        rows = first_of_each(table, columns, values, times, rows, own)
    return pd.DataFrame(values[rows], times[rows], copy=False)
