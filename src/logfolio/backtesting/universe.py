"""The assets that are listed at a moment, and the market as they see it."""

import numpy as np

from logfolio.backtesting.books import Block
from logfolio.core.arrays import Array
from logfolio.data.listing import FROZEN, OUT
from logfolio.data.market import Market
from logfolio.learning.setting import Change, Columns, Setting
from logfolio.numerics.compiler.kernels import kernel


def setting_at(market: Market, moment: int, columns: Columns, horizon: int) -> Setting:
    if len(market.status):
        return Setting(columns, np.flatnonzero(market.status[moment] != OUT), horizon, moment)
    return Setting(columns, np.arange(market.n_assets), horizon, moment)


def change_at(market: Market, moment: int, columns: Columns, before: Setting) -> Change:
    """`before` holds what was listed until this moment."""
    flips = market.flips[moment]
    lines = np.empty((3, before.n_assets + len(flips)), np.int64)
    size, new = _flip(before.positions, flips, lines)
    setting = Setting(columns, lines[0, :size], before.horizon, moment)
    return Change(setting, lines[1, :size], lines[2, :new])


@kernel
def _flip(before: Array, flips: Array, lines: Array) -> tuple[int, int]:
    """Drop the `flips` that are among the columns `before`, and add the others."""
    positions, source, newcomers = lines[0], lines[1], lines[2]
    size = new = old = 0
    for k in range(len(flips) + 1):
        while old < len(before) and (k == len(flips) or before[np.uint64(old)] < flips[k]):
            positions[np.uint64(size)], source[np.uint64(size)] = before[np.uint64(old)], old
            size, old = size + 1, old + 1
        if k == len(flips) or (old < len(before) and before[old] == flips[k]):
            old += 1
        else:
            positions[size], source[size], newcomers[new] = flips[k], -1, size
            size, new = size + 1, new + 1
    return size, new


def block_of(
    market: Market, positions: Array, first: int, periods: int, due: Array, actual: Array
) -> Block:
    """The listed assets' part of some periods, during which none lists or delists."""
    relatives = market.values[first : first + periods]
    if not len(market.status):
        return Block(relatives, None, due, first, actual)
    listed, frozen = np.empty((periods, len(positions))), np.empty((len(due), len(positions)), bool)
    _gather(relatives, market.status[first:], positions, listed, frozen)
    return Block(listed, frozen, due, first, actual)


@kernel
def _gather(values: Array, status: Array, positions: Array, listed: Array, frozen: Array) -> None:
    for t in range(len(frozen)):
        for i in range(len(positions)):
            frozen[t, i] = status[t, np.uint64(positions[i])] == FROZEN
        for i in range(len(positions) if t < len(listed) else 0):
            listed[t, i] = values[t, np.uint64(positions[i])]


@kernel
def scatter(weights: Array, positions: Array, out: Array) -> None:
    """Put the listed assets' weights in their columns of the market."""
    for t in range(len(weights)):
        for i in range(len(positions)):
            out[t, np.uint64(positions[i])] = weights[t, i]
