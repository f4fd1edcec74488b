"""Which assets can be traded when: listings, gaps, delistings and bankruptcies."""

import re
from datetime import timedelta
from typing import NamedTuple

import numpy as np

from logfolio.core.arrays import Array
from logfolio.core.errors import InputError
from logfolio.core.parameters import number

QUOTED = 0
FROZEN = 1
"""A quote is missing: the position keeps its last price and cannot be traded."""
OUT = 2
"""Not yet listed, delisted or bankrupt."""

ALL_QUOTED = np.empty((0, 0), np.int8)
"""Stands for the status of a market without gaps."""

FEWEST_MISSED = 3

type Silence = float | str | timedelta | None
"""How long an asset may go unquoted before it is delisted; None for the usual."""

_UNITS = {"s": "seconds", "m": "minutes", "min": "minutes", "h": "hours", "d": "days", "w": "weeks"}
_ROUNDING = 1e-10  # Of a time in days since 1970.


def checked_silence(delist_after: Silence, dated: bool = True) -> float | None:
    """A silence in days, or without dates in periods. A whole number comes back as an int.

    >>> checked_silence("6h"), checked_silence("10d"), checked_silence(timedelta(weeks=1))
    (0.25, 10, 7)
    """
    if delist_after is None:
        return None
    days: float | str
    if isinstance(delist_after, timedelta | np.timedelta64):
        days, timed = float(np.timedelta64(delist_after, "us") / np.timedelta64(1, "D")), True
    elif isinstance(delist_after, str):
        found = re.fullmatch(rf"\s*([-+.\de]+)\s*({'|'.join(_UNITS)})?\s*", delist_after.lower())
        if not found:
            raise InputError(
                f"delist_after must be a number of days, or like 90m, 6h or 10d, "
                f"not {delist_after!r}."
            )
        unit = timedelta(**{_UNITS[found[2] or "d"]: 1})
        days, timed = (
            number("delist_after", found[1]) * unit.total_seconds() / 864e2,
            bool(found[2]),
        )
    else:
        days, timed = delist_after, False
    days = number("delist_after", days, above=0, at_most=1e15)
    if not dated and (timed or not days.is_integer()):
        raise InputError(
            f"Without dates, delist_after is a whole number of periods, not {delist_after}."
        )
    return int(days) if days.is_integer() else days


def usual_silence(dated: bool) -> int:
    """The days, or without dates the periods, after which an unquoted asset is delisted."""
    return 45 if dated else 30


class Spells(NamedTuple):
    """Unbroken runs of rows in the columns of a table, by column and then by row."""

    asset: Array
    first: Array
    stop: Array
    """The row after the last."""


def spells(holds: Array) -> Spells:
    """The runs in which a table of truth values holds."""
    edges = np.zeros((len(holds) + 1, holds.shape[1]), bool)
    edges[:-1] = holds
    edges[1:] ^= holds
    rows, assets = np.divmod(np.flatnonzero(edges), holds.shape[1])
    order = np.argsort(assets, kind="stable")
    return Spells(assets[order[::2]], rows[order[::2]], rows[order[1::2]])


def status_table(
    values: Array, quoted: Array, kind: str, days: Array | None, delist_after: Silence
) -> Array:
    """Every asset's status at each moment. Blanks the relatives of unlisted assets.

    `days` gives each moment's time in days. Nothing here looks ahead.
    """
    silence = checked_silence(delist_after, days is not None) or usual_silence(days is not None)
    asset, first, stop = spells(~quoted)
    if days is None:
        sold = first - 1 + int(silence)
    else:
        overdue = np.searchsorted(days, days[first - 1] + silence - _ROUNDING)
        sold = np.maximum(overdue, first - 1 + FEWEST_MISSED)
    sold = np.where(first == 0, 0, np.minimum(sold, stop))

    # Within a gap the status climbs to FROZEN, then to OUT, and drops back at its end.
    steps = np.zeros((len(quoted) + 1, quoted.shape[1]), np.int8)
    steps[first, asset] += FROZEN
    steps[sold, asset] += OUT - FROZEN
    steps[stop, asset] -= OUT
    status, rows = steps[:-1], 16 + 2**18 // quoted.shape[1]
    for start in range(0, len(status), rows):  # NumPy goes down each column, so stay in cache.
        piece = status[start : start + rows + 1]
        np.cumsum(piece, axis=0, out=piece)

    listing = (sold < stop) & (stop < len(quoted))
    before = stop[listing] - 1, asset[listing]
    if kind == "prices":
        values[before] = np.nan
    else:  # A first value implies a quote at the start of its period.
        status[before] = np.where(np.isnan(values[before]), OUT, QUOTED)
    if kind != "relatives":
        for ruined in np.flatnonzero((values == 0).any(axis=0)):
            gone = np.argmax(values[:, ruined] == 0) + 1
            status[gone:, ruined], values[gone:, ruined] = OUT, np.nan
    return unless_all_quoted(status, values)


def unless_all_quoted(status: Array, values: Array) -> Array:
    """An asset that delists and lists again at one moment shows only in its missing value."""
    return status if status.any() or np.isnan(values).any() else ALL_QUOTED
