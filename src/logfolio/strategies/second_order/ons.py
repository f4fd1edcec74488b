"""The Online Newton Step."""

import math
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from logfolio.core.arrays import Array
from logfolio.core.errors import InputError
from logfolio.core.parameters import parameter
from logfolio.learning.built_in import CompiledStrategy
from logfolio.learning.effort import Effort, Workload
from logfolio.learning.loop import Now
from logfolio.learning.setting import Change, Setting, SoFar
from logfolio.learning.strategy import About, Strategy
from logfolio.numerics.compiler.kernels import inline_kernel, kernel
from logfolio.numerics.compiler.scalars import Scalars, scalars
from logfolio.numerics.dense import add_outer, add_rows, add_scaled, largest
from logfolio.numerics.leaders.qp import ActiveSet, new_active_set, solve_qp
from logfolio.numerics.limited.qp import Face, new_face, solve_qp_within
from logfolio.numerics.limited.shape import most_even, nearest, region_of
from logfolio.numerics.region import Region
from logfolio.numerics.simplex import excess, normalise


class Quadratic(NamedTuple):
    """|p|^2 / 2 + sum ((a.p)^2 / 2 - pull a.p) with a = -g - 1, and its minimiser so far.

    That is the projection's objective, in a form that loses fewer digits than A and b would.
    """

    curvature: Array
    linear: Array
    point: Array
    gradient: Array
    even: Array
    pull: float
    eta: float
    scalars: Scalars


class State(NamedTuple):
    quadratic: Quadratic
    space: ActiveSet


@inline_kernel
def _learn(q: Quadratic, x: Array, w: Array) -> bool:
    a = q.gradient
    excess(x, w, a)
    if largest(a) > 1e100:  # At ruin there is no gradient to learn from.
        return False
    add_outer(q.curvature, 1.0, a)
    add_scaled(q.linear, -q.pull, a)
    return True


@inline_kernel
def _set_gradient(q: Quadratic) -> None:
    for i in range(len(q.point)):
        q.gradient[i] = q.linear[i] + q.point[i]
    add_rows(q.gradient, q.point, q.curvature)


@inline_kernel
def _mix(q: Quadratic, w: Array) -> None:
    for i in range(len(w)):
        w[i] = (1.0 - q.eta) * q.point[i] + q.eta * q.even[i]


@inline_kernel
def _solve(state: State, w: Array) -> None:
    q = state.quadratic
    _set_gradient(q)
    q.scalars.capped += not solve_qp(state.space, q.curvature, 1.0, q.gradient, q.point)
    normalise(q.point)
    _mix(q, w)


@kernel
def _step(state: State, now: Now, w: Array) -> None:
    if _learn(state.quadratic, now.relatives, w):
        _solve(state, w)


@dataclass(frozen=True)
class ONS(CompiledStrategy):
    """Project delta A^-1 b on the simplex in the norm of A, exactly, and mix in `eta` of even.

    A = I + sum g g' and b = -(1 + 1 / beta) sum g. The defaults are the customary ones,
    which no theorem covers. A promised floor `r` selects the theorem's instead:
    delta = 1, beta = r / (8 sqrt d) and eta = 0. Under limits it projects on what they allow,
    "even" is the most even portfolio there, and the bound stands.
    """

    beta: float = parameter(1.0, "curvature of the surrogate losses", at_least=1e-30)
    delta: float = parameter(0.125, "scale of the Newton point", above=0, at_most=1e30)
    eta: float = parameter(0.0, "share held evenly", at_least=0, at_most=1)
    r: float | None = parameter(
        None, "known floor: the theorem's setting", at_least=1e-30, at_most=1
    )

    name = "ons"
    about = About(
        "second-order",
        "Newton step on the summed gradients, projected in their norm",
        "d^2 + k^3, k assets held",
        "Agarwal, Hazan, Kale and Schapire (2006)",
        "with r, 10 d^1.5 ln(d T / r^2) / r",
        bounded_gradients=True,
        newcomer="that of an asset whose gains have all been the portfolio's own",
    )
    rule = _step

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.r and (self.beta, self.delta, self.eta) != (ONS.beta, ONS.delta, ONS.eta):
            raise InputError("ons: r sets beta, delta and eta, so give either it or them.")

    def effort(self, work: Workload) -> Effort:
        size = work.n_assets
        operations = work.periods * (500 + 20.0 * size + 0.5 * size**2)
        return Effort(operations + 5.0 * work.changes * size**2, 2.0 * size**2)

    def within_limits(self) -> Strategy:
        return _LimitedONS(self.beta, self.delta, self.eta, self.r)

    def initial_state(self, setting: Setting) -> Any:
        size = setting.n_assets
        return State(self._quadratic(np.full(size, 1 / size)), new_active_set(size))

    def _quadratic(self, even: Array) -> Quadratic:
        size = len(even)
        pull = 8 * math.sqrt(size) / self.r if self.r else self.delta * (1 + 1 / self.beta) - 1
        arrays = np.zeros((size, size)), np.zeros(size), even.copy(), np.zeros(size), even
        return Quadratic(*arrays, pull, self.eta, scalars(capped=0))

    def resize(self, state: Any, weights: Array, change: Change) -> Any:
        resized = self.initial_state(change.setting)
        resized = resized._replace(quadratic=_carried(state.quadratic, resized.quadratic, change))
        _solve(resized, weights)
        return resized

    def bound(self, state: Any, so_far: SoFar) -> float | None:
        if self.r is None or not so_far.keeps_floor(self.r) or state.quadratic.scalars["capped"]:
            return None
        size = so_far.n_assets
        return 10 * math.sqrt(size**3) * math.log(size * so_far.periods / self.r**2) / self.r

    def details(self, state: Any, so_far: SoFar) -> dict[str, Any]:
        return {"capped_rounds": int(state.quadratic.scalars["capped"])}


def _carried(old: Quadratic, blank: Quadratic, change: Change) -> Quadratic:
    """A newcomer's a has been 0 throughout."""
    return blank._replace(
        curvature=change.carry_square(old.curvature),
        linear=change.carry(old.linear) * (blank.pull / old.pull if old.pull else 1.0),
        point=change.carry_weights(old.point),
        scalars=old.scalars,
    )


class LimitedState(NamedTuple):
    quadratic: Quadratic
    region: Region
    face: Face


@inline_kernel
def _solve_within(state: LimitedState, w: Array) -> None:
    q = state.quadratic
    _set_gradient(q)
    solved = solve_qp_within(state.face, state.region, q.curvature, 1.0, q.gradient, q.point)
    q.scalars.capped += not solved
    _mix(q, w)


@kernel
def _limited_step(state: LimitedState, now: Now, w: Array) -> None:
    if _learn(state.quadratic, now.relatives, w):
        _solve_within(state, w)


@dataclass(frozen=True)
class _LimitedONS(ONS):
    rule = _limited_step

    def initial_weights(self, setting: Setting) -> ArrayLike:
        return most_even(region_of(setting.limits, setting.n_assets))

    def initial_state(self, setting: Setting) -> LimitedState:
        region = region_of(setting.limits, setting.n_assets)
        quadratic = self._quadratic(most_even(region))
        return LimitedState(quadratic, region, new_face(region))

    def resize(self, state: LimitedState, weights: Array, change: Change) -> LimitedState:
        blank = self.initial_state(change.setting)
        quadratic = _carried(state.quadratic, blank.quadratic, change)
        quadratic.point[:] = nearest(blank.region, quadratic.point)
        resized = blank._replace(quadratic=quadratic)
        _solve_within(resized, weights)
        return resized
