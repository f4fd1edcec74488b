"""Whole numbers that threads share. What a thread wrote before a `swap` is seen with it.

These definitions run when kernels run as plain Python.
"""

import threading

from logfolio.core.arrays import Array

_LOCK = threading.Lock()


def peek(flags: Array, place: int) -> int:
    """Reads anew each time, also in a loop that writes nothing."""
    return int(flags[place])


def swap(flags: Array, place: int, new: int) -> int:
    """Write `new` and return what it replaced, in one step."""
    with _LOCK:
        old, flags[place] = int(flags[place]), new
    return old
