"""Finding the past periods that followed a window like the latest, and the best CRP on them."""

import math
from typing import NamedTuple

import numpy as np

from logfolio.core.arrays import Array
from logfolio.numerics.compiler.kernels import kernel
from logfolio.numerics.dense import add_scaled, fill, largest, total
from logfolio.numerics.leaders.leader import (
    Leader,
    leader_with_more_room,
    new_leader,
    restart,
    settle,
)
from logfolio.numerics.leaders.lines import doubled, new_rows

MATCH_TOL = 1e-10


class Matcher(NamedTuple):
    rows: Array
    """Asset by period."""
    pairs: Array
    """A ring over the last periods: the squared distance of each from every earlier one."""
    distance: Array
    """At s, the squared distance of the latest window from the one before period s."""
    moments: Array
    """At s, the sum and the sum of squares of x - 1 over the window before period s."""
    chosen: Array
    leader: Leader


def new_matcher(size: int, horizon: int | None, window: int) -> Matcher:
    return Matcher(
        rows=new_rows(size, horizon),
        pairs=new_rows(window, horizon),
        distance=new_rows(1, horizon)[0],
        moments=new_rows(2, horizon),
        chosen=new_rows(1, horizon)[0],
        leader=new_leader(size, horizon, cubic_allowed=False),
    )


def matcher_after(rows: Array, horizon: int, window: int) -> Matcher:
    """A matcher that has `rows` and their moments, but none of their distances."""
    m, seen = new_matcher(len(rows), horizon, window), rows.shape[1]
    excess = np.minimum(rows, 1e100, out=m.rows[:, :seen]) - 1
    if seen:
        sums = excess.sum(axis=0), np.einsum("is,is->s", excess, excess)
        m.moments[:, 1 : seen + 1] = [np.convolve(own, np.ones(window))[:seen] for own in sums]
    return m


def with_more_room(m: Matcher) -> Matcher:
    return Matcher._make([*map(doubled, m[:-1]), leader_with_more_room(m.leader)])


@kernel
def observe(m: Matcher, t: int, x: Array) -> bool:
    """Add period `t`, and say whether there is anything to match yet.

    The candidates are then the periods from the window's length up to t - 1, from 0.
    """
    window = len(m.pairs)
    pairs = m.pairs[t % window, :t]
    fill(pairs, 0.0)
    for i in range(len(x)):
        line = m.rows[i]
        now = line[t - 1] = min(x[i], 1e100)
        for s in range(t):
            pairs[s] += (line[s] - now) * (line[s] - now)
        for s in range(max(0, t - window), t):
            m.moments[0, t] += line[s] - 1.0
            m.moments[1, t] += (line[s] - 1.0) * (line[s] - 1.0)
    if t <= window + 1:
        return False
    distance = m.distance[window:t]
    fill(distance, 0.0)
    for lag in range(window):
        add_scaled(distance, 1.0, m.pairs[(t - lag) % window, window - 1 - lag :])
    return True


@kernel
def correlation(m: Matcher, s: int, t: int) -> float:
    """Between the latest window and the one before period `s`; NaN if either is flat."""
    count = len(m.pairs) * len(m.rows)
    then, now = m.moments[0, s], m.moments[0, t]
    spread_then = m.moments[1, s] - then * then / count
    spread_now = m.moments[1, t] - now * now / count
    if min(spread_then - 1e-12 * m.moments[1, s], spread_now - 1e-12 * m.moments[1, t]) <= 1e-24:
        return math.nan
    product = 0.5 * (m.moments[1, s] + m.moments[1, t] - m.distance[s])
    return float((product - then * now / count) / math.sqrt(spread_then) / math.sqrt(spread_now))


@kernel
def best_on_chosen(m: Matcher, t: int, w: Array) -> None:
    """The most even of the best CRPs on the chosen periods; even weights if there are none."""
    gathered, row = m.leader.history.rows, m.leader.scratch[0]
    count = 0
    for s in range(len(m.pairs), t):
        if m.chosen[s]:
            for i in range(len(w)):
                row[i] = m.rows[i, s]
            reciprocal = 1.0 / largest(row)
            for i in range(len(w)):
                gathered[i, count] = row[i] * reciprocal
            count += 1
    if count:
        restart(m.leader, count, w)
        settle(m.leader, 0.0, MATCH_TOL, w, True)
    else:
        fill(w, 1.0 / len(w))


@kernel
def needs_room(m: Matcher, t: int) -> bool:
    return t + 1 == len(m.chosen)


@kernel
def choose_nearest(m: Matcher, t: int, wanted: int) -> None:
    """Choose the `wanted` candidates at the least distance. Ties go to the earlier period."""
    distance, chosen = m.distance[len(m.pairs) : t], m.chosen[len(m.pairs) : t]
    for s in range(len(chosen)):
        chosen[s] = distance[s]
    cut = _kth_smallest(chosen, min(wanted, len(chosen)) - 1) if wanted > 0 else -1.0
    slack = 1e-12 * abs(cut) + 1e-24
    for s in range(len(chosen)):
        chosen[s] = distance[s] < cut - slack
    left = wanted - total(chosen)
    for s in range(len(chosen)):
        if left > 0 and abs(distance[s] - cut) <= slack:
            chosen[s] = 1.0
            left -= 1


@kernel
def _kth_smallest(values: Array, k: int) -> float:
    # Hoare's selection, which reorders `values`. NumPy's would allocate.
    low, high = 0, len(values) - 1
    while low < high:
        pivot, i, j = values[k], low, high
        while i <= j:
            while values[i] < pivot:
                i += 1
            while pivot < values[j]:
                j -= 1
            if i <= j:
                values[i], values[j] = values[j], values[i]
                i, j = i + 1, j - 1
        low, high = i if j < k else low, j if k < i else high
    return float(values[k])
