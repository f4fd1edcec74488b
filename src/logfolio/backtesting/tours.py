"""A tour: periods in which assets list or delist, cut into legs that each end with such a change.

Calls from Python cost more than a leg's arithmetic, so kernels take all the legs at once.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from logfolio.backtesting.books import Block, Books, Page, book, carry_books
from logfolio.backtesting.universe import gather, scatter
from logfolio.core.arrays import Array
from logfolio.data.market import Market
from logfolio.learning.setting import Change, Setting
from logfolio.numerics.compiler.kernels import kernel, steady_kernel

MOST_LEGS = 64
POSITIONS, SOURCE, NEWCOMERS = range(3)


class Legs(NamedTuple):
    moments: Array
    """When each leg begins, from the tour's start. This and the next four go on to its end."""
    sizes: Array
    """How many assets are listed from then on,"""
    new: Array
    """how many of them are new,"""
    lines: Array
    """and their `POSITIONS`, `SOURCE` and `NEWCOMERS`, as in a `Change`."""
    edges: Array
    """Where each leg's table begins in the next three, which are flat."""
    relatives: Array
    frozen: Array
    weights: Array
    due: Array
    entries: Array


class Tour:
    """From the moment `first`, with the assets of `setting`, up to the last of the `changes`."""

    def __init__(
        self,
        market: Market,
        setting: Setting,
        first: int,
        changes: Sequence[int],
        due: Array,
        entries: Array,
    ) -> None:
        self.span = span = slice(first, changes[-1])
        when, flips = market.flips_in(first, span.stop)
        width = min(market.n_assets, setting.n_assets + len(flips))
        moments, cells = np.array([first, *changes]) - first, (span.stop - first) * width
        sizes, new, edges = np.zeros((3, len(moments)), np.int64)
        lines = np.empty((len(moments), 3, width), np.int64)
        sizes[0], lines[0, POSITIONS, : setting.n_assets] = setting.n_assets, setting.positions
        tables = np.empty(cells), np.empty(cells, bool), np.empty(cells)
        self.legs = Legs(moments, sizes, new, lines, edges, *tables, due[span], entries[span])
        _lay_out(market.values[span], market.status[span], when - first, flips, self.legs)
        self.changes = [
            Change(
                Setting(setting.columns, own[POSITIONS, :size], setting.horizon, moment),
                own[SOURCE, :size],
                own[NEWCOMERS, :count],
            )
            for moment, own, size, count in zip(
                changes, lines[1:], sizes[1:].tolist(), new[1:].tolist(), strict=True
            )
        ]
        """What ends each leg."""

    def tables(self, flat: Array, more_rows: int = 0) -> list[Array]:
        """Each leg's part of `flat`, as periods by assets."""
        edges, moments = self.edges(more_rows).tolist(), self.legs.moments.tolist()
        return [
            flat[edges[k] : edges[k + 1]].reshape(moments[k + 1] - moments[k] + more_rows, size)
            for k, size in enumerate(self.legs.sizes[:-1].tolist())
        ]

    def edges(self, more_rows: int) -> Array:
        """Those of tables that have so many more rows than their legs have periods."""
        edges, sizes = self.legs.edges, self.legs.sizes
        return np.asarray(edges + more_rows * (sizes.cumsum() - sizes)) if more_rows else edges

    def blocks(self, holdings: Array) -> list[tuple[Block, Page]]:
        """One for each leg. `holdings` are those at the end of the last, as for `block_of`."""
        legs, blocks, start = self.legs, [], 0
        last_listed = legs.lines[-2, POSITIONS, : legs.sizes[-2] if len(holdings) else 0]
        tables = map(self.tables, (legs.relatives, legs.frozen, legs.weights))
        for relatives, frozen, weights in zip(*tables, strict=True):
            own = slice(start, start + len(relatives))
            actual = holdings[last_listed] if own.stop == len(legs.due) else holdings[:0]
            block = Block(relatives, frozen, legs.due[own], self.span.start + start, actual)
            blocks.append((block, Page(weights, legs.entries[own])))
            start = own.stop
        return blocks

    def book(self, books: Books, targets: Array, more_rows: int) -> Books:
        """Trade through every leg without limits, and return the books of the assets after it."""
        setting, room = self.changes[-1].setting, np.empty((2, 3, self.legs.lines.shape[2]))
        _book_legs(books, setting.columns.fees, self.legs, targets, self.edges(more_rows), room)
        last = room[len(self.changes) % 2, :, : setting.n_assets]
        return Books(last[0], last[1], last[2], books.scalars)

    def write_weights(self, weights: Array) -> None:
        """Put what was held in the market's rows and columns."""
        _scatter_legs(self.legs, weights[self.span])


@kernel
def _lay_out(values: Array, status: Array, when: Array, flips: Array, legs: Legs) -> None:
    done = 0
    for k in range(len(legs.moments) - 1):
        start, stop, size = legs.moments[k], legs.moments[k + 1], legs.sizes[k]
        legs.edges[k + 1] = legs.edges[k] + (stop - start) * size
        own, shape = slice(legs.edges[k], legs.edges[k + 1]), (stop - start, size)
        relatives, frozen = legs.relatives[own].reshape(shape), legs.frozen[own].reshape(shape)
        positions, end = legs.lines[k, POSITIONS, :size], done
        gather(values[start:], status[start:], positions, relatives, frozen)
        while end < len(when) and when[end] == stop:
            end += 1
        legs.sizes[k + 1], legs.new[k + 1] = _flip(positions, flips[done:end], legs.lines[k + 1])
        done = end


@kernel
def _flip(before: Array, flips: Array, lines: Array) -> tuple[int, int]:
    """Drop the `flips` that are among the columns `before`, and add the others."""
    positions, source, newcomers = lines[POSITIONS], lines[SOURCE], lines[NEWCOMERS]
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


@steady_kernel
def _book_legs(
    books: Books, fees: Array, legs: Legs, targets: Array, edges: Array, room: Array
) -> None:
    for k in range(len(legs.moments) - 1):
        start, stop = legs.moments[k], legs.moments[k + 1]
        own, shape = slice(legs.edges[k], legs.edges[k + 1]), (stop - start, legs.sizes[k])
        relatives, frozen = legs.relatives[own].reshape(shape), legs.frozen[own].reshape(shape)
        block = Block(relatives, frozen, legs.due[start:stop], 0, fees[:0])
        page = Page(legs.weights[own].reshape(shape), legs.entries[start:stop])
        wanted = targets[edges[k] : edges[k] + relatives.size].reshape(shape)
        book(books, None, frozen, block, wanted, page, 0, stop - start)
        size, spare, after = legs.sizes[k + 1], room[(k + 1) % 2], legs.lines[k + 1]
        old, books = books, Books(spare[0, :size], spare[1, :size], spare[2, :size], books.scalars)
        carry_books(old, after[SOURCE, :size], fees, after[POSITIONS, :size], books)


@kernel
def _scatter_legs(legs: Legs, out: Array) -> None:
    for k in range(len(legs.moments) - 1):
        start, stop, size = legs.moments[k], legs.moments[k + 1], legs.sizes[k]
        held = legs.weights[legs.edges[k] : legs.edges[k + 1]].reshape(stop - start, size)
        scatter(held, legs.lines[k, POSITIONS, :size], out[start:])
