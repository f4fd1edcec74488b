"""Putting the rows of one or several tables on one clock."""

from collections.abc import Collection
from typing import Any

import numpy as np
import pandas as pd

from logfolio.core.arrays import Array
from logfolio.core.errors import InputError
from logfolio.data.files.cells import Clock, Table
from logfolio.data.files.times import OFFSETS, Times, are_days

EARLIEST_MIDNIGHT = np.timedelta64(11, "h")
"""From this time of day in UTC, it is tomorrow somewhere."""
_HOUR = np.timedelta64(1, "h")
_FRIDAY, _SUNDAY = 4, 6


def on_one_clock(timed: list[tuple[Table, Times]], clock: Clock | None) -> list[Array]:
    """Each table's times: as written where that keeps all instants in order, and else in UTC."""
    dated = [(table, own) for table, own in timed if own.local.dtype.kind == "M"]
    instants = [own for _, own in dated if _are_instants(own, clock)]
    zones = {
        "offsets" if _are_instants(own, clock) else own.zone_name: table.source
        for table, own in dated
        if len(dated) > 1 and _is_intraday(own.local)
    }
    if len(zones) > 1:
        raise InputError(
            f"{' and '.join(zones.values())} may be in different time zones. {OFFSETS}"
        )
    if clock in (None, "steady"):
        intraday = clock == "steady" and any(_is_intraday(own.local) for own in instants)
        clock = "utc" if intraday or (instants and not _keeps_order(instants)) else "local"
    times = []
    for table, own in timed:
        if own.universal is not None:
            table.settled["clock"] = clock
        if in_utc := clock == "utc" and any(own is instant for instant in instants):
            table.zone = "UTC"
            table.remarks.append("times in UTC")
        times.append(np.asarray(own.universal) if in_utc else own.local)
    return times


def _are_instants(times: Times, clock: Clock | None) -> bool:
    """Local midnights are dates; but an intraday account may be given a single row at midnight."""
    single = clock == "utc" and (times.local == times.local[0]).all()
    return times.universal is not None and bool(single or not are_days(times.local))


def _is_intraday(times: Array) -> bool:
    moments = pd.unique(times)
    return len(pd.unique(moments.astype("datetime64[D]").view(np.int64))) < len(moments)


def _keeps_order(instants: list[Times]) -> bool:
    """Not so across zones, or when summer time ends and an hour comes twice."""
    local, universal = map(np.concatenate, zip(*(own[:2] for own in instants), strict=True))
    order = np.argsort(universal, kind="stable")[: np.count_nonzero(~np.isnat(universal))]
    written, true = (np.sign(np.diff(own[order].view(np.int64))) for own in (local, universal))
    return np.array_equal(written, true)


def in_zone(index: "pd.Index[Any]", zone: Any) -> "pd.Index[Any]":
    """Local times with their zone, unless one lies in the hour that autumn repeats."""
    if zone is None or not isinstance(index, pd.DatetimeIndex):
        return index
    zoned = index.tz_localize(zone, ambiguous="NaT", nonexistent="NaT")
    return index if zoned.hasnans else zoned


def join(frames: list[tuple[str, pd.DataFrame]]) -> pd.DataFrame:
    """Frames by source. An asset may continue from one in another, but not overlap."""
    if len(frames) == 1:
        return frames[0][1]
    for source, frame in frames:
        if not isinstance(frame.index, pd.DatetimeIndex):
            raise InputError(f"{source} has no dates, so it cannot be joined with other data.")
    dates = pd.DatetimeIndex(np.unique(np.concatenate([frame.index for _, frame in frames])))
    assets = pd.Index([str(asset) for _, frame in frames for asset in frame.columns]).unique()
    values = np.full((len(dates), len(assets)), np.nan)
    for source, frame in frames:
        place = np.ix_(dates.get_indexer(frame.index), assets.get_indexer(frame.columns.map(str)))
        earlier, own = values[place], frame.to_numpy()
        if (twice := (~np.isnan(earlier) & ~np.isnan(own)).any(axis=0)).any():
            asset = str(frame.columns[int(twice.argmax())])
            other = next(name for name, part in frames if asset in part.columns.map(str))
            raise InputError(f"The asset {asset!r} is in both {other} and {source}.")
        values[place] = np.where(np.isnan(own), earlier, own)
    return pd.DataFrame(values, dates, assets, copy=False)


def by_day_if_daily(frame: pd.DataFrame, in_utc: Collection[str], source: str) -> pd.DataFrame:
    """Daily quotes belong in one row, though exchanges stamp them with different hours.

    `in_utc` names the assets whose times were written in UTC.
    """
    if not isinstance(frame.index, pd.DatetimeIndex):
        return frame
    times = frame.index.to_numpy()
    days = times.astype("datetime64[D]")
    # Midnights around the world lie within these hours, though not within one day of UTC.
    near = len(in_utc) > 0 and (np.diff(times) < 19 * _HOUR).any()
    if not (near or (days[1:] == days[:-1]).any()):
        return frame
    quotes = []
    for own in frame.to_numpy().T:
        rows = np.flatnonzero(~np.isnan(own))
        # The change to summer time can put two midnights, 23 hours apart, in one day of UTC.
        if ((np.diff(days[rows].view(np.int64)) == 0) & (np.diff(times[rows]) < 23 * _HOUR)).any():
            return frame
        quotes.append((rows, own))
    by_asset = [
        pd.Series(own[rows], _trading_days(times[rows], str(asset), str(asset) in in_utc, source))
        for asset, (rows, own) in zip(frame.columns, quotes, strict=True)
    ]
    if any(own.index.has_duplicates for own in by_asset):
        return frame
    return pd.concat(by_asset, axis=1, sort=True).set_axis(frame.columns, axis=1)


def _trading_days(times: Array, asset: str, in_utc: bool, source: str) -> Array:
    """A late hour in UTC is a close, or tomorrow's midnight further east. Weekends tell which."""
    days = times.astype("datetime64[D]")
    hours = (times - days) / _HOUR
    late = (times - days >= EARLIEST_MIDNIGHT) & ((hours % 1 == 0) | (hours == 18.5))  # India's.
    if late.any() and (late | (hours == 0)).all():
        weekdays = pd.DatetimeIndex(days[late]).day_of_week
        friday, sunday = _FRIDAY in weekdays, _SUNDAY in weekdays
        # Before 13:00, it may also be the close of an exchange that opens on Sundays.
        if in_utc and sunday and not friday and hours[late].min() >= 13:
            days = days + late.astype("timedelta64[D]")
        elif (sunday and not friday) or (in_utc and sunday == friday):
            raise InputError(
                f"{source}: the daily times of {asset!r} may be closes, or the next day's midnight "
                "in another time zone. Write its dates alone or in its own zone; a full week of "
                "weekdays in UTC also tells."
            )
    return days.astype(times.dtype)
