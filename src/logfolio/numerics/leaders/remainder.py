"""What third moments leave of a history's gradient, by a sweep in single precision.

That remainder is so small that a few digits of it do, at twice the numbers to an instruction.
H7 in docs/numerics.md bounds what rounding does to it.
"""

import math

import numpy as np

from logfolio.core.arrays import Array
from logfolio.numerics.compiler.kernels import kernel
from logfolio.numerics.compiler.lanes import (
    SINGLE_LANES,
    first_lanes,
    greater,
    greatest_of,
    in_each_lane,
    lane_zeros,
    load_whole,
    store,
    sum_of,
)

STRIDE = 2 * SINGLE_LANES
"""The periods that the sweep takes at once."""
SPAN = 32 * STRIDE
"""After so many, its sums are moved to double precision."""
_ROUNDING, _UNDERFLOW = 2.0**-24, 1e-30


def new_singles(size: int, room: int) -> Array:
    """A line for each asset: whole strides for the periods, and then lanes for its sum."""
    return lane_zeros(size, -(-room // STRIDE) * STRIDE + SINGLE_LANES, kind=np.float32)


@kernel
def copy_excesses(rows: Array, start: int, stop: int, singles: Array) -> None:
    """The a of these periods. The last line of `rows` has their growths at the anchor."""
    growths = rows[len(singles), start:stop]
    for i in range(len(singles)):
        line, out = rows[i, start:stop], singles[i, start:stop]
        for s in range(len(growths)):
            out[s] = (line[s] - growths[s]) / growths[s]


@kernel
def rounding_errors(size: int, trace: float, far: float, swing: float) -> tuple[float, float]:
    """Bounds on the length of the error in z, and in the remainder (H7)."""
    in_z = 1.01 * (size + 2) * _ROUNDING * math.sqrt(trace) * far
    in_remainder = (5 * size + 120) * _ROUNDING * trace * far * (swing + in_z) ** 2
    return in_z + _UNDERFLOW, in_remainder + _UNDERFLOW * (1.0 + trace)


@kernel
def add_remainder(singles: Array, count: int, offset: Array, target: Array) -> tuple[float, float]:
    """target += sum_s a_s z_s^3 / (1 + z_s).

    Returns bounds on the largest |z| and on the sixth root of the sum of z^6, for the rounded z.
    """
    size, end, zero = len(offset), singles.shape[1] - SINGLE_LANES, np.float32(0.0)
    highest, all_sixths = in_each_lane(zero), 0.0
    for start in range(0, count, SPAN):
        sixths = in_each_lane(zero)
        for i in range(size):
            store(in_each_lane(zero), singles, (i, end))
        for s in range(start, min(start + SPAN, count), STRIDE):
            t = s + SINGLE_LANES
            at_s, at_t = in_each_lane(zero), in_each_lane(zero)
            for i in range(size):
                at_s += offset[i] * load_whole(singles, (i, s))
                at_t += offset[i] * load_whole(singles, (i, t))
            z_s, z_t = first_lanes(count - s, at_s, 0.0), first_lanes(count - t, at_t, 0.0)
            at_s, at_t = z_s * z_s, z_t * z_t
            highest = greater(highest, greater(at_s, at_t))
            at_s, at_t = at_s * z_s, at_t * z_t
            sixths += at_s * at_s + at_t * at_t
            at_s, at_t = at_s / (1.0 + z_s), at_t / (1.0 + z_t)
            for i in range(size):
                total = load_whole(singles, (i, end)) + at_s * load_whole(singles, (i, s))
                store(total + at_t * load_whole(singles, (i, t)), singles, (i, end))
        for i in range(size):
            target[i] += sum_of(load_whole(singles, (i, end)))
        all_sixths += sum_of(sixths)
    top = math.sqrt(greatest_of(highest) + _UNDERFLOW)
    return 1.00001 * top, 1.00001 * math.pow(all_sixths + 1e-44 * count, 1 / 6)
