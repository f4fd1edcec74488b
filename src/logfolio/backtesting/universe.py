"""The assets that are listed at a moment, and the market as they see it."""

import numpy as np

from logfolio.backtesting.books import Block
from logfolio.core.arrays import Array
from logfolio.data.listing import FROZEN, OUT
from logfolio.data.market import Market
from logfolio.learning.setting import Columns, Setting
from logfolio.numerics.compiler.kernels import kernel


def setting_at(market: Market, moment: int, columns: Columns, horizon: int) -> Setting:
    if len(market.status):
        return Setting(columns, np.flatnonzero(market.status[moment] != OUT), horizon, moment)
    return Setting(columns, np.arange(market.n_assets), horizon, moment)


def block_of(
    market: Market, positions: Array, first: int, periods: int, due: Array, holdings: Array
) -> Block:
    """The listed assets' part of some periods, during which none lists or delists.

    `holdings` are those that were really held at the end, by column; or empty.
    """
    actual = holdings[positions] if len(holdings) else holdings
    relatives = market.values[first : first + periods]
    if not len(market.status):
        return Block(relatives, None, due, first, actual)
    listed, frozen = np.empty((periods, len(positions))), np.empty((len(due), len(positions)), bool)
    gather(relatives, market.status[first:], positions, listed, frozen)
    return Block(listed, frozen, due, first, actual)


@kernel
def gather(values: Array, status: Array, positions: Array, listed: Array, frozen: Array) -> None:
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
