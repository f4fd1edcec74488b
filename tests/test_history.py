"""The running sums of a history, against a visit to every row."""

import numpy as np
import pytest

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
