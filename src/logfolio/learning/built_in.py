"""The base of the built-in strategies, whose steps are kernels."""

from dataclasses import dataclass
from functools import cache
from typing import Any, ClassVar

from numpy.typing import ArrayLike

from logfolio.core.arrays import Array
from logfolio.core.errors import InputError
from logfolio.core.parameters import declared
from logfolio.learning.effort import Effort, Workload
from logfolio.learning.learner import Learner
from logfolio.learning.loop import Loop, Report, Step, loop_over
from logfolio.learning.rule import Rule, is_ours
from logfolio.learning.setting import Change, Setting
from logfolio.learning.strategy import Strategy
from logfolio.numerics.compiler.kernels import Kernel

_STATE_HOOKS = ("initial_state", "resize", "between_periods", "rule")
_RULE_HOOKS = (
    "loop", "resize", "has_same_types", "bound", "details", "effort", "implementation",
    "within_limits",
)  # fmt: skip


@dataclass(frozen=True)
class CompiledStrategy(Strategy):
    """A strategy whose step is the kernel `rule`, and whose state is a named tuple of arrays.

    A user's subclass that writes `step` runs as any strategy of theirs. Its state is then a
    learner of the built-in, which `super().step` advances.
    """

    rule: ClassVar[Step]
    operations_per_asset: ClassVar[float] = 15.0
    """For `effort`: what a period of a closed-form rule costs, with its books."""

    def __init_subclass__(cls) -> None:
        if not is_ours(cls):
            _adopt(cls)
        super().__init_subclass__()

    def loop(self, report: Report) -> Loop:
        return compiled_loop(type(self).rule, report, self.needs_holdings)

    def effort(self, work: Workload) -> Effort:
        return Effort(work.periods * self.operations_per_asset * (15 + work.n_assets))

    def step(self, weights: Array, relatives: Array, state: Any, *now: Any) -> ArrayLike:
        if not isinstance(state, Learner):
            raise InputError("A built-in's step takes the state that its initial_state gives.")
        state.round.weights[:] = self.on_simplex(weights, state.setting.n_assets, state.periods)
        state.round.holdings[:] = state.round.weights
        state.update(relatives)
        return state.weights


@dataclass(frozen=True)
class PerAssetStrategy(CompiledStrategy):
    """A strategy that remembers of each asset only what that asset's own relatives say."""

    per_asset: ClassVar[tuple[str, ...]] = ()
    """The fields of the state that are remembered."""
    asset_axis: ClassVar[int] = -1

    def resize(self, state: Any, weights: Array, change: Change) -> Any:
        fresh = self.initial_state(change.setting)
        newcomer = change.newcomer_state() if self.per_asset and len(change.newcomers) else None
        carried = {
            field: change.carry(
                getattr(state, field), getattr(newcomer, field, 0.0), self.asset_axis
            )
            for field in self.per_asset
        }
        return fresh._replace(**carried)


def compiled_loop(step: Step, report: Report, from_holdings: bool = False) -> Loop:
    loop: Loop = _loop_kernel(step, report, from_holdings).compiled
    return loop


@cache
def _loop_kernel(step: Step, report: Report, from_holdings: bool) -> Kernel:
    return Kernel(loop_over(step, report, from_holdings))


def _adopt(cls: type[CompiledStrategy]) -> None:
    """Keep a user's code from being ignored, and its arrays from reaching a kernel."""
    theirs = {name for name in (*_STATE_HOOKS, "step") if _is_theirs(getattr(cls, name, None))}
    if "step" in theirs:
        defaults = {name: getattr(Strategy, name) for name in _RULE_HOOKS}
        defaults["initial_state"] = Strategy.initial_state if cls.compiled else _built_in_learner
        for name, default in defaults.items():
            if not _is_theirs(getattr(cls, name)):
                setattr(cls, name, default)
    elif theirs:
        raise InputError(
            f"{cls.__name__} changes {min(theirs)} of a built-in strategy, whose compiled step "
            "depends on it. Write step as well."
        )
    else:
        cls.compiled = False  # Its step is the built-in's, and so is compiled already.


def _is_theirs(member: Any) -> bool:
    return callable(member) and not is_ours(member)


def _built_in_learner(strategy: Strategy, setting: Setting) -> Learner:
    base = next(cls for cls in type(strategy).__mro__ if is_ours(cls))
    rule: Rule = base(**{key: getattr(strategy, key) for key in declared(base)}).implementation()
    return Learner(rule, setting)
