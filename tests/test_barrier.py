"""The accuracy that lb-ftrl and vb-ftrl promise, and the best CRP's proof."""

import mpmath
import numpy as np
import pytest
import restatements as plain
from helpers import all_weights, lognormal, race, run
from hypothesis import given
from hypothesis import strategies as st

import logfolio as lf


def crash():
    x = lognormal(300, 4, 0.02)
    x[150, 1:] = x[220, 0] = 1e-9
    return x


MARKETS = {
    "calm": lognormal(600, 8, 0.02),
    "wild": lognormal(600, 5, 0.5),
    "savage": lognormal(200, 4, 4.0),
    "trending": lognormal(600, 3, 0.05) * [1.2, 1, 0.8],
    "zeros": lognormal(300, 4, 0.3) * (race(300, 4) + race(300, 4, seed=1)),
    "race": race(400, 5),
    "turn": np.eye(2)[[0] * 300 + [1] * 50],
    "crash": crash(),
    "repeated": lognormal(300, 3, 0.3)[:, [0, 1, 1, 2, 0]],
    "wide": lognormal(12, 70, 0.3),
    "one period": lognormal(1, 3, 1.0),
}


def assert_within_promise(w, exact, tol=1e-6):
    assert np.abs(w - exact).max() <= tol
    assert np.abs(w / exact - 1).max() <= 1e-3


@pytest.mark.parametrize("lam", [1e-3, 0.1, 1, 50])
@pytest.mark.parametrize("name", MARKETS)
def test_lb_ftrl_keeps_its_promise(name, lam):
    x = MARKETS[name]
    exact = plain.weights(plain.lb_ftrl, x, lam=lam, tol=1e-9)
    assert_within_promise(all_weights(run(lf.LogBarrierFTRL(lam), x)), exact)


@pytest.mark.parametrize("name", MARKETS)
def test_vb_ftrl_keeps_its_promise(name):
    x = MARKETS[name]
    assert_within_promise(all_weights(run("vb-ftrl", x)), plain.weights(plain.vb_ftrl, x, tol=1e-9))


@pytest.mark.parametrize("tol", [1e-2, 1e-4, 1e-10])
def test_tol_is_honoured(tol):
    x = MARKETS["wild"]
    for spec, rule in (("lb-ftrl", plain.lb_ftrl), ("vb-ftrl", plain.vb_ftrl)):
        w = all_weights(run(f"{spec}:tol={tol}", x))
        assert_within_promise(w, plain.weights(rule, x, tol=1e-12), tol)


def exact_in_high_precision(rows, w, lam):
    """Newton's method from `w`, which converges at once if `w` is as near as promised."""
    with mpmath.workdps(500):
        x, v, d = mpmath.matrix(rows.tolist()), mpmath.matrix(w.tolist()), len(w)
        for _ in range(4):
            growth = x * v
            scaled = mpmath.diag([1 / g for g in growth]) * x * mpmath.diag(v)
            system = mpmath.zeros(d + 1)
            system[:d, :d] = scaled.T * scaled + lam * mpmath.eye(d)
            system[:d, d], system[d, :d] = v, v.T
            pull = [sum(scaled[:, i]) + lam for i in range(d)] + [1 - sum(v)]
            step = mpmath.lu_solve(system, pull)
            v = mpmath.matrix([v[i] * (1 + step[i]) for i in range(d)])
        assert max(abs(step[i]) for i in range(d)) < 1e-12
        return np.array(v.tolist(), dtype=float).ravel()


@pytest.mark.parametrize("lam", [1e-6, 1e-12, 1e-20, 1e-25, 1e-30, 1e-60, 1e-100, 1e12])
@pytest.mark.parametrize("name", ["calm", "wild", "zeros", "race", "repeated"])
def test_extreme_lam_against_high_precision(name, lam):
    x = MARKETS[name][:60]
    w = all_weights(run(lf.LogBarrierFTRL(lam), x))
    for t in (1, 2, 3, 9, 30, 60):
        assert_within_promise(w[t], exact_in_high_precision(x[:t], w[t], lam))


@pytest.mark.parametrize("seed", range(30, 40))
def test_twins_under_a_barrier_near_the_square_of_rounding(seed):
    x = np.exp(np.random.default_rng(seed).normal(0, 0.3, (9, 3)))[:, [0, 1, 1, 2, 0]]
    w = all_weights(run("lb-ftrl:lam=1e-30", x))
    for t in (1, 2, 3, 9):
        assert_within_promise(w[t], exact_in_high_precision(x[:t], w[t], 1e-30))


@pytest.mark.parametrize("lam", [1e-15, 1e-20, 1e-100])
def test_a_tiny_barrier_with_many_assets(lam):
    for size in range(2, 60):
        x = np.eye(size)[[0, 1, 1]]
        counts = np.vstack([np.zeros(size), np.cumsum(x, axis=0)]) + lam
        w = all_weights(run(lf.LogBarrierFTRL(lam), x))
        assert_within_promise(w, counts / counts.sum(axis=1)[:, None])


@pytest.mark.parametrize(("lam", "mu"), [(0.01, 0), (0.1, 0), (0.01, 100), (1, 1000)])
@pytest.mark.parametrize("name", ["wild", "race", "zeros"])
def test_vb_ftrl_at_other_constants(name, lam, mu):
    x = MARKETS[name][:25]
    w = all_weights(run(lf.VolumetricFTRL(lam, mu), x))
    exact = plain.weights(plain.vb_ftrl, x, lam=lam, mu=mu, tol=1e-10)
    assert_within_promise(w, exact)


def test_a_small_barrier_splits_a_tie():
    x = np.array([[1, 1, 0, 0], [0, 0, 1, 1], [1, 0, 1, 0], [0, 1, 0, 1.0]])[[0, 2, 1, 1, 3, 2, 2]]
    w = all_weights(run("lb-ftrl:lam=1e-9", x))
    for t in range(1, len(x) + 1):
        assert_within_promise(w[t], exact_in_high_precision(x[:t], w[t], 1e-9))


def test_a_barrier_beyond_double_precision_is_refused():
    with pytest.raises(lf.InputError, match="at least 1e-100"):
        lf.LogBarrierFTRL(1e-200)


@pytest.mark.parametrize(("assets", "volatility"), [(10, 0.02), (3, 0.3)])
def test_long_histories_stay_exact(assets, volatility):
    x = lognormal(100_000, assets, volatility)
    w = all_weights(run("lb-ftrl", x))
    for t in range(997, len(x), 4999):
        assert_within_promise(w[t], plain.barrier_leader(x[:t], w[t], 1.0, 1e-9))


@pytest.mark.parametrize(
    "x",
    [lognormal(20_000, 10, 0.1), lognormal(20_000, 3, 0.5), race(20_000, 5)],
    ids=["lively", "wild", "race"],
)
def test_vb_ftrl_stays_exact_over_long_histories(x):
    w = all_weights(run("vb-ftrl", x))
    for t in range(499, len(x), 499):
        assert_within_promise(w[t], plain.volumetric_leader(x[:t], w[t], tol=1e-8))


def test_vb_ftrl_minimises_its_objective_after_a_long_history():
    x = lognormal(40_000, 4, 0.1)
    w = run("vb-ftrl", x).next_weights.to_numpy()
    rows, counts = np.vstack([np.eye(4), x]), np.r_[np.full(4, 16), np.ones(len(x))]

    def objective(v):
        n = (rows[:, :-1] - rows[:, -1:]) / (rows @ v)[:, None]
        return -counts @ np.log(rows @ v) + 3.5 * np.linalg.slogdet((n.T * counts) @ n)[1]

    for direction in np.eye(4) - 0.25:
        down, here, up = (objective(w + h * direction) for h in (-1e-4, 0, 1e-4))
        assert abs(1e-4 * (down - up) / (2 * (down - 2 * here + up))) < 1e-6


def test_source_coding_has_a_closed_form():
    x = race(3000, 6)
    counts = np.vstack([np.zeros(6), np.cumsum(x, axis=0)]) + 0.5
    assert_within_promise(all_weights(run("lb-ftrl:lam=0.5", x)), counts / counts.sum(1)[:, None])


@pytest.mark.parametrize("name", ["calm", "wild", "race", "crash", "trending", "zeros"])
def test_the_bound_is_lemma_1(name):
    x = MARKETS[name]
    rho, result = np.array(list(plain.local_norms(x))), run("lb-ftrl", x)
    lemma = x.shape[1] * np.log(2 * len(x)) + 1 + (-rho - np.log1p(-rho)).sum()
    assert lemma <= result.regret_bound <= 1.01 * lemma
    assert result.details["sum_of_squared_local_norms"] == pytest.approx(rho @ rho, rel=1e-3)
    assert run("lb-ftrl:lam=0.99", x).regret_bound is None


@pytest.mark.parametrize(
    ("x", "weights", "wealth"),
    [
        ([[1, 3], [1, 0.5]], [0.25, 0.75], 1.5625),
        ([[1, 3, 3], [1, 0.5, 0.5]], [0.25, 0.375, 0.375], 1.5625),
        ([[0.9, 0.8]] * 2, [1, 0], 0.81),
        ([[1, 0], [1, 0], [0, 1]], [2 / 3, 1 / 3], 4 / 27),
    ],
)
def test_best_crp_by_hand(x, weights, wealth):
    best = lf.best_crp(lf.Market.from_relatives(x))
    assert best.weights.tolist() == pytest.approx(weights, abs=1e-6)
    assert np.exp(best.log_wealth) == pytest.approx(wealth)
    assert run("best-crp", x).wealth.iloc[-1] == pytest.approx(wealth)


@given(
    periods=st.integers(1, 400),
    assets=st.integers(1, 30),
    volatility=st.sampled_from([1e-6, 0.02, 0.5, 5, 40]),
    zeros=st.sampled_from([0, 0.5, 0.9]),
    seed=st.integers(0, 1000),
)
def test_best_crp_proves_its_gap(periods, assets, volatility, zeros, seed):
    keep = np.random.default_rng(seed + 1).random((periods, assets)) >= zeros
    x = lognormal(periods, assets, volatility, seed) * (keep | (race(periods, assets, seed) > 0))
    best = lf.best_crp(lf.Market.from_relatives(x))
    growth = x @ best.weights.to_numpy()
    gap = periods * np.log((x / growth[:, None]).mean(axis=0).max())
    assert gap < 1e-8 and best.gap == pytest.approx(gap, abs=1e-10)
    assert best.log_wealth == pytest.approx(np.log(growth).sum())
