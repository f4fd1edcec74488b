"""Splitting delimited text into columns of cells."""

import codecs
import re
from itertools import islice
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from logfolio.core.arrays import Array
from logfolio.core.errors import InputError
from logfolio.data.files.cells import Cells, as_array, matches, refuse_if_large
from logfolio.data.files.words import VALUE, fits

SEPARATORS = {"\t": "tabs", ";": "semicolons", "|": "bars", ",": "commas", " ": "spaces"}
# A table has too few letters to tell more encodings apart: L'Oréal would pass for Japanese.
_ENCODINGS = ["ascii", "utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32", "cp1252"]
_BLOCK = 2**22


class Split(NamedTuple):
    """Every row of a file, titles and blank lines too."""

    columns: list[Cells]
    separator: str
    widths: Array
    """How many cells each row has."""


def in_utf8(data: bytes, encoding: str | None, source: str) -> tuple[bytes, str]:
    """The text in UTF-8, which `split` checks, and the encoding that it came in."""
    import chardet

    name = (
        encoding
        or chardet.detect(data, max_bytes=len(data), include_encodings=_ENCODINGS)["encoding"]
    )
    try:
        name = codecs.lookup(name or "").name
        return data if name in ("ascii", "utf-8") else data.decode(name).encode(), name
    except LookupError, ValueError:
        raise unknown_encoding(source) from None


def unknown_encoding(source: str) -> InputError:
    return InputError(
        f"{source} is not a table in a known format and encoding. If it is text, name its "
        "--encoding, such as cp1252, cp1251, gbk or shift-jis."
    )


def split(data: bytes, source: str) -> Split:
    lines = islice(re.finditer(rb"[^\r\n]+", data), 100)
    head = [line[0].decode(errors="replace") for line in lines]
    separator = _separator([line[:300] for line in head if line.strip()])
    # Arrow does not skip the padding of aligned columns, or that before a quote.
    if separator == " ":
        data = re.sub(rb"(?<![^\r\n ]) +| +(?![^\r\n])", b"", data.removeprefix(codecs.BOM_UTF8))
        head = [" ".join(line.split()) for line in head]
    elif any(f'{separator} "' in line or ' "' in line[:2] for line in head):
        data = re.sub(rb'(?<![^\r\n%b]) +"' % separator.encode(), b'"', data)
    width = 1 + max((re.sub(r'"[^"]*"', "", line).count(separator) for line in head), default=0)
    columns = _parse(data, separator, width, source)
    widths = np.full(len(columns[0]), len(columns), np.int32)
    for at, cells in enumerate(columns):
        if cells.null_count:
            widths -= as_array(cells.is_null())
            columns[at] = pc.fill_null(cells, "")
    return Split(columns[: widths.max()], separator, widths)


def _parse(data: bytes, separator: str, width: int, source: str) -> list[Cells]:
    """Rows of fewer than `width` cells end in nulls."""
    lines = (data.count(b"\n") or data.count(b"\r")) + (not data.endswith((b"\n", b"\r")))
    quoted = b'"' in data
    refuse_if_large(source, 8 * lines * width)
    names = [str(at) for at in range(width)]
    try:
        table = pyarrow.csv.read_csv(
            pa.BufferReader(data),
            pyarrow.csv.ReadOptions(column_names=names, block_size=max(_BLOCK, 256 * width)),
            pyarrow.csv.ParseOptions(
                delimiter=separator,
                newlines_in_values=quoted,
                ignore_empty_lines=False,
                pad_short_rows=True,
            ),
            pyarrow.csv.ConvertOptions(column_types=dict.fromkeys(names, pa.string())),
        )
    except pa.ArrowInvalid as error:
        if longer := re.search(r"Expected \d+ columns, got (\d+)", str(error)):
            return _parse(data, separator, max(int(longer[1]), width + width // 4), source)
        if "invalid UTF8" in str(error):
            raise unknown_encoding(source) from error
        raise InputError(f"{source} cannot be split into rows. Check its quotes.") from error
    if quoted and table.num_rows < lines:
        row = rf"(?s).*[\r\n][^\r\n]*(?:\d[{separator}]|[{separator}]\d).*"
        for cells in table.columns:
            if (swallowed := matches(cells.fill_null(""), row)).any():
                raise InputError(f"{source}, row {swallowed.argmax() + 1} has an unclosed quote.")
    return list(table.columns)


def _separator(lines: list[str]) -> str:
    """The one that cuts numbers or dates out of the most lines."""
    lines = [
        re.sub(r'"([^"]*)"', lambda cell: "0" if fits(cell[1], VALUE) else "x", line).strip(" ")
        for line in lines
    ]
    scores = {
        mark: sum(mark in line and any(fits(c, VALUE) for c in line.split(mark)) for line in lines)
        for mark in SEPARATORS
    }
    if not any(scores.values()):  # A table of words alone.
        scores = {mark: sum(mark in line for line in lines) for mark in SEPARATORS}
    enough = max(1, 0.8 * max(scores.values()))
    # Commas and spaces also occur within cells, so they come last.
    return next((mark for mark, score in scores.items() if score >= enough), ",")
