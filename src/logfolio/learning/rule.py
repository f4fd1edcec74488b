"""What a learner needs of a strategy: state, first weights, step, bound and details."""

import inspect
from annotationlib import Format
from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import lru_cache
from typing import Any, ClassVar, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from logfolio.core.arrays import Array
from logfolio.core.errors import InputError
from logfolio.learning.effort import Effort, Workload
from logfolio.learning.loop import Loop, Report
from logfolio.learning.news import SignalKind
from logfolio.learning.setting import Change, Setting, SoFar


class Traits(NamedTuple):
    """A strategy's flags. A subclass sets each as an attribute of the same name."""

    needs_horizon: bool = False
    """The rule depends on the number of periods to come."""
    hindsight: bool = False
    """It looks at the whole market first."""
    is_built_in: bool = True
    """No part of it is a user's own code, so its spec says all about it."""
    accuracy: float = 1e-8
    """How far two runs that should agree may differ in a weight."""
    exemptions: Mapping[str, str] = {}
    """The common checks that do not apply, each with the reason."""

    @classmethod
    def merged(cls, parts: Iterable[Traits]) -> Traits:
        """Those of a strategy that is made of others."""
        parts = list(parts)
        return cls(
            any(part.needs_horizon for part in parts),
            any(part.hindsight for part in parts),
            all(part.is_built_in for part in parts),
            max((10 * part.accuracy for part in parts), default=cls().accuracy),
            {check: why for part in parts for check, why in part.exemptions.items()},
        )


def _trait(name: str) -> Any:
    def of_parts(rule: Rule) -> Any:
        parts = rule.parts
        return getattr(Traits.merged(part.traits for part in parts) if parts else _PLAIN, name)

    return property(of_parts)


_PLAIN = Traits()


class Rule:
    name: ClassVar[str] = ""
    """The name in specs. Declaring one puts the class in the catalogue."""
    needs_holdings: ClassVar[bool] = False
    """If true, `step` gets the drifted holdings in place of its own last weights."""
    only_drifts: ClassVar[bool] = False
    """If true, its weights just follow prices, so a delay has nothing to postpone."""
    compiled: ClassVar[bool] = False
    """If true, `step` is compiled by Numba."""

    needs_horizon = _trait("needs_horizon")
    hindsight = _trait("hindsight")
    accuracy = _trait("accuracy")
    exemptions = _trait("exemptions")

    def initial_state(self, setting: Setting) -> Any:
        """Whatever `step` remembers between periods. It must copy and pickle."""
        return {}

    def initial_weights(self, setting: Setting) -> ArrayLike:
        return np.full(setting.n_assets, 1 / setting.n_assets)

    def step(self, weights: Array, relatives: Array, state: Any) -> ArrayLike:
        """The next weights, given the last ones and the period's relatives.

        A fourth argument, if you add one, gets the date, assets, holdings and signals.
        """
        raise NotImplementedError(f"{type(self).__name__} must define step().")

    def resize(self, state: Any, weights: Array, change: Change) -> Any:
        """The state once assets have listed or delisted.

        `weights` already has an even share for each newcomer, and may be changed in place.
        Without this method the state is rebuilt, by a replay of the whole history.
        """
        return NotImplemented

    def bound(self, state: Any, so_far: SoFar) -> float | None:
        """The proven bound on regret so far, if a theorem covers this run."""
        return None

    def details(self, state: Any, so_far: SoFar) -> dict[str, Any]:
        """Anything else worth knowing of a run, such as a sampler's error."""
        return {}

    # What the library asks, and few strategies change.

    @property
    def parts(self) -> Sequence[Rule]:
        """The strategies that this one is made of, whose traits it takes on."""
        return ()

    @property
    def is_built_in(self) -> bool:
        return is_ours(type(self)) and all(part.is_built_in for part in self.parts)

    @property
    def traits(self) -> Traits:
        return Traits._make(getattr(self, name) for name in Traits._fields)

    @property
    def takes_news(self) -> bool:
        """Whether `step` has a fourth argument."""
        return _takes_news(type(self).step)

    @property
    def reads_signals(self) -> bool:
        return self.takes_news or type(self).signals_read is not Rule.signals_read

    def signals_read(self, kinds: Mapping[str, SignalKind]) -> Sequence[str]:
        """Which of the market's signals the step is told."""
        return list(kinds) if kinds and self.takes_news else ()

    def shortest_horizon(self, n_assets: int) -> int | None:
        """The first horizon of the doubling trick; None to leave the trick to one's parts."""
        return 16

    def effort(self, work: Workload) -> Effort:
        return Effort(work.periods * ((2e3 if self.compiled else 5e4) + 50.0 * work.n_assets))

    def first_weights(self, setting: Setting) -> Array:
        weights = self.initial_weights(setting)
        if type(self).initial_weights is Rule.initial_weights:  # Even weights need no check.
            return np.asarray(weights)
        return self.on_simplex(setting.in_order(weights), setting.n_assets, 0)

    def loop(self, report: Report) -> Loop | None:
        """The function that advances the state over a block of periods; None to use `step`."""
        return None

    def between_periods(self, state: Any, weights: Array) -> Any:
        """Do what a compiled step cannot, such as making room, and return the new state."""
        return state

    def has_same_types(self, state: Any, resized: Any) -> bool:
        """Whether code compiled for one state is sure to fit the other, which spares a check."""
        return False

    def on_simplex(self, proposal: ArrayLike, size: int, t: int) -> Array:
        """The weights proposed after `t` periods, or an error if they are no portfolio."""
        try:
            w = np.asarray(proposal, dtype=float)
        except TypeError, ValueError:
            raise self.no_portfolio(proposal, size, t) from None
        if w.shape != (size,) or not (w.min() >= -1e-9 and abs(w.sum() - 1) <= 1e-6):
            raise self.no_portfolio(proposal, size, t)
        w = np.maximum(w, 0)
        mass = w.sum()  # Dividing by its mere rounding would turn 0.05 into 0.04999999999999999.
        return np.asarray(w if abs(mass - 1) < 1e-15 else w / mass)

    def no_portfolio(self, proposal: object, size: int, t: int) -> InputError:
        when = f"after period {t}" if t else "at the start"
        return InputError(
            f"{self.name} must give {size} weights that are not negative and sum to 1, "
            f"but {when} it gave {proposal!s}."
        )


@lru_cache(maxsize=256)
def _takes_news(step: Any) -> bool:
    signature = inspect.signature(step, annotation_format=Format.FORWARDREF)
    extra = list(signature.parameters.values())[4:5]
    # One with a default and another name is the step's own business.
    return any(
        given.kind <= given.POSITIONAL_OR_KEYWORD
        and (given.default is given.empty or given.name == "now")
        for given in extra
    )


def every_part(rule: Rule) -> Iterator[Rule]:
    """A strategy, and all that it is made of at any depth."""
    yield rule
    for part in rule.parts:
        yield from every_part(part)


def is_ours(code: Any) -> bool:
    """Whether a class or function is logfolio's own."""
    return str(code.__module__).startswith("logfolio.")
