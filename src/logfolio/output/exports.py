"""Writing files: whole or not at all, with users' text kept as text."""

import csv
import io
import json
import math
import os
import threading
import uuid
from collections import deque
from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np
import pandas as pd

from logfolio.core.errors import InputError
from logfolio.core.threads import side_by_side

type PathLike = str | os.PathLike[str]

type Table = pd.DataFrame | Callable[[], pd.DataFrame]
"""A large table is given as a function, so that it is held only while it is written."""

_FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r")
_BLOCK_CELLS = 2**17


@contextmanager
def replacing(path: PathLike) -> Iterator[Path]:
    """Yield a temporary path that takes the place of `path` once the block has succeeded."""
    target = Path(path)
    temporary = target.parent / f".{uuid.uuid4().hex[:12]}{target.suffix}"
    try:
        target.parent.mkdir(parents=True, exist_ok=True)
        try:
            yield temporary
            with temporary.open("rb+") as written:
                os.fsync(written.fileno())
            temporary.replace(target)
        finally:
            temporary.unlink(missing_ok=True)
    except FileExistsError, NotADirectoryError:
        raise InputError(f"Cannot write {target}: a folder in that path is a file.") from None
    except OSError as error:
        raise InputError(f"Cannot write {target}: {error.strerror or error}.") from None


def write_tables(tables: Mapping[Path, Table]) -> None:
    """Write CSV files, with the index if it has a name. None replaces an older file until all
    are complete. Numbers read back exactly.
    """
    with ExitStack() as stack:
        for path, table in tables.items():
            with stack.enter_context(replacing(path)).open("wb") as file:
                _write_csv(table, file)


def columns_of(table: Table) -> list[tuple[Any, Any]]:
    """Each column's title and values, after the index if that has a name."""
    frame = table() if callable(table) else table
    return [(frame.index.name, frame.index)] * (frame.index.name is not None) + list(frame.items())


def _write_csv(table: Table, file: BinaryIO) -> None:
    """Blocks of rows are formatted side by side, and each is written as soon as its turn comes."""
    import pyarrow as pa
    import pyarrow.csv

    titles, columns = zip(*columns_of(table), strict=True)
    header = io.StringIO()
    csv.writer(header).writerow(map(_as_text, titles))
    file.write(header.getvalue().removesuffix("\r\n").encode() + b"\n")

    has_text = any(column.dtype.kind in "Ob" for column in columns)
    quoting = "needed" if has_text else "none"
    options = pa.csv.WriteOptions(include_header=False, quoting_style=quoting)
    arrays = [_for_csv(column, has_text) for column in columns]
    rows = max(256, _BLOCK_CELLS // len(columns))
    starts = range(0, len(columns[0]), rows)
    unwritten, texts, lock = deque(starts), {}, threading.Lock()

    def write_block(start: int) -> None:
        block = [_cells(array[start : start + rows]) for array in arrays]
        text = pa.BufferOutputStream()
        pa.csv.write_csv(pa.table(block, [""] * len(block)), text, options)
        with lock:
            texts[start] = text.getvalue()
            while unwritten and unwritten[0] in texts:
                file.write(texts.pop(unwritten.popleft()))

    side_by_side(write_block, starts)


def _for_csv(column: Any, has_text: bool) -> Any:
    """A column as an Arrow array; or, to be converted block by block, as a NumPy one."""
    import pyarrow as pa

    if column.dtype == np.float64 and not has_text:
        return column.to_numpy()
    if column.dtype.kind in "fiu":
        return pa.array(column, from_pandas=True)
    if column.dtype.kind == "M" and (moments := pd.DatetimeIndex(column)).tz is None:
        if moments.is_normalized:
            return pa.array(moments).cast(pa.date32())
        return pa.array(moments.as_unit("s") if (moments == moments.floor("s")).all() else moments)
    texts = [
        None if absent else str(_as_text(v))
        for v, absent in zip(column, pd.isna(column), strict=True)
    ]
    return pa.array(texts, pa.string())


def _cells(part: Any) -> Any:
    import pyarrow as pa

    if not isinstance(part, np.ndarray):
        return part
    part = np.ascontiguousarray(part)
    least = float(part.min())
    if least == part.max():  # Formatting is the cost, and many weights never change.
        return pa.repeat(repr(least), len(part))
    return pa.array(part, from_pandas=math.isnan(least))


def _as_text(value: Any) -> Any:
    # A spreadsheet would run such a cell as a formula; the apostrophe marks it as text.
    return f"'{value}" if isinstance(value, str) and value.startswith(_FORMULA_STARTS) else value


def strict_json(document: Any) -> str:
    """JSON in which a number that is not finite is null."""
    return json.dumps(_plain(document), allow_nan=False, indent=2)


def _plain(value: Any) -> Any:
    if isinstance(value, Mapping | pd.Series):
        return {str(key): _plain(item) for key, item in value.items()}
    if isinstance(value, pd.DataFrame):
        return _plain(value.to_dict("records"))
    if isinstance(value, list | tuple | np.ndarray | pd.Index):
        return [_plain(item) for item in value]
    if isinstance(value, np.generic):
        value = value.item()
    missing = value is pd.NA or value is pd.NaT
    return None if missing or (isinstance(value, float) and not math.isfinite(value)) else value
