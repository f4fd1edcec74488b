"""Finding the table in a sheet of text, among titles, blank rows and footers."""

import numpy as np
import pyarrow.compute as pc

from logfolio.core.arrays import Array
from logfolio.core.errors import InputError
from logfolio.data.files.cells import Cells, Table, as_array, end_to_end, iso_dates, matches
from logfolio.data.files.headers import name_columns, refuse_dates_across
from logfolio.data.files.words import (
    ASSET_NAME,
    DATE,
    MISSING,
    NUMBER,
    TIME_NAME,
    TOTAL,
    UNIT_NAME,
    VALUE,
    fits,
    named,
    tidy,
)

_LOOKED_AT = 300
_MOST_HEADER_ROWS = 6
_AMOUNT = r"\d+ ?[a-z]{3}"


def find_table(columns: list[Cells], source: str) -> Table:
    top = _Top(columns, source)
    first = top.first_data_row()
    header = top.header_above(first)
    body = [cells.slice(first) for cells in columns]
    kept, left_out = _data_rows(body, top.key, top.dated, header)
    if not len(kept):
        raise InputError(f"{source} has no rows of numbers.")
    unbroken = kept[-1] == len(kept) - 1
    body = [cells.slice(0, len(kept)) if unbroken else cells.take(kept) for cells in body]
    table = Table(source, name_columns(body, header), kept + first + 1)
    if left_out is not None:
        table.remarks.append(f"left out the rows from {left_out + first + 1} on")
    if not top.dated and (label := _label_without_numbers(header, top.key)):
        table.remarks.append(f"left out the row of {label!r}, which has no number")
    _refuse_overflow(table, header)
    return table


def _label_without_numbers(header: list[list[str]], key: int) -> str | None:
    """Of a first row of data that is otherwise empty, and so has passed for part of the header."""
    if len(header) < 2 or header[-1][key] or not any(row[key] for row in header):
        return None
    labels = [cell for cell in header[-1] if cell]
    return labels[0] if len(labels) == 1 and not named(labels[0], TIME_NAME) else None


class _Top:
    """The first rows of a sheet, where the header ends and the data begin."""

    def __init__(self, columns: list[Cells], source: str) -> None:
        self.width, self.height = len(columns), min(len(columns[0]), _LOOKED_AT)
        self.cells = end_to_end([own.slice(0, _LOOKED_AT) for own in columns]).combine_chunks()
        dates, numbers, blank = (
            matches(self.cells, pattern).reshape(self.width, -1).T
            for pattern in (DATE, NUMBER, MISSING)
        )
        self.values = dates | numbers
        self.words = ~self.values & ~blank
        busy = np.asarray(self.values.any(axis=1))
        if not busy.any():
            raise InputError(f"{source} has no rows of numbers.")
        self.of_values = self.values.sum(axis=0) > self.words[busy].sum(axis=0) / 2
        of_dates = 2 * dates.sum(axis=0) > np.maximum(self.values.sum(axis=0), busy.sum() / 2)
        self.dated = bool(of_dates.any())
        self.key = int(np.argmax(of_dates if self.dated else self.of_values))
        """The column of dates, or else the first of numbers."""
        if self.dated:
            self.values[:, self.key] = dates[:, self.key]
        elif not self._has_compact_dates(busy):
            for at in np.flatnonzero(self.values.sum(axis=1) > 1)[:1]:
                refuse_dates_across(source, self.row(at))

    def _has_compact_dates(self, busy: Array) -> bool:
        cells = self.cells.slice(self.key * self.height, self.height)
        return bool(2 * matches(cells, r"(?:19|20)\d\d(?:\d\d){0,2}").sum() > busy.sum())

    def row(self, at: int) -> list[str]:
        cells = self.cells.take(np.arange(self.width) * self.height + at)
        return [tidy(cell) for cell in cells.to_pylist()]

    def first_data_row(self) -> int:
        keyed = self.values[:, self.key]
        sure = keyed & (self.values.sum(axis=1) >= min(2, int(self.of_values.sum())))
        first = int(np.argmax(sure if sure.any() else keyed))
        # Rows with a fault or a gap may come before the first flawless one.
        for at in range(first - 1, -1, -1):
            if self.values[at, self.of_values].any() and not self._names_by_number(at):
                first = at
            elif self.values[at].any() or self.words[at].any():
                break
        return first or int(self.height > 1 and self._starts_with_numbers_as_names())

    def _names_by_number(self, at: int) -> bool:
        """Whether a row is a header such as `Date,7203,AAPL`, `,1USD,100JPY` or `Code,901,902`."""
        if self.values[at, self.key]:
            return False
        if named(self.row(at)[self.key], f"{TIME_NAME}|{ASSET_NAME}|{UNIT_NAME}"):
            return True
        named_above = at > 0 and self.words[at - 1, self.values[at]].all()
        return not named_above and not any(fits(cell, r"\W*\d+[.,]\d+\W*") for cell in self.row(at))

    def _starts_with_numbers_as_names(self) -> bool:
        """As in pandas' `0,1,2`, in `7203,6758` or in `1USD,100JPY`."""
        row, below = self.row(0), self.row(1)
        pairs = list(zip(row, below, strict=True))
        if not all(map(str.isdigit, row)):
            return any(fits(top, _AMOUNT) and fits(own, r"[\d.,]+") for top, own in pairs)
        # No price loses two digits in one period.
        longer = any(len(top) > len(own.split(".")[0]) + 1 for top, own in pairs)
        codes = len(row) > 1 and min(map(len, row)) > 3 and longer
        return "." in "".join(below) and (codes or row == [*map(str, range(len(row)))])

    def header_above(self, first: int) -> list[list[str]]:
        rows: list[list[str]] = []
        for at in range(first - 1, -1, -1):
            row = self.row(at)
            # A blank row ends a header that already gives every column a name of its own.
            names = ([name for name in own[1:] if name] for own in rows)
            complete = any(0 < len(own) == len(set(own)) for own in names)
            if (complete and not any(row)) or len(rows) == _MOST_HEADER_ROWS:
                break
            if any(row):
                rows.insert(0, row)
        # A lone cell is a title, unless it could head one column that a comma has cut in two.
        lone = self.width > 1 and not any(any(row[1:]) for row in rows)
        if lone and rows and (self.dated or not any(self.row(first - 1))):
            return []
        return rows


def _data_rows(
    body: list[Cells], key: int, dated: bool, header: list[list[str]]
) -> tuple[Array, int | None]:
    """The rows to read, and where a footer or a second table begins."""
    if dated and iso_dates(body[key]) is not None:
        return np.arange(len(body[key])), None
    keep = matches(body[key], DATE if dated else VALUE).copy()
    odd = np.flatnonzero(~keep)
    if not len(odd):
        return np.flatnonzero(keep), None
    cells = pc.utf8_trim_whitespace(end_to_end([column.filter(~keep) for column in body]))
    filled = as_array(pc.not_equal(cells, "")).reshape(len(body), -1).sum(axis=0)
    heading = np.zeros(len(odd), bool)
    for row in header:
        names = pc.take(row, np.repeat(np.arange(len(row)), len(odd)))
        heading |= as_array(pc.equal(cells, names)).reshape(len(body), -1).all(axis=0)
    comment = matches(cells.slice(0, len(odd)), r"#\s.*")
    keep[odd] = (filled > 0) & ~heading & ~comment

    # A blank row, a title and the header again begin another table, such as yearly figures.
    another = (odd[2:] - odd[:-2] == 2) & (filled[:-2] == 0) & (filled[1:-1] > 0) & heading[2:]
    rows = np.flatnonzero(keep)
    stop = np.searchsorted(rows, odd[another.argmax()]) if another.any() else len(rows)
    while stop and _is_footer([cells[rows[stop - 1]].as_py() for cells in body], key, dated):
        stop -= 1
    return rows[:stop], int(rows[stop]) if stop < len(rows) else None


def _is_footer(row: list[str], key: int, dated: bool) -> bool:
    if fits(row[key], DATE if dated else VALUE):
        return False
    texts = [cell for cell in row if not fits(cell, MISSING)]
    if not any(fits(cell, NUMBER) for cell in texts) or fits(texts[0], TOTAL):
        return True
    # With a digit it may be a mistyped date, which must be reported.
    return dated and not fits(row[key], rf"{MISSING}|.*\d.*")


def _refuse_overflow(table: Table, header: list[list[str]]) -> None:
    """Cells beyond the header mean that a row has shifted, as by an unquoted 1,234.5."""
    if not table.has_header:
        return
    width = 1 + max(at for row in header for at, name in enumerate(row) if name)
    beyond = [own for own in table.columns[width:] if not own.group]
    if len(beyond) == 1 and matches(beyond[0].cells, NUMBER).all() and _labels_rows(table):
        # R writes no name above its row names.
        cells = [own.cells for own in table.columns]
        table.columns = name_columns(cells, [["", *row[:-1]] for row in header])
        return
    for column in beyond:
        if column.holds != "nothing":
            table.refuse(
                matches(column.cells, NUMBER), column, "lies beyond the header. Name the column, "
                "or put quotes around numbers that contain the separator.",
            )  # fmt: skip
    table.columns[width:] = [
        own for own in table.columns[width:] if own.group or own.holds != "numbers"
    ]


def _labels_rows(table: Table) -> bool:
    first = table.columns[0]
    if named(first.name, TIME_NAME):
        return False
    counts = first.cells.to_pylist() == [str(row + 1) for row in range(len(table.rows))]
    return counts or bool(matches(first.cells, DATE).all())
