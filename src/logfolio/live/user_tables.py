"""Reading the tables that a user keeps beside the prices: events and holdings."""

import os
import re
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any, Self

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from logfolio.core.arrays import Array
from logfolio.core.errors import InputError, listed, unknown_name
from logfolio.data.files.cells import Choices, Column, Table
from logfolio.data.files.formats import open_table
from logfolio.data.files.numbers import read_numbers
from logfolio.data.files.times import take_times
from logfolio.data.files.typed import table_of
from logfolio.data.files.words import ASSET_NAME, named, tidy
from logfolio.reading import decimal_mark

FIELDS = {
    "buy": ("asset", "shares", "price"),
    "sell": ("asset", "shares", "price"),
    "deposit": ("amount",),
    "withdrawal": ("amount",),
    "dividend": ("amount",),
    "fee": ("amount",),
    "split": ("asset", "shares"),
}
"""What each event needs. Any may have a fee."""
NUMBERS = ("shares", "price", "amount", "fee")
OPTIONS = ("dayfirst", "decimal", "sheet", "encoding")
_COSTS = r"(?:.* )?(?:fees?|commissions?|charges?|tax|taxes)(?: .*)?"
_NO_COUNTS = r".*(?:price|value|weight|amount).*"


class _Fields:
    """A table's columns by name. One that is missing counts as empty."""

    def __init__(self, table: Table, choices: Choices) -> None:
        self.table, self.choices, self.size = table, choices, len(table.rows)
        self.columns = {own.name.lower(): own for own in table.columns}
        if pd.Index([own.name.lower() for own in table.columns if own.name]).has_duplicates:
            raise InputError(f"{table.source} has two columns of the same name.")
        if lost := next((own.group for own in table.columns if own.group), None):
            # The reader takes a first row without a number for a second level of the header.
            raise InputError(f"{table.source}: the row of {lost!r} has no number that can be read.")
        for remark in table.remarks:
            if remark.startswith("left out"):
                raise InputError(f"{table.source}: reading it would have {remark}. Mend the file.")
        table.want(np.ones(self.size, bool))

    @classmethod
    def of(cls, source: Any, options: Mapping[str, Any]) -> Self:
        for key in options.keys() - OPTIONS:
            raise unknown_name("option", key, OPTIONS)
        choices = Choices(
            **{**options, "decimal": decimal_mark(options.get("decimal"))}, plain=True
        )
        if isinstance(source, str | os.PathLike):
            return cls(open_table(Path(source), choices), choices)
        if isinstance(source, list | tuple):
            if not all(isinstance(row, Mapping) for row in source):
                raise InputError("Give a file, a table, or a list with a dict for each row.")
            source = pd.DataFrame(list(source))
        return cls(table_of(source, "The table"), choices)

    def text(self, name: str) -> Array:
        if name not in self.columns:
            return np.full(self.size, "", object)
        cells = pc.cast(self.columns[name].cells, pa.string()).to_pylist()
        return np.array([tidy(cell or "") for cell in cells], object)

    def is_zero(self, name: str) -> Array:
        return np.array([bool(re.fullmatch(r"0([.,]0*)?", cell)) for cell in self.text(name)])

    def numbers(self, names: Sequence[str]) -> dict[str, Array]:
        """0 where a cell is empty. None is negative."""
        present = [name for name in names if name in self.columns]
        found = {name: np.zeros(self.size) for name in names}
        if present:
            read = read_numbers(self.table, [self.columns[name] for name in present], self.choices)
            if read.percent:
                raise InputError(f"{self.table.source} has a percent sign among its numbers.")
            found |= dict(zip(present, np.nan_to_num(read.values.T), strict=True))
        for name in present:
            self.refuse(found[name] < 0, name, "is negative. All numbers are written as positive.")
        return found

    def dates(self, in_utc: bool) -> Array:
        column: Column = self.columns["date"]
        self.refuse(self.text("date") == "", "date", "is not a date.")
        self.table.columns = [column._replace(holds="dates")]
        times = take_times(self.table, self.choices)
        assert times is not None
        return times.universal if in_utc and times.universal is not None else times.local

    def refuse(self, wrong: Array, name: str, problem: str) -> None:
        column = self.columns.get(name)
        self.table.refuse(
            wrong, column, problem if column else f"has no column {name!r}, and {problem}"
        )


def _has_no_rows(source: Any, title: bytes) -> bool:
    """As a broker's file on a day without fills: only a header, with this title in it."""
    if not isinstance(source, str | os.PathLike):
        return isinstance(source, list | tuple | pd.DataFrame) and not len(source)
    with suppress(OSError):
        if Path(source).is_file() and Path(source).stat().st_size < 1000:
            lines = Path(source).read_bytes().lower().strip().splitlines()
            return len(lines) == 1 and title in re.split(rb"\W", lines[0])
    return False


def read_events(source: Any, in_utc: bool, options: Mapping[str, Any]) -> pd.DataFrame | None:
    """Events in the order of their source, with 0 or "" for what they leave empty."""
    if source is None or _has_no_rows(source, b"event"):
        return None
    fields = _Fields.of(source, options)
    if not {"date", "event"} <= fields.columns.keys():
        raise InputError(
            f"{fields.table.source} needs the header date,event,asset,shares,price,amount,fee."
        )
    for name, column in fields.columns.items():
        if name != "fee" and column.holds == "numbers" and named(name, _COSTS):
            raise InputError(
                f"{fields.table.source}: {column.title} would be ignored. Costs count only in the "
                "column 'fee', so rename it or add it to that."
            )
    kinds = np.array([kind.lower() for kind in fields.text("event")], object)
    fields.refuse(~np.isin(kinds, list(FIELDS)), "event", f"is none of {listed(FIELDS, 9)}.")
    values = {"asset": fields.text("asset"), **fields.numbers(NUMBERS)}
    filled = {name: own.astype(bool) for name, own in values.items()}
    filled["price"] |= (kinds == "sell") & fields.is_zero("price")  # That writes a position off.
    for kind, needed in FIELDS.items():
        for name in needed:
            fields.refuse((kinds == kind) & ~filled[name], name, f"will not do for a {kind}.")
    _refuse_surplus(fields, kinds, values)
    values["amount"][np.isin(kinds, ("buy", "sell"))] = 0.0
    dates = fields.dates(in_utc)
    fields.refuse(
        dates > np.datetime64("now") + np.timedelta64(1, "D"), "date", "is in the future."
    )
    fields.refuse(dates < np.datetime64("1678"), "date", "is too long ago.")
    dates = dates.astype("datetime64[ns]")
    return pd.DataFrame({"date": dates, "event": kinds, **values, "id": fields.text("id")})


def _refuse_surplus(fields: _Fields, kinds: Array, values: Mapping[str, Array]) -> None:
    """A number in a column that its event ignores has probably slipped there."""
    shares, price, amount, fee = (values[name] for name in NUMBERS)
    for kind, needed in FIELDS.items():
        for name in {"shares", "price", "amount"} - {*needed}:
            surplus = (kinds == kind) & (values[name] > 0)
            if kind in ("buy", "sell"):  # Brokers repeat the total, with or without the fee.
                surplus &= np.abs(amount - shares * price) > fee + 0.01 * amount
                fields.refuse(surplus, name, "is not the shares times the price.")
            elif kind != "dividend":
                fields.refuse(surplus, name, f"has no meaning for a {kind}. Leave it empty.")


def read_holdings(source: Any, options: Mapping[str, Any]) -> dict[str, float]:
    """Shares by asset, from the columns `asset` and `shares`, or from a table of just two."""
    if _has_no_rows(source, b"shares"):
        return {}
    fields = _Fields.of(source, options)
    if not {"asset", "shares"} <= fields.columns.keys():
        columns = fields.table.columns
        # A first position whose count is mistyped would pass for a header.
        names_assets = len(columns) == 2 and named(columns[0].name, f"|{ASSET_NAME}")
        if not names_assets or named(columns[1].name, _NO_COUNTS):
            raise InputError(f"{fields.table.source} needs the columns asset and shares.")
        fields.columns = dict(zip(("asset", "shares"), columns, strict=True))
    assets, shares = fields.text("asset"), fields.numbers(["shares"])["shares"]
    fields.refuse(fields.text("shares") == "", "shares", "is not a number of shares.")
    fields.refuse(pd.Index(assets).duplicated(), "asset", "is listed twice.")
    return dict(zip(assets.tolist(), shares.tolist(), strict=True))
