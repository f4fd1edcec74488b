"""Reading columns of numbers as people write them."""

from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from logfolio.core.arrays import Array
from logfolio.core.threads import side_by_side
from logfolio.data.files.cells import (
    Cells,
    Choices,
    Column,
    Table,
    as_array,
    end_to_end,
    is_text,
    matches,
    sample,
)
from logfolio.data.files.words import CURRENCY, DASHES, GROUPING, MISSING, NO_RETURN

RETURN_KINDS = ("returns", "percent", "log-returns")
_MARKS = {".": "point", ",": "comma"}
_CELLS_AT_ONCE = 2**17


class Numbers(NamedTuple):
    values: Array
    """Rows by columns, with NaN where a value is missing."""
    percent: bool
    """Whether they were written with a percent sign."""


def plain_numbers(cells: Cells) -> Array | None:
    """The column as floats, if it is written as a program would write it."""
    try:
        if is_text(cells) and pc.min(pc.binary_length(cells)).as_py() == 0:
            cells = pc.if_else(pc.equal(cells, ""), None, cells)
        return as_array(pc.cast(cells, pa.float64(), safe=False))
    except pa.ArrowInvalid, pa.ArrowNotImplementedError:
        return None


def loose_numbers(cells: Cells) -> Array:
    """The column with the decimal mark that suits it best, and NaN for all that is no number."""
    if (values := plain_numbers(cells)) is not None:
        return values
    bare = _bare(cells.cast(pa.string()), MISSING)
    return min((_converted(bare, mark) for mark in _MARKS), key=lambda own: np.isnan(own).sum())


def read_numbers(table: Table, columns: list[Column], choices: Choices) -> Numbers:
    values = np.empty((len(columns), len(table.rows)))
    signed = np.zeros(values.shape, bool)
    shown = choices.decimal or _mark_shown(table)

    written = np.ones(len(columns), bool)

    def read_plainly(at: int) -> None:
        point = (shown or table.usual_decimal) == "." or not is_text(columns[at].cells)
        if point and (plain := plain_numbers(columns[at].cells)) is not None:
            values[at], written[at] = plain, False

    side_by_side(read_plainly, range(len(columns)), len(table.rows) > _CELLS_AT_ONCE / 10)
    rest, step = np.flatnonzero(written), 1 + _CELLS_AT_ONCE // len(table.rows)
    for batch in (rest[at : at + step] for at in range(0, len(rest), step)):
        some = [columns[at] for at in batch]
        values[batch], signed[batch] = _read_written(table, some, shown, choices)
    refuse_any(table, columns, np.isinf(values), "is not a finite number.")
    percent = bool(signed.any() and (signed & table.wanted).any())
    if percent and choices.plain:
        values[signed] /= 100
    elif percent and choices.kind != "percent":
        refuse_any(
            table, columns, ~signed & (np.abs(values) > 0), "has no percent sign, but other "
            "values do. Choose with --column or --assets.",
        )  # fmt: skip
    return Numbers(values.T, percent)


def refuse_any(table: Table, columns: list[Column], wrong: Array, problem: str) -> None:
    """`wrong` has a row for each column."""
    for at in np.flatnonzero(wrong.any(axis=1)):
        table.refuse(wrong[at], columns[at], problem)


def _mark_shown(table: Table) -> str | None:
    """The decimal mark that a glance over all columns shows, if it shows just one."""
    columns = [own.cells for own in table.columns if own.holds == "numbers" and is_text(own.cells)]
    cells = end_to_end([sample(own) for own in columns[:50]]).combine_chunks()
    if not columns or (table.usual_decimal == "." and not matches(cells, ".*,.*").any()):
        return None
    bare = _bare(cells, MISSING)
    point, comma = (np.isfinite(_converted(bare, mark)) for mark in _MARKS)
    shown = [mark for mark, only in ((".", point > comma), (",", comma > point)) if only.any()]
    return shown[0] if len(shown) == 1 else None


def _bare(cells: Cells, missing: str) -> Cells:
    """Sign, digits and marks alone. A missing value becomes empty."""
    if pc.all(pc.match_substring_regex(cells, r"^(?:-?\d[\d.,]*)?$")).as_py():
        return cells
    steps = [
        (rf"(?i)^\s*(?:{missing})\s*$", ""),
        (rf"[{DASHES}]", "-"),
        (rf"(\d)[{GROUPING}](\d\d\d)", r"\1\2"),
        (rf"(\d)[{GROUPING}](\d\d\d)", r"\1\2"),  # Matches cannot overlap.
        (rf"(?i)^([-+(\s]*)(?:{CURRENCY})\s*(.*\d)", r"\1\2"),
        (rf"(?i)(\d\)?)\s*(?:{CURRENCY}|%)(\)?)\s*$", r"\1\2"),
        (r"^\s*(?:\((.*)\)|(.*\d)-)\s*$", r"-\1\2"),
    ]
    if not pc.all(pc.string_is_ascii(cells)).as_py():
        cells = pc.utf8_normalize(cells, "NFKC")
    for pattern, replacement in steps:
        cells = pc.replace_substring_regex(cells, pattern, replacement)
    return pc.utf8_trim_whitespace(cells)


def _converted(bare: Cells, mark: str) -> Array:
    """NaN for all but numbers with this decimal mark, and the other between thousands."""
    other = "," if mark == "." else "."
    # In India, digits above the thousands are grouped in twos.
    indian = r"|[1-9]\d?(?:,\d\d)+,\d{3}" if mark == "." else ""
    whole = rf"(?:\d+|[1-9]\d{{0,2}}(?:[{other}]\d{{3}})+{indian})"
    valid = matches(bare, rf"[-+]?(?:{whole}(?:[{mark}]\d*)?|[{mark}]\d+)(?:e[-+]?\d+)?")
    digits = pc.replace_substring(pc.if_else(valid, bare, None), other, "")
    return as_array(pc.cast(pc.replace_substring(digits, ",", "."), pa.float64()))


def _read_written(
    table: Table, columns: list[Column], shown: str | None, choices: Choices
) -> tuple[Array, Array]:
    """The values and which have a percent sign, with a row for each column."""
    shape = len(columns), len(table.rows)
    cells = end_to_end([column.cells for column in columns])
    bare = _bare(cells, f"{MISSING}|{NO_RETURN}" if choices.kind in RETURN_KINDS else MISSING)
    filled = as_array(pc.not_equal(bare, "")).reshape(shape)
    point, comma = (_converted(bare, mark).reshape(shape) for mark in _MARKS)
    values = np.empty(shape)
    for at, column in enumerate(columns):
        lead = int(np.isnan(comma[at]).sum() - np.isnan(point[at]).sum())
        mark = choices.decimal or ("." if lead > 0 else "," if lead else shown)
        mark = mark or _undecided_mark(table, column, point[at], comma[at], choices)
        values[at], other = (point[at], comma[at]) if mark == "." else (comma[at], point[at])
        wrong = filled[at] & np.isnan(values[at])
        table.refuse(
            wrong & np.isnan(other), column, "is not a number. Leave a missing value empty."
        )
        table.refuse(
            wrong, column, f"is not a number with a decimal {_MARKS[mark]} (see --decimal)."
        )
        if mark == ",":
            table.remarks.append("decimal comma")
    return values, as_array(pc.match_substring(cells, "%")).reshape(shape)


def _undecided_mark(
    table: Table, column: Column, point: Array, comma: Array, choices: Choices
) -> str:
    """For a column that reads either way, in a table that does not say."""
    doubtful = (np.abs(point) < np.abs(comma)) | (np.abs(point) > np.abs(comma))
    # If every price has the mark, the readings differ only by a unit, which changes nothing.
    prices = choices.kind in (None, "prices") and not choices.plain
    mark = "," if (np.abs(point) > np.abs(comma)).any() else "."
    if prices and (doubtful | np.isnan(point)).all():
        return table.usual_decimal or mark
    if mark != table.usual_decimal:
        table.refuse(
            doubtful, column, f"may have a decimal {_MARKS[mark]} or a mark between thousands. "
            "Pass --decimal . or --decimal ,",
        )  # fmt: skip
    return mark
