"""The moments of a history's rows, summed a few periods at a time.

A tile has a line for each asset and two spare ones, and a column for each of those periods.
Symmetric sums are made on one side of the diagonal, and mirrored at the end.
"""

from logfolio.core.arrays import Array
from logfolio.numerics.compiler.kernels import kernel
from logfolio.numerics.compiler.lanes import (
    LANES,
    first_lanes,
    in_each_lane,
    load,
    load_whole,
    store,
    sum_of,
)
from logfolio.numerics.dense import add_scaled, combine, fill


@kernel
def fill_tile(tile: Array, rows: Array, start: int, w: Array, growths: Array) -> None:
    """The a at `w` of as many periods from `start` on as `growths` takes, which gets their w.x.

    Zeros follow up to whole lanes. The last line is set to |a|^2, with the mean taken out.
    """
    size, width = len(w), len(growths)
    combine(w, rows, start, growths)
    for s in range(0, width, LANES):
        growth, mean, square = load(growths, s), in_each_lane(0.0), in_each_lane(0.0)
        reciprocal = first_lanes(width - s, 1.0 / growth, 0.0)
        for i in range(size):
            a = (load_whole(rows, (i, start + s)) - growth) * reciprocal
            store(a, tile, (i, s))
            mean += a * (1.0 / size)
        for i in range(size):
            centred = load_whole(tile, (i, s)) - mean
            square += centred * centred
        store(square, tile, (size + 1, s))


@kernel
def add_moments(tile: Array, width: int, slope: Array, second: Array, products: Array) -> None:
    size = len(slope)
    fill(tile[size], 1.0)
    for j in range(size):
        _sum_products(tile, width, j, size, products)
        slope[j] -= products[size]
        add_scaled(second[j, j:size], 1.0, products[j:])


@kernel
def add_higher_moments(
    tile: Array, width: int, third: Array, heavy: Array, products: Array
) -> None:
    size = len(heavy)
    for s in range(width):
        tile[size, s] = tile[size + 1, s] * tile[size + 1, s]
    for j in range(size):
        for k in range(j + 1):
            _sum_products(tile, width, j, k, products)
            heavy[k, j] += products[size]
            for i in range(j, size):
                third[k, j * size + i] += products[i]


@kernel
def _sum_products(tile: Array, width: int, j: int, k: int, out: Array) -> None:
    """out_i = the sum of the lines i, j and k multiplied, from i = j to the first spare line."""
    last = len(out) - 1
    for i in range(j, last + 1, 3):  # A fourth sum would not fit in the registers of AVX2.
        second, third = min(i + 1, last), min(i + 2, last)
        p, q, r = in_each_lane(0.0), in_each_lane(0.0), in_each_lane(0.0)
        for t in range(0, width, LANES):
            pair = load_whole(tile, (j, t)) * load_whole(tile, (k, t))
            p += pair * load_whole(tile, (i, t))
            q += pair * load_whole(tile, (second, t))
            r += pair * load_whole(tile, (third, t))
        out[i], out[second], out[third] = sum_of(p), sum_of(q), sum_of(r)


@kernel
def mirror(matrix: Array) -> None:
    for i in range(len(matrix)):
        for j in range(i):
            matrix[i, j] = matrix[j, i]


@kernel
def mirror_cube(cube: Array) -> None:
    size = len(cube)
    for i in range(size):
        for j in range(i + 1):
            for k in range(j + 1):
                value = cube[k, j * size + i]
                cube[i, k * size + j] = cube[j, i * size + k] = cube[j, k * size + i] = value
                cube[k, i * size + j] = cube[i, j * size + k] = value
