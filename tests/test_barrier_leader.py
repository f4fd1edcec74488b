"""The leader behind lb-ftrl: wide markets, changing universes, and the errors that it claims."""

import copy
import tracemalloc

import numpy as np
import pytest
import restatements as plain
from helpers import all_weights, lognormal, race, run
from relisting import relisted_daily

import logfolio as lf
from logfolio.numerics.leaders import ftrl
from logfolio.numerics.leaders.twins import first_twins


def sectors(periods, assets, volatility):
    """Two halves that move against each other, so that one direction has all the curvature."""
    factor = lognormal(periods, 1, volatility, seed=1) ** np.resize([1, -1], assets)
    return factor * lognormal(periods, assets, 0.002)


def jumps():
    x = lognormal(200, 150, 0.02)
    x[50, 3], x[90, :140], x[120, 7] = 300, 0, 0
    return x


WIDE = {
    "calm": (lognormal(400, 150, 0.02), 1),
    "lively": (lognormal(400, 120, 0.1), 1),
    "wild": (lognormal(150, 150, 1.0), 1),
    "sectors": (sectors(300, 150, 0.1), 1),
    "trending": (lognormal(300, 100, 0.02) * np.linspace(0.9, 1.1, 100), 1),
    "jumps": (jumps(), 1),
    "race": (race(150, 80), 1),
    "heavy barrier": (lognormal(300, 100, 0.5), 50),
    "small lam": (lognormal(60, 120, 0.02), 1e-3),
    "tiny lam": (lognormal(20, 120, 0.02), 1e-6),
    "wild, small lam": (lognormal(30, 100, 1.0), 1e-3),
}


def step(leader, x, w):
    return ftrl.resume(leader, w) if ftrl.advance(leader, x, w) else leader


def assert_as_claimed(leader, rows, w, lam, tol=1e-6):
    """The promise holds, and so do the solver's own bounds, against Newton's method."""
    exact, sums = plain.barrier_leader(rows, w, lam, 1e-8), leader.scalars
    relative = np.abs(w / exact - 1).max()
    distance = np.sqrt(
        lam * np.square(w / exact - 1).sum() + np.square(rows @ w / (rows @ exact) - 1).sum()
    )
    assert np.abs(w - exact).max() <= tol and sums["capped"] == 0
    assert relative <= 1.002 * sums["error"] + 1e-11 and sums["error"] <= 1e-3
    assert distance <= 1.002 * sums["distance"] + 1e-10 * np.sqrt(lam)


NARROW = {
    "calm": (lognormal(300, 8, 0.02), 1),
    "wild": (lognormal(1500, 4, 0.5), 1),
    "wild, ten assets": (lognormal(900, 10, 0.5), 1),
    "race": (race(200, 5), 1),
    "small lam": (lognormal(100, 6, 0.1), 1e-3),
}


@pytest.mark.parametrize("tol", [1e-3, 1e-6])
@pytest.mark.parametrize(
    ("x", "lam"),
    [*WIDE.values(), *NARROW.values()],
    ids=[*WIDE, *(f"narrow {name}" for name in NARROW)],
)
def test_the_claimed_error_covers_the_true_one(x, lam, tol):
    leader, w = ftrl.new_barrier_leader(x.shape[1], None, lam, tol), plain.even(x)
    for t, row in enumerate(x, 1):
        leader = step(leader, row, w)
        if t % 3 == 0 or leader.narrow:
            assert_as_claimed(leader, x[:t], w, lam, tol)


@pytest.mark.parametrize("name", ["calm", "lively", "wild", "sectors", "jumps"])
def test_local_norms_and_the_bound_on_wide_markets(name):
    x = WIDE[name][0][:200]
    rho, result = np.array(list(plain.local_norms(x))), run("lb-ftrl", x)
    lemma = x.shape[1] * np.log(2 * len(x)) + 1 + (-rho - np.log1p(-rho)).sum()
    assert lemma <= result.regret_bound <= 1.001 * lemma
    assert result.details["local_norms"] == pytest.approx(rho, rel=0.01)


@pytest.mark.parametrize("tol", [1e-2, 1e-6])
@pytest.mark.parametrize(
    ("size", "volatility", "lam"), [(2, 0.02, 1), (3, 0.08, 30), (10, 0.02, 1)]
)
def test_each_local_norm_while_the_barrier_dominates(size, volatility, lam, tol):
    x = lognormal(600, size, volatility)
    norms = run(lf.LogBarrierFTRL(lam, tol), x).details["local_norms"]
    assert norms == pytest.approx(list(plain.local_norms(x, lam)), rel=2e-3)


def test_a_wide_market_needs_neither_matrices_nor_passes():
    x = lognormal(5000, 200, 0.02)
    leader, w = ftrl.new_barrier_leader(200, 5000, 1, 1e-6), plain.even(x)
    assert not any(ftrl.advance(leader, row, w) for row in x)
    assert_as_claimed(leader, x, w, 1)


def test_a_lively_wide_market_needs_few_passes():
    x = lognormal(3000, 200, 0.05)
    leader, w, pauses = ftrl.new_barrier_leader(200, 3000, 1, 1e-6), plain.even(x), 0
    for row in x:
        if ftrl.advance(leader, row, w):
            leader, pauses = ftrl.resume(leader, w), pauses + 1
    assert pauses < 50 and leader.narrow is None
    assert_as_claimed(leader, x, w, 1)


@pytest.mark.parametrize(
    ("volatility", "lam"), [(0.02, 1), (2, 1), (0.02, 1e-5), (0.02, 1e-12), (4, 1e-3)]
)
def test_thousands_of_assets_allocate_no_matrix(volatility, lam):
    x, learner = lognormal(12, 8000, volatility), lf.LogBarrierFTRL(lam).start(8000)
    learner.update(x[:2])
    tracemalloc.start()
    learner.update(x[2:])
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    w = learner.weights
    balance = w * (x / (x @ w)[:, None]).sum(axis=0) + lam  # At the leader, w (T + lam d).
    assert peak < 2e7 and learner.state.narrow is None
    assert np.abs(balance / w / (12 + lam * 8000) - 1).max() <= learner.state.scalars["error"]


def test_what_passes_cannot_prove_goes_to_matrices():
    x = np.eye(70)[[0, 1, 1]]
    counts = np.vstack([np.zeros(70), np.cumsum(x, axis=0)]) + 1e-30
    w = all_weights(run("lb-ftrl:lam=1e-30", x))
    assert w == pytest.approx(counts / counts.sum(axis=1)[:, None], rel=1e-3, abs=0)


def changing(sizes, market, lam, **options):
    leader = ftrl.new_barrier_leader(sizes[0], None, lam, 1e-6, **options)
    return relisted_daily(leader, step, ftrl.resize, sizes, market)


SIZES = {
    "few": [6] * 80,
    "some": [40] * 80,
    "many": [150] * 80,
    "growing": list(range(2, 160, 2)),
    "shrinking": list(range(158, 0, -2)),
    "to and fro": [60, 70] * 20,
}


@pytest.mark.parametrize("lam", [1, 0.01])
@pytest.mark.parametrize("volatility", [0.02, 0.7])
@pytest.mark.parametrize("sizes", SIZES)
def test_listings_give_the_leader_of_the_filled_in_history(sizes, volatility, lam):
    for leader, rows, w in changing(SIZES[sizes], lognormal(80, 160, volatility), lam):
        assert_as_claimed(leader, rows, w, lam)


@pytest.mark.parametrize(("size", "drops"), [(6, False), (40, True)])
def test_matrices_are_dropped_where_daily_listings_make_them_dear(size, drops):
    steps = changing([size] * 60, lognormal(60, size, 0.02), 1)
    is_wide = [leader.narrow is None for leader, _, _ in steps]
    assert not any(is_wide[: ftrl.FEW_RESIZES]) and is_wide[-1] == drops


@pytest.mark.parametrize("seed", range(10))
def test_twins_are_the_lines_that_are_equal_so_far(seed):
    rows = np.random.default_rng(seed).integers(2, size=(30, 9)).astype(float)
    lines = [tuple(line) for line in rows[:, :seed]]
    assert first_twins(rows, seed).tolist() == [lines.index(line) for line in lines]


@pytest.mark.parametrize("blur", [0, 1e-200])
@pytest.mark.parametrize("size", [5, 70])
def test_a_row_whose_winner_delists(size, blur):
    market = race(40, size) + blur * lognormal(40, size, 1.0)
    for leader, rows, w in changing([size] * 40 + [size - 2, size - 4], market, 1):
        assert_as_claimed(leader, rows, w, 1)


@pytest.mark.parametrize("size", [5, 70])
def test_a_row_left_with_zeros_favours_no_asset(size):
    x = np.vstack([np.eye(size)[0], lognormal(3, size, 0.3)])
    leader, w = ftrl.new_barrier_leader(size, None, 1, 1e-6), plain.even(x)
    for row in x:
        leader = step(leader, row, w)
    w = plain.even(x[:, 1:])
    assert_as_claimed(ftrl.resize(leader, np.arange(1, size), w), x[1:, 1:], w, 1)


@pytest.mark.parametrize(("growth", "optimistic"), [(0.5, False), (0, True), (0.3, True)])
@pytest.mark.parametrize(
    ("size", "volatility", "lam"),
    [(5, 0.02, 1), (4, 0.7, 1), (4, 0.3, 0.01), (150, 0.02, 1), (80, 0.5, 1)],
)
def test_a_growing_lam_and_a_hint(size, volatility, lam, growth, optimistic):
    options = {"growth": growth, "optimistic": optimistic}
    x = lognormal(600 if size < 10 else 100, size, volatility)
    leader, w = ftrl.new_barrier_leader(size, None, lam, 1e-6, **options), plain.even(x)
    for t, row in enumerate(x, 1):
        leader = step(leader, row, w)
        assert_as_claimed(leader, np.vstack([x[:t], *[row] * optimistic]), w, lam * t**growth)
    for leader, rows, w in changing([size] * 20, x, lam, **options):
        hinted = np.vstack([rows, *[rows[-1]] * optimistic])
        assert_as_claimed(leader, hinted, w, lam * len(rows) ** growth)


@pytest.mark.parametrize("size", [8, 100])
def test_a_backtest_with_listings_and_fees(size):
    x = lognormal(60, size, 0.1)
    prices = np.vstack([np.ones(size), np.cumprod(x, axis=0)])
    prices[:20, 0] = prices[41:, 1] = np.nan
    result = lf.backtest("lb-ftrl", lf.Market.from_prices(prices), fee=0.001)
    w = all_weights(result)
    x[:20, 0] = (w[:20, 1:] * x[:20, 1:]).sum(axis=1)
    assert w[30] == pytest.approx(plain.barrier_leader(x[:30], plain.even(x), 1), abs=1e-6)
    assert result.details["capped_rounds"] == 0 and result.regret_bound is None


@pytest.mark.parametrize("name", ["calm", "wild"])
def test_streaming_and_copies_agree_with_a_backtest(name):
    x = WIDE[name][0][:140]
    learner = lf.LogBarrierFTRL().start(x.shape[1])
    for row in x:
        learner = copy.deepcopy(learner)
        learner.update(row)
    assert learner.weights == pytest.approx(run("lb-ftrl", x).next_weights.to_numpy(), abs=2e-6)


def test_a_round_that_gives_up_is_counted_and_voids_the_bound():
    learner = lf.LogBarrierFTRL().start(3)
    learner.update(lognormal(5, 3, 0.1))
    assert learner.details["capped_rounds"] == 0 and learner.regret_bound > 0
    learner.state.narrow.history.rows[0, 0] = learner.state.narrow.history.slope[0] = np.nan
    learner.update([1.0, 1.1, 0.9])
    assert learner.details["capped_rounds"] == 1 and learner.regret_bound is None


@pytest.mark.parametrize("faint", [0, 1e-60, 1e-20])
def test_a_faint_row_does_not_drown_the_others_in_a_wide_market(faint):
    x = lognormal(12, 131, 0.3)
    x[0, 1:] *= faint
    x[3:, 0] = np.nan
    found = lf.backtest("lb-ftrl", lf.Market.from_relatives(x, delist_after=1)).next_weights
    rows = x[:, 1:].copy()
    rows[0] = rows[0] / rows[0].max() if faint else 1.0
    np.testing.assert_allclose(found[1:], plain.weights(plain.lb_ftrl, rows)[-1], atol=1e-6)
