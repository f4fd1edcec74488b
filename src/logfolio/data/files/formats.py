"""Opening a file of any supported format, which is known by its first bytes."""

import gzip
import io
import re
import zipfile
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from logfolio.core.errors import InputError, listed, unknown_name
from logfolio.data.files import delimited
from logfolio.data.files.cells import Choices, Table, end_to_end, refuse_if_large, sample
from logfolio.data.files.locating import find_table
from logfolio.data.files.matlab import variables_of
from logfolio.data.files.typed import table_of

_GZIP, _ZIP, _OLD_EXCEL = b"\x1f\x8b", b"PK\x03\x04", b"\xd0\xcf\x11\xe0"
_BEST_RATIO = 1032  # No gzip file unpacks to more times its size.
_NOT_READ = {
    rb"\x80[\x02-\x05]": "a pickle, which is never loaded since it can run code",
    rb"<stata_dta>|[\x71-\x73][\x01\x02]\x01": "a Stata file",
    rb"\x89HDF": "an HDF5 file",
    rb"(?:\xef\xbb\xbf)?\s*(?:\{\s*\"|\[\s*(?:[\[{\"]|-?[\d.]+\s*,))": "JSON",
    rb"SQLite format 3": "an SQLite database",
    rb"BZh\d1AY|\xfd7zXZ|\x28\xb5\x2f\xfd|7z\xbc\xaf": "packed with neither gzip nor zip",
}


def open_table(path: Path, choices: Choices) -> Table:
    source = str(path)
    try:
        refuse_if_large(source, path.stat().st_size)
        with path.open("rb") as file:
            data = file.read() if path.is_file() else _drain(file, source)
    except OSError as error:
        raise InputError(f"Cannot read {source}: {error.strerror}.") from None
    try:
        return _parse(_unpack(data, source), source, choices)
    except InputError, MemoryError, ImportError:
        raise
    except Exception as error:  # Each parser has its own errors for a damaged file.
        raise InputError(f"{source} is damaged or not a table: {error}") from error


def _parse(data: bytes, source: str, choices: Choices) -> Table:
    if not data or data.isspace():
        raise InputError(f"{source} is empty.")
    if data.startswith((_ZIP, _OLD_EXCEL)):
        return _workbook(data, source, choices)
    if data.startswith((b"PAR1", b"ARROW1")):
        return table_of(_arrow(data, source), source, from_file=True)
    if data.startswith(b"\x93NUMPY"):
        return table_of(np.load(io.BytesIO(data), allow_pickle=False), source, from_file=True)
    if data.startswith(b"MATLAB") and data[126:128] in (b"IM", b"MI"):
        return _matlab(data, source, choices)
    for signature, what in _NOT_READ.items():
        if re.match(signature, data):
            raise InputError(f"{source} is {what}. Save the table as CSV or Parquet.")
    return _text(data, source, choices)


def _text(data: bytes, source: str, choices: Choices) -> Table:
    data, encoding = delimited.in_utf8(data, choices.encoding, source)
    columns, separator, widths = delimited.split(data, source)
    table = find_table(columns, source)
    # Nothing says which cell a short row lacks, or that a download was not cut short.
    named = table.has_header
    last = [own for own in table.columns if (own.name if named else own.holds != "nothing")][-1]
    remedy = "Quote names that have spaces" if separator == " " else "Keep empty cells' separators"
    short = ((widths > 1) & (widths <= last.position))[table.rows - 1]
    table.refuse(short, None, f"ends before {last.title}. {remedy}.")
    if separator != ",":
        table.usual_decimal = "." if separator == " " else None
        table.remarks.insert(0, f"separated by {delimited.SEPARATORS[separator]}")
    if encoding == "cp1252" and choices.encoding is None:
        table.remarks.insert(0, "in Windows-1252 (see --encoding)")
        words = end_to_end([sample(own.cells) for own in table.columns if own.holds == "words"])
        names = [own.name + own.group for own in table.columns] + words.to_pylist()
        if any(re.search(r"[^ -~]{3}", name) for name in names):
            raise delimited.unknown_encoding(source)  # No Western name has three such letters.
    return table


def _drain(stream: io.BufferedIOBase, source: str) -> bytes:
    """All of a stream whose length is not known in advance."""
    whole = io.BytesIO()
    while piece := stream.read(2**24):
        refuse_if_large(source, whole.tell() + len(piece))
        whole.write(piece)
    return whole.getvalue()


def _unpack(data: bytes, source: str) -> bytes:
    if data.startswith(_GZIP):
        # The last bytes give the size modulo 4 GiB, unless the file is cut short.
        refuse_if_large(source, min(int.from_bytes(data[-4:], "little"), _BEST_RATIO * len(data)))
        with gzip.GzipFile(fileobj=io.BytesIO(data)) as stream:
            data = _drain(stream, source)
    if data.startswith(_ZIP):
        with zipfile.ZipFile(io.BytesIO(data)) as archive:
            members = archive.infolist()
            refuse_if_large(source, sum(member.file_size for member in members))
            if len(members) == 1:  # A workbook is an archive of many.
                return archive.read(members[0])
    return data


def _arrow(data: bytes, source: str) -> Any:
    """Parquet or Feather, through pandas for the index and header that it may have stored."""
    import pyarrow.parquet

    # Until pandas has told it, Arrow takes periods for numbers.
    pa.array(pd.PeriodIndex([], freq="D"))
    if data.startswith(b"PAR1"):
        file = pyarrow.parquet.ParquetFile(pa.BufferReader(data))
        refuse_if_large(source, 8 * file.metadata.num_rows * file.metadata.num_columns)
        table = file.read()
    else:
        reader, batches, size = pa.ipc.open_file(data), [], 0
        for at in range(reader.num_record_batches):
            batches.append(reader.get_batch(at))
            refuse_if_large(source, size := size + batches[-1].nbytes)
        table = pa.Table.from_batches(batches, reader.schema)
        table.validate(full=True)
    extended = any(isinstance(own, pa.ExtensionType) for own in table.schema.types)
    # Columns that stay in Arrow's form are not copied.
    return table.to_pandas(types_mapper=None if extended else pd.ArrowDtype)


def _matlab(data: bytes, source: str, choices: Choices) -> Table:
    variables = variables_of(data).items()
    found = {name: own for name, own in variables if isinstance(own, str) or own.size > 1}
    if choices.sheet is not None:
        name = _chosen("variable", choices.sheet, list(found))
    else:
        wide = [name for name, value in found.items() if np.ndim(value) != 1]
        name = _only(wide or list(found), source, "matrices")
    if isinstance(found[name], str):
        raise InputError(
            f"{source}: {name!r} is a MATLAB {found[name]} object, which only MATLAB can read. "
            f"Save it with write{found[name]}, or save its numbers as a matrix."
        )
    table = table_of(found[name], source, from_file=True)
    table.remarks.append(f"variable {name!r}")
    return table


def _workbook(data: bytes, source: str, choices: Choices) -> Table:
    from python_calamine import CalamineWorkbook

    book = CalamineWorkbook.from_filelike(io.BytesIO(data))

    def text(cell: object) -> str:
        if isinstance(cell, float):  # Excel keeps whole numbers as floats too.
            return str(cell).removesuffix(".0").replace(".", choices.decimal or ".")
        return str(cell)

    names = book.sheet_names
    if choices.sheet is not None:
        names = [_chosen("sheet", choices.sheet, names)]
    tables, faults = {}, []
    for name in names:
        sheet = book.get_sheet_by_name(name, load_merged_cells=False)
        if sheet.end is None:
            continue
        refuse_if_large(source, 8 * (sheet.end[0] + 1) * (sheet.end[1] + 1))
        columns = zip(*sheet.to_python(skip_empty_area=False), strict=True)
        try:
            tables[name] = find_table(
                [pa.chunked_array([[*map(text, own)]]) for own in columns], source
            )
        except InputError as fault:  # Perhaps a sheet of notes.
            faults.append((sheet.height * sheet.width, fault))
    if faults and not tables:
        raise max(faults, key=lambda own: own[0])[1]
    name = _only(list(tables), source, "sheets")
    if len(book.sheet_names) > 1:
        tables[name].remarks.insert(0, f"sheet {name!r}")
    return tables[name]


def _chosen(what: str, choice: str | int, names: list[str]) -> str:
    """A part of a file by its name, or its number from 1."""
    numbered = {str(number): name for number, name in enumerate(names, 1)}
    known = numbered | {name: name for name in names}
    if str(choice) not in known:
        raise unknown_name(what, choice, names)
    return known[str(choice)]


def _only(names: list[str], source: str, parts: str) -> str:
    if not names:
        raise InputError(f"{source} has no {parts} of numbers.")
    if len(names) > 1:
        raise InputError(
            f"{source} has several {parts} of numbers: {listed(names)}. Choose one with --sheet."
        )
    return names[0]
