"""The log-barrier leader whose barrier has a term for each limit."""

from dataclasses import dataclass
from typing import Any

from numpy.typing import ArrayLike

from logfolio.core.arrays import Array
from logfolio.learning.built_in import CompiledStrategy
from logfolio.learning.effort import Effort, Workload
from logfolio.learning.loop import Now
from logfolio.learning.rule import Rule
from logfolio.learning.setting import Change, Setting, SoFar
from logfolio.learning.strategy import Strategy
from logfolio.numerics.compiler.kernels import inline_kernel
from logfolio.numerics.limited import ftrl
from logfolio.numerics.limited.barrier import count_terms
from logfolio.numerics.limited.ftrl import LimitedLeader, advance
from logfolio.numerics.limited.shape import region_of


@inline_kernel
def _step(leader: LimitedLeader, now: Now, w: Array) -> bool:
    return advance(leader, now.relatives, w)


@dataclass(frozen=True)
class LimitedFTRL(CompiledStrategy):
    """`lb-ftrl` with -lam sum_j ln(b_j - a_j.w) over the m limits a_j.w <= b_j.

    It has the lam and tol of `plain`, and its bound with m for d (L10).
    """

    plain: Strategy

    rule = _step

    @property
    def parts(self) -> tuple[Rule]:
        return (self.plain,)

    def effort(self, work: Workload) -> Effort:
        plain = self.plain.effort(work)
        return plain._replace(operations=2 * plain.operations)

    def initial_weights(self, setting: Setting) -> ArrayLike:
        return self.initial_state(setting).walls.point

    def initial_state(self, setting: Setting) -> LimitedLeader:
        plain = self.plain.initial_state(setting)
        region = region_of(setting.limits, setting.n_assets)
        return ftrl.new_limited_leader(region, plain.local_norms, plain.scalars)

    def between_periods(self, state: LimitedLeader, weights: Array) -> LimitedLeader:
        state = ftrl.resume(state)
        weights[:] = state.walls.point
        return state

    def resize(self, state: LimitedLeader, weights: Array, change: Change) -> LimitedLeader:
        region = region_of(change.setting.limits, change.size)
        state = ftrl.resize(state, region, change.source, weights)
        weights[:] = state.walls.point
        return state

    def bound(self, state: LimitedLeader, so_far: SoFar) -> float | None:
        return self.plain.bound(state, so_far._replace(n_assets=count_terms(state.walls)))

    def details(self, state: LimitedLeader, so_far: SoFar) -> dict[str, Any]:
        return self.plain.details(state, so_far)
