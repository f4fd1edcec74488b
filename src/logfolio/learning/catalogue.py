"""Finding strategies by name, and reading specs."""

import inspect
from typing import Any

from logfolio.core.errors import InputError, unknown_name
from logfolio.core.parameters import declared, split
from logfolio.learning.registry import load_plugins, registered
from logfolio.learning.rule import is_ours
from logfolio.learning.strategy import About, Strategy, write_value


def catalogue() -> dict[str, type[Strategy]]:
    """Every strategy class by name, your own named ones included."""
    load_plugins()
    return dict(sorted(registered().items()))


def description(cls: type[Strategy]) -> dict[str, Any]:
    """What `logfolio list` and the docs say of a strategy, as plain data."""
    about = cls.about or About(
        "heuristic", cls.name, "unknown", "your own", newcomer="what a replay gives it"
    )
    try:
        needs_horizon = cls().needs_horizon
    except TypeError:  # A user's strategy may have parameters without defaults.
        needs_horizon = False
    paragraphs = (inspect.getdoc(cls) or "").split("\n\n")
    return {
        "name": cls.name,
        "class": cls.__name__,
        **about._asdict(),
        "needs_horizon": needs_horizon,
        "parameters": {
            key: {"default": write_value(field.default), "help": field.metadata.get("help", "")}
            for key, (_, field) in declared(cls).items()
        },
        "explanation": [" ".join(text.split()) for text in paragraphs if ">>>" not in text],
    }


def defaults_text(entry: dict[str, Any]) -> str:
    """A `description`'s parameters at their defaults, in one line."""
    return ", ".join(f"{key}={about['default']}" for key, about in entry["parameters"].items())


def guarantee_text(entry: dict[str, Any]) -> str:
    """A `description`'s guarantee, with what it rests on."""
    remarks = "; assumes bounded gradients" * entry["bounded_gradients"]
    remarks += "; needs the horizon" * entry["needs_horizon"]
    return f"{entry['guarantee']}{remarks}"


def strategy(spec: str | Strategy) -> Strategy:
    """The strategy that `name[:key=value[,key=value]]` describes.

    >>> strategy("lb-ftrl:lam=0.5")
    LogBarrierFTRL(lam=0.5, tol=1e-06, tuned=False)
    """
    if isinstance(spec, Strategy):
        return spec
    cls, values = parse_spec(spec)
    return cls(**values)


def is_rebuilt_by_spec(original: Strategy) -> bool:
    """Whether `lf.strategy` turns its spec into an equal strategy of the very same classes."""

    def contents(one: Any) -> Any:
        return (
            type(one),
            repr(one if is_ours(type(one)) else vars(one)),
            [contents(part) for part in one.parts],
        )

    try:
        return bool(contents(strategy(original.written(defaults=True))) == contents(original))
    except InputError, TypeError:
        return False


def parse_spec(spec: str) -> tuple[type[Strategy], dict[str, str]]:
    """The class that a spec names, and its parameters as text."""
    if isinstance(spec, type) and issubclass(spec, Strategy):
        raise InputError(f"Expected a strategy, not its class: write {spec.__name__}().")
    if not isinstance(spec, str):
        raise InputError(f"Expected a strategy such as lf.EG() or 'eg:eta=0.1', not {spec!r}.")
    text = spec.strip()
    if text.startswith("(") and text.endswith(")"):
        text = text[1:-1]
    name, _, rest = (part.strip() for part in text.partition(":"))
    if name not in registered():
        load_plugins()
    cls = registered().get(name) or registered().get(name.lower())
    if cls is None:
        raise unknown_name("strategy", name, sorted(registered()))
    values: dict[str, str] = {}
    for pair in split(rest, ",") if rest else ():
        key, equals, value = (part.strip() for part in pair.partition("="))
        if not equals or key in values:
            problem = "is given twice" if equals else "is not of the form key=value"
            raise InputError(f"In {spec!r}, {key!r} {problem}.")
        values[key] = value
    return cls, values
