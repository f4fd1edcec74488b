"""An exponential without calls or branches, so that a loop over it uses vector instructions."""

import math
from functools import partial

import numpy as np

from logfolio.numerics.compiler.kernels import Kernel

_LOG2_E = 1 / math.log(2)
_LN2_HEAD, _LN2_TAIL = float.fromhex("0x1.62e42fee00000p-1"), 1.9082149292705877e-10
"""These sum to ln 2. The head has 32 bits, so its product with any exponent is exact."""
_ROUNDER = 1.5 * 2.0**52
"""Adding this rounds to a whole number, and leaves that number in the last bits."""
_ROUNDER_BITS = int(np.float64(_ROUNDER).view(np.int64))
_TAYLOR = tuple(1 / math.factorial(power) for power in range(14))


# Reordering would undo the rounding and the split of ln 2, so only fusing is allowed.
@partial(Kernel, fastmath={"contract"}, inline=True)
def exp(x: float) -> float:
    """e^x within 2 units in the last place, also where it underflows. NaN stays NaN."""
    x = -746.0 if x < -746.0 else x
    x = 710.0 if x > 710.0 else x
    # e^x = 2^k e^r with |r| <= ln(2) / 2, where the terms after r^13 add less than 6e-18.
    rounded = x * _LOG2_E + _ROUNDER
    k = rounded - _ROUNDER
    r = x - k * _LN2_HEAD - k * _LN2_TAIL
    # In pairs (Estrin), which do not wait for each other.
    c, r2 = _TAYLOR, r * r
    r4 = r2 * r2
    low = c[2] + c[3] * r + (c[4] + c[5] * r) * r2
    middle = c[6] + c[7] * r + (c[8] + c[9] * r) * r2
    high = c[10] + c[11] * r + (c[12] + c[13] * r) * r2
    series = 1.0 + (r + r2 * (low + r4 * (middle + r4 * high)))
    # 2^k as two factors, since alone it may lie outside the range of floats.
    whole = np.float64(rounded).view(np.int64) - _ROUNDER_BITS
    half = whole >> 1
    first = np.int64((half + 1023) << 52).view(np.float64)
    second = np.int64((whole - half + 1023) << 52).view(np.float64)
    return float(series * first * second)


SLIGHT = 1 / 16


@partial(Kernel, fastmath={"contract"}, inline=True)
def slight_exp(r: float) -> float:
    """`exp` for |r| <= `SLIGHT`, where the terms after r^8 add less than 5e-17."""
    c, r2 = _TAYLOR, r * r
    low = c[2] + c[3] * r + c[4] * r2
    high = c[5] + c[6] * r + (c[7] + c[8] * r) * r2
    return 1.0 + (r + r2 * (low + r * r2 * high))
