"""Dated values from outside the market, for the market as a whole or by asset."""

from collections.abc import Collection, Mapping
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from logfolio.core.arrays import Array
from logfolio.core.errors import InputError
from logfolio.data.timing import in_time_order, one_level

UNNAMED = "signal"
MOST_BESIDE_ASSETS = 20
"""More other columns than this, in a table of assets, are assets of a wider universe."""


class Signal(NamedTuple):
    rows: "pd.Index[Any]"
    values: Array
    """Rows by `assets`, or one column. A blank has the last value before it."""
    assets: tuple[str, ...] | None = None
    """None for a signal of the whole market."""
    labels: tuple[str, ...] = ()
    """For a signal in words, the word that each value stands for."""


def signals_in(table: Any, assets: Collection[str], name: str = UNNAMED) -> dict[str, Signal]:
    """The signals in a table, or in a mapping of tables by name.

    Columns that are named for assets make one signal by asset, called `name`. Any other column
    is a signal of the whole market. Two levels of columns name signals and assets.
    """
    if isinstance(table, Mapping):
        found: dict[str, Signal] = {}
        for key, part in table.items():
            frame = in_time_order(part, "Signals")
            if isinstance(part, pd.Series) and frame.columns.nlevels == 1:
                found |= _columns(frame.set_axis([key], axis=1))
            else:
                found |= _by_asset(one_level(frame, "A signal by asset"), assets, str(key))
        return found
    frame = in_time_order(table, "Signals")
    if name != UNNAMED and (isinstance(table, pd.Series) and frame.columns.nlevels == 1):
        frame = frame.set_axis([name], axis=1)
    if frame.columns.nlevels == 2:
        first, second = (set(map(str, frame.columns.unique(at))) & set(assets) for at in (0, 1))
        frame = frame.swaplevel(axis=1) if len(first) > len(second) else frame
        return signals_in({key: frame[key] for key in frame.columns.unique(0)}, assets)
    # Mostly assets make a signal by asset. Mostly other names are signals beside a namesake.
    folded, needed = {asset.casefold() for asset in assets}, min(frame.shape[1], len(assets)) / 2
    if sum(str(column).casefold() in folded for column in frame.columns) <= needed:
        return _columns(frame)
    others = frame.loc[:, [str(column) not in assets for column in frame.columns]]
    beside = _columns(others) if 0 < others.shape[1] <= MOST_BESIDE_ASSETS else {}
    return beside | _by_asset(frame.select_dtypes(["number", "bool"]), assets, name)


def _by_asset(table: Any, assets: Collection[str], name: str) -> dict[str, Signal]:
    frame = _filled(table)
    if not any(column in assets for column in frame.columns):
        raise InputError(f"The signal {name!r} has a column for none of the market's assets.")
    return {name: Signal(frame.index, _numbers(frame, name), tuple(frame.columns))}


def _columns(table: Any) -> dict[str, Signal]:
    frame, signals = _filled(table), {}
    for name, column in frame.items():
        if pd.api.types.infer_dtype(column) in ("string", "categorical"):
            codes, words = pd.factorize(column)  # Numbered as they first appear.
            values = np.where(codes < 0, np.nan, codes)[:, None]
            signals[str(name)] = Signal(frame.index, values, labels=tuple(map(str, words)))
        else:
            signals[str(name)] = Signal(frame.index, _numbers(column.to_frame(), str(name)))
    return signals


def _filled(table: Any) -> pd.DataFrame:
    frame = in_time_order(table, "Signals").rename(columns=str)
    if frame.columns.has_duplicates:
        raise InputError(
            f"The signals have {frame.columns[frame.columns.duplicated()][0]!r} twice."
        )
    return frame.ffill()


def _numbers(frame: pd.DataFrame, name: str) -> Array:
    try:
        return np.ascontiguousarray(frame.to_numpy(float, na_value=np.nan))
    except TypeError, ValueError:
        raise InputError(f"The signal {name!r} must be numbers, or for the market words.") from None
