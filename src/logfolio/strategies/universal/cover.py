"""Cover's universal portfolio."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from logfolio.bounds import cover_bound
from logfolio.core.arrays import Array
from logfolio.core.pacing import paced
from logfolio.core.parameters import parameter
from logfolio.core.threads import one_blas_thread
from logfolio.learning.built_in import CompiledStrategy
from logfolio.learning.effort import Effort, Workload
from logfolio.learning.learner import Learner
from logfolio.learning.setting import Change, Setting, SoFar, declared_setting
from logfolio.learning.strategy import About
from logfolio.numerics.particles import moments, sampling
from logfolio.numerics.particles.cloud import call_helpers, log_masses, points_of
from logfolio.numerics.particles.crew import dismiss
from logfolio.numerics.particles.sampling import Particles
from logfolio.strategies.universal import integral
from logfolio.strategies.universal.integral import (
    MOMENTS,
    MOST_ASSETS_EXACT,
    NEVER,
    PARTICLES,
    QUADRATURE,
    RACE,
    State,
)

FREE_REPLAYS, REPLAYS_PER_PERIOD = 5000, 6
"""The rows that may be played again to make resizes exact: at once, and with each period."""


@dataclass(frozen=True)
class UniversalPortfolio(CompiledStrategy):
    """The mean portfolio under a Dirichlet(`prior`) law reweighted by wealth so far.

    Two or three assets are integrated to 1e-10, and a pure horse race has a closed form.
    Otherwise the mean and covariance are carried along for as long as that is more accurate
    than sampling, and then seeded particles take over. `details["error"]` estimates how far
    the log wealth may be from the exact integral's. The theorem is about that integral, so
    such a run has no `regret_bound`.

    When assets list or delist, the history is played again on those that are left. Beyond three
    assets, changes in quick succession are followed to first order until a replay is affordable.

    >>> learner = UniversalPortfolio().start(2)
    >>> learner.update([1, 2])
    >>> (9 * learner.weights).round(9)
    array([4., 5.])
    """

    prior: float = parameter(1.0, "Dirichlet parameter", at_least=0.01, at_most=300)
    particles: int | None = parameter(
        None, "if none, from 4096 to 16384 as needed", at_least=2048, at_most=2**24
    )
    seed: int = parameter(0, "for the particles", at_least=0)

    name = "universal"
    about = About(
        "universal",
        "Wealth-weighted mean of all CRPs",
        "t^((d-1)/2) up to 3 assets, else d, d^2 or particles d",
        "Cover (1991); Cover and Ordentlich (1996)",
        "ln C(T + d - 1, d - 1), or about half with prior=0.5; exact runs only",
        newcomer="its mean had it earned the portfolio's return so far: near an even share",
    )
    rule = integral.step

    @property
    def exemptions(self) -> Mapping[str, str]:
        return dict.fromkeys(
            ("asset_order", "price_scale"), "beyond three assets it may be sampled"
        )

    def effort(self, work: Workload) -> Effort:
        periods, size, volatility = work[:3]
        history = float(periods * size)
        if size <= MOST_ASSETS_EXACT:
            degree = periods * -math.expm1(-0.56 * size * volatility)
            points = (3000 + 24 * degree) ** ((size - 1) / 2)
            return Effort(periods * (2000 + 11 * points), history + 15 * points)
        count, travel = self._count(size), volatility**2 * periods / (size * self.prior + 1)
        matrix = float(size**2) if travel > 2e-5 * size**2 else 0.0
        replays = 1 + min(work.changes / 2, REPLAYS_PER_PERIOD + FREE_REPLAYS / periods)
        operations = replays * periods * (2000 + 30.0 * size + matrix)
        operations += 3e6 * min(work.changes, 100)  # Starting a replay.
        # Particles audit the moments, the sooner the more accurate they are, and then take over.
        audits = 2.7 * math.log(max(60 / size * travel * (count / 4096) ** (1 / 3), 1))
        renewals = 5 * math.sqrt(size) * math.log(max(travel / 3, 1))
        count = self._count(size, int(renewals))
        if size > 40:  # In time no law fits, and each renewal moves the particles many times.
            renewals *= 1 + min(size / 100, 1) * max(renewals - 25, 0) / 9
        # A series stands in for a long history where its cubic term is slight.
        cubic = math.sqrt(periods) * (volatility**2 / (size * (1 + travel))) ** 1.5
        visited = 50 * size if cubic < 1e-4 and size <= 256 else periods
        per_particle = 70 * (size + 4) + min(visited, periods) * (0.2 + size / 60)
        operations += (audits + renewals) * (8e6 + 15 * history + count * per_particle)
        operations += periods * count * size / 8 * min(renewals / 5, 1)
        particles = history / 2 + 6 * count * size if audits else 0
        return Effort(operations, history + matrix + particles)

    def initial_state(self, setting: Setting) -> State:
        return integral.new_state(setting.n_assets, self.prior, setting.horizon)

    def between_periods(self, state: State, weights: Array) -> State:
        dismiss(state.cloud.crew)  # A renewal has other work for their cores.
        state = self._renewed_if_due(state, weights)
        call_helpers(state.cloud)
        return state

    def _renewed_if_due(self, state: State, weights: Array) -> State:
        sums, count = state.scalars, int(state.scalars["count"])
        if count == len(state.rows.values):
            state = state._replace(rows=state.rows.doubled())
        if count >= sums["replay_at"]:
            return self._replayed(state, weights)
        if not integral.is_due(sums, state.moments.scalars, state.cloud.scalars):
            return state
        if len(weights) <= MOST_ASSETS_EXACT:
            return integral.with_quadrature(state, self.prior, weights)
        particles = self._count(len(weights), int(sums["resamplings"]))
        renew = integral.renewed if sums["form"] == PARTICLES else integral.checked_moments
        with one_blas_thread:  # Its threads would go on spinning where the particles need a core.
            state = renew(state, self.prior, particles, self._random(state))
        if sums["form"] == PARTICLES:  # Fresh ones owe nothing to a resize.
            integral.charge_resizes(state, weights, state.cloud.first_mean)
            weights[:] = state.cloud.first_mean
        else:
            weights[:] = integral.mean_of(state)
        return state

    def _count(self, n_assets: int, renewals: int = 0) -> int:
        # Errors add up over renewals, so a run that needs many gets more particles.
        more = min(4096 << min(2, renewals // 32), 2**17 // n_assets)
        wanted = self.particles or min(max(4096, more, 16 * n_assets), 16384)
        return 1 << (wanted - 1).bit_length()  # Sobol points come in powers of two.

    def _random(self, state: State) -> np.random.Generator:
        return np.random.default_rng([self.seed, int(state.scalars["count"])])

    def resize(self, state: State, weights: Array, change: Change) -> State:
        sums, count = state.scalars, int(state.scalars["count"])
        state = state._replace(rows=state.rows.carried(change.source, change.own_returns))
        owed = sums["replayed"] + count - FREE_REPLAYS
        if change.size <= MOST_ASSETS_EXACT or owed <= REPLAYS_PER_PERIOD * count:
            return self._replayed(state, weights)
        sums["stale_since"] = min(sums["stale_since"], count)
        if sums["replay_at"] == NEVER:
            sums["replay_at"] = (owed - count) // (REPLAYS_PER_PERIOD - 1) + 1
        if sums["form"] in (RACE, MOMENTS):
            return self._with_carried_moments(state, weights, change)
        old, rng = Particles(state.logs, log_masses(state.cloud)), self._random(state)
        if sums["form"] == QUADRATURE:
            picks = rng.choice(len(old.log_mass), self._count(change.size), p=old.mass)
            logs = np.log(points_of(state.cloud)[:, picks]).astype(np.float32)
            old = Particles(logs, np.zeros(len(picks)))
        limit = sums["limit"] if sums["form"] == PARTICLES else integral.KEPT_SHARE
        state = integral.with_particles(
            state, sampling.carried(old, change.source, self.prior, rng)
        )
        sums["limit"], weights[:] = limit, integral.mean_of(state)
        return state

    def has_same_types(self, state: State, resized: State) -> bool:
        return state.cloud is resized.cloud

    def _with_carried_moments(self, state: State, weights: Array, change: Change) -> State:
        old = state.moments
        if state.scalars["form"] == RACE:
            old = moments.dirichlet_moments(old.shape, with_matrix=False)
        state = state._replace(moments=moments.carried(old, change.source, self.prior))
        weights[:] = state.moments.mean
        return state

    def _replayed(self, state: State, weights: Array) -> State:
        """The state of a run on the present assets alone, with this run's errors so far."""
        sums, count = state.scalars, int(state.scalars["count"])
        again = Learner(self, declared_setting(len(weights), count))
        for start, stop in paced(0, count, 256):
            again.learn(state.rows.block(start, stop))
        new: State = again.state._replace(rows=state.rows)  # Those have room for newcomers.
        new.scalars["replayed"] = sums["replayed"] + count * (len(weights) > MOST_ASSETS_EXACT)
        new.scalars["earlier_error"] = max(sums["earlier_error"], sums["miss"])
        for kept in "resizing_error", "stale_since":
            new.scalars[kept] = sums[kept]
        integral.charge_resizes(new, weights, again.weights)
        weights[:] = again.weights
        return new

    def bound(self, state: State, so_far: SoFar) -> float | None:
        exact = state.scalars["form"] in (RACE, QUADRATURE)
        return cover_bound(so_far.periods, so_far.n_assets, self.prior) if exact else None

    def details(self, state: State, so_far: SoFar) -> dict[str, Any]:
        if state.scalars["replay_at"] != NEVER:
            state = self._replayed(state, integral.mean_of(state))
        sums = state.scalars
        particles = self._count(len(state.rows.slots))
        error = integral.error_of(state, self.prior, particles, self._random(state))
        error = float(max(error, sums["earlier_error"]) + sums["resizing_error"])
        method = ("closed form", "quadrature", "moments", "particles")[sums["form"]]
        if sums["form"] in (RACE, QUADRATURE) and not error:
            return {"error": 0.0, "method": method}
        cover = cover_bound(so_far.periods, so_far.n_assets, self.prior)
        note = f"{self.spec} is approximate: its log wealth may be off by {error:.1g}."
        if cover is not None:
            note += f" Cover's bound, for the exact integral only, is {cover:.1f}."
        known = {"error": error, "method": method, "cover_bound": cover, "note": note}
        return known | {"resamplings": int(sums["resamplings"])}
