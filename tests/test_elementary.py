"""The exponential, extremes and maps onto the simplex, against their definitions."""

import math

import mpmath
import numpy as np
import pytest

from logfolio.numerics import dense, simplex
from logfolio.numerics.compiler.kernels import kernel
from logfolio.numerics.exponential import SLIGHT, exp, slight_exp


@kernel
def _exponentials(x, out):
    for i in range(len(x)):
        out[i] = exp(x[i])


def exponentials(x):
    out = np.empty(len(x))
    _exponentials(np.array(x), out)
    return out


def test_exp_is_within_two_units_in_the_last_place():
    random = np.random.default_rng(0)
    spans = (-1e-9, 1e-9), (-1, 1), (-50, 0), (-700, 709.78), (-746, -707)
    seams = (np.arange(-1074, 1023) + 0.5) * math.log(2)
    x = np.concatenate([*(random.uniform(*span, 1000) for span in spans), seams])
    with mpmath.workdps(40):
        pairs = zip(exponentials(x).tolist(), map(mpmath.exp, x.tolist()), strict=True)
        assert max(abs(ours - true) / math.ulp(float(true)) for ours, true in pairs) < 2


def test_the_short_exp_is_within_one_unit_in_the_last_place():
    with mpmath.workdps(40):
        for r in np.linspace(-SLIGHT, SLIGHT, 501).tolist():
            assert abs(slight_exp(r) - mpmath.exp(r)) < math.ulp(1.0)


def test_exp_at_its_edges():
    x = [-math.inf, -1e300, -745.2, -745.1, -0.0, 0.0, 709.79, 1e300, math.inf, math.nan]
    expected = [0, 0, 0, 5e-324, 1, 1, math.inf, math.inf, math.inf, math.nan]
    np.testing.assert_array_equal(exponentials(x * 9), expected * 9)


def test_extremes_pass_over_nan_at_every_length():
    random = np.random.default_rng(1)
    for size in range(80):
        for odd in (0.0, math.nan, math.inf, -math.inf):
            for share in (0.1, 0.5, 1):
                a = np.where(random.random(size) < share, odd, random.normal(size=size))
                assert dense.largest(a) == np.fmax.reduce(a, initial=-math.inf)
                assert dense.smallest(a) == np.fmin.reduce(a, initial=math.inf)
                low, high, mass = dense.copy_and_survey(a, copied := np.empty(size))
                assert (low, high) == (dense.smallest(a), dense.largest(a))
                np.testing.assert_allclose(mass, a.sum(), atol=1e-13)
                np.testing.assert_array_equal(copied, a)


@pytest.mark.parametrize("size", [1, 2, 7, 8, 13, 36, 77])
def test_maps_onto_the_simplex_match_their_definitions(size):
    random = np.random.default_rng(size)
    v, x, out = random.normal(size=size), random.lognormal(size=size), np.empty(size)

    scores = np.append(v[:-1], -math.inf) if size > 1 else v.copy()
    powers = np.exp(3 * (scores - scores.max()))
    assert simplex.softmax(scores, 3.0, out) == pytest.approx(powers.sum(), rel=1e-14)
    np.testing.assert_allclose(out, powers / powers.sum(), rtol=1e-14)

    w = out.copy()
    simplex.reward(x, w, out)
    np.testing.assert_allclose(out, x / (w @ x), rtol=1e-14)
    expected = w * out
    simplex.drift(w, x)
    np.testing.assert_allclose(w, expected, rtol=1e-14)

    threshold = ((np.cumsum(np.sort(v)[::-1]) - 1) / np.arange(1, size + 1)).max()
    expected = np.maximum(v - threshold, 0)
    simplex.project(v)
    np.testing.assert_allclose(v, expected, atol=1e-14)


@pytest.mark.parametrize("seed", range(30))
def test_a_projection_makes_no_weight_out_of_rounding(seed):
    rng = np.random.default_rng(seed)
    held = np.append(rng.dirichlet(np.ones(1 + seed)), np.zeros(100 * seed + 1))
    for lacking in (2e-16, 3e-15, 1e-13, 1e-11):
        w = held * (1 - lacking)
        simplex.project(w)
        assert w.sum() == pytest.approx(1, abs=1e-12)
        np.testing.assert_allclose(w, held, atol=2 * lacking + 1e-15)
        assert w[w > 0].min() > 5e-15
