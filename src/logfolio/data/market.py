"""A market: price relatives by period and asset, and which assets can be traded when."""

import copy
from collections.abc import Hashable, Iterable
from functools import cached_property
from typing import Any, Self

import numpy as np
import pandas as pd

from logfolio.core import parameters
from logfolio.core.arrays import Array
from logfolio.core.errors import InputError, unknown_name
from logfolio.core.parameters import checked, number, whole
from logfolio.data import dates
from logfolio.data.frames import Grid, as_grid
from logfolio.data.listing import (
    ALL_QUOTED,
    FROZEN,
    OUT,
    QUOTED,
    Silence,
    checked_silence,
    status_table,
    unless_all_quoted,
)
from logfolio.data.relatives import Kind, relatives_of
from logfolio.data.signals import Signal, signals_in
from logfolio.data.timing import latest_rows

CASH = "CASH"


class Market:
    """Build one with `from_prices`, `from_relatives`, `from_returns` or `lf.read_market`.

    T periods lie between T + 1 moments. A relative belongs to a period; a quote, and so
    the chance to trade, belongs to a moment.

    >>> market = Market.from_prices({"A": [100, 110, 99], "B": [10, 10, 10]})
    >>> market.relatives
         A    B
    1  1.1  1.0
    2  0.9  1.0
    """

    def __init__(
        self,
        values: Array,
        assets: "pd.Index[Any]",
        index: "pd.Index[Any]",
        *,
        status: Array = ALL_QUOTED,
        opened: pd.Timestamp | None = None,
        kind: Kind = "relatives",
        delist_after: Silence = None,
        periods_per_year: float | None = None,
    ) -> None:
        self.values = np.ascontiguousarray(values, float)
        """Relatives, not to be changed. NaN where a period has none; after a gap, the
        whole move across it."""
        self.status = np.ascontiguousarray(status, np.int8)
        """A code from `logfolio.data.listing` per moment and asset. Empty without gaps."""
        self.assets = assets
        self.index = index
        """Each period's label: the date on which it ends, if there are dates."""
        self.opened = opened
        """When the first period began, if the data say."""
        self.kind = kind
        self.delist_after = delist_after
        self.stated_periods_per_year = periods_per_year
        self.cash_rate: float | None = None
        """The yearly interest of the asset CASH, if `with_cash` has added it."""
        self.signals: dict[str, Signal] = {}
        self.name = "market"
        self.reading = f"{kind} given in Python"
        """How the data were read, in one line."""
        self.notes: tuple[str, ...] = ()
        """What a reader of any result should know about the data."""

    @classmethod
    def from_table(
        cls,
        table: Any,
        kind: Kind,
        *,
        delist_after: Silence = None,
        periods_per_year: float | None = None,
    ) -> Self:
        """A market from a table with one column per asset. NaN is a missing quote.

        `delist_after` is the silence, in days (in periods without dates), after which a
        position is sold.
        """
        kind = checked("kind", kind, Kind)
        return cls.from_grid(
            as_grid(table, kind), kind, delist_after=delist_after, periods_per_year=periods_per_year
        )

    @classmethod
    def from_grid(
        cls, grid: Grid, kind: Kind, *, delist_after: Silence, periods_per_year: float | None
    ) -> Self:
        """Like `from_table`, for numbers whose layout is settled."""
        if periods_per_year is not None:
            periods_per_year = number("periods_per_year", periods_per_year, above=0)
        values, quoted = relatives_of(grid, kind)
        dated = isinstance(grid.rows, pd.DatetimeIndex)
        market = cls(
            values,
            grid.assets,
            grid.rows[1:] if kind == "prices" else grid.rows,
            opened=grid.rows[0] if kind == "prices" and dated else None,
            kind=kind,
            delist_after=checked_silence(delist_after, dated),
            periods_per_year=periods_per_year,
        )
        if quoted is not None:
            market.mark_gaps(quoted)
        return market

    @classmethod
    def from_prices(cls, table: Any, **options: Any) -> Self:
        """From prices: n rows give n - 1 periods. The options are those of `from_table`."""
        return cls.from_table(table, "prices", **options)

    @classmethod
    def from_relatives(cls, table: Any, **options: Any) -> Self:
        """From each period's closing price over its opening price."""
        return cls.from_table(table, "relatives", **options)

    @classmethod
    def from_returns(cls, table: Any, **options: Any) -> Self:
        """From simple returns, where 0.01 is a gain of 1%."""
        return cls.from_table(table, "returns", **options)

    def mark_gaps(self, quoted: Array) -> None:
        """Finish a new market: set `status` from which assets are quoted at each moment."""
        self.status = status_table(self.values, quoted, self.kind, self.days, self.delist_after)

    @property
    def relatives(self) -> pd.DataFrame:
        """Periods by assets. NaN where an asset has no quote at the end of a period."""
        return pd.DataFrame(self.values, self.index, self.assets, copy=True)

    @property
    def periods(self) -> int:
        return len(self.values)

    @property
    def n_assets(self) -> int:
        return int(self.values.shape[1])

    @cached_property
    def has_gaps(self) -> bool:
        """Whether some asset is absent from some period."""
        return bool(len(self.status)) and bool(np.isnan(self.values).any())

    @cached_property
    def names(self) -> list[Hashable]:
        """`assets` as a plain list."""
        return list(self.assets.tolist())

    @property
    def cash_column(self) -> int | None:
        return None if self.cash_rate is None else self.names.index(CASH)

    @property
    def is_risky(self) -> Array:
        """Which columns are not cash."""
        cash = self.cash_column
        return np.asarray(np.arange(self.n_assets) != (-1 if cash is None else cash))

    @cached_property
    def listing_changes(self) -> list[int]:
        """The moments after the opening at which some asset lists or delists."""
        return list(self._listed_counts)[1:]

    @cached_property
    def opening(self) -> int:
        """The first moment at which anything is listed. Schedules count from it."""
        listed = (moment for moment, row in enumerate(self.status[:-1]) if (row != OUT).any())
        return next(listed, 0)

    @cached_property
    def most_listed(self) -> int:
        """The largest number of assets that are listed together."""
        return max(1, *self._listed_counts.values())

    def flips_in(self, after: int, until: int) -> tuple[Array, Array]:
        """The moment and the column of each listing and delisting in this span, in rising order."""
        moments, columns = self._each_flip
        span = slice(*moments.searchsorted((after, until), side="right"))
        return moments[span], columns[span]

    @cached_property
    def _each_flip(self) -> tuple[Array, Array]:
        listed = self.status[self.opening :] != OUT
        rows, columns = np.divmod(np.flatnonzero(listed[1:] != listed[:-1]), self.n_assets)
        return rows + self.opening + 1, columns

    @cached_property
    def _listed_counts(self) -> dict[int, int]:
        """How many assets are listed from the opening on, and from each change on."""
        if not len(self.status):
            return {0: self.n_assets}
        first = int((self.status[self.opening] != OUT).sum())
        counts = first + np.cumsum(np.where(self.status[self._each_flip] == OUT, -1, 1))
        later = zip(self._each_flip[0].tolist(), counts.tolist(), strict=True)
        return {self.opening: first} | dict(later)

    def check_shapes(self) -> None:
        """Refuse a market whose parts were put together wrongly, before compiled code reads it."""
        shape = len(self.index), len(self.assets)
        if self.values.shape != shape or not self.values.size:
            raise InputError(
                f"The market's values have the shape {self.values.shape}, not {shape}."
            )
        if not (self.values.flags.c_contiguous and self.values.dtype == float):
            raise InputError("The market's values were replaced. Make a new market.")
        if len(self.status) and self.status.shape != (shape[0] + 1, shape[1]):
            raise InputError("The market's status must have a row for each moment.")
        if self.listing_changes and self.listing_changes[-1] > shape[0]:
            raise InputError("The market was changed after its first use. Make a new one.")

    @cached_property
    def days(self) -> Array | None:
        """Each moment's time in days, if there are dates."""
        if not isinstance(self.index, pd.DatetimeIndex):
            return None
        ends = dates.in_days(self.index)
        if self.opened is not None:
            return np.concatenate([dates.in_days(pd.DatetimeIndex([self.opened])), ends])
        # Returns do not say when they began: take the first period to be like the second.
        return np.concatenate([[ends[0] - (ends[1] - ends[0] if len(ends) > 1 else 1)], ends])

    @cached_property
    def periods_per_year(self) -> float:
        if self.stated_periods_per_year is not None:
            return self.stated_periods_per_year
        if not isinstance(self.index, pd.DatetimeIndex):
            return dates.DEFAULT_PERIODS_PER_YEAR
        known = self.index if self.opened is None else self.index.insert(0, self.opened)
        return dates.periods_per_year(pd.DatetimeIndex(known))

    def positions(self, assets: Iterable[Hashable]) -> list[int]:
        """The columns of these assets. A name matches as text, so 3 and "3" are one."""
        names = {str(name): column for column, name in enumerate(self.assets)}
        wanted = [str(name) for name in ([assets] if isinstance(assets, str) else assets)]
        for name in wanted:
            if name not in names:
                raise unknown_name("asset", name, names)
        if len(set(wanted)) < len(wanted) or not wanted:
            raise InputError("Name at least one asset, and each only once.")
        return [names[name] for name in wanted]

    def select(
        self, assets: Iterable[Hashable] | None = None, start: Any = None, end: Any = None
    ) -> Self:
        """Some assets, between two dates (or row labels), both included.

        With prices, the run begins at the first quote on or after `start`.
        """
        columns = list(range(self.n_assets)) if assets is None else self.positions(assets)
        first, stop = self._periods_between(start, end)
        values, status = self.values[first:stop, columns], self.status
        if len(status):
            status = np.ascontiguousarray(status[first : stop + 1, columns])
            # An asset that is frozen at the start has no price at which it was bought.
            waiting = np.logical_and.accumulate(status != QUOTED)
            values[waiting[:-1] & (status[:-1] == FROZEN)] = np.nan
            status[waiting] = OUT
        market = self._changed(
            values=np.ascontiguousarray(values),
            status=unless_all_quoted(status, values),
            assets=self.assets[columns],
            index=self.index[first:stop],
        )
        if first and isinstance(self.index, pd.DatetimeIndex):
            market.opened = self.index[first - 1]
        if self.cash_column not in columns:
            market.cash_rate = None
        return market

    def _periods_between(self, start: Any, end: Any) -> tuple[int, int]:
        moments = self.index
        if isinstance(moments, pd.DatetimeIndex):
            moments = moments if self.opened is None else moments.insert(0, self.opened)
            start, end = (at if at is None else str(at) for at in (start, end))
        else:
            start, end = (
                at if at is None else whole("Without dates, a start or end", at)
                for at in (start, end)
            )
            if self.kind == "prices" and isinstance(moments, pd.RangeIndex):
                moments = moments.insert(0, moments[0] - 1)
        try:
            first, stop, _ = moments.slice_indexer(start, end).indices(len(moments))
        except KeyError, TypeError, ValueError:
            raise InputError(f"Cannot select from {start} to {end}; write 2024-01-31.") from None
        stop -= len(moments) - self.periods
        if stop <= first:
            span = f"{dates.label(moments[0])} to {dates.label(moments[-1])}"
            raise InputError(f"No period lies in the chosen span. The data run from {span}.")
        return first, stop

    def with_cash(self, rate: float | str = 0.0) -> Self:
        """Add the asset CASH, which earns the yearly `rate` and trades without a fee."""
        rate = parameters.rate("The cash rate (0.03 is 3% a year)", rate, above=-1, at_most=1)
        if CASH in self.assets.astype(str):
            raise InputError(f"The market already has an asset named {CASH}.")
        if self.days is None:
            years = np.full(self.periods, 1 / self.periods_per_year)
        else:
            years = np.diff(self.days) / dates.DAYS_PER_YEAR
        return self._changed(
            values=np.column_stack([self.values, (1 + rate) ** years]),
            status=np.pad(self.status, ((0, 0), (0, 1))) if len(self.status) else ALL_QUOTED,
            assets=pd.Index([*self.assets, CASH]),
            cash_rate=rate,
        )

    def with_signals(self, table: Any, name: str = "signal") -> Self:
        """Add dated values for strategies. A period sees the last dated at or before its end.

        Each column is a signal of the whole market, unless the columns are assets: then the
        table is one signal by asset, called `name`. A mapping by name holds a Series for each
        signal of the market and a table for each by asset, and so do two levels of columns.
        """
        added, notes = signals_in(table, set(map(str, self.names)), name), self.notes
        for key, signal in added.items():
            if key in self.signals:
                raise InputError(f"The market already has a signal named {key!r}.")
            seen = latest_rows(signal.rows, self.index, self.opened, "Signals")
            if seen[-1] < 0:
                raise InputError(f"The signal {key!r} begins after the market has ended.")
            *earlier, last = np.bincount(seen[seen >= 0] - seen[seen >= 0][0]).tolist()
            if len(earlier) > 10 and last > 5 * max(earlier):
                end = dates.label(signal.rows[seen[-1]])
                notes += (f"The signal {key!r} stops at {end}, and keeps that value after it.",)
        return self._changed(signals=self.signals | added, notes=notes)

    def described(self, name: str, reading: str, notes: Iterable[str] = ()) -> Self:
        """The same market, with where it came from and what to know about it."""
        return self._changed(name=name, reading=reading, notes=tuple(notes))

    def _changed(self, **changes: Any) -> Self:
        market = copy.copy(self)
        for name, member in vars(Market).items():
            if isinstance(member, cached_property):
                vars(market).pop(name, None)
        vars(market).update(changes)
        return market

    def summary(self) -> dict[str, Any]:
        """The facts that `--json` prints. `first` and `last` are None without dates."""
        dated = isinstance(self.index, pd.DatetimeIndex)
        per_year = float(self.periods_per_year)
        return {
            "name": self.name,
            "assets": [str(asset) for asset in self.assets],
            "periods": self.periods,
            "first": dates.label(self.index[0]) if dated else None,
            "last": dates.label(self.index[-1]) if dated else None,
            "periods_per_year": int(per_year) if per_year.is_integer() else per_year,
            "reading": self.reading,
            "notes": list(self.notes),
        }

    def __repr__(self) -> str:
        return f"<Market {self.name}: {self.periods} periods, {self.n_assets} assets>"


def as_market(market: Any) -> Market:
    """Refuse a bare table, whose numbers could be prices, relatives or returns."""
    if not isinstance(market, Market):
        raise InputError(
            f"Expected a Market, not {type(market).__name__}. Make one with lf.read_market, "
            "lf.datasets.load, or lf.Market.from_prices, from_relatives or from_returns."
        )
    return market
