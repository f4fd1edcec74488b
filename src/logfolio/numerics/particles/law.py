"""A law on portfolios that is easy to draw from, and close to Cover's posterior.

Scale a portfolio by an independent Gamma(`scale`) amount. Under a Dirichlet law the parts
are then independent gamma variables. Under a posterior they nearly are, so their logs are
given a table of quantiles each, and are tied together by correlated normal scores.
"""

import math
from typing import NamedTuple

import numpy as np

from logfolio.core.arrays import Array

STEP = 0.125
SCORES = np.arange(-7, 7 + STEP, STEP)
"""The normal scores at which quantiles are tabled. Beyond them a table goes on straight."""
MEASURED = np.arange(-2.5, 2.6, 0.5)
"""Those at which particles can tell a quantile."""
ANCHOR = 9
"""The one at which a table is pinned. It is high, since a small part's size hardly matters."""
PARTICLES_PER_ASSET = 24
"""With fewer effective ones, measured quantiles and correlations add more noise than fit."""


class Law(NamedTuple):
    quantiles: Array
    """Of the log parts: asset by score."""
    scale: float
    mixing: Array | None = None
    """The Cholesky factor of the scores' covariance."""


def gamma_law(shape: Array, mean: Array, scale: float) -> Law:
    """Independent gamma parts."""
    from scipy.special import gammainccinv, gammaln, log_ndtr, ndtr

    grades, which = np.unique(np.log(shape).round(2), return_inverse=True)  # Tables are dear.
    shape = np.exp(grades)[:, None]
    near_zero = (log_ndtr(SCORES) + gammaln(shape + 1)) / shape  # Where the inverse underflows.
    logs = np.log(gammainccinv(shape, ndtr(-SCORES)) + 1e-300)
    tables = np.where(near_zero < -30, near_zero, logs) - grades[:, None]
    return Law(tables[which] + np.log(mean)[:, None], scale)


def fitted_law(logs: Array, mass: Array, prior: float, rng: np.random.Generator) -> Law:
    """For particles with these log weights, asset by particle, and these masses."""
    enough = max(4096, 128 * len(logs))
    logs, mass = logs[:, :enough], mass[:enough] / mass[:enough].sum()
    points = np.exp(logs)
    mean = points @ mass + 1e-30
    variance = np.square(points - mean[:, None]) @ mass + 1e-60
    measurable = len(logs) * PARTICLES_PER_ASSET * (mass @ mass) < 1
    scale = max(float(mean @ (1 - mean) / variance.sum()) - 1, 0.5)  # A Dirichlet law's own.
    if measurable:  # Under a small prior one part may leap, so leave their sum more room.
        scale *= min(max(0.4, prior**0.4), 1)
    amounts = rng.standard_gamma(scale, len(mass)) + 1e-30
    parts, mean = logs + np.log(amounts, dtype=logs.dtype), points @ (mass * amounts) + 1e-30
    gap = np.maximum(np.log(mean) - parts @ mass, 1e-7)
    shape = (3 - gap + np.sqrt((gap - 3) ** 2 + 24 * gap)) / (12 * gap)  # Minka (2002).
    law = gamma_law(shape, mean, scale)
    if not measurable:
        return law
    scores = np.empty(parts.shape)
    for table, own, out in zip(law.quantiles, parts, scores, strict=True):
        order = np.argsort(own)
        table[:] = _through_measured(table, own[order], np.cumsum(mass[order]))
        out[order] = np.interp(own[order], table, SCORES)  # Far quicker in order.
    covariance = (scores * mass) @ scores.T + 1e-6 * np.eye(len(scores))
    return law._replace(mixing=np.linalg.cholesky(covariance))


def _through_measured(table: Array, rising: Array, mass_below: Array) -> Array:
    """The table, smoothly stretched to pass near the particles' own quantiles."""
    from scipy.special import ndtr

    measured = np.interp(ndtr(MEASURED), mass_below, rising)
    ratio = (np.diff(measured) + 1e-9) / np.diff(np.interp(MEASURED, SCORES, table))
    rises = np.diff(table) * np.interp(SCORES[1:] - STEP / 2, MEASURED[1:] - 0.25, ratio)
    stretched = np.append(0.0, np.cumsum(rises))
    return np.asarray(stretched + measured[ANCHOR] - np.interp(MEASURED[ANCHOR], SCORES, stretched))


def scores_of(law: Law, parts: Array) -> Array:
    """The independent normal scores that give these log parts."""
    pairs = zip(parts, law.quantiles, strict=True)
    scores = np.array([np.interp(own, table, SCORES) for own, table in pairs])
    return scores if law.mixing is None else np.linalg.solve(law.mixing, scores)


def portfolios(law: Law, scores: Array, prior: float) -> tuple[Array, Array]:
    """The log weights at these scores, and the log of the prior's density over the scores."""
    size = len(scores)
    place = ((scores if law.mixing is None else law.mixing @ scores) - SCORES[0]) / STEP
    below = np.clip(place.astype(np.intp), 0, len(SCORES) - 2)
    place -= below
    below += len(SCORES) * np.arange(size)[:, None]
    rises = np.diff(law.quantiles, append=math.inf)
    logs = law.quantiles.take(below) + place * rises.take(below)
    top = logs.max(axis=0)
    log_amount = top + np.log(np.exp(logs - top).sum(axis=0))
    logs -= log_amount
    density = prior * logs.sum(axis=0) + math.lgamma(size * prior) - size * math.lgamma(prior)
    density += law.scale * log_amount - np.exp(np.minimum(log_amount, 50)) - math.lgamma(law.scale)
    density += np.log(rises / STEP).take(below).sum(axis=0)
    if law.mixing is not None:
        density += np.log(law.mixing.diagonal()).sum()
    return logs, density
