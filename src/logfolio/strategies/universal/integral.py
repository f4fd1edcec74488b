"""Cover's integral during a run, in the cheapest form that is accurate enough.

    closed form, while the market is a horse race
    -> quadrature, up to three assets
    -> or else diagonal moments -> moments with a matrix -> particles

The step plays the present form, and pauses when that must be checked or renewed.
"""

import math
from typing import Any, NamedTuple

import numpy as np

from logfolio.core.arrays import Array
from logfolio.core.pacing import paced
from logfolio.learning.loop import Now
from logfolio.numerics.compiler.kernels import inline_kernel, kernel
from logfolio.numerics.compiler.scalars import Scalars, scalars
from logfolio.numerics.dense import add_scaled, copy, dot, largest, smallest
from logfolio.numerics.particles import sampling
from logfolio.numerics.particles.cloud import Cloud, call_helpers, log_masses, new_cloud, reweight
from logfolio.numerics.particles.fitting import fitted_law
from logfolio.numerics.particles.law import Law, gamma_law
from logfolio.numerics.particles.moments import (
    Moments,
    advance,
    advance_block,
    dirichlet_moments,
    estimated_error,
)
from logfolio.numerics.particles.posterior import Posterior, posterior_of
from logfolio.numerics.particles.quadrature import quadrature
from logfolio.numerics.particles.rows import Rows, new_rows
from logfolio.numerics.particles.sampling import Particles, island_evidence
from logfolio.numerics.simplex import normalise

RACE, QUADRATURE, MOMENTS, PARTICLES = range(4)
MOST_ASSETS_EXACT = 3
NEVER = 2**62

KEPT_SHARE = 0.8
"""Particles are renewed when their effective number falls to this share of what it was."""
MOST_RISE = 1.8
"""Or when a mean weight has grown by this factor: under a small prior, few of them hold it."""
LEAST_FIT = 0.2
"""Fresh particles of which a smaller share is effective give way to moved ones."""
LONE_ROUNDS = 128
"""After so many rounds without helpers, a large cloud pauses to call them again."""


class State(NamedTuple):
    rows: Rows
    moments: Moments
    """In a race, only its `shape` counts: the prior plus each asset's wins."""
    cloud: Cloud
    logs: Array
    """The particles' log weights, which the cloud holds only down to a floor."""
    evidence: Array
    """Each island's log wealth before it was last moved, less a common constant."""
    scalars: Scalars


def new_state(size: int, prior: float, horizon: int | None) -> State:
    sums = scalars(
        form=RACE,
        count=0,
        race_length=0,
        played=0.0,  # Log wealth, on rows whose largest entry is 1.
        degree=0.0,  # The expected degree of the wealth polynomial.
        limit=0.0,  # Where the present form pauses: a degree, a travel or an effective share.
        miss=0.0,  # In log wealth: estimated at first, and measured once particles are drawn.
        audited=False,  # Whether moments have needed particles to vouch for them.
        resamplings=0,
        stale_since=NEVER,  # The first resize whose error has not been measured,
        replay_at=NEVER,  # when a replay will make such resizes exact,
        replayed=0,  # and the rows that replays have cost.
        earlier_error=0.0,
        resizing_error=0.0,
    )
    unused = np.ones((1, 1), float if size <= MOST_ASSETS_EXACT else np.float32)
    moments = dirichlet_moments(np.full(size, prior), with_matrix=False)
    cloud, logs = new_cloud(unused, np.zeros(1)), np.empty((0, 0), np.float32)
    return State(new_rows(size, horizon), moments, cloud, logs, np.zeros(sampling.ISLANDS), sums)


@kernel
def step(state: State, now: Now, w: Array) -> bool:
    sums, x, top = state.scalars, now.relatives, largest(now.relatives)
    if sums.count == len(state.rows.values):  # Only if the pause to make room was interrupted.
        return True
    line, slots = state.rows.values[sums.count], state.rows.slots
    for i in range(len(x)):
        line[slots[i]] = x[i]
    sums.count += 1
    sums.played += math.log(dot(w, x) / top)
    if sums.form == MOMENTS:
        advance(state.moments, x)
        copy(state.moments.mean, w)
    elif sums.form == RACE:
        paying = 0
        for i in range(len(x)):
            paying += x[i] > 0.0
        if paying == 1 or smallest(x) == top:  # A flat row teaches nothing.
            sums.race_length = sums.count
        if paying == 1:
            add_scaled(state.moments.shape, 1.0 / top, x)
            copy(state.moments.shape, w)
            normalise(w)
    else:
        # Each row raises the degree of the wealth polynomial with at most this probability.
        sums.degree += 1.0 - smallest(x) / top
        reweight(state.cloud, x, w)
    due = is_due(sums, state.moments.scalars, state.cloud.scalars)
    wants_help = state.cloud.scalars.lone_rounds >= LONE_ROUNDS
    return bool(due or wants_help or sums.count >= min(len(state.rows.values), sums.replay_at))


@inline_kernel
def is_due(sums: Scalars, moments: Scalars, cloud: Scalars) -> Any:
    """Whether the present form must be checked or renewed."""
    if sums["form"] == RACE:
        return sums["race_length"] < sums["count"]
    if sums["form"] == QUADRATURE:
        return sums["degree"] > sums["limit"]
    if sums["form"] == PARTICLES:
        return cloud["effective"] < sums["limit"] or cloud["rise"] > MOST_RISE
    return not moments["travel"] + moments["strayed"] <= sums["limit"]


def with_quadrature(state: State, prior: float, weights: Array) -> State:
    """With points that stay exact until the degree has doubled."""
    sums, block = state.scalars, state.rows.block(0, state.scalars["count"])
    sums["degree"] = (1 - block.min(axis=1) / block.max(axis=1)).sum()
    sums["form"], sums["limit"] = QUADRATURE, 2 * sums["degree"] + 16
    degree = sums["limit"] + 8 * math.sqrt(sums["limit"]) + 30  # Exceeded with probability 1e-13.
    cloud = new_cloud(*quadrature(len(weights), prior, degree))
    for start, stop in paced(0, len(block)):
        call_helpers(cloud)
        _replay(cloud, block[start:stop], weights)
    return state._replace(cloud=cloud)


@kernel
def _replay(cloud: Cloud, block: Array, w: Array) -> None:
    for t in range(len(block)):
        reweight(cloud, block[t], w)


def checked_moments(state: State, prior: float, count: int, rng: np.random.Generator) -> State:
    """With the cheapest form that is about as accurate as `count` particles."""
    sums = state.scalars
    if sums["form"] == RACE:
        state = _with_moments(state, with_matrix=False)
    while not sums["audited"]:
        if (error := _moments_error(state)) <= _allowed_error(state.moments, count):
            sums["miss"] = max(sums["miss"], error)
            return _until_next_check(state)
        if len(state.moments.covariance):
            break
        state = _with_moments(state, with_matrix=True)
    # That estimate is far too large on a market of mere noise, so ask particles before giving up.
    sums["audited"], fresh = True, _drawn_near_moments(state, prior, count, rng)
    if _agree(state, fresh):
        sums["miss"] = _miss(state, fresh)
        return _until_next_check(state)
    state = state._replace(moments=dirichlet_moments(state.moments.shape, with_matrix=False))
    state = _with_drawn(state, fresh)
    return state if fresh.effective > LEAST_FIT else renewed(state, prior, count, rng)


def _with_moments(state: State, with_matrix: bool) -> State:
    sums, moments = state.scalars, dirichlet_moments(state.moments.shape, with_matrix)
    for start, stop in paced(
        sums["race_length"], sums["count"], 1 + 2**16 // len(moments.mean) ** 2
    ):
        advance_block(moments, state.rows.block(start, stop))
    sums["form"] = MOMENTS
    return state._replace(moments=moments)


def _moments_error(state: State) -> float:
    sums = state.scalars
    return estimated_error(state.moments, state.rows, sums["race_length"], sums["count"])


def _allowed_error(moments: Moments, count: int) -> float:
    """About that of particles, whose even spread helps less with many assets."""
    size, travel = len(moments.mean), abs(float(moments.scalars["travel"]))
    allowed = min(0.5 + size / 40, 5) * min(travel, math.sqrt(travel)) / math.sqrt(count)
    if not len(moments.covariance):  # A small matrix costs next to nothing.
        allowed *= min(1, size / 200) ** 2
    return allowed + 2e-6


def _until_next_check(state: State) -> State:
    moments, travel = state.moments, state.moments.scalars["travel"]
    moments.checked[:], moments.scalars["strayed"] = moments.mean, 0.0
    state.scalars["limit"] = max(1e-4, travel + 0.4 * (travel + moments.scalars["peak"]))
    return state


def _drawn_near_moments(
    state: State, prior: float, count: int, rng: np.random.Generator
) -> Particles:
    shape, mean = state.moments.shape, state.moments.mean
    posterior = posterior_of(state.rows, state.scalars["count"], prior)
    law = gamma_law(shape, mean * shape.sum() if mean.min() > 0 else shape, float(shape.sum()))
    first = sampling.drawn(posterior, lambda: law, count, rng)[0]
    if first.effective > 0.5:
        return first
    second = _drawn_like(first, posterior, count, rng)[0]
    return second if second.effective > first.effective else first


def _drawn_like(
    old: Particles, posterior: Posterior, count: int, rng: np.random.Generator
) -> tuple[Particles, Law]:
    def fit() -> Law:
        return fitted_law(old.logs, old.mass, posterior.prior, rng)

    return sampling.drawn(posterior, fit, count, rng)


def _agree(state: State, fresh: Particles) -> bool:
    """Whether the moments are as good as these particles, and not likely to fall behind soon."""
    moments, noise = state.moments, 1 / math.sqrt(len(fresh.log_mass))
    travel, variance = moments.scalars["travel"], moments.covariance.diagonal()
    trendless = moments.scalars["peak"] < 4 * travel
    if not (trendless and fresh.effective > 0.4 and min(moments.mean.min(), variance.min()) > 0):
        return False
    gaps = (fresh.mass @ fresh.points - moments.mean) / np.sqrt(variance)
    near = math.sqrt(np.square(gaps).mean()) < 2 * noise
    return near and _miss(state, fresh) < noise * min(0.3 + 0.3 * math.sqrt(travel), 1.2)


def _miss(state: State, fresh: Particles) -> float:
    """Of the log wealth played. It cannot be measured between a resize and its replay."""
    sums = state.scalars
    stale = sums["replay_at"] != NEVER
    return float(sums["miss"] if stale else abs(sums["played"] - fresh.log_wealth))


def renewed(state: State, prior: float, count: int, rng: np.random.Generator) -> State:
    """With fresh particles if a law fits the present ones well, and else with these moved."""
    old = Particles(state.logs, log_masses(state.cloud))
    posterior = posterior_of(state.rows, state.scalars["count"], prior)
    state.scalars["resamplings"] += 1
    fresh, law = _drawn_like(old, posterior, count, rng)
    if fresh.effective > LEAST_FIT:
        return _with_drawn(state, fresh)
    state.evidence[:] += island_evidence(old.log_mass)
    return with_particles(state, sampling.moved(posterior, law, old, rng))


def with_particles(state: State, particles: Particles) -> State:
    cloud = new_cloud(particles.points, particles.log_mass)
    cloud.scalars["effective"] = effective = particles.effective
    state.scalars["form"], state.scalars["limit"] = PARTICLES, KEPT_SHARE * effective
    state = state._replace(cloud=cloud, logs=np.ascontiguousarray(particles.logs))
    cloud.first_mean[:] = mean_of(state)
    return state


def _with_drawn(state: State, fresh: Particles) -> State:
    # Until the next draw, the log wealth played and the particles' mean mass grow alike.
    state.scalars["miss"], state.evidence[:] = _miss(state, fresh), 0
    return with_particles(state, fresh)


def charge_resizes(state: State, played: Array, right: Array) -> None:
    """Add to the error what the gap between these weights is worth since the first resize."""
    sums = state.scalars
    if sums["stale_since"] < sums["count"]:
        span = int(sums["stale_since"]), int(sums["count"])
        gains = state.rows.gains(right - played, (right + played) / 2, *span)
        gap = abs(gains.sum()) + 2 * np.linalg.norm(gains)
        sums["resizing_error"] = math.hypot(sums["resizing_error"], gap)
    sums["stale_since"] = NEVER


def mean_of(state: State) -> Array:
    if state.scalars["form"] == PARTICLES:
        tiles, mass = state.cloud.points, Particles(state.logs, log_masses(state.cloud)).mass
        by_tile = tiles @ mass.astype(np.float32).reshape(len(tiles), -1, 1)
        shares = by_tile.sum(axis=(0, 2), dtype=float)
    else:
        shares = state.moments.shape if state.scalars["form"] == RACE else state.moments.mean
    return np.asarray(shares / shares.sum())


def error_of(state: State, prior: float, count: int, rng: np.random.Generator) -> float:
    """How far the log wealth may be from that of the exact integral."""
    sums = state.scalars
    if sums["form"] == PARTICLES:
        islands = state.evidence + island_evidence(log_masses(state.cloud))
        # Under a small prior wealth can lie where no draw goes. Tuned on exactly known markets.
        unseen = 0.01 * max(1 - prior, 0) * int(sums["resamplings"])
        return _measured_error(sums["miss"], islands) + unseen
    if sums["form"] != MOMENTS:
        return 0.0
    error = max(float(sums["miss"]), _moments_error(state))
    if sums["audited"]:
        fresh = _drawn_near_moments(state, prior, count, rng)
        error = min(error, _measured_error(_miss(state, fresh), island_evidence(fresh.log_mass)))
    return error


def _measured_error(miss: float, islands: Array) -> float:
    # A miss comes from tails that were missed, and part of those the next draw misses too.
    return float(1.5 * miss + 3 * islands.std(ddof=1) / math.sqrt(len(islands)))
