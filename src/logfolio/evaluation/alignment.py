"""Finding periods by their dates, and one series' moments in another's."""

from typing import Any

import numpy as np
import pandas as pd

from logfolio.core.arrays import Array
from logfolio.core.errors import InputError
from logfolio.core.parameters import whole
from logfolio.data.dates import label
from logfolio.data.market import Market


def periods_between(index: "pd.Index[Any]", start: Any, end: Any) -> slice:
    """The periods that end from `start` to `end`, both included. "2010" is all of that year."""
    try:
        first = index.slice_indexer(_bound(index, start), None).indices(len(index))[0]
        stop = index.slice_indexer(None, _bound(index, end)).indices(len(index))[1]
    except InputError:
        raise
    except KeyError, TypeError, ValueError:
        raise InputError(f"Cannot select from {start} to {end}; write 2024-01-31.") from None
    if stop <= first:
        span = f"{label(index[0])} to {label(index[-1])}"
        raise InputError(f"No period ends in the chosen span. They end from {span}.")
    return slice(first, stop)


def _bound(index: "pd.Index[Any]", at: Any) -> Any:
    if at is None:
        return None
    if not isinstance(index, pd.DatetimeIndex):
        return whole("Without dates, a start or end", at) if index.dtype.kind in "iu" else at
    moment = pd.Timestamp(str(at))
    if pd.isna(moment):
        raise ValueError(at)
    return moment.tz_convert(index.tz) if moment.tz and index.tz else str(at)


def matching_moments(ours: Market, theirs: Market, name: str) -> Array:
    """For each moment of one market, the same moment of the other, or -1. None is shifted."""
    if ours.days is None or theirs.days is None:
        if ours.periods != theirs.periods or ours.days is not None:
            raise InputError(
                f"{name} cannot be lined up with the market. Both need dates, or the market has "
                f"none and both have as many periods: {theirs.periods:,} against {ours.periods:,}."
            )
        return np.arange(ours.periods + 1)
    mine, others = _on_one_clock(_moments(ours), _moments(theirs), name)
    found = np.where(mine.isna(), -1, others.get_indexer(mine))
    shared = found[found >= 0]
    ends = mine.dropna(), others.dropna()
    first, last = max(dates[0] for dates in ends), min(dates[-1] for dates in ends)
    fewer = min(int(((dates >= first) & (dates <= last)).sum()) for dates in ends)
    if not len(shared) or 2 * len(shared) <= fewer:
        spans = [f"{label(dates[0])} to {label(dates[-1])}" for dates in ends]
        raise InputError(
            f"The dates of {name} ({spans[1]}) do not line up with the market's ({spans[0]}): "
            f"they share {len(shared):,}."
        )
    for shift in (-1, 1) if len(shared) < 0.95 * fewer else ():
        if mine.isin(others + pd.Timedelta(days=shift)).sum() > len(shared) + 0.05 * fewer + 1:
            side = "later" if shift > 0 else "earlier"
            raise InputError(
                f"The dates of {name} fit the market's better a day {side}. "
                "Give them in the exchange's own time zone."
            )
    # Returns do not say when they began. On one calendar, it was the moment before.
    if (np.diff(shared) == 1).all():
        if ours.opened is None and found[1] > 0:
            found[0] = found[1] - 1
        elif theirs.opened is None and (at := np.flatnonzero(found[1:] == 1)).size:
            found[at] = 0
    return found


def _moments(market: Market) -> pd.DatetimeIndex:
    return pd.DatetimeIndex(market.index.insert(0, market.opened or pd.NaT))


def _on_one_clock(
    ours: pd.DatetimeIndex, theirs: pd.DatetimeIndex, name: str
) -> tuple[pd.DatetimeIndex, pd.DatetimeIndex]:
    if ours.tz and theirs.tz and ours[1:].isin(theirs).any():
        return ours, theirs.tz_convert(ours.tz)
    days = ours.tz_localize(None).normalize(), theirs.tz_localize(None).normalize()
    if days[0].is_unique and days[1].is_unique:
        return days
    if bool(ours.tz) != bool(theirs.tz):
        raise InputError(f"Of {name} and the market, only one has a time zone. Give both one.")
    return ours, theirs
