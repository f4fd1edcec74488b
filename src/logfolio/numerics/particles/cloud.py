"""A weighted cloud of portfolios, each reweighted by its own wealth."""

import math
from functools import partial
from typing import NamedTuple

import numpy as np

from logfolio.core.arrays import Array
from logfolio.core.threads import free_cores, in_background
from logfolio.numerics.compiler.kernels import kernel, specialised, vector_kernel
from logfolio.numerics.compiler.scalars import Scalars, scalars
from logfolio.numerics.dense import add_scaled, fill, largest, multiply, smallest
from logfolio.numerics.particles.crew import (
    Crew,
    dismiss,
    hand_in,
    new_crew,
    next_offer,
    offer,
    take,
    wait_for_all,
)
from logfolio.numerics.simplex import normalise

LANES = 256
"""Portfolios per tile. A tile is read twice in a round, the second time from cache."""
WORK_PER_PART = 2**13
"""A large cloud is cut into parts of at least this much, whatever the number of cores."""
APART = 32
"""Unused numbers after each part's line, so that no two cores write to one cache line."""


class Cloud(NamedTuple):
    points: Array
    """Tile by asset by lane."""
    log_mass: Array
    """Tile by lane, as of the last fold."""
    mass: Array
    """exp(`log_mass`)."""
    wealth: Array
    """What each portfolio has gained since the last fold, relative to the mean."""
    first_mean: Array
    row: Array
    mean: Array
    """This and the next two have a line for each part."""
    lanes: Array
    sums: Array
    """Of mass times each weight, then of mass, and of its square."""
    crew: Crew
    scalars: Scalars


def new_cloud(points: Array, log_mass: Array) -> Cloud:
    """From portfolios by assets, in the precision of `points`."""
    if spare := -len(points) % LANES:
        points = np.pad(points, ((0, spare), (0, 0)), mode="edge")
        log_mass = np.pad(log_mass, (0, spare), constant_values=-np.inf)
    log_mass = (log_mass - log_mass.max()).reshape(-1, LANES)
    size = points.shape[1]
    shares = len(points) * (size + 8) // WORK_PER_PART  # A portfolio's mass costs 8 weights.
    parts = 16 if shares >= 128 else 4 if shares >= 4 else 1
    return Cloud(
        points=np.ascontiguousarray(points.reshape(len(log_mass), LANES, -1).transpose(0, 2, 1)),
        log_mass=log_mass,
        mass=np.exp(log_mass),
        wealth=np.ones_like(log_mass),
        first_mean=np.ones(size),
        row=np.zeros(size, points.dtype),
        mean=np.zeros((parts, size + APART), points.dtype),
        lanes=np.zeros((parts, LANES + APART), points.dtype),
        sums=np.zeros((parts, size + 2 + APART)),
        crew=new_crew(parts),
        scalars=scalars(
            range=0.0,  # A bound on the log of the ratio of two entries of `wealth`.
            least_weight=float(points.min()),
            effective=1.0,
            rise=1.0,  # The largest ratio of a mean weight to its `first_mean`.
            backwards=False,
            lone_rounds=0,  # Those in a row that had parts to share, and no helper.
        ),
    )


def points_of(cloud: Cloud) -> Array:
    """Asset by portfolio."""
    return cloud.points.transpose(1, 0, 2).reshape(len(cloud.row), -1)


def log_masses(cloud: Cloud) -> Array:
    return np.asarray(cloud.log_mass + np.log(cloud.wealth)).ravel()


@kernel
def reweight(cloud: Cloud, x: Array, w: Array) -> None:
    """Let each portfolio earn `x`, then set `w` to the mean and note the effective share.

    Helpers may do some of the parts, which changes nothing in the result.
    """
    _begin(cloud, x)
    offer(cloud.crew)
    cloud.scalars.lone_rounds += len(cloud.sums) > 1
    for part in range(len(cloud.sums)):
        if take(cloud.crew, part):
            _reweight_part(cloud, part)
        else:
            cloud.scalars.lone_rounds = 0
    wait_for_all(cloud.crew)
    _finish(cloud, w)


def call_helpers(cloud: Cloud) -> None:
    """Have the free cores join in the rounds that follow."""
    cloud.scalars["lone_rounds"], shift = 0, dismiss(cloud.crew)
    if len(cloud.sums) > 1 and (count := min(len(cloud.sums) - 1, free_cores())):
        in_background(partial(specialised(_help, cloud, shift), cloud, shift), count)


@kernel
def _help(cloud: Cloud, shift: int) -> None:
    part = next_offer(cloud.crew, shift)
    while part >= 0:
        _reweight_part(cloud, part)
        part = next_offer(cloud.crew, shift)


@kernel
def _begin(cloud: Cloud, x: Array) -> None:
    sums, top = cloud.scalars, largest(x)
    # Single precision is safe while every growth is within 1e30 of 1.
    for i in range(len(x)):
        cloud.row[i] = max(x[i] / top, 1e-30)
    spread = -math.log(max(smallest(x) / top, sums.least_weight, 1e-30))
    if sums.range + spread > 200.0:
        _fold(cloud)
    sums.range += spread
    sums.backwards = not sums.backwards  # Starts on the tiles that are still in cache.


@kernel
def _reweight_part(cloud: Cloud, part: int) -> None:
    size = len(cloud.row)
    lanes, mean = cloud.lanes[part, :LANES], cloud.mean[part, :size]
    sums = cloud.sums[part, : size + 2]
    tiles, parts = len(cloud.points), len(cloud.sums)
    first, end = part * tiles // parts, (part + 1) * tiles // parts
    fill(sums, 0.0)
    for tile in range(end - 1, first - 1, -1) if cloud.scalars.backwards else range(first, end):
        _tile_growth(cloud.points[tile], cloud.row, lanes)
        mass, squares = _earn(cloud.wealth[tile], cloud.mass[tile], lanes)
        sums[-2] += mass
        sums[-1] += squares
        if mass > 0.0:
            multiply(cloud.points[tile], lanes, mean)
            add_scaled(sums[:-2], mass, mean)
    hand_in(cloud.crew, part)


@kernel
def _finish(cloud: Cloud, w: Array) -> None:
    fill(w, 0.0)
    mass = squares = 0.0
    for part in range(len(cloud.sums)):
        add_scaled(w, 1.0, cloud.sums[part])
        mass += cloud.sums[part, len(w)]
        squares += cloud.sums[part, len(w) + 1]
    normalise(w)
    cloud.scalars.effective = mass * mass / (squares * cloud.mass.size)
    cloud.scalars.rise = 0.0
    for i in range(len(w)):
        cloud.scalars.rise = max(cloud.scalars.rise, w[i] / cloud.first_mean[i])


@vector_kernel
def _tile_growth(points: Array, x: Array, out: Array) -> None:
    for j in range(len(out)):
        out[j] = 0
    for i in range(0, len(x) - 3, 4):
        p, q, r, s = points[i], points[i + 1], points[i + 2], points[i + 3]
        a, b, c, d = x[i], x[i + 1], x[i + 2], x[i + 3]
        for j in range(len(out)):
            out[j] += a * p[j] + b * q[j] + c * r[j] + d * s[j]
    for i in range(len(x) - len(x) % 4, len(x)):
        p, a = points[i], x[i]
        for j in range(len(out)):
            out[j] += a * p[j]


@vector_kernel
def _earn(wealth: Array, mass: Array, lanes: Array) -> tuple[float, float]:
    # Turns `lanes` from growths into shares of the tile's mass.
    summed = squares = 0.0
    for j in range(len(lanes)):
        wealth[j] *= lanes[j]
        summed += wealth[j] * mass[j]
        squares += (wealth[j] * mass[j]) * (wealth[j] * mass[j])
    reciprocal = 1.0 / max(summed, 1e-300)
    for j in range(len(lanes)):
        share = wealth[j] * mass[j] * reciprocal
        lanes[j] = share if share > 1e-25 else 0.0
    return summed, squares


@kernel
def _fold(cloud: Cloud) -> None:
    # Logs keep a portfolio that has fallen far behind, since it may lead again.
    top = -math.inf
    for tile in range(len(cloud.mass)):
        for j in range(LANES):
            cloud.log_mass[tile, j] += math.log(cloud.wealth[tile, j])
            top = max(top, cloud.log_mass[tile, j])
    for tile in range(len(cloud.mass)):
        for j in range(LANES):
            cloud.log_mass[tile, j] -= top
            behind = cloud.log_mass[tile, j]
            cloud.mass[tile, j] = math.exp(behind) if behind > -260.0 else 0.0
            cloud.wealth[tile, j] = 1.0
    cloud.scalars.range = 0.0
