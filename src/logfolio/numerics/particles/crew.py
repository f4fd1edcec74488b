"""Threads that share the parts of each round, without returning to Python between rounds.

Waking a thread takes longer than a round, so helpers watch for offers while rounds keep coming.
None is ever waited for but to finish a part that it has taken.
"""

from typing import NamedTuple

import numpy as np

from logfolio.core.arrays import Array
from logfolio.numerics.compiler.atomics import peek, swap
from logfolio.numerics.compiler.kernels import kernel

PATIENCE = 2**21
"""A helper leaves after so many looks without an offer, which is a few milliseconds."""


class Crew(NamedTuple):
    offered: Array
    finished: Array
    """These two have a flag for each part."""
    shift: Array
    """One number. A helper leaves when it changes."""


def new_crew(parts: int) -> Crew:
    return Crew(np.zeros(parts, np.int64), np.zeros(parts, np.int64), np.zeros(1, np.int64))


def dismiss(crew: Crew) -> int:
    """Send the helpers away, and return the shift for the next ones."""
    crew.shift[0] += 1
    return int(crew.shift[0])


@kernel
def offer(crew: Crew) -> None:
    for part in range(len(crew.offered)):
        crew.finished[part] = 0
        swap(crew.offered, part, 1)


@kernel
def take(crew: Crew, part: int) -> bool:
    """Whether the part is now this thread's to do, and then to `hand_in`."""
    return peek(crew.offered, part) == 1 and swap(crew.offered, part, 0) == 1


@kernel
def hand_in(crew: Crew, part: int) -> None:
    swap(crew.finished, part, 1)


@kernel
def wait_for_all(crew: Crew) -> None:
    part = 0
    while part < len(crew.finished):
        part += peek(crew.finished, part)


@kernel
def next_offer(crew: Crew, shift: int) -> int:
    """The part that a helper has taken, or -1 when it is to leave.

    It looks from the last part down, so that most parts stay with one core and its cache.
    """
    parts = len(crew.offered)
    for _ in range(PATIENCE // parts):
        if peek(crew.shift, 0) != shift:
            break
        for part in range(parts - 1, -1, -1):
            if take(crew, part):
                return part
    return -1
