"""Past relatives, kept so that an asset comes or goes without moving the others."""

from typing import NamedTuple

import numpy as np

from logfolio.core.arrays import Array
from logfolio.numerics.compiler.kernels import kernel
from logfolio.numerics.dense import dot


class Rows(NamedTuple):
    values: Array
    """Period by slot, with room for more of both."""
    slots: Array
    """Each asset's."""

    def block(self, start: int, stop: int) -> Array:
        """Period by asset. A row in which no asset that is left has paid counts as ones."""
        block = self.values[start:stop].take(self.slots, axis=1)
        block[~block.any(axis=1)] = 1.0
        return block

    def gains(self, change: Array, w: Array, start: int, stop: int) -> Array:
        """change.x / w.x in those periods."""
        by_slot, gains = np.zeros((2, self.values.shape[1])), np.empty(stop - start)
        by_slot[:, self.slots] = change, w
        _ratios(self.values[start:stop], by_slot, gains)
        return gains

    def doubled(self) -> Rows:
        return self._replace(values=np.pad(self.values, ((0, len(self.values)), (0, 0))))

    def carried(self, source: Array, past: Array) -> Rows:
        """For the assets at `source`, where -1 is a new one that has earned `past`."""
        values, slots = self.values, np.empty(len(source), np.int64)
        if len(slots) > values.shape[1]:
            values = np.zeros((len(values), len(slots) * 5 // 4))
            values[: len(past), : self.values.shape[1]] = self.values[: len(past)]
        _give_slots(self.slots, source, past, np.zeros(values.shape[1], bool), slots, values)
        return Rows(values, slots)


def new_rows(size: int, horizon: int | None) -> Rows:
    return Rows(np.zeros(((horizon or 64) + 1, size)), np.arange(size))


@kernel
def _give_slots(
    before: Array, source: Array, past: Array, taken: Array, slots: Array, values: Array
) -> None:
    """Those that stay keep their slots, and each newcomer's `past` goes into a free one."""
    for i in range(len(source)):
        if source[i] >= 0:
            slots[i] = before[source[i]]
            taken[slots[i]] = True
    free = 0
    for i in range(len(source)):
        if source[i] < 0:
            while taken[free]:
                free += 1
            slots[i], taken[free] = free, True
            for t in range(len(past)):
                values[t, free] = past[t]


@kernel
def _ratios(values: Array, pair: Array, out: Array) -> None:
    for t in range(len(values)):
        out[t] = dot(values[t], pair[0]) / (dot(values[t], pair[1]) + 1e-300)
