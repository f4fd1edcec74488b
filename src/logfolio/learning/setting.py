"""What a strategy is told: its setting, each change of universe, and the run so far."""

from collections.abc import Callable, Hashable, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from logfolio.core.arrays import Array
from logfolio.core.errors import InputError, unknown_name
from logfolio.core.parameters import ByName, is_labelled
from logfolio.learning.news import Feed, GivenFeed
from logfolio.numerics.region import Region
from logfolio.numerics.simplex import make_room


class Columns(NamedTuple):
    """All the assets of a market, listed or not. No strategy looks at these."""

    names: Sequence[Hashable]
    fees: Array
    feed: Feed
    limits: Region | None = None
    priced: bool = False
    """Whether a listed asset always has a price to start from, as in a backtest."""
    changing: bool = False
    """Whether assets will list or delist."""


class Setting:
    """The assets that are listed now, and the terms on which they trade."""

    def __init__(
        self, columns: Columns, positions: Array, horizon: int | None, moment: int = 0
    ) -> None:
        self.columns = columns
        self.moment = moment
        """How many of the market's periods were behind when these assets became the listed ones."""
        self.positions = positions
        """Their columns in the market, in rising order."""
        self.n_assets = len(positions)
        self.horizon = horizon
        """The number of periods to come. Always known to a strategy that needs it."""

    @property
    def assets(self) -> tuple[Hashable, ...]:
        """Their names."""
        return tuple(map(self.columns.names.__getitem__, self.positions.tolist()))

    @property
    def fee(self) -> Array:
        """Their rates per side."""
        return self.columns.fees.take(self.positions)

    @property
    def limits(self) -> Region | None:
        limits = self.columns.limits
        return None if limits is None else limits.among(self.positions)

    @property
    def feed(self) -> Feed:
        return self.columns.feed

    def with_horizon(self, horizon: int | None) -> Setting:
        return Setting(self.columns, self.positions, horizon, self.moment)

    def fixed(self, moment: int = 0) -> Setting:
        """For a learner that goes through these assets' past, and so is never resized."""
        return Setting(self.columns._replace(changing=False), self.positions, self.horizon, moment)

    def of_members(self, names: Sequence[Hashable]) -> Setting:
        """For a strategy whose assets are other strategies, which trade among them for free."""
        columns = Columns(names, np.zeros(len(names)), self.feed)
        return Setting(columns, np.arange(len(names)), self.horizon, self.moment)

    def by_column(self, what: str, values: Sequence[float] | ByName) -> Array:
        """A value for each column of the market, given in order or by name (else 0)."""
        names = self.columns.names
        if not isinstance(values, ByName):
            if len(values) != len(names):
                raise InputError(f"{what} has {len(values)} weights for {len(names)} assets.")
            return np.array(values, float)
        return _by_name(values, names)

    def in_order(self, weights: Any) -> Any:
        """Weights of the listed assets, which may be labelled, by position."""
        return _by_name(weights, self.assets) if is_labelled(weights) else weights


def _by_name(values: Any, names: Sequence[Hashable]) -> Array:
    given, columns = {str(key): value for key, value in values.items()}, list(map(str, names))
    for name in sorted(given.keys() - set(columns)):
        raise unknown_name("asset", name, columns)
    return np.array([given.get(name, 0.0) for name in columns])


def declared_setting(n_assets: int, horizon: int | None, fee: ArrayLike = 0.0) -> Setting:
    """For a universe that the caller has fixed, whose assets are named 0, 1, 2, ..."""
    columns = Columns(range(n_assets), fee_rates(fee, n_assets), GivenFeed())
    return Setting(columns, np.arange(n_assets), horizon)


def fee_rates(fee: ArrayLike, n_assets: int) -> Array:
    """One checked rate per asset, from one rate or from one each."""
    try:
        rates = np.full(n_assets, fee, dtype=float) if np.ndim(fee) == 0 else np.array(fee, float)
    except TypeError, ValueError:
        raise InputError(f"A fee must be a number, not {fee!r}.") from None
    if rates.shape != (n_assets,):
        raise InputError(f"Give one fee, or one for each of the {n_assets} assets.")
    if not (rates.min() >= 0 and rates.max() < 1):
        raise InputError(
            f"A fee cannot be negative and must be below 1 (0.001 is 0.1%), but it is {fee!s}."
        )
    return rates


class Change(NamedTuple):
    """Assets have listed or delisted. At least one has stayed."""

    setting: Setting
    """What is listed from now on."""
    source: Array
    """Each listed asset's place among those listed before; -1 for a newcomer."""
    newcomers: Array
    """Where `source` is -1."""
    own_returns: Array = np.empty(0)
    """The portfolio's own relative in each period so far, which newcomers are credited with."""
    newcomer_state: Callable[[], Any] = dict
    """Gives the state that the strategy would have on one asset with those relatives."""

    @property
    def size(self) -> int:
        return len(self.source)

    def carry(self, values: Array, newcomer: Any = 0.0, axis: int = -1) -> Array:
        """`values`, which have an entry per asset along `axis`, for the new universe."""
        carried = values.take(self.source, axis)
        if len(self.newcomers):
            places: Any = (slice(None),) * (axis % values.ndim) + (self.newcomers,)
            carried[places] = newcomer
        return carried

    def carry_square(self, matrix: Array) -> Array:
        """A matrix of assets by assets, with zeros for newcomers."""
        return self.carry(self.carry(matrix, axis=0))

    def carry_weights(self, weights: Array) -> Array:
        """Each newcomer gets an even share, and the others split the rest as they stood."""
        carried = weights.take(self.source)
        make_room(carried, self.newcomers)
        return carried


class SoFar(NamedTuple):
    """What a theorem may ask about a run so far."""

    n_assets: int
    periods: int
    horizon: int
    """The horizon that the strategy was told, or else `periods`."""
    floor: float
    """The r of the theorems: the least ratio of two relatives in one period."""

    def keeps_floor(self, promised: float) -> bool:
        return self.floor >= promised * (1 - 1e-14)
