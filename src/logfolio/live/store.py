"""The account's file: one SQLite database, sealed by a checksum of each table."""

import sqlite3
import zlib
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from pathlib import Path
from typing import Any

import numpy as np

from logfolio.core.errors import InputError
from logfolio.live import formats

LOCK_SECONDS = 600

type Rows = list[tuple[Any, ...]]
type Tables = dict[str, Rows]


class Store:
    """The reads and writes of one transaction."""

    def __init__(self, database: sqlite3.Connection, path: Path) -> None:
        self.database, self.path = database, path
        self.tables: Tables = {}
        """Empty if the file holds no account yet, as after an opening that was cut short."""
        self._seal: dict[str, int] = {}

    def open(self) -> None:
        query = self.database.execute
        (application,) = query("PRAGMA application_id").fetchone()
        (version,) = query("PRAGMA user_version").fetchone()
        if not (application or version or query("SELECT 1 FROM sqlite_master").fetchone()):
            return
        if application != formats.APPLICATION_ID:
            raise _not_an_account(self.path)
        if version > formats.VERSION:
            raise InputError(
                f"{self.path} has format version {version}, newer than the {formats.VERSION} that "
                "this logfolio reads. Upgrade logfolio."
            )
        try:
            self._read(version)
        except TypeError, ValueError, sqlite3.IntegrityError:  # Values that cannot be there.
            raise _damaged(self.path) from None
        except sqlite3.OperationalError as error:
            if _code(error) in (None, sqlite3.SQLITE_ERROR):  # A table is missing.
                raise _damaged(self.path) from None
            raise

    def _read(self, version: int) -> None:
        query = self.database.execute
        if version == 1:
            if not formats.format_1_is_whole(self.database):
                raise _damaged(self.path)
            formats.migrate_from_1(self.database)
        for name, columns in formats.TABLES.items():
            rows = query(f"SELECT {', '.join(columns)} FROM {name} ORDER BY 1").fetchall()
            self.tables[name], self._seal[name] = rows, _checksum(name, rows)
        if version == 1:
            self.database.executemany("INSERT INTO seal VALUES (?, ?)", self._seal.items())
        elif dict(query("SELECT name, checksum FROM seal")) != self._seal:
            raise _damaged(self.path)

    def save(self, tables: Tables) -> None:
        """Make these tables hold these rows, which are in order. Only changes are written."""
        if not self.tables:
            formats.create(self.database)
        many = self.database.executemany
        for name, rows in tables.items():
            if rows == (before := self.tables.get(name)):
                continue
            columns, stored = formats.TABLES[name], {row[0]: row for row in before or ()}
            changed = [row for row in rows if stored.pop(row[0], None) != row]
            many(f"DELETE FROM {name} WHERE {next(iter(columns))} = ?", zip(stored))
            many(f"REPLACE INTO {name} VALUES ({', '.join('?' * len(columns))})", changed)
            self.database.execute("REPLACE INTO seal VALUES (?, ?)", (name, _checksum(name, rows)))


def _checksum(table: str, rows: Rows) -> int:
    checksum = len(rows)
    for kind, cells in zip(formats.TABLES[table].values(), zip(*rows, strict=True), strict=False):
        if kind == "TEXT":
            data = "\0".join(cells).encode()
        else:
            data = b"\0".join(cells) if kind == "BLOB" else (np.array(cells, "<f8") + 0.0).tobytes()
        checksum = zlib.crc32(data, checksum)
    return checksum


@contextmanager
def transaction(path: Path, writing: bool) -> Iterator[Store]:
    """All of a change is stored or none, and writers take turns."""
    try:
        with closing(_connect(path)) as database, closing(sqlite3.connect(":memory:")) as copy:
            database.execute("BEGIN IMMEDIATE" if writing else "BEGIN")
            store = Store(database, path)
            if not writing and database.execute("PRAGMA user_version").fetchone() == (1,):
                database.backup(copy)  # Reading leaves an older file in its format.
                store = Store(copy, path)
            store.open()
            yield store
            database.execute("COMMIT")  # Closing without it rolls back.
    except sqlite3.DatabaseError as error:
        if _code(error) == sqlite3.SQLITE_NOTADB:
            raise _not_an_account(path) from None
        if _code(error) == sqlite3.SQLITE_CORRUPT:
            raise _damaged(path) from None
        full = " Is the disk full?" if _code(error) == sqlite3.SQLITE_IOERR else ""
        raise InputError(f"Cannot use {path}: {error}.{full} Nothing was changed.") from None


# The cache has transactions of its own, so that no fault in it can fail an update.


def read_cache(path: Path) -> tuple[str, bytes] | None:
    if path.is_file():
        with suppress(sqlite3.DatabaseError, MemoryError), closing(_connect(path)) as database:
            for key, arrays in database.execute("SELECT key, arrays FROM cache"):
                return str(key), arrays
    return None


def write_cache(path: Path, key: str, arrays: bytes) -> None:
    with suppress(sqlite3.DatabaseError), closing(_connect(path)) as database:
        database.execute("BEGIN IMMEDIATE")
        # Damaged pages of the cache may point into other tables, which freeing them would ruin.
        if database.execute("PRAGMA quick_check").fetchone() == ("ok",):
            database.execute("DROP TABLE IF EXISTS cache")
            formats.create_cache(database)
            database.execute("INSERT INTO cache VALUES (?, ?)", (key, arrays))
            database.execute("COMMIT")


def _connect(path: Path) -> sqlite3.Connection:
    # An absolute path is never taken for one of SQLite's special names, such as ":memory:".
    database = sqlite3.connect(path.absolute(), timeout=LOCK_SECONDS, isolation_level=None)
    try:
        database.execute("PRAGMA synchronous = EXTRA")
    except sqlite3.DatabaseError:
        database.close()
        raise
    return database


def _code(error: sqlite3.DatabaseError) -> int | None:
    code = getattr(error, "sqlite_errorcode", None)
    return code and code & 0xFF


def _not_an_account(path: Path) -> InputError:
    return InputError(f"{path} is not a logfolio account. It was left as it is.")


def _damaged(path: Path) -> InputError:
    return InputError(
        f"{path} is damaged, and was left as it is. If it was copied after a crash, copy it again "
        f"together with {path.name}-journal. Otherwise go back to a backup."
    )
