"""All that an account remembers, and its form as rows of tables."""

import json
from collections.abc import Sequence
from datetime import UTC, datetime
from typing import Any, NamedTuple, Self

import numpy as np
import pandas as pd

from logfolio.core.arrays import Array
from logfolio.data.dates import label
from logfolio.data.market import Market
from logfolio.data.signals import Signal
from logfolio.live import formats
from logfolio.live.mandate import Mandate
from logfolio.live.quotes import QuoteHistory
from logfolio.live.splits import with_splits
from logfolio.live.store import Rows, Tables

_NAN = np.array(np.nan, "<f8").tobytes()


class GivenAdvice(NamedTuple):
    based_on: str
    given_at: str
    weights: str
    """JSON, left unread since a daily update needs only the last."""
    trade: bool


class Contents(NamedTuple):
    mandate: Mandate
    quotes: QuoteHistory
    advice: list[GivenAdvice]
    entries: pd.DataFrame
    """Every event that was ever recorded, the voided ones too."""
    signals: dict[str, Signal]

    @classmethod
    def new(cls, mandate: Mandate, quotes: QuoteHistory) -> Self:
        return cls(mandate, quotes, [], _entries([]), {})

    @classmethod
    def from_tables(cls, tables: Tables) -> Self:
        mandate = Mandate.from_plain({key: json.loads(value) for key, value in tables["settings"]})
        assets = [name for _, name, _ in tables["assets"]]
        _, dates, moves, quoted, prices, seen_until = zip(*tables["rows"], strict=True)
        quotes = QuoteHistory(
            mandate.reading["kind"],
            assets,
            _dates(dates),
            _numbers(moves, len(assets)),
            _filled(quoted, len(assets), b"\0", bool),
            _numbers(prices, len(assets)),
            np.array(seen_until),
        )
        advice = [GivenAdvice(*row[1:]) for row in tables["advice"]]
        signals = {row[1]: _signal(*row[2:]) for row in tables["signals"]}
        return cls(mandate, quotes, advice, _entries(tables["events"]), signals)

    @property
    def events(self) -> pd.DataFrame:
        """The entries that count."""
        return self.entries[self.entries["voided_at"] == ""]

    def trail(self) -> pd.DataFrame:
        return self.entries.set_index("entry")

    def advice_table(self) -> pd.DataFrame:
        based_on, given_at, weights, _ = zip(*self.advice, strict=True)
        index = pd.MultiIndex.from_arrays([based_on, given_at], names=["based_on", "given_at"])
        return pd.DataFrame(list(map(json.loads, weights)), index).fillna(0.0)

    def market(self) -> Market:
        market = self.mandate.market(with_splits(self.quotes, self.events))
        market.signals = self.signals
        return market

    def tables(self, before: Contents | None) -> Tables:
        """The tables that may differ from those of `before`."""
        settings = sorted(self.mandate.as_plain().items())
        tables: Tables = {
            "settings": [(key, json.dumps(value)) for key, value in settings],
            "advice": [(position, *given) for position, given in enumerate(self.advice, 1)],
        }
        if not before or self.quotes is not before.quotes or self.mandate != before.mandate:
            tables |= self._quote_tables()
        if not before or self.entries is not before.entries:
            entries = self.entries.assign(date=labels(pd.Index(self.entries["date"])))
            columns = (entries[name].tolist() for name in formats.TABLES["events"])
            tables["events"] = list(zip(*columns, strict=True))
        if not before or self.signals is not before.signals:
            tables["signals"] = [
                (at, name, *_signal_cells(own))
                for at, (name, own) in enumerate(self.signals.items())
            ]
        return tables

    def _quote_tables(self) -> Tables:
        quotes, status = self.quotes, self.mandate.market(self.quotes).status
        codes = status[-1] if len(status) else np.zeros(len(quotes.assets), int)
        states = [("quoted", "frozen", "out")[code] for code in codes]
        priced = ~np.isnan(np.fmax.reduce(quotes.prices, axis=1))
        columns = (
            range(len(quotes.dates)),
            labels(quotes.dates),
            _blobs(quotes.moves),
            [row.tobytes() for row in quotes.quoted],
            [blob if priced[row] else b"" for row, blob in enumerate(_blobs(quotes.prices))],
            quotes.seen_until.tolist(),
        )
        return {
            "assets": [(at, name, states[at]) for at, name in enumerate(quotes.assets)],
            "rows": list(zip(*columns, strict=True)),
        }


def time_now() -> str:
    return datetime.now(UTC).strftime("%Y-%m-%dT%H:%M:%SZ")


def labels(dates: "pd.Index[Any]") -> list[str]:
    """`label` for each, quickly where all are whole days."""
    if isinstance(dates, pd.DatetimeIndex) and dates.is_normalized:
        return list(np.datetime_as_string(dates.to_numpy(), "D").tolist())
    return [label(date) for date in dates]


def _dates(texts: Sequence[str]) -> "pd.Index[Any]":
    numbered = texts and texts[0].isdigit()
    dates: pd.Index[Any] = pd.Index(np.array(texts, int if numbered else "datetime64[ns]"))
    return dates


def _entries(rows: Rows) -> pd.DataFrame:
    types = {"INTEGER": int, "REAL": float, "TEXT": object}
    cells = list(zip(*rows, strict=True)) or [()] * len(formats.TABLES["events"])
    columns = {
        name: _dates(own) if name == "date" else pd.Series(own, dtype=types[kind])
        for (name, kind), own in zip(formats.TABLES["events"].items(), cells, strict=True)
    }
    return pd.DataFrame(columns)


def _signal(dates: str, assets: str, words: str, numbers: bytes) -> Signal:
    rows, names = _dates(json.loads(dates)), json.loads(assets)
    values = np.frombuffer(numbers, "<f8").reshape(len(rows), -1).copy()
    return Signal(rows, values, names and tuple(names), tuple(json.loads(words)))


def _signal_cells(signal: Signal) -> tuple[Any, ...]:
    texts = map(json.dumps, (labels(signal.rows), signal.assets, signal.labels))
    return *texts, signal.values.astype("<f8").tobytes()


def _numbers(blobs: Sequence[bytes], size: int) -> Array:
    return _filled(blobs, size, _NAN, "<f8")


def _filled(blobs: Sequence[bytes], size: int, missing: bytes, kind: Any) -> Array:
    # Rows may be short: those from before an asset was added, and those without prices.
    rows = (row + missing * (size - len(row) // len(missing)) for row in blobs)
    return np.frombuffer(b"".join(rows), kind).reshape(len(blobs), size)


def _blobs(values: Array) -> list[bytes]:
    return [row.tobytes() for row in values.astype("<f8")]
