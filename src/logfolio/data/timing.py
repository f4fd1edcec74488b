"""Placing the rows of a dated table among a market's moments, so that none is seen early."""

from typing import Any

import numpy as np
import pandas as pd

from logfolio.core.arrays import Array
from logfolio.core.errors import InputError

DAY = pd.Timedelta(days=1)


def in_time_order(table: Any, what: str) -> pd.DataFrame:
    """A private copy with a sorted index of dates, or of row numbers.

    A long table gets two levels of columns: its own, and the assets.
    """
    if isinstance(table, pd.Series):
        table = table.to_frame("signal" if table.name is None else table.name)
    elif hasattr(table, "to_pandas"):
        table = table.to_pandas()
    if not isinstance(table, pd.DataFrame) or table.empty:
        raise InputError(f"{what} must be a pandas table with at least one row and column.")
    frame: Any = _dates_in_index(table)
    if frame.index.has_duplicates or frame.index.to_frame().isna().any(axis=None):
        raise InputError(f"{what} must have a date in every row, and each date only once.")
    if frame.index.nlevels == 2:
        frame = frame.unstack(0 if _are_dates(frame.index.levels[1]) else 1)
    return pd.DataFrame(frame.set_axis(_as_dates(frame.index, what)).sort_index().copy())


def one_level(frame: pd.DataFrame, what: str) -> pd.DataFrame:
    """A column for each asset, also of a table that was long."""
    if frame.columns.nlevels == 1:
        return frame
    if len(frame.columns.unique(0)) > 1:
        raise InputError(f"{what} must have one value for each date and asset.")
    return frame.droplevel(0, axis=1)


def _are_dates(values: Any) -> bool:
    return pd.api.types.infer_dtype(values) in ("datetime64", "datetime", "date", "period")


def _dates_in_index(table: pd.DataFrame) -> pd.DataFrame:
    if isinstance(table.index, pd.RangeIndex):
        dated = [key for key, own in table.items() if str(key).lower() == "date" or _are_dates(own)]
        table = table.set_index(dated[0]) if dated else table
    words = [key for key, own in table.items() if not pd.api.types.is_numeric_dtype(own)]
    is_long = table.index.nlevels == 1 and table.index.has_duplicates and len(words) == 1
    return table.set_index(words[0], append=True) if is_long and table.shape[1] > 1 else table


def _as_dates(rows: "pd.Index[Any]", what: str) -> "pd.Index[Any]":
    try:
        if isinstance(rows[0], str) and len(rows[0]) < len("20240131"):
            rows = pd.PeriodIndex([pd.Period(row) for row in rows])
        if isinstance(rows, pd.PeriodIndex):  # A month's value is known at its end.
            ends = rows.to_timestamp(how="end")
            return ends.floor("D") if (rows[0] + 1).start_time - rows[0].start_time >= DAY else ends
        if isinstance(rows, pd.DatetimeIndex) or rows.dtype.kind in "iu":
            return rows
        return pd.DatetimeIndex(pd.to_datetime(rows, format="ISO8601"))
    except TypeError, ValueError:
        raise InputError(f"{what} must have dates as their index, not {rows[0]!r}.") from None


def latest_rows(rows: "pd.Index[Any]", ends: "pd.Index[Any]", opened: Any, what: str) -> Array:
    """For each moment of a market, the last of `rows` at or before it; -1 if there is none.

    `ends` labels the market's periods, and `opened` the start of the first, where known.
    """
    if isinstance(rows, pd.DatetimeIndex) and isinstance(ends, pd.DatetimeIndex):
        moments = ends.insert(0, _likely_start(ends) if opened is None else opened)
        zoned = rows.tz is not None and ends.tz is not None
        clocks = [
            own.tz_convert(None) if zoned else own.tz_localize(None) for own in (rows, moments)
        ]
        known, asked = (clock.as_unit("us").asi8 for clock in clocks)
        # A local clock runs an hour twice each autumn.
        return np.asarray(np.searchsorted(np.maximum.accumulate(known), asked, side="right") - 1)
    if rows.dtype.kind in "iu" and ends.dtype.kind in "iu" and ends.is_monotonic_increasing:
        return np.searchsorted(rows, np.append(ends[0] - 1, ends), side="right") - 1
    raise InputError(f"{what} and the market must both have dates, or both have row numbers.")


def _likely_start(ends: pd.DatetimeIndex) -> pd.Timestamp:
    """Returns do not say when the first period began. It is taken to be like the next ones."""
    step = min(ends[:6].diff()[1:], default=DAY)
    if step < 25 * DAY:
        return ends[0] - step
    start = ends[0] - pd.DateOffset(months=round(step / (30.4 * DAY)))
    return start + pd.offsets.MonthEnd(0) if ends[0].day >= 25 else start
