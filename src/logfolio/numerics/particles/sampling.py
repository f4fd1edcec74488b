"""Particles that stand for a Dirichlet law reweighted by wealth.

They are quasi-random draws from a fitted law, weighted by the exact posterior. So they owe
nothing to earlier ones, and their mean mass is Cover's wealth, against which a run is checked.
Where no law fits well enough, the old particles are resampled and moved instead.
"""

import math
from collections.abc import Callable
from functools import cache, lru_cache, partial
from typing import NamedTuple

import numpy as np

from logfolio.core.arrays import Array
from logfolio.core.threads import side_by_side
from logfolio.numerics.compiler.kernels import inline_kernel, kernel
from logfolio.numerics.dense import fill
from logfolio.numerics.particles.law import Law, portfolios, scores_of
from logfolio.numerics.particles.posterior import LEAST_WEIGHT, Posterior

ISLANDS = 8
"""Groups of particles, whose disagreement measures the error."""
BATCH = 512
"""Particles that one thread takes at a time."""
FEWEST_MOVES, MOST_MOVES = 6, 40
WIDER, LOWER_TAIL, UPPER_TAIL = 0.1, 0.08, 0.25
"""Tuned stretches of the normal scores. Over the root of the size they cost 30% at any size."""


class Particles(NamedTuple):
    logs: Array
    """Log weights, asset by particle."""
    log_mass: Array
    weights: Array | None = None
    """`logs` as floored weights, where those are at hand."""

    @property
    def mass(self) -> Array:
        mass = np.exp(self.log_mass - self.log_mass.max())
        return np.asarray(mass / mass.sum())

    @property
    def effective(self) -> float:
        """The share of them that counts."""
        return float(1 / (len(self.log_mass) * np.square(self.mass).sum()))

    @property
    def log_wealth(self) -> float:
        """Cover's, if they are freshly drawn."""
        return float(np.logaddexp.reduce(island_evidence(self.log_mass)) - math.log(ISLANDS))

    @property
    def points(self) -> Array:
        return (_floored(self.logs) if self.weights is None else self.weights).T


def drawn(
    posterior: Posterior, make_law: Callable[[], Law], count: int, rng: np.random.Generator
) -> tuple[Particles, Law]:
    """Fresh particles, with heavier tails than the law, since that is where wealth will move.

    One core makes the law while the others find normal scores, which do not depend on it.
    """
    from scipy.special import ndtri

    size, law = int(posterior.rows.shape[1]), cache(make_law)
    digits, shift = sobol_digits(size, count), rng.integers(2**30, size=size, dtype=np.int32)
    logs, weights = np.empty((size, count), np.float32), np.empty((size, count), np.float32)
    log_mass = np.empty(count)

    def score(batch: slice) -> None:
        scores = np.empty(digits[:, batch].shape)
        _shifted(digits, batch.start, shift, scores)
        _stretch(ndtri(scores, out=scores), log_mass[batch])
        logs[:, batch] = scores  # They wait where their portfolios will be.

    def draw(batch: slice) -> None:
        logs[:, batch], weights[:, batch], density = _density(posterior, law(), logs[:, batch])
        log_mass[batch] += density

    # Threads that make only short calls would mostly wait for the interpreter.
    batches = _batches(count, min(count // 8, BATCH * max(1, 160 // size)))
    jobs: list[Callable[[], object]] = [law, *(partial(score, batch) for batch in batches)]
    side_by_side(lambda job: job(), jobs)
    posterior = posterior.summarised(portfolios(law(), logs[:, :64], posterior.prior)[1])
    side_by_side(draw, batches)
    return Particles(logs, log_mass + size * math.log(2 * math.pi) / 2, weights), law()


@kernel
def _shifted(digits: Array, first: int, shift: Array, out: Array) -> None:
    """Sobol points from `first` on, under a random shift of their digits."""
    for i in range(len(out)):
        own, line = digits[i, first:], out[i]
        for j in range(len(line)):
            line[j] = ((own[j] ^ shift[i]) + 0.5) / 2**30


@kernel
def _stretch(scores: Array, log_ratios: Array) -> None:
    """Give normal scores heavier tails, and find ln(1 / their density) less a constant."""
    unit = 1.0 / math.sqrt(len(scores))
    width = 1.0 + WIDER * unit
    fill(log_ratios, 1.0)
    for i in range(len(scores)):
        for j in range(len(log_ratios)):
            log_ratios[j] *= width + 3.0 * _bend(scores[i, j]) * unit  # The map's slope.
    for j in range(len(log_ratios)):
        log_ratios[j] = math.log(log_ratios[j])
    for i in range(len(scores)):
        for j in range(len(log_ratios)):
            normal = scores[i, j]
            scores[i, j] = normal * (width + _bend(normal) * unit)
            log_ratios[j] += 0.5 * normal * normal


@inline_kernel
def _bend(normal: float) -> float:
    return normal * normal * (UPPER_TAIL if normal > 0.0 else LOWER_TAIL)


@lru_cache(maxsize=1)
def sobol_digits(size: int, count: int) -> Array:
    from scipy.stats.qmc import Sobol

    engine = Sobol(min(size, Sobol.MAXDIM), rng=np.random.default_rng(0))
    batches = [(engine.random(BATCH).T * 2**30).astype(np.int32) for _ in _batches(count)]
    return np.resize(np.hstack(batches), (size, count))


def moved(posterior: Posterior, law: Law, old: Particles, rng: np.random.Generator) -> Particles:
    """Equal particles: resampled within islands, then moved until they forget where they were.

    A Metropolis proposal renews a share of each normal score, and less while few are accepted.
    """
    count = len(old.log_mass)
    logs = old.logs[:, _survivors(old.log_mass, rng)]
    start = scores_of(law, logs + np.log(rng.standard_gamma(law.scale, count) + 1e-30))
    scores, excess, accepted = start.copy(), np.full(count, -math.inf), np.zeros(count, bool)
    batches = list(zip(_batches(count), rng.spawn(count // BATCH), strict=True))
    renewal = 0.0  # The first move stays in place, and so only finds the densities.

    def move(item: tuple[slice, np.random.Generator]) -> None:
        batch, own = item
        proposal = math.sqrt(1 - renewal) * scores[:, batch]
        proposal += math.sqrt(renewal) * own.standard_normal(proposal.shape)
        proposed_logs, _, density = _density(posterior, law, proposal)
        density += np.square(proposal).sum(axis=0) / 2
        accepted[batch] = taken = density - excess[batch] > -own.standard_exponential(BATCH)
        for kept, new in (scores, proposal), (logs, proposed_logs), (excess, density):
            np.copyto(kept[..., batch], new, where=taken)

    start = _standardised(start)
    for step in range(MOST_MOVES + 1):
        side_by_side(move, batches)
        if step >= FEWEST_MOVES and (start * _standardised(scores)).sum(axis=1).max() < 0.15:
            break
        renewal = min(1.0, renewal * math.exp(3 * (accepted.mean() - 0.35))) if step else 0.5
    return Particles(logs, np.zeros(count))


def carried(old: Particles, source: Array, prior: float, rng: np.random.Generator) -> Particles:
    """The particles on the assets at `source`, where -1 is a new one with a share by the prior."""
    logs, new = old.logs[source], source < 0
    shares = rng.standard_gamma(prior, (new.sum(), logs.shape[1])) / (prior * len(old.logs))
    logs[new] = np.log(shares + 1e-300)
    logs -= logs.max(axis=0)
    return Particles(logs - np.log(np.exp(logs).sum(axis=0)), old.log_mass)


def island_evidence(log_mass: Array) -> Array:
    """The log of each island's mean mass."""
    islands = log_mass.reshape(ISLANDS, -1)
    top = islands.max(axis=1)
    return np.asarray(top + np.log(np.exp(islands - top[:, None]).mean(axis=1)))


def _batches(count: int, size: int = BATCH) -> list[slice]:
    return [slice(start, start + size) for start in range(0, count, size)]


def _floored(logs: Array) -> Array:
    return np.asarray(np.exp(np.maximum(logs, math.log(LEAST_WEIGHT)), dtype=np.float32))


def _standardised(scores: Array) -> Array:
    centred = scores - scores.mean(axis=1, keepdims=True)
    return np.asarray(centred / (np.linalg.norm(centred, axis=1, keepdims=True) + 1e-300))


def _survivors(log_mass: Array, rng: np.random.Generator) -> Array:
    islands = log_mass.reshape(ISLANDS, -1)
    size = islands.shape[1]
    edges = np.cumsum(np.exp(islands - islands.max(axis=1, keepdims=True)), axis=1)
    picks = [
        np.searchsorted(e[:-1], (np.arange(size) + rng.random()) * e[-1] / size) for e in edges
    ]
    return np.asarray((np.array(picks) + size * np.arange(ISLANDS)[:, None]).ravel())


def _density(posterior: Posterior, law: Law, scores: Array) -> tuple[Array, Array, Array]:
    """The weights at these scores, in logs and floored, and ln(prior density times wealth)."""
    logs, weights, density = portfolios(law, scores, posterior.prior)
    return logs, weights, density + posterior.log_wealths(weights)
