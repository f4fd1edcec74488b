"""Taking a solver through a universe that changes every day."""

import numpy as np


def relisted_daily(leader, step, resize, sizes, market):
    """Each day two assets leave, and as many list as `sizes` asks. Yields after every event."""
    rng = np.random.default_rng(0)
    rows, own, w = np.empty((0, sizes[0])), [], np.full(sizes[0], 1 / sizes[0])
    for size, row in zip(sizes[1:], market, strict=False):
        x = row[: len(w)].copy() if row[: len(w)].any() else np.ones(len(w))
        rows, own = np.vstack([rows, x]), [*own, w @ x]
        leader = step(leader, x, w)
        yield leader, rows, w
        stay = np.sort(rng.choice(len(w), max(min(len(w) - 2, size), 1), replace=False))
        source = np.insert(stay, rng.integers(0, len(stay) + 1, size - len(stay)), -1)
        rows = np.where(source < 0, np.array(own)[:, None], rows[:, source])
        rows[~rows.any(axis=1)] = 1e-40  # Even for these assets, and nothing beside a newcomer.
        w = np.where(source < 0, 1 / size, w[source])
        w /= w.sum()
        leader = resize(leader, source, w)
        yield leader, rows, w
