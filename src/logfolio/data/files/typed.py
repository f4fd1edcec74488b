"""Tables whose cells already have types: pandas, Polars, Arrow and arrays."""

from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from logfolio.core.arrays import Array
from logfolio.core.errors import InputError
from logfolio.data.files.cells import Cells, Column, Table, contents, is_text
from logfolio.data.files.headers import name_columns, refuse_dates_across
from logfolio.data.files.words import tidy


def table_of(data: Any, source: str, from_file: bool = False) -> Table:
    """An index becomes the first columns, unless it only counts the rows."""
    frame = frame_of(data)
    if frame is None:
        frame = pd.DataFrame(matrix_of(data, copy=None), copy=False)
    if frame.empty:
        raise InputError(f"{source} is empty.")
    cells = [_cells(values) for _, values in frame.items()]
    levels = map(frame.columns.get_level_values, range(frame.columns.nlevels))
    nameless = isinstance(frame.columns, pd.RangeIndex) and frame.columns.start == 0
    columns = name_columns(cells, [] if nameless else [[*map(tidy, own)] for own in levels])
    if not isinstance(frame.index, pd.RangeIndex):
        for level, name in reversed(list(enumerate(frame.index.names))):
            own = _cells(frame.index.get_level_values(level))
            columns.insert(0, Column(own, contents([own])[0], tidy(name or "index"), -1 - level))
    if not any(column.holds == "dates" for column in columns):
        refuse_dates_across(source, [column.name for column in columns if column.position >= 0])
    rows = np.arange(from_file, from_file + len(frame))
    return Table(source, columns, rows, literal=not from_file)


def frame_of(data: Any) -> pd.DataFrame | None:
    """Anything with labelled columns as a pandas frame. None for a bare array."""
    if hasattr(data, "collect"):
        data = data.collect()
    if hasattr(data, "to_pandas"):
        data = data.to_pandas()
    if isinstance(data, pd.DataFrame):
        return data
    records = isinstance(data, np.ndarray) and data.dtype.names is not None
    if not (records or isinstance(data, dict | pd.Series)):
        return None
    try:
        return pd.DataFrame(data)
    except ValueError as error:
        raise InputError(f"The columns do not form a table: {error}.") from None


def matrix_of(data: Any, copy: bool | None = True) -> Array:
    """Anything array-like as floats, periods by assets."""
    try:
        if np.iscomplexobj(data):
            raise ValueError("they are complex")
        if isinstance(data, np.ndarray) and data.dtype.kind in "Mm":
            raise ValueError("they are times")
        filled = np.ma.filled(data.astype(float), np.nan) if np.ma.isMaskedArray(data) else data
        values = np.array(filled, dtype=float, order="C" if copy else "K", copy=copy)
    except (TypeError, ValueError, OverflowError) as error:
        raise InputError(f"Expected a table of numbers, periods by assets: {error}.") from None
    if values.ndim not in (1, 2):
        raise InputError(f"Expected a table, periods by assets, not the shape {values.shape}.")
    return values[:, None] if values.ndim == 1 else values


def _cells(values: "pd.Series[Any] | pd.Index[Any]") -> Cells:
    if isinstance(values.dtype, pd.PeriodDtype):
        values = period_ends(pd.PeriodIndex(values))
    try:
        cells = pa.array(values, from_pandas=True)
    except pa.ArrowException, OverflowError:  # Mixed types, such as a word among numbers.
        cells = pa.array(map(str, values), pa.string(), size=len(values))
        cells = pc.if_else(np.asarray(values.isna()), "", cells)
    if isinstance(cells, pa.Array):
        cells = pa.chunked_array([cells])
    if pa.types.is_dictionary(cells.type):
        cells = cells.cast(cells.type.value_type)
    if pa.types.is_time(cells.type) or cells.type in (pa.large_string(), pa.string_view()):
        cells = cells.cast(pa.string())
    return pc.fill_null(cells, "") if is_text(cells) and cells.null_count else cells


def period_ends(periods: pd.PeriodIndex) -> pd.DatetimeIndex:
    """Each period's last day, or its start if it is shorter than a day."""
    last_days = periods.to_timestamp(how="end").normalize()
    starts = periods.to_timestamp(how="start")
    return starts.where(starts > last_days, last_days)
