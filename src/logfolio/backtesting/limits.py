"""A mandate's limits on what may be held."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from logfolio.core.arrays import Array
from logfolio.core.errors import InputError, listed, unknown_name
from logfolio.core.parameters import rate
from logfolio.data.dates import label
from logfolio.data.listing import OUT
from logfolio.data.market import Market
from logfolio.numerics.region import Region

type Shares = float | Mapping[Any, float] | None
SLACK = 1e-12


@dataclass(frozen=True)
class Limits:
    """Shares of wealth, each one number or a mapping by name.

    One number does not apply to CASH, and a mapping leaves the assets that it omits free.
    `groups` maps assets to their groups. `min_cash` adds CASH to a market that lacks it.

    >>> print(Limits(max_weight=0.15, min_cash=0.02))
    at most 15% in an asset, at least 2% in cash
    """

    max_weight: Shares = None
    min_weight: Shares = None
    groups: Mapping[Any, Any] | None = None
    max_group: Shares = None
    min_cash: float | None = None

    def __post_init__(self) -> None:
        for name in ("max_weight", "min_weight", "max_group"):
            object.__setattr__(self, name, _shares(name, getattr(self, name)))
        if self.min_cash is not None:
            object.__setattr__(self, "min_cash", _share("min_cash", self.min_cash))
        if (self.groups is None) != (self.max_group is None):
            raise InputError("Give groups, which puts assets in groups, together with max_group.")
        if self.groups is not None:
            object.__setattr__(self, "groups", _groups(self.groups))
            for group in self.max_group if isinstance(self.max_group, dict) else ():
                if group not in self.groups.values():
                    raise unknown_name("group", group, self.groups.values())

    def __bool__(self) -> bool:
        return any(value is not None for value in vars(self).values())

    def __hash__(self) -> int:
        return hash(str(self))

    def __str__(self) -> str:
        parts = (
            ("at most", self.max_weight, "an asset"),
            ("at least", self.min_weight, "an asset"),
            ("at most", self.max_group, "a group"),
            ("at least", self.min_cash, "cash"),
        )
        return ", ".join(_in_words(*part) for part in parts if part[1] is not None)

    def region(self, market: Market) -> Region:
        """The limits by column, or an error if they name strangers or cannot be met."""
        lower = _by_column(self.min_weight, market, 0.0)
        upper = _by_column(self.max_weight, market, 1.0)
        if self.min_cash is not None and market.cash_column is not None:
            lower[market.cash_column] = max(lower[market.cash_column], self.min_cash)
        groups = self.groups or {}
        names = sorted(set(groups.values()))
        group = np.full(market.n_assets, -1)
        if groups:
            group[market.positions(groups)] = np.searchsorted(names, list(groups.values()))
        most = self.max_group
        caps = [most.get(name, 1.0) if isinstance(most, Mapping) else most for name in names]
        region = Region(lower, upper, group, np.array(caps, float))
        self._refuse_clashes(region, market, names)
        return region

    def _refuse_clashes(self, region: Region, market: Market, groups: list[str]) -> None:
        if (crossed := region.lower > region.upper).any():
            least = "min_weight" if self.min_cash is None else "min_weight or min_cash"
            raise InputError(f"{least} is above max_weight for {listed(market.assets[crossed])}.")
        if region.room < 1 - SLACK:
            raise InputError(
                f"With {self._given('max_weight', 'max_group')}, the {market.n_assets} assets can "
                f"take only {region.room:.4%} of wealth. Raise a cap, or add cash (--cash-rate 0)."
            )
        # Assets that are never listed together do not compete for wealth.
        for moment in [market.opening, *market.listing_changes] if region.lower.any() else ():
            gaps = len(market.status)
            lower = region.lower * (market.status[moment] != OUT) if gaps else region.lower
            when = f" listed at {label(market.index[moment - 1])}" if moment else ""
            if lower.sum() > 1 + SLACK:
                raise InputError(
                    f"With {self._given('min_weight', 'min_cash')}, the assets{when} need "
                    f"{lower.sum():.4%} of wealth."
                )
            needed = np.bincount(region.group + 1, lower, len(groups) + 1)[1:]
            for g in np.flatnonzero(needed > region.caps + SLACK):
                raise InputError(
                    f"With min_weight, the assets{when} of the group {groups[g]!r} need "
                    f"{needed[g]:.4%} of wealth, but its max_group is {region.caps[g]:.4%}."
                )

    def _given(self, *names: str) -> str:
        return " and ".join(name for name in names if getattr(self, name) is not None)


def _share(name: str, value: Any) -> float:
    return rate(f"{name}, a share of wealth (0.15 is 15%),", value, at_least=0, at_most=1)


def _shares(name: str, value: Any) -> Shares:
    if hasattr(value, "items"):
        return {str(key): _share(f"{name} of {key}", share) for key, share in value.items()}
    return None if value is None else _share(name, value)


def _groups(groups: Any) -> dict[str, str]:
    pairs = list(groups.items()) if hasattr(groups, "items") else []
    named = {str(asset): str(group) for asset, group in pairs}
    if not pairs or len(named) < len(pairs) or not all(np.isscalar(group) for _, group in pairs):
        raise InputError("groups must give assets one group each, as in {'AAPL': 'tech'}.")
    return named


def _by_column(shares: Shares, market: Market, otherwise: float) -> Array:
    values = np.full(market.n_assets, otherwise)
    if isinstance(shares, Mapping):
        values[market.positions(shares) if shares else []] = list(shares.values())
    elif shares is not None:
        values[market.is_risky] = shares
    return values


def _in_words(side: str, shares: Shares, what: str) -> str:
    pairs = sorted(shares.items()) if isinstance(shares, Mapping) else [(what, shares or 0.0)]
    return f"{side} " + listed((f"{100 * share:g}% in {name}" for name, share in pairs), 4)
