"""Lanes as machine code, against their definitions in NumPy, and the loops written with them."""

import numpy as np
import pytest

from logfolio.numerics import dense
from logfolio.numerics.compiler.kernels import Kernel
from logfolio.numerics.compiler.lanes import (
    LANES,
    SINGLE_LANES,
    first_lanes,
    greater,
    greatest_of,
    in_each_lane,
    lane_zeros,
    least_of,
    lesser,
    load,
    load_whole,
    store,
    sum_of,
)

SIZES = [1, 2, 7, 15, 16, 17, 33]


def every_function(short, long, out):
    a, b = load(short, 0), load_whole(long, (1, 3))
    store(first_lanes(5, (a - 2.0) * b / (1.0 + b * b), -1.0), out, (0, 0))
    store(greater(a, b) + 2.0 * lesser(a, in_each_lane(short[0])), out, (1, 0))
    return sum_of(a), greatest_of(b), least_of(b)


COMPILED = Kernel(every_function)


@pytest.mark.parametrize("size", [*SIZES, 31, 32])
@pytest.mark.parametrize(
    "kind, lanes, error", [(np.float64, LANES, 1e-14), (np.float32, SINGLE_LANES, 1e-5)]
)
def test_machine_code_does_what_the_definitions_say_and_stays_within_each_row(
    size, kind, lanes, error
):
    random = np.random.default_rng(size)
    short, long = (
        random.standard_normal(40, kind)[:size],
        random.standard_normal((2, 3 + lanes), kind),
    )
    compiled, defined = np.full((2, 3, size), 7.0, kind)
    expected = every_function(short, long, defined)
    assert COMPILED(short, long, compiled) == pytest.approx(expected, rel=max(error, 1e-6))
    np.testing.assert_allclose(compiled, defined, rtol=error)
    assert (compiled[2] == 7).all() and (compiled[:, lanes:] == 7).all()


@pytest.mark.parametrize("size", SIZES)
def test_products_of_matrices_with_and_without_whole_lanes(size):
    random = np.random.default_rng(size)
    left, right, out = random.normal(size=(3, size))
    for matrix in (np.zeros((size, size)), lane_zeros(size, size)):
        dense.add_product(matrix, 3.0, left, right)
        np.testing.assert_allclose(matrix[:, :size], 3 * np.outer(left, right), rtol=1e-14)
        assert not matrix[:, size:].any()
        dense.combine(right, matrix, 0, out)
        np.testing.assert_allclose(out, 3 * (right @ left) * right, atol=1e-12)


def test_lane_zeros_begin_on_cache_lines():
    for lines in range(1, 9):
        zeros = lane_zeros(lines, 17)
        assert zeros.shape == (lines, 32) and zeros.ctypes.data % 64 == 0 and not zeros.any()
