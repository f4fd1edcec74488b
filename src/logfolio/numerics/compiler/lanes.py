"""Many numbers side by side, for the few loops that the compiler vectorises badly on its own.

It cannot keep a sum in registers across an outer loop, and ends a short row one number at a
time. In a kernel lanes are a machine vector, with + - * / among them and with floats. These
definitions say what each function means, and run when kernels run as plain Python.
"""

import ctypes
import math

import numpy as np
from numpy.typing import DTypeLike

from logfolio.core.arrays import Array

LANES = 16
SINGLE_LANES = 2 * LANES
"""As many numbers in single precision take the same room."""

type Index = int | tuple[int, int]
"""A place in an array. It may not count from the end."""


def _count(kind: DTypeLike) -> int:
    return SINGLE_LANES if kind == np.float32 else LANES


def _place(array: Array, index: Index) -> Array:
    line, start = (array[index[0]], index[1]) if isinstance(index, tuple) else (array, index)
    return line[start : start + _count(array.dtype)]


def lane_zeros(*shape: int, kind: DTypeLike = float) -> Array:
    """Zeros whose last axis is rounded up to whole lanes, which straddle no cache lines."""
    lanes = _count(kind)
    shape = *shape[:-1], -(-shape[-1] // lanes) * lanes
    room = np.zeros(math.prod(shape) + lanes, kind)
    address = ctypes.addressof(ctypes.c_char.from_buffer(room.data))  # NumPy's own way is slower.
    return np.ndarray(shape, kind, room, -address % 64)


def load(array: Array, index: Index) -> Array:
    """The numbers from `index` on along the last axis. Those beyond its end are 0."""
    found, lanes = _place(array, index), np.zeros(_count(array.dtype), array.dtype)
    lanes[: len(found)] = found
    return lanes


def load_whole(array: Array, index: Index) -> Array:
    """A quicker `load`, for an array that has all these numbers."""
    return _place(array, index).reshape(_count(array.dtype)).copy()


def store(lanes: Array, array: Array, index: Index) -> None:
    """The reverse of `load`. What would lie beyond the end is dropped."""
    place = _place(array, index)
    place[:] = lanes[: len(place)]


def in_each_lane(value: float | np.float32) -> Array:
    return np.full(_count(type(value)), value)


def first_lanes(count: int, lanes: Array, other: float) -> Array:
    """The first `count` lanes, and `other` in the rest."""
    return np.where(np.arange(len(lanes)) < count, lanes, other)


def greater(a: Array, b: Array) -> Array:
    """Lane by lane. Where one is NaN it is `a`."""
    return np.where(b > a, b, a)


def lesser(a: Array, b: Array) -> Array:
    """Lane by lane. Where one is NaN it is `a`."""
    return np.where(b < a, b, a)


def sum_of(lanes: Array) -> float:
    return float(lanes.sum())


def greatest_of(lanes: Array) -> float:
    """None may be NaN."""
    return float(lanes.max())


def least_of(lanes: Array) -> float:
    """None may be NaN."""
    return float(lanes.min())
