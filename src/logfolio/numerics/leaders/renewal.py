"""A pass over a history's rows, for when its sums miss too much.

A cheap one moves `checked`. Once those have cost a few times as much, a full one moves the anchor.
"""

from logfolio.core.arrays import Array
from logfolio.numerics.compiler.kernels import inline_kernel, kernel
from logfolio.numerics.dense import add_scaled, copy, multiply_symmetric
from logfolio.numerics.leaders.exact_gradient import exact_gradient
from logfolio.numerics.leaders.history import (
    MOVE,
    OFFSET,
    TRUSTED_SWING,
    History,
    add_bend,
    may_be_cubic,
    rebuild,
    set_moves,
)
from logfolio.numerics.leaders.remainder import add_remainder, copy_excesses, rounding_errors


@kernel
def renew(h: History, w: Array, wanted: Array, in_full: bool, most_blur: float | None) -> bool:
    """Make the gradient exact at `w`, just evaluated, for the assets with `wanted` > 0.

    Returns whether the anchor moved, as `in_full` demands, which makes all of it exact. A `w`
    that the series cannot be trusted to reach is first drawn back, as in a damped Newton step.
    A caller that allows for `h.scalars.blur` may say how large that can be.
    """
    size = len(w)
    cost = 4.0
    for i in range(size):
        cost += (w[i] > 0.0) + (wanted[i] > 0.0)
    full_cost = size * (3.0 + size / 2.0 + (size * size / 6.0 if h.scalars.cubic else 0.0))
    if h.scalars.swing > TRUSTED_SWING:
        fall = -check(h, w, wanted[:0])
        if fall > TRUSTED_SWING:
            for i in range(size):
                w[i] = (w[i] + fall * h.anchor[i]) / (1.0 + fall)
    elif not in_full and h.scalars.spent + cost < 3.0 * full_cost:
        h.scalars.spent += cost
        if most_blur is None or not check_roughly(h, w, most_blur):
            check(h, w, wanted)
        return False
    # Take on third moments once passes have cost more than they would, lately or in all.
    count, per_round = h.scalars.count, 6.0 * size * size * size
    work, rounds = (h.scalars.spent + full_cost) * count, count - h.scalars.anchored_at + 10.0
    h.scalars.work += work
    if work > per_round * rounds or h.scalars.work > per_round * (count + 10.0):
        h.scalars.cubic |= may_be_cubic(h)
    rebuild(h, w)
    return True


@kernel
def check(h: History, w: Array, wanted: Array) -> float:
    """Move `checked` to `w`, just evaluated, in a cheap pass. Returns the least z there."""
    sums, offset = h.scalars, h.scratch[OFFSET]
    least, most, sums.checked_sixths = exact_gradient(
        h.sweep, h.rows, sums.count, w, wanted, h.gradient
    )
    sums.swing = sums.checked_swing = max(most, -least)
    sums.blur = 0.0
    sums.checked_distance = set_moves(w, h.checked, h.anchor, h.scratch[MOVE], offset)[1]
    copy(h.gradient, h.slope)
    if sums.cubic:
        add_bend(h, 1.0, offset, h.slope)
    copy(w, h.checked)
    return least


@inline_kernel
def check_roughly(h: History, w: Array, most_blur: float) -> bool:
    """`check` in single precision, if the history has that and it errs by at most `most_blur`."""
    sums, offset, trace = h.scalars, h.scratch[OFFSET], 0.0
    if not (len(h.singles) and sums.cubic):
        return False
    far = set_moves(w, h.checked, h.anchor, h.scratch[MOVE], offset)[1]
    for i in range(len(w)):
        trace += h.second[i, i]
    in_z, blur = rounding_errors(len(w), trace, far, sums.swing)
    if not (blur <= most_blur and sums.swing + in_z <= TRUSTED_SWING):
        return False
    copy_excesses(h.rows, sums.copied, sums.count, h.singles)
    multiply_symmetric(h.second, offset, h.slope)
    add_scaled(h.slope, 1.0, h.first)
    top, norm = add_remainder(h.singles, sums.count, offset, h.slope)
    sums.swing = sums.checked_swing = top + in_z
    sums.checked_sixths = ((norm + in_z) ** 3) ** 2
    sums.copied, sums.blur, sums.checked_distance = sums.count, blur, far
    copy(h.slope, h.gradient)
    add_bend(h, -1.0, offset, h.gradient)
    copy(w, h.checked)
    return True
