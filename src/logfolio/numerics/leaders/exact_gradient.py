"""The gradient of a history's log loss, by one sweep over its rows."""

from typing import NamedTuple

import numpy as np

from logfolio.core.arrays import Array
from logfolio.numerics.compiler.kernels import inline_kernel, kernel
from logfolio.numerics.compiler.lanes import (
    LANES,
    first_lanes,
    greater,
    greatest_of,
    in_each_lane,
    lane_zeros,
    least_of,
    lesser,
    load_whole,
    store,
    sum_of,
)
from logfolio.numerics.leaders.lines import PIECE


class Sweep(NamedTuple):
    """Scratch."""

    held: Array
    wanted: Array
    sums: Array


def new_sweep(size: int) -> Sweep:
    return Sweep(np.zeros(size, np.int64), np.zeros(size, np.int64), lane_zeros(size, LANES))


@inline_kernel
def exact_gradient(
    sweep: Sweep, rows: Array, count: int, w: Array, wanted: Array, out: Array
) -> tuple[float, float, float]:
    """Set `out` to the gradient at `w` of the first `count` periods, where `wanted` is not 0.

    The last line of `rows` has the growths at the anchor, and those at `w` are 1 + z times
    these. Returns the least z, the greatest, and a bound on the sum of z^6.
    """
    held, asked = _places_of(w, sweep.held), _places_of(wanted, sweep.wanted)
    for k in range(asked):
        store(in_each_lane(0.0), sweep.sums, (k, 0))
    low, high, sixths = _add_periods(
        rows, count, w, sweep.held[:held], sweep.wanted[:asked], sweep.sums
    )
    for k in range(asked):
        out[sweep.wanted[k]] = sum_of(load_whole(sweep.sums, (k, 0)))
    # `high` is infinite where a period ruins `w`, and the least z is then -1.
    return 1.0 / (1.0 + high) - 1.0, 1.0 / (1.0 + low) - 1.0, sixths / ((1.0 + low) ** 3) ** 2


@kernel
def _places_of(values: Array, places: Array) -> int:
    """List where `values` are not 0, and return how many they are."""
    count = 0
    for i in range(len(values)):
        places[count] = i
        count += values[i] != 0.0
    return count


@kernel
def _add_periods(
    rows: Array, count: int, w: Array, held: Array, wanted: Array, sums: Array
) -> tuple[float, float, float]:
    """Returns the least, the greatest and the sum of the sixth powers of 1 / (1 + z) - 1."""
    low, high, sixths = in_each_lane(0.0), in_each_lane(0.0), in_each_lane(0.0)
    for s in range(0, count, PIECE):  # Two sets of lanes, so that neither waits.
        t = s + LANES
        at_s, at_t = in_each_lane(0.0), in_each_lane(0.0)
        for i in held:
            at_s += w[np.uint64(i)] * load_whole(rows, (i, s))
            at_t += w[np.uint64(i)] * load_whole(rows, (i, t))
        at_s = first_lanes(count - s, 1.0 / at_s, 0.0)
        at_t = first_lanes(count - t, 1.0 / at_t, 0.0)
        base_s, base_t = load_whole(rows, (len(w), s)), load_whole(rows, (len(w), t))
        for k in range(len(wanted)):
            total = load_whole(sums, (k, 0)) + at_s * (base_s - load_whole(rows, (wanted[k], s)))
            store(total + at_t * (base_t - load_whole(rows, (wanted[k], t))), sums, (k, 0))
        at_s = first_lanes(count - s, base_s * at_s - 1.0, 0.0)
        at_t = first_lanes(count - t, base_t * at_t - 1.0, 0.0)
        low, high = lesser(low, lesser(at_s, at_t)), greater(high, greater(at_s, at_t))
        at_s, at_t = at_s * at_s * at_s, at_t * at_t * at_t
        sixths += at_s * at_s + at_t * at_t
    return least_of(low), greatest_of(high), sum_of(sixths)
