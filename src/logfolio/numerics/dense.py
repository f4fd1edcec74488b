"""Linear algebra on the small vectors and matrices of one round, in place.

At tens of assets a call into BLAS costs more than these loops do.
"""

import math
from functools import partial

from logfolio.core.arrays import Array
from logfolio.numerics.compiler.kernels import Kernel, inline_kernel, kernel, vector_kernel
from logfolio.numerics.compiler.lanes import LANES, in_each_lane, load, store

MOST_ROWS_IN_LANES = 128
"""Lanes go down a matrix's columns, which is slow once it has outgrown the cache."""


@vector_kernel
def dot(a: Array, b: Array) -> float:
    result = 0.0
    for i in range(len(a)):
        result += a[i] * b[i]
    return result


@vector_kernel
def total(a: Array) -> float:
    result = 0.0
    for i in range(len(a)):
        result += a[i]
    return result


@vector_kernel
def squared_distance(a: Array, b: Array) -> float:
    result = 0.0
    for i in range(len(a)):
        result += (a[i] - b[i]) * (a[i] - b[i])
    return result


@vector_kernel
def squared_spread(a: Array) -> float:
    """The squared length of `a` less its mean."""
    mean = total(a) / len(a)
    result = 0.0
    for i in range(len(a)):
        result += (a[i] - mean) * (a[i] - mean)
    return result


@vector_kernel
def largest(a: Array) -> float:
    """NaN is passed over."""
    result = first = a[0] if len(a) and a[0] > -math.inf else -math.inf
    for i in range(len(a)):
        result = _larger(result, a[i] if a[i] > first else first)
    return result


@vector_kernel
def smallest(a: Array) -> float:
    """NaN is passed over."""
    result = first = a[0] if len(a) and a[0] < math.inf else math.inf
    for i in range(len(a)):
        result = _smaller(result, a[i] if a[i] < first else first)
    return result


@vector_kernel
def copy_and_survey(source: Array, target: Array) -> tuple[float, float, float]:
    """`copy`, with the `smallest`, the `largest` and the `total`, in one pass."""
    low = ceiling = source[0] if len(source) and source[0] < math.inf else math.inf
    high = floor = source[0] if len(source) and source[0] > -math.inf else -math.inf
    mass = 0.0
    for i in range(len(source)):
        value = target[i] = source[i]
        low = _smaller(low, value if value < ceiling else ceiling)
        high = _larger(high, value if value > floor else floor)
        mass += value
    return low, high, mass


# The promise that neither is NaN lets a running extreme use vector instructions.
@partial(Kernel, fastmath={"nnan", "nsz"}, inline=True)
def _larger(a: float, b: float) -> float:
    return max(a, b)


@partial(Kernel, fastmath={"nnan", "nsz"}, inline=True)
def _smaller(a: float, b: float) -> float:
    return min(a, b)


@kernel
def position_of_largest(a: Array) -> int:
    best = 0
    for i in range(len(a)):
        if a[i] > a[best]:
            best = i
    return best


@kernel
def fill(a: Array, value: float) -> None:
    for i in range(len(a)):
        a[i] = value


@kernel
def clear(matrix: Array) -> None:
    for i in range(len(matrix)):
        fill(matrix[i], 0.0)


@kernel
def copy(source: Array, target: Array) -> None:
    for i in range(len(source)):
        target[i] = source[i]


@kernel
def scale(a: Array, factor: float) -> None:
    for i in range(len(a)):
        a[i] *= factor


@vector_kernel
def add_scaled(target: Array, factor: float, source: Array) -> None:
    for i in range(len(target)):
        target[i] += factor * source[i]


@kernel
def subtract(a: Array, b: Array, out: Array) -> None:
    for i in range(len(a)):
        out[i] = a[i] - b[i]


@vector_kernel
def add_outer(matrix: Array, factor: float, a: Array) -> None:
    """matrix += factor a a'."""
    for i in range(len(a)):
        weight = factor * a[i]
        for j in range(len(a)):
            matrix[i, j] += weight * a[j]


@vector_kernel
def multiply(matrix: Array, a: Array, out: Array) -> None:
    """out = matrix a, four rows at a time so that their sums overlap."""
    rows = len(out)
    for first in range(0, rows, 4):
        second, third = min(first + 1, rows - 1), min(first + 2, rows - 1)
        fourth = min(first + 3, rows - 1)
        p, q, r, s = matrix[first], matrix[second], matrix[third], matrix[fourth]
        sum_p = sum_q = sum_r = sum_s = out.dtype.type(0)
        for j in range(len(a)):
            sum_p += p[j] * a[j]
            sum_q += q[j] * a[j]
            sum_r += r[j] * a[j]
            sum_s += s[j] * a[j]
        out[first], out[second], out[third], out[fourth] = sum_p, sum_q, sum_r, sum_s


@kernel
def combine(factors: Array, matrix: Array, start: int, out: Array) -> None:
    """out = factors' matrix, over as many columns from `start` on as `out` holds."""
    for j in range(0, len(out), LANES):
        even, odd = in_each_lane(0.0), in_each_lane(0.0)  # Two sums, so that neither waits.
        for i in range(1, len(factors), 2):
            even += factors[i - 1] * load(matrix, (i - 1, start + j))
            odd += factors[i] * load(matrix, (i, start + j))
        if len(factors) % 2:
            even += factors[-1] * load(matrix, (len(factors) - 1, start + j))
        store(even + odd, out, j)


@inline_kernel
def multiply_symmetric(matrix: Array, a: Array, out: Array) -> None:
    """`multiply` for a symmetric matrix, which needs no sums across a vector."""
    if len(a) > MOST_ROWS_IN_LANES:
        fill(out, 0.0)
        add_rows(out, a, matrix)
    else:
        combine(a, matrix, 0, out)


@kernel
def add_product(matrix: Array, factor: float, left: Array, right: Array) -> None:
    """matrix += factor left right'. It is quick where the matrix has rows of whole lanes."""
    if len(left) > MOST_ROWS_IN_LANES:
        for i in range(len(left)):
            add_scaled(matrix[i, : len(right)], factor * left[i], right)
        return
    for j in range(0, len(right), LANES):
        scaled = factor * load(right, j)
        for i in range(len(left)):
            store(load(matrix, (i, j)) + left[i] * scaled, matrix, (i, j))


@kernel
def add_rows(target: Array, factors: Array, matrix: Array) -> None:
    """target += factors' matrix, skipping the rows whose factor is zero."""
    for i in range(len(factors)):
        if factors[i] != 0.0:
            add_scaled(target, factors[i], matrix[i])


@vector_kernel
def cholesky(matrix: Array, size: int) -> None:
    """Factor the leading block's lower triangle, leaving reciprocals on the diagonal.

    A pivot that rounding has wiped out is raised to the level of that rounding.
    """
    for j in range(size):
        pivot_row = matrix[j]
        pivot = pivot_row[j]
        for k in range(j):
            pivot -= pivot_row[k] * pivot_row[k]
        reciprocal = 1.0 / math.sqrt(max(pivot, 1e-15 * abs(pivot_row[j]), 1e-305))
        pivot_row[j] = reciprocal
        for i in range(j + 1, size):
            row = matrix[i]
            value = row[j]
            for k in range(j):
                value -= row[k] * pivot_row[k]
            row[j] = value * reciprocal


@kernel
def solve_factored(factor: Array, size: int, b: Array) -> None:
    """Replace `b` by the solution of the system that `cholesky` factored."""
    for i in range(size):
        b[i] = (b[i] - dot(factor[i, :i], b)) * factor[i, i]
    for i in range(size - 1, -1, -1):
        b[i] *= factor[i, i]
        add_scaled(b[:i], -b[i], factor[i])


@kernel
def invert_on_simplex(matrix: Array, diagonal: Array, anchor: int, out: Array, work: Array) -> None:
    """Invert `matrix` + diag(`diagonal`) on the directions that sum to zero.

    Coordinate `anchor` is eliminated; the largest weight is the accurate choice.
    `work` is a square scratch matrix.
    """
    size = len(diagonal)
    corner = matrix[anchor, anchor] + diagonal[anchor]
    for i in range(size):
        shift = corner - matrix[anchor, i]
        for j in range(i + 1):
            work[i, j] = matrix[i, j] - matrix[anchor, j] + shift
        rounding = 2e-15 * size * (matrix[i, i] + matrix[anchor, anchor])
        work[i, i] += max(diagonal[i], rounding)
    for i in range(size):
        work[anchor, i] = work[i, anchor] = 0.0
    work[anchor, anchor] = 1.0
    cholesky(work, size)
    _invert_factored(work, out)
    out[anchor, anchor] = 0.0
    corner = 0.0
    for i in range(size):
        if i != anchor:
            edge = total(out[i])
            out[i, anchor] = out[anchor, i] = -edge
            corner += edge
    out[anchor, anchor] = corner


@vector_kernel
def _invert_factored(factor: Array, out: Array) -> None:
    # From L' X = inverse(L), last row first: each entry needs only later rows.
    size = len(out)
    for j in range(size - 1, -1, -1):
        column, reciprocal = factor[j, j + 1 :], factor[j, j]
        for k in range(len(column)):
            column[k] = factor[j + 1 + k, j] * reciprocal
        row = out[j, j + 1 :]
        for k in range(len(column)):
            later = out[j + 1 + k, j + 1 :]
            value = 0.0
            for m in range(len(column)):
                value -= later[m] * column[m]
            row[k] = out[j + 1 + k, j] = value
        out[j, j] = reciprocal * reciprocal - dot(column, row)
