"""Buy and hold over learners that keep no books: how a method pools its own experts."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from logfolio.core.arrays import Array
from logfolio.core.threads import in_turns
from logfolio.learning.built_in import CompiledStrategy
from logfolio.learning.effort import Effort, Workload, summed
from logfolio.learning.learner import Learner
from logfolio.learning.loop import Loop, Now, Report, Round, planned
from logfolio.learning.setting import Change, Setting, SoFar
from logfolio.learning.strategy import Strategy
from logfolio.numerics.compiler.kernels import kernel
from logfolio.numerics.dense import add_scaled, dot, fill, largest
from logfolio.numerics.simplex import softmax

CHUNK = 256
"""Periods that the experts run ahead, which bounds the memory for their weights."""
THREAD_SECONDS = 1e-3
"""Less work than this is not worth handing to other threads."""
TURNS = 20
"""A chunk's work is cut into about this many, where the experts are fewer."""


class Blend(NamedTuple):
    proposals: Array
    """Expert by period by asset. Row 0 is what each held when the chunk began."""
    log_wealth: Array
    shares: Array
    periods: int
    """Those before the chunk."""


class State(NamedTuple):
    experts: tuple[Learner, ...]
    log_wealth: Array
    shares: Array


@kernel
def _step(blend: Blend, now: Now, w: Array) -> None:
    row, logs = now.period - blend.periods - 1, blend.log_wealth
    for k in range(len(logs)):
        logs[k] += math.log(dot(blend.proposals[k, row], now.relatives))
    if largest(logs) == -math.inf:  # All are ruined, and start again as equals.
        fill(logs, 0.0)
    softmax(logs, 1.0, blend.shares)
    fill(w, 0.0)
    for k in range(len(logs)):
        if logs[k] > -math.inf:  # A live expert never underflows: it may be the last one.
            add_scaled(w, max(blend.shares[k], 1e-150), blend.proposals[k, row + 1])


@dataclass(frozen=True)
class Experts(CompiledStrategy):
    """Each expert starts with its share, and is weighed by its wealth before fees."""

    members: tuple[Strategy, ...]
    shares: tuple[float, ...] | None = None

    rule = _step

    @property
    def parts(self) -> Sequence[Strategy]:
        return self.members

    def shortest_horizon(self, n_assets: int) -> None:
        return None

    def effort(self, work: Workload) -> Effort:
        return effort_of_all(self.members, work)

    def initial_weights(self, setting: Setting) -> ArrayLike:
        first = [member.implementation().first_weights(setting) for member in self.members]
        return np.asarray(self._first_shares() @ first)

    def initial_state(self, setting: Setting) -> State:
        experts = tuple(Learner(member.implementation(), setting) for member in self.members)
        with np.errstate(divide="ignore"):
            logs = np.log(self._first_shares())
        return State(experts, logs, self._first_shares())

    def loop(self, report: Report) -> Loop:
        built_in = self.is_built_in

        def plan(state: State, block: Array, played: Round, rows: slice) -> Blend:
            proposals = proposals_of(state.experts, block[rows], built_in)
            return Blend(proposals, state.log_wealth, state.shares, int(played.scalars["periods"]))

        return planned(super().loop(report), plan, CHUNK)

    def resize(self, state: State, weights: Array, change: Change) -> State:
        for expert in state.experts:
            expert.resize(change)
        weights[:] = state.shares @ [expert.round.weights for expert in state.experts]
        return state

    def bound(self, state: State, so_far: SoFar) -> float | None:
        bounds = [
            bound - math.log(share)
            for expert, share in zip(state.experts, self._first_shares(), strict=True)
            if share and (bound := expert.regret_bound) is not None
        ]
        return min(bounds, default=None)

    def details(self, state: State, so_far: SoFar) -> dict[str, Any]:
        return {"shares": state.shares.copy()}

    def _first_shares(self) -> Array:
        shares = np.array(self.shares or [1.0] * len(self.members))
        return np.asarray(shares / shares.sum())


def proposals_of(experts: Sequence[Learner], rows: Array, built_in: bool) -> Array:
    """Expert by period by asset: what each held before `rows`, and chose after each."""
    periods, size = rows.shape
    proposals = np.empty((len(experts), periods + 1, size))

    last = experts[-1]
    seconds = last.strategy.effort(Workload(last.periods + 1, size)).seconds / (last.periods + 1)
    worthwhile = built_in and seconds * periods * len(experts) > THREAD_SECONDS
    turn = 1 + (periods * len(experts) // TURNS if worthwhile else periods)

    def propose(k: int) -> Iterator[None]:
        proposals[k, 0] = experts[k].round.weights
        for start in range(0, periods, turn):
            part = slice(start, start + turn)
            experts[k].learn(rows[part], proposals[k, 1:][part])
            yield

    # Later experts tend to be slower, and starting on them evens out the threads.
    in_turns([propose(k) for k in reversed(range(len(experts)))], worthwhile)
    return proposals


def effort_of_all(members: Sequence[Strategy], work: Workload) -> Effort:
    parts = [member.implementation().effort(work) for member in members]
    size, count = work.n_assets, len(parts)
    blending = Effort(work.periods * count * (100.0 + 6 * size), (CHUNK + 1.0) * size * count)
    return summed([*parts, blending])
