"""The strategy: frozen parameters, and a rule that turns relatives into weights."""

import dataclasses
from dataclasses import dataclass
from typing import Any, ClassVar, Literal, NamedTuple, Self

from numpy.typing import ArrayLike

from logfolio.core.errors import InputError, unknown_name
from logfolio.core.parameters import ByName, checked, declared, whole
from logfolio.learning.learner import Learner
from logfolio.learning.registry import register
from logfolio.learning.rule import Rule, is_ours
from logfolio.learning.setting import declared_setting

Family = Literal[
    "benchmark", "barrier", "universal", "mixture", "first-order", "second-order", "heuristic"
]


class About(NamedTuple):
    """What `logfolio list` and the docs say of a strategy."""

    family: Family
    rule: str
    cost: str
    source: str
    guarantee: str = "none"
    bounded_gradients: bool = False
    newcomer: str = "an even share"
    """The first weight of an asset that lists during a run."""


@dataclass(frozen=True)
class Strategy(Rule):
    """A way to choose weights. Subclass it, add parameters as fields, and write `step`.

    >>> from dataclasses import dataclass
    >>> import logfolio as lf
    >>> @dataclass(frozen=True)
    ... class Chase(lf.Strategy):
    ...     pace: float = lf.parameter(0.5, above=0, at_most=1)
    ...
    ...     def step(self, weights, relatives, state):
    ...         return (1 - self.pace) * weights + self.pace * relatives / relatives.sum()
    >>> learner = Chase().start(2)
    >>> learner.update([3, 1])
    >>> learner.weights
    array([0.625, 0.375])
    """

    about: ClassVar[About | None] = None

    def __init_subclass__(cls) -> None:
        base: Any = next(one for one in cls.__mro__ if is_ours(one))
        if not is_ours(cls.step) and base is not Strategy and base.step is Rule.step:
            raise InputError(
                f"{base.__name__} has no step of its own for {cls.__name__} to change."
            )
        if name := vars(cls).get("name"):
            register(name, cls)
        else:
            cls.name = cls.__name__

    def __new__(cls, *values: Any, **named: Any) -> Self:
        if any(isinstance(value, dataclasses.Field) for value in vars(cls).values()):
            raise InputError(f"{cls.__name__} has parameters, so it needs @dataclass(frozen=True).")
        if "__dataclass_fields__" in vars(cls) or "__init__" not in vars(cls):
            for key in named.keys() - declared(cls).keys():
                raise unknown_name(f"parameter of {cls.name}:", key, declared(cls))
        return super().__new__(cls)

    def __post_init__(self) -> None:
        for key, (kind, field) in declared(type(self)).items():
            label, limits = f"{self.name}: {key}", field.metadata.get("limits")
            object.__setattr__(self, key, checked(label, getattr(self, key), kind, limits))

    def start(self, n_assets: int, horizon: int | None = None, *, fee: ArrayLike = 0.0) -> Learner:
        """A learner that has seen nothing yet."""
        if self.hindsight:
            raise InputError(f"{self.spec} is chosen in hindsight, so it runs only in a backtest.")
        horizon = None if horizon is None else whole("horizon", horizon, at_least=1)
        setting = declared_setting(whole("n_assets", n_assets, at_least=1), horizon, fee)
        return Learner(self.implementation(), setting)

    def implementation(self) -> Strategy:
        """The strategy that does the work, where this one only describes it."""
        return self

    def within_limits(self) -> Strategy | None:
        """The form of this strategy that learns within `setting.limits`, if it has one."""
        return None

    @property
    def parameters(self) -> dict[str, Any]:
        return {key: getattr(self, key) for key in declared(type(self))}

    def shown_parameters(self) -> dict[str, Any]:
        """`parameters` in the briefest form that a spec can give them."""
        return self.parameters

    def replace(self, **changes: Any) -> Self:
        """A copy with some parameters changed."""
        return dataclasses.replace(self, **changes)

    @property
    def spec(self) -> str:
        """The shortest text that `lf.strategy` turns into this strategy."""
        return self.written(defaults=False)

    def written(self, defaults: bool) -> str:
        """The spec, with or without the parameters that are at their defaults."""
        fields = declared(type(self))
        pairs = [
            f"{key}={write_value(value, defaults)}"
            for key, value in (self.parameters if defaults else self.shown_parameters()).items()
            if defaults or write_value(value) != write_value(fields[key][1].default)
        ]
        return f"{self.name}:{','.join(pairs)}" if pairs else self.name


def write_value(value: Any, defaults: bool = False) -> str:
    """A parameter's value as a spec has it."""
    if isinstance(value, Strategy):
        text = value.written(defaults)
        return f"({text})" if ":" in text else text
    if isinstance(value, ByName):
        return value.written(write_value)
    if isinstance(value, tuple):
        return "+".join(write_value(item, defaults) for item in value)
    if isinstance(value, float):
        return repr(float(value)).removesuffix(".0").replace("e+", "e")
    return str(value).lower() if value is None or isinstance(value, bool) else str(value)
