"""Writing tables as the sheets of an Excel workbook."""

import math
import re
from collections.abc import Container, Mapping
from datetime import datetime
from numbers import Real
from tempfile import TemporaryDirectory
from typing import Any

import pandas as pd

from logfolio.core.errors import InputError
from logfolio.output.exports import PathLike, Table, columns_of, replacing

MOST_ROWS, MOST_COLUMNS, LONGEST_NAME = 2**20, 2**14, 31
_FIRST_DAY = datetime(1900, 3, 1)
"""Excel has no dates before 1900, and counts the first two months wrongly."""


def write_workbook(path: PathLike, tables: Mapping[str, Table]) -> None:
    """A sheet for each table, with the index if it has a name. Text stays text."""
    import xlsxwriter

    with replacing(path) as temporary, TemporaryDirectory(ignore_cleanup_errors=True) as scratch:
        book = xlsxwriter.Workbook(temporary, {"constant_memory": True, "tmpdir": scratch})
        try:
            for name, table in tables.items():
                taken = [sheet.name.lower() for sheet in book.worksheets()]
                _write_sheet(book, _sheet_name(name, taken), columns_of(table))
            book.close()  # It packs the file, which is too slow to do after Ctrl-C.
        except xlsxwriter.exceptions.XlsxFileError as error:
            raise OSError(str(error)) from None
        finally:
            for sheet in book.worksheets():
                sheet.row_data_fh.close()


def _sheet_name(name: str, taken: Container[str]) -> str:
    name, count = re.sub(r"[^\w.-]+", "_", name), 1
    unique = name[:LONGEST_NAME]
    while unique.lower() in taken:
        count += 1
        unique = f"{name[: LONGEST_NAME - 1 - len(str(count))]}-{count}"
    return unique


def _write_sheet(book: Any, name: str, columns: list[tuple[Any, Any]]) -> None:
    rows = len(columns[0][1]) + 1
    if rows > MOST_ROWS or len(columns) > MOST_COLUMNS:
        raise InputError(
            f"The sheet {name} would have {rows:,} rows and {len(columns):,} columns, and Excel "
            f"takes {MOST_ROWS:,} and {MOST_COLUMNS:,}. Save to a folder of CSV files instead."
        )
    sheet, bold = book.add_worksheet(name), book.add_format({"bold": True})
    sheet.freeze_panes(1, 1)
    for at, (title, values) in enumerate(columns):
        widest, style = len(str(title)), None
        if values.dtype.kind == "M":
            timed = not pd.DatetimeIndex(values).is_normalized
            style = book.add_format({"num_format": "yyyy-mm-dd" + " hh:mm:ss" * timed})
            widest = 19 if timed else 10
        elif values.dtype.kind == "O":
            widest = max([widest, *(len(str(value)) for value in values)])
        sheet.set_column(at, at, min(max(widest + 2, 12), 60), style)
        sheet.write_string(0, at, str(title), bold)
    for row, cells in enumerate(zip(*(values for _, values in columns), strict=True), 1):
        for at, value in enumerate(cells):
            _write_cell(sheet, row, at, value)


def _write_cell(sheet: Any, row: int, column: int, value: Any) -> None:
    if isinstance(value, bool):
        sheet.write_boolean(row, column, value)
    elif isinstance(value, Real) and math.isfinite(value):
        sheet.write_number(row, column, value)
    elif pd.isna(value) is True:
        return
    elif isinstance(value, datetime) and (local := value.replace(tzinfo=None)) >= _FIRST_DAY:
        sheet.write_datetime(row, column, local)
    else:
        sheet.write_string(row, column, str(value))
