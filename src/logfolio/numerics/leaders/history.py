"""The log loss of a whole history, evaluated without visiting it.

Fix an anchor w0. With a_s = x_s / (w0.x_s) - 1 and z_s = a_s.(w - w0), the loss of row s
is -ln(1 + z_s) plus a constant, and its gradient is -a_s / (1 + z_s). Running sums of
a a', and for long histories of a a a, give the first terms of that series. The
gradient is known exactly at one point, `checked`, and the sums carry it from there to w.
What they miss is sum_s c_s a_s, and `evaluate` bounds the length of c (H1 to H7 are in
docs/numerics.md). When that bound is too large, `renewal.py` visits the rows.
"""

import math
from typing import NamedTuple

import numpy as np

from logfolio.core.arrays import Array
from logfolio.numerics.compiler.kernels import inline_kernel, kernel, vector_kernel
from logfolio.numerics.compiler.lanes import LANES, in_each_lane, lane_zeros, load, store
from logfolio.numerics.compiler.scalars import Scalars, scalars
from logfolio.numerics.dense import (
    add_product,
    add_scaled,
    clear,
    combine,
    copy,
    dot,
    fill,
    largest,
    multiply_symmetric,
    position_of_largest,
    scale,
    total,
)
from logfolio.numerics.leaders.exact_gradient import Sweep, new_sweep
from logfolio.numerics.leaders.lines import FAINT, PIECE, Lines, doubled, new_rows, revive
from logfolio.numerics.leaders.remainder import new_singles
from logfolio.numerics.leaders.tiles import (
    add_higher_moments,
    add_moments,
    fill_tile,
    mirror,
    mirror_cube,
)

TRUSTED_SWING = 0.25
"""The series is used only while every |z_s| is below this."""

TILE = 256
"""Rows that a pass handles together, so that they stay in the processor's cache."""

MOST_ASSETS_FOR_CUBIC = 64

# The rows of `History.scratch`. The first holds the newest a from `append` until `evaluate`.
NEWEST = MOVE = 0
OFFSET = 1


class History(NamedTuple):
    rows: Array
    """Asset by period, so that passes run along memory. The last line holds w0.x."""
    anchor: Array
    checked: Array
    slope: Array
    """The gradient at `checked`, less its third-moment term."""
    gradient: Array
    """The gradient at the point last evaluated."""
    second: Array
    """Its rows, like those of `third` and `heavy`, end in zeros up to whole lanes."""
    third: Array
    bend: Array
    """The third moments applied to w - w0 at that point: the Hessian is second - 2 bend."""
    heavy: Array
    """The sum of |a|^4 a a', kept with the third moments, whose error it bounds."""
    first: Array
    """The gradient at the anchor, kept with them too."""
    singles: Array
    """The a in single precision, asset by period. Empty until `with_singles`."""
    scratch: Array
    sweep: Sweep
    products: Array
    tile: Array
    """These four are scratch."""
    scalars: Scalars


def new_history(size: int, horizon: int | None, cubic_allowed: bool = True) -> History:
    rows = new_rows(size + 1, horizon)
    cubic_allowed = cubic_allowed and size <= MOST_ASSETS_FOR_CUBIC
    third, bend, heavy = _higher_moments(size if cubic_allowed and rows.shape[1] > PIECE else 0)
    return History(
        rows=rows,
        anchor=np.full(size, 1 / size),
        checked=np.full(size, 1 / size),
        slope=np.zeros(size),
        gradient=np.zeros(size),
        second=lane_zeros(size, size),
        third=third,
        bend=bend,
        heavy=heavy,
        first=np.zeros(size),
        singles=np.empty((0, 0), np.float32),
        scratch=np.zeros((2, size)),
        sweep=new_sweep(size),
        products=np.zeros(size + 1),
        tile=lane_zeros(size + 2, TILE + LANES),
        scalars=scalars(
            count=0,
            cubic_allowed=cubic_allowed,
            cubic=False,
            longest=0.0,  # The largest |a|, and the sums of |a|^2 and |a|^4,
            squares=0.0,  # each with a's mean taken out.
            fourths=0.0,
            checked_distance=0.0,  # From the anchor to `checked`,
            checked_swing=0.0,  # the largest |z| there,
            checked_sixths=0.0,  # and at least the sum of z^6.
            blur=0.0,  # A bound on the length of what single precision has left in `slope`.
            copied=0,  # The periods that `singles` has for this anchor.
            swing=0.0,  # A bound on |z| at the point last evaluated.
            spent=0.0,  # Operations per row in cheap passes since the anchor moved.
            anchored_at=0,  # The count of rows then.
            anchors=0,  # How often it has moved.
            work=0.0,  # The operations of all the passes that `renew` has made.
        ),
    )


def _higher_moments(size: int) -> tuple[Array, Array, Array]:
    """A history has these once it has room for more than one piece. Many never do."""
    if not size:
        return np.empty((0, 0)), np.empty(0), np.empty((0, 0))
    return lane_zeros(size, size * size), lane_zeros(size * size), lane_zeros(size, size)


def with_more_room(h: History) -> History:
    if h.scalars["cubic_allowed"] and not len(h.third):
        third, bend, heavy = _higher_moments(len(h.anchor))
        h = h._replace(third=third, bend=bend, heavy=heavy)
    return h._replace(rows=doubled(h.rows), singles=np.empty((0, 0), np.float32))


@kernel
def wants_singles(h: History) -> bool:
    """Whether cheap passes have begun to matter, so that single precision would pay."""
    return bool(h.scalars.cubic and h.scalars.spent > 0.0 and not len(h.singles))


def with_singles(h: History) -> History:
    if len(h.singles) or not h.scalars["cubic"]:
        return h
    h.scalars["copied"] = 0
    return h._replace(singles=new_singles(len(h.anchor), h.rows.shape[1]))


def stored_rows(h: History) -> Array:
    """A view of the rows so far, asset by period."""
    return h.rows[:-1, : h.scalars["count"]]


def carried_lines(h: History, source: Array, newcomer: Array | float = 1.0) -> list[Array]:
    """Views of the rows for the assets at `source`, where -1 is one that has earned `newcomer`."""
    rows = stored_rows(h)
    new = np.broadcast_to(newcomer, rows.shape[1])
    return [new if was < 0 else rows[was] for was in source.tolist()]


def history_of(lines: Lines, room: int) -> tuple[History, Array]:
    """A history that awaits a `rebuild`, and what `revive` said of its rows."""
    h = new_history(len(lines), room - 1)
    h.scalars["count"] = len(lines[0])
    rows = stored_rows(h)
    for row, line in zip(rows, lines, strict=True):
        row[:] = line
    return h, revive(rows)


def keep_from_ruin(h: History, tops: Array, w: Array) -> None:
    """Move `w` towards even weights if some row nearly ruins it."""
    rows = stored_rows(h)
    # At any optimum, each row's growth is at least its largest entry over this count.
    if not (w @ rows >= 0.1 * np.maximum(tops, FAINT) / (sum(rows.shape) + 1)).all():
        w[:] = (w + 1 / len(w)) / 2


@kernel
def may_be_cubic(h: History) -> bool:
    """Whether third moments can be taken on. Past one piece, there is room for them."""
    return bool(h.scalars.cubic_allowed and h.scalars.count > PIECE)


@kernel
def is_full(h: History) -> bool:
    return bool(h.scalars.count == h.rows.shape[1])


@kernel
def forget(h: History, w: Array) -> None:
    """Drop all rows and anchor at `w`."""
    h.scalars.count = 0
    h.scalars.cubic, h.scalars.work = False, 0.0
    rebuild(h, w)


@inline_kernel
def append(h: History, x: Array, w: Array) -> None:
    """Add the row `x`, whose scale must be near 1.

    If it all but ruins the anchor, `w` is moved to a point that survives it. Otherwise
    the row's a is left in `h.scratch[NEWEST]`.
    """
    sums, size, count = h.scalars, len(x), h.scalars.count
    for i in range(size):
        h.rows[i, count] = x[i]
    sums.count += 1
    base, checked, mass = _growths(h.anchor, h.checked, x)
    # At any optimum, each row's growth is at least its largest entry over this count.
    share = 1.0 / (count + size + 1)
    least = 10.0 * min(base, checked) / share
    if least < mass and least < largest(x):
        scale(w, 1.0 - share)
        w[position_of_largest(x)] += share
        rebuild(h, w)
        return
    h.rows[size, count] = base
    a, z = h.scratch[NEWEST], checked / base - 1.0
    square = _relate(x, base, a)
    _add_row(h, a, z, 1.0)
    if square > sums.longest * sums.longest:
        sums.longest = math.sqrt(square)
    sums.squares += square
    sums.fourths += square * square
    if sums.cubic:
        add_product(h.heavy, square * square, a, a)
        sums.checked_sixths += (z**3) ** 2
    sums.checked_swing = max(sums.checked_swing, abs(z))


@kernel
def drop_last_row(h: History) -> None:
    """Undo the last `append`, and leave its a in `h.scratch[NEWEST]`. Error bounds stay."""
    sums, size, a = h.scalars, len(h.anchor), h.scratch[NEWEST]
    sums.count -= 1
    sums.copied = min(sums.copied, sums.count)
    base = h.rows[size, sums.count]
    for i in range(size):
        a[i] = (h.rows[i, sums.count] - base) / base
    _add_row(h, a, dot(a, h.checked), -1.0)


@inline_kernel
def _add_row(h: History, a: Array, z: float, sign: float) -> None:
    size = len(a)
    add_product(h.second, sign, a, a)
    add_scaled(h.slope, sign * ((z * z if h.scalars.cubic else 0.0) - 1.0 / (1.0 + z)), a)
    if h.scalars.cubic:
        add_scaled(h.first, -sign, a)
        for i in range(size):
            for j in range(0, size, LANES):  # The next line overwrites the zeros after this one.
                store(a[i] * load(a, j), h.bend, i * size + j)
        add_product(h.third, sign, a, h.bend)


@vector_kernel
def _growths(anchor: Array, checked: Array, x: Array) -> tuple[float, float, float]:
    at_anchor = at_checked = mass = 0.0
    for i in range(len(x)):
        at_anchor += anchor[i] * x[i]
        at_checked += checked[i] * x[i]
        mass += x[i]
    return at_anchor, at_checked, mass


@vector_kernel
def _relate(x: Array, base: float, a: Array) -> float:
    """Set a, and return its squared length with the mean taken out."""
    reciprocal, mass, square = 1.0 / base, 0.0, 0.0
    for i in range(len(x)):
        value = a[i] = (x[i] - base) * reciprocal
        mass += value
        square += value * value
    return max(square - mass * mass / len(x), 0.0)


@vector_kernel
def set_moves(
    w: Array, checked: Array, anchor: Array, move: Array, offset: Array
) -> tuple[float, float]:
    """Set w less `checked` and w less `anchor`, and return their lengths."""
    moved = far = 0.0
    for i in range(len(w)):
        p, q = w[i] - checked[i], w[i] - anchor[i]
        move[i], offset[i] = p, q
        moved += p * p
        far += q * q
    return math.sqrt(moved), math.sqrt(far)


@inline_kernel
def evaluate(h: History, w: Array) -> float:
    """Set the gradient and the swing at `w`, and return a bound on the length of c."""
    sums, move, offset = h.scalars, h.scratch[MOVE], h.scratch[OFFSET]
    moved, far = set_moves(w, h.checked, h.anchor, move, offset)
    multiply_symmetric(h.second, move, h.gradient)
    moved_z = math.sqrt(max(dot(move, h.gradient), 0.0))
    add_scaled(h.gradient, 1.0, h.slope)
    if sums.cubic:
        combine(offset, h.third, 0, h.bend)
        add_bend(h, -1.0, offset, h.gradient)
    was_far, was = sums.checked_distance, sums.checked_swing
    now = min(sums.longest * far, was + min(sums.longest * moved, moved_z))  # H2
    sums.swing = max(now, was)
    if sums.swing > TRUSTED_SWING:
        return math.inf
    # H3 goes by the largest z. H4 goes row by row, and so one wild day does not spoil it.
    if sums.cubic:
        by_largest = (now * now + now * was + was * was) * moved_z
        multiply_symmetric(h.heavy, move, offset)
        weighted = math.sqrt(max(dot(move, offset), 0.0))
        by_rows = (far * far + far * was_far + was_far * was_far) * weighted
        cubed = moved * moved * weighted
        if cubed > 0.0:
            ratio = math.pow(sums.checked_sixths / cubed / cubed, 1.0 / 6.0)
            by_rows = min(by_rows, (3.0 * ratio * (ratio + 1.0) + 1.0) * cubed)  # H6
    else:
        by_largest = (now + was) * moved_z
        by_rows = (far + was_far) * math.sqrt(sums.fourths) * moved
    return float(min(by_largest, by_rows) * (1.0 + min(now, was)) / ((1.0 - now) * (1.0 - was)))


@kernel
def add_bend(h: History, factor: float, u: Array, target: Array) -> None:
    """target += factor bend u."""
    size = len(u)
    for j in range(0, size, LANES):
        product = in_each_lane(0.0)
        for i in range(size):
            product += u[i] * load(h.bend, i * size + j)
        store(load(target, j) + factor * product, target, j)


@kernel
def hessian_error(h: History) -> float:
    """How far, relatively, the sums' Hessian is from the loss's at the point last evaluated."""
    z: float = h.scalars.swing
    return ((3.0 + 2.0 * z) * z * z if h.scalars.cubic else (2.0 + z) * z) / (1.0 - z) ** 2  # H5


@kernel
def rebuild(h: History, w: Array) -> None:
    """Anchor at `w` and compute every sum afresh."""
    size, sums = len(w), h.scalars
    copy(w, h.anchor)
    copy(w, h.checked)
    fill(h.slope, 0.0)
    clear(h.second)
    if sums.cubic:
        clear(h.third)
        clear(h.heavy)
    sums.longest = sums.squares = sums.fourths = 0.0
    sums.checked_distance = sums.checked_swing = sums.checked_sixths = 0.0
    sums.swing = sums.spent = sums.blur = 0.0
    sums.copied = 0
    sums.anchored_at = sums.count
    sums.anchors += 1
    for start in range(0, sums.count, TILE):
        width = min(TILE, sums.count - start)
        fill_tile(h.tile, h.rows, start, w, h.rows[size, start : start + width])
        squares = h.tile[size + 1, :width]
        sums.longest = max(sums.longest, math.sqrt(largest(squares)))
        sums.squares += total(squares)
        sums.fourths += dot(squares, squares)
        add_moments(h.tile, width, h.slope, h.second, h.products)
        if sums.cubic:
            add_higher_moments(h.tile, width, h.third, h.heavy, h.products)
    mirror(h.second)
    if sums.cubic:
        copy(h.slope, h.first)
        mirror(h.heavy)
        mirror_cube(h.third)
