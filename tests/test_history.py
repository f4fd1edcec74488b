"""The running sums of a history, against a visit to every row."""

import numpy as np
import pytest

import logfolio as lf
from logfolio.numerics.leaders import history, renewal


def moved(w, reach, random):
    w = w * np.exp(reach * random.normal(size=len(w)))
    return w / w.sum()


@pytest.mark.parametrize("cubic", [False, True])
@pytest.mark.parametrize("size, periods", [(1, 40), (2, 33), (3, 300), (10, 700), (17, 257)])
def test_the_bound_covers_what_the_sums_miss(size, periods, cubic):
    random = np.random.default_rng(size)
    for far, near in [(0.03, 0.001), (0.01, 0.01), (0.001, 0.03), (0, 0.01)]:
        x = np.exp(0.5 * random.standard_t(8, (periods, size)))
        h, anchor = history.new_history(size, periods), np.full(size, 1 / size)
        checked = moved(anchor, far, random)
        h.scalars["cubic"] = cubic
        for t, row in enumerate(x):
            if t == periods // 3:
                history.rebuild(h, anchor)
            if t == 2 * periods // 3:
                history.evaluate(h, checked)
                renewal.check(h, checked, np.ones(size))
            history.append(h, row, anchor.copy())
        w = moved(checked, near, random)
        claimed = history.evaluate(h, w)

        a = x / (x @ anchor)[:, None] - 1
        z, y = a @ (w - anchor), a @ (checked - anchor)
        missed = 1 / (1 + z) - 1 / (1 + y) + (z - y) - cubic * (z * z - y * y)
        np.testing.assert_allclose(h.gradient - missed @ a, -(1 / (1 + z)) @ a, atol=1e-10)
        assert np.linalg.norm(missed) <= claimed + 1e-14 < 1
        assert np.abs(z).max() <= h.scalars["swing"] + 1e-15


@pytest.mark.parametrize("far", [1e-9, 1e-4, 0.03])
@pytest.mark.parametrize("size, periods", [(1, 40), (2, 64), (3, 65), (10, 5000), (33, 700)])
def test_a_rough_check_is_as_close_as_it_claims(size, periods, far):
    random = np.random.default_rng(size)
    x, anchor = np.exp(0.5 * random.standard_t(8, (periods, size))), np.full(size, 1 / size)
    h = history.new_history(size, periods)
    h.scalars["cubic"] = True
    h = history.with_singles(h)
    for rows in np.array_split(x, 3):
        for row in rows:
            history.append(h, row, anchor.copy())
        history.append(h, 1 / row, anchor.copy())
        w = moved(anchor, far, random)
        history.evaluate(h, w)
        assert not renewal.check_roughly(h, w, 0.0) and renewal.check_roughly(h, w, 1.0)
        a = history.stored_rows(h).T / (anchor @ history.stored_rows(h))[:, None] - 1
        z, claimed = a @ (w - anchor), h.scalars
        assert np.linalg.norm(h.gradient + 1 / (1 + z) @ a) <= claimed["blur"] + 1e-15 * periods
        assert np.abs(z).max() <= claimed["swing"] <= 1.001 * np.abs(z).max() + 1e-3 * far
        assert (z**6).sum() <= claimed["checked_sixths"]
        history.drop_last_row(h)


@pytest.mark.parametrize("spec", ["corn:window=1", "bk:window=1,mixture=false,radius=0.1"])
def test_a_matched_period_that_ruins_a_corner_keeps_the_weights_from_it(spec):
    x = [[2, 1]] * 10 + [[0, 1]] + [[2, 1]] * 2
    weights = lf.backtest(spec, lf.Market.from_relatives(x)).next_weights
    np.testing.assert_allclose(weights, [9 / 11, 2 / 11], atol=1e-8)


@pytest.mark.parametrize("seed", range(10))
def test_a_leader_found_afresh_among_zeros_is_the_best_crp(seed):
    random = np.random.default_rng(seed)
    x = np.exp(random.normal([0.3, 0, 0, 0], 0.2, (60, 4)))
    x[random.integers(5, 60, 3), [0, 0, 1]] = 0
    spec = "bk:window=1,mixture=false,radius=100"
    weights = lf.backtest(spec, lf.Market.from_relatives(x)).next_weights.to_numpy()
    assert (x[1:] / (x[1:] @ weights)[:, None]).mean(axis=0).max() < 1 + 1e-7
