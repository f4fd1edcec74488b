"""The log-barrier leader without a matrix, for markets in which the barrier dominates.

Row s is kept as g_s = x_s / (w_s.x_s), and a_s = g_s - 1. If 1 / (w.g_s) were a fixed
number y_s, the leader would be w_i = lam / (level - gains_i) with gains = sum_s y_s a_s.
That costs O(d), and `solve` bounds its error. W1 to W6 are in docs/numerics.md.
"""

import math
from typing import NamedTuple

import numpy as np

from logfolio.core.arrays import Array
from logfolio.numerics.compiler.kernels import kernel, vector_kernel
from logfolio.numerics.compiler.scalars import Scalars, scalars
from logfolio.numerics.dense import (
    add_scaled,
    copy,
    dot,
    fill,
    largest,
    scale,
    squared_distance,
    total,
)
from logfolio.numerics.leaders.barrier_leader import RELATIVE_ERROR

MOST_SHARE = 0.02
"""While the rows' curvature is below this share of the barrier's, the barrier alone gives a
local norm that is at most 1% too large (W5)."""

LARGEST_MISFIT = 0.25
"""Nothing is certified once |z| may pass this."""


class Wide(NamedTuple):
    rows: Array
    """Period by slot. An asset keeps its slot while it is listed, so no row ever moves."""
    multipliers: Array
    """Each row's y."""
    slots: Array
    """Those of the listed assets, then the free ones."""
    overdue: Array
    """For each slot, how many first rows stand for a newcomer's 1 but do not hold it yet."""
    gains: Array
    squares: Array
    """For each asset, the sum of its a^2."""
    anchor: Array
    point: Array
    """The last certified leader."""
    scalars: Scalars


def new_wide(size: int, room: int) -> Wide:
    even = np.full(size, 1 / size)
    sums = scalars(
        count=0,
        level=0.0,
        misfit=0.0,  # A bound on |z| at the anchor, where z_s = y_s (1 + a_s.w) - 1.
        most_multiplier=1.0,
        blocked_rows=0,  # The first so many a, as a matrix,
        blocked=0.0,  # have at most this squared norm,
        unblocked=0.0,  # and the others this.
        share=0.0,  # W5 at `point`.
        budget=0.0,  # The operations that matrices would have cost, less those of passes.
    )
    rows, vectors = np.zeros((room, size)), (np.zeros(size), np.zeros(size), even, even.copy())
    return Wide(rows, np.ones(room), np.arange(size), np.zeros(size, np.int64), *vectors, sums)


def with_room(wide: Wide, periods: int, assets: int) -> Wide:
    """The same, with room for at least so many rows and slots."""
    count, width = wide.scalars["count"], len(wide.slots)
    rows, multipliers = np.zeros((periods, assets)), np.ones(periods)
    rows[:count, :width], multipliers[:count] = wide.rows[:count], wide.multipliers[:count]
    slots = np.concatenate([wide.slots, np.arange(width, assets)])
    overdue = np.pad(wide.overdue, (0, assets - width))
    return wide._replace(rows=rows, multipliers=multipliers, slots=slots, overdue=overdue)


def resized_wide(wide: Wide, size: int) -> tuple[Wide, Wide]:
    """The old state with enough slots, and the new one for `carry` to fill."""
    if size > len(wide.slots):
        wide = with_room(wide, len(wide.rows), size + size // 8)
    lines, slots = np.empty((4, size)), np.empty(len(wide.slots), np.int64)
    vectors = lines[0], lines[1], lines[2], lines[3]
    return wide, Wide(wide.rows, wide.multipliers, slots, wide.overdue, *vectors, wide.scalars)


@kernel
def carry(old: Wide, new: Wide, source: Array, w: Array) -> None:
    """Fill `new` from `old`, which is used up. A `source` of -1 is a newcomer, whose a are 0."""
    sums, size = new.scalars, len(source)
    for i in range(size):
        if source[i] >= 0:
            was = np.uint64(source[i])
            new.gains[i], new.squares[i] = old.gains[was], old.squares[was]
            new.anchor[i], new.slots[i] = old.anchor[was], old.slots[was]
            old.slots[was] = -1
    newcomer, free = 0, size
    for at in range(len(old.slots)):
        slot = old.slots[at]
        if slot < 0:
            continue
        if at < len(old.anchor):  # W6
            sums.misfit += sums.most_multiplier * old.anchor[at] * math.sqrt(old.squares[at])
        while newcomer < size and source[newcomer] >= 0:
            newcomer += 1
        if newcomer == size:
            new.slots[free] = slot
            free += 1
            continue
        new.gains[newcomer] = new.squares[newcomer] = 0.0
        new.anchor[newcomer], new.slots[newcomer] = w[newcomer], slot
        new.overdue[slot] = sums.count
        newcomer += 1
    copy(w, new.point)
    sums.budget += 0.5 * sums.count * size * size


@kernel
def credit_newcomers(wide: Wide) -> None:
    """Write what is overdue, before old rows are read. At each listing it would cost O(t)."""
    if total(wide.overdue):
        for s in range(wide.scalars.count):
            _credit_row(wide.rows[s], s, wide.overdue)
        fill(wide.overdue, 0)


@kernel
def _credit_row(row: Array, s: int, overdue: Array) -> None:
    for slot in range(len(row)):
        row[slot] = 1.0 if s < overdue[slot] else row[slot]


@kernel
def sweep(wide: Wide, w: Array, gains: Array) -> int:
    """Set each y to 1 / (w.g) and add y g to `gains`, both by slot, in one visit to each row.

    Returns how many rows are too faint for that. Their y is 0.
    """
    faint, is_overdue = 0, total(wide.overdue) > 0
    for s in range(wide.scalars.count):
        row = wide.rows[s]
        if is_overdue:
            _credit_row(row, s, wide.overdue)
        growth = dot(row, w)
        faint += growth < 1e-100
        y = wide.multipliers[s] = 0.0 if growth < 1e-100 else 1.0 / growth
        add_scaled(gains, y, row)
    fill(wide.overdue, 0)
    return faint


@vector_kernel
def add_row(wide: Wide, g: Array, lam: float) -> float:
    """Keep the row, and return a bound on its a' H^-1 a at `point` from the barrier alone."""
    sums, point, anchor = wide.scalars, wide.point, wide.anchor
    gains, squares = wide.gains, wide.squares
    length = z = gain = mass = mean = square = 0.0
    for i in range(len(g)):
        a, weight = g[i] - 1.0, point[i] * point[i]
        gains[i] += a
        squares[i] += a * a
        length += a * a
        z += anchor[i] * a
        gain += point[i] * a
        mass += weight
        mean += weight * a
        square += weight * a * a
    line, slots = wide.rows[sums.count], wide.slots
    for i in range(len(g)):
        line[np.uint64(slots[i])] = g[i]  # Unsigned, which spares the test for a negative index.
    wide.multipliers[sums.count] = 1.0
    sums.count += 1
    sums.level += mean / mass
    sums.misfit = math.sqrt(sums.misfit * sums.misfit + z * z)
    sums.unblocked += length
    sums.budget += 6.0 * len(g) * len(g)
    return max(square - mean * mean / mass, 0.0) / (lam * (1.0 + gain) * (1.0 + gain))


@kernel
def drop_last_row(wide: Wide) -> None:
    sums = wide.scalars
    sums.count -= 1
    for i in range(len(wide.gains)):
        slot = wide.slots[i]
        a = wide.rows[sums.count, slot] - 1.0 if wide.overdue[slot] <= sums.count else 0.0
        wide.overdue[slot] = min(wide.overdue[slot], sums.count)
        wide.gains[i] -= wide.multipliers[sums.count] * a
        wide.squares[i] = max(wide.squares[i] - a * a, 0.0)
        sums.unblocked = max(sums.unblocked - a * a, 0.0)


@kernel
def solve(wide: Wide, lam: float, tol: float, w: Array) -> float:
    """Write the model's leader to `w`, and return a bound on each weight's relative error.

    If that keeps the promise, `w` becomes `point`. Otherwise the bound is infinite.
    """
    sums = wide.scalars
    if not _balance(wide, lam, w):
        return math.inf
    heaviest, y = largest(w), sums.most_multiplier
    spread = min(sums.blocked + sums.unblocked, total(wide.squares))
    misfit = sums.misfit + y * math.sqrt(spread * squared_distance(w, wide.anchor))  # W3
    push = y * math.sqrt(largest(wide.squares)) * misfit / (1.0 - misfit)  # W2
    push += 1e-15 * (y * sums.count + abs(sums.level))  # What rounding leaves in the gains.
    error = 2.0 * heaviest * push / lam  # W4
    if not (misfit <= LARGEST_MISFIT and error <= min(RELATIVE_ERROR, 0.999 * tol / heaviest)):
        return math.inf
    sums.share = spread * (y * heaviest / (1.0 - misfit)) ** 2 / lam  # W5
    copy(w, wide.point)
    return float(error)


@vector_kernel
def _balance(wide: Wide, lam: float, w: Array) -> bool:
    # Newton's method for the level, on 1 / sum(w), which is concave and nearly linear.
    sums, gains = wide.scalars, wide.gains
    for _ in range(30):
        level, mass, square, negative = sums.level, 0.0, 0.0, 0
        for i in range(len(w)):
            w[i] = lam / (level - gains[i])
            mass += w[i]
            square += w[i] * w[i]
            negative += not level > gains[i]
        if negative:
            sums.level = largest(gains) + lam
            continue
        sums.level += lam * mass * (mass - 1.0) / square
        if abs(mass - 1.0) <= 1e-13:
            scale(w, 1.0 / mass)
            return True
    return False
