"""Assets whose relatives have always been equal.

Only the barrier splits wealth between them, and a tiny one is lost in rounding. The exact
split is even.
"""

import numpy as np

from logfolio.core.arrays import Array
from logfolio.numerics.compiler.kernels import kernel
from logfolio.numerics.dense import fill, largest


def first_twins(rows: Array, periods: int) -> Array:
    """For each asset, a line of `rows`, the first one that is the same over so many periods."""
    twin = np.arange(len(rows))
    _find_twins(rows, periods, twin)
    return twin


@kernel
def _find_twins(rows: Array, periods: int, twin: Array) -> None:
    for i in range(len(twin)):
        for first in range(i):
            if twin[first] == first and twin[i] == i:
                t = periods  # From the end, since all late listings begin alike.
                while t and rows[i, t - 1] == rows[first, t - 1]:
                    t -= 1
                twin[i] = i if t else first


@kernel
def part_twins(twin: Array, x: Array) -> None:
    """Keep `first_twins` true after one more period."""
    for i in range(len(x) - 1, 0, -1):
        first = twin[i]
        while twin[first] != twin[i] or x[first] != x[i]:
            first += 1
        twin[i] = first


@kernel
def even_out_twins(twin: Array, w: Array, counts: Array) -> bool:
    """Returns whether there are any."""
    fill(counts, 1.0)
    for i in range(len(w)):
        if twin[i] != i:
            w[twin[i]] += w[i]
            counts[twin[i]] += 1.0
    for i in range(len(w) - 1, -1, -1):
        w[i] = w[twin[i]] / counts[twin[i]]
    return largest(counts) > 1.0
