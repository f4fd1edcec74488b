"""The forms that data take between the steps of reading."""

from dataclasses import dataclass, field
from typing import Any, Literal, NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from logfolio.core.arrays import Array
from logfolio.core.errors import InputError
from logfolio.data.files.words import CLOCK, DATE, MISSING, NUMBER, ZONE

type Cells = Any
"""One column as a chunked Arrow array: text from a text file or a sheet, else of any type."""
type Content = Literal["dates", "clocks", "numbers", "words", "nothing"]
type Clock = Literal["local", "utc", "steady"]
"""For times with a zone. Steady is UTC for intraday data, whose local clock will repeat."""

MAX_BYTES = 2 * 2**30


class Choices(NamedTuple):
    """What the user has settled about a file. None leaves it to the file."""

    kind: str | None = None
    column: str | None = None
    assets: frozenset[str] | None = None
    start: Any = None
    end: Any = None
    dayfirst: bool | None = None
    decimal: str | None = None
    sheet: str | int | None = None
    encoding: str | None = None
    joined: bool = False
    """Whether it is one of several."""
    plain: bool = False
    """Whether the numbers are of no kind, and each column stands for itself."""

    def keeps(self, assets: list[Any]) -> Array:
        return np.array([self.assets is None or str(asset) in self.assets for asset in assets])


class Column(NamedTuple):
    cells: Cells
    holds: Content
    name: str
    """Empty where the header leaves it so, or there is none."""
    position: int
    """Negative for a frame's index."""
    group: str = ""
    """Under a header of two levels, the asset whose field `name` is."""

    @property
    def title(self) -> str:
        if not self.name:
            return f"column {self.position + 1}"
        return f"column {f'{self.group} {self.name}'.strip()!r}"


@dataclass
class Table:
    """Named columns of cells that are not yet understood."""

    source: str
    columns: list[Column]
    rows: Array
    """Each row's number, as the user's editor or spreadsheet counts."""
    usual_decimal: str | None = "."
    """The mark to assume where the numbers do not say, if the format implies one."""
    literal: bool = False
    """Whether a program made it, so that its columns are what they seem."""
    remarks: list[str] = field(default_factory=list)
    """What was decided along the way, for the line that says how the data were read."""
    settled: dict[str, Any] = field(default_factory=dict)
    """The choices among those that a shorter file could not make alone."""
    zone: Any = None
    """The time zone of its dates, if it gives one for all."""
    wanted: Array | None = None
    """The rows that the user's choice leaves, once that is known."""
    _postponed: list[tuple[Array, Column | None, str]] = field(default_factory=list)

    @property
    def has_header(self) -> bool:
        return any(column.name for column in self.columns if column.position >= 0)

    def error(self, row: int, column: Column | None, problem: str) -> InputError:
        place = f"{self.source}, row {self.rows[row]}"
        if column is None:
            return InputError(f"{place} {problem}")
        cell = pc.cast(column.cells.slice(int(row), 1), pa.string())[0].as_py() or ""
        shown = repr(cell.strip()[:40]) if cell.strip() else "an empty cell"
        return InputError(f"{place}, {column.title}: {shown} {problem}")

    def refuse(self, wrong: Array, column: Column | None, problem: str) -> None:
        """A fault counts only in a wanted row, so it waits until those are known."""
        if not wrong.any():
            return
        if self.wanted is None:
            self._postponed.append((wrong, column, problem))
        elif (counts := wrong & self.wanted).any():
            raise self.error(int(counts.argmax()), column, problem)

    def want(self, rows: Array) -> None:
        self.wanted = rows
        for fault in self._postponed:
            self.refuse(*fault)


class Arranged(NamedTuple):
    frame: pd.DataFrame
    """The chosen assets and rows, by date or with a RangeIndex."""
    offered: list[Any]
    """All of the table's assets."""
    kind: str | None
    """What the user or the table says that the numbers are."""
    remarks: list[str]
    settled: dict[str, Any]
    extent: Array
    """The table's first and last time or row."""
    before: Any = None
    """The last date before the chosen span."""
    in_utc: bool = False
    """Whether its times were written in UTC."""
    zone: Any = None


def refuse_if_large(source: str, size: float) -> None:
    if size > MAX_BYTES:
        raise InputError(
            f"{source} holds more than the limit of {MAX_BYTES / 2**30:g} GiB. "
            "Keep fewer assets or dates in it."
        )


def is_text(cells: Cells) -> bool:
    return bool(pa.types.is_string(cells.type))


def as_array(cells: Cells) -> Array:
    return np.asarray(cells.to_numpy(zero_copy_only=False))


def iso_dates(cells: Cells) -> Array | None:
    """Text as dates, if all of it is ISO 8601 without a time zone. Much quicker than a pattern."""
    try:
        return as_array(pc.cast(cells, pa.timestamp("us")))
    except pa.ArrowInvalid:
        return None


def matches(cells: Cells, pattern: str) -> Array:
    """Which cells of text are wholly of this pattern, whatever their case and padding."""
    whole = rf"^\s*(?:{pattern})\s*$"
    return as_array(pc.match_substring_regex(cells, whole, ignore_case=True))


def end_to_end(columns: list[Cells]) -> Cells:
    """Columns of text as one, since every search has to compile its pattern."""
    return pa.chunked_array([chunk for cells in columns for chunk in cells.chunks], pa.string())


def distinct(cells: Cells) -> tuple[Array, list[str]]:
    """Each text once, in order of appearance, and which of them each cell is."""
    coded = pc.dictionary_encode(cells).combine_chunks()
    return as_array(coded.indices), coded.dictionary.to_pylist()


def sample(cells: Cells, size: int = 60) -> Cells:
    """Runs of cells from the whole length of a column, enough to say what it holds."""
    if len(cells) <= size:
        return cells
    run = size // 5
    pieces = [cells.slice(at * (len(cells) - run) // 4, run) for at in range(5)]
    return pa.chunked_array([chunk for piece in pieces for chunk in piece.chunks], cells.type)


def contents(columns: list[Cells]) -> list[Content]:
    """What each column is meant to hold, though it may have faults."""
    texts = [cells for cells in columns if is_text(cells)]
    found = _written([sample(cells) for cells in texts])
    # A sample can miss the few values of a sparse column.
    sparse = [at for at, (_, filled) in enumerate(found) if filled < 5]
    everything = [pa.chunked_array([pc.unique(texts[at])[:1000]]) for at in sparse]
    for at, again in zip(sparse, _written(everything), strict=True):
        found[at] = again
    written = (content for content, _ in found)
    return [next(written) if is_text(cells) else _typed(cells.type) for cells in columns]


def _written(samples: list[Cells]) -> list[tuple[Content, int]]:
    if not samples:
        return []
    cells = end_to_end(samples).combine_chunks()
    owner = np.repeat(np.arange(len(samples)), list(map(len, samples)))
    patterns = MISSING, DATE, rf"{CLOCK}\s*(?:{ZONE})?", rf"{NUMBER}|#.*|\D*\d+[.,]\d+\D*"
    missing, *others = (matches(cells, pattern) for pattern in patterns)
    filled, dates, clocks, numbers = (
        np.bincount(owner, own & ~missing, len(samples)) for own in (~missing, *others)
    )
    tests = [filled == 0, 2 * dates >= filled, 2 * clocks >= filled, numbers > 0]
    found = np.select(tests, ["nothing", "dates", "clocks", "numbers"], "words")
    return list(zip(found.tolist(), filled.tolist(), strict=True))


def _typed(kind: Any) -> Content:
    if pa.types.is_timestamp(kind) or pa.types.is_date(kind):
        return "dates"
    numeric = (pa.types.is_integer, pa.types.is_floating, pa.types.is_decimal, pa.types.is_null)
    return "numbers" if any(is_kind(kind) for is_kind in numeric) else "words"
