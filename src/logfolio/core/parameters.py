"""Declaring and checking parameters: a strategy's, and the options of everything else."""

import dataclasses
import math
import numbers
import operator
import re
import typing
from annotationlib import Format, call_evaluate_function
from collections.abc import Callable, Iterable, Mapping
from decimal import Decimal
from functools import cache
from typing import Any, Literal
from urllib.parse import quote, unquote

from logfolio.core.errors import InputError, unknown_name

MOST_NESTING = 16
_NUMERIC = float, int, str, numbers.Real
_LIMITS = {
    "above": operator.gt,
    "at_least": operator.ge,
    "below": operator.lt,
    "at_most": operator.le,
}


def parameter(default: Any, help: str = "", **limits: float) -> Any:
    """A dataclass field with limits: `above`, `at_least`, `below` and `at_most`."""
    return dataclasses.field(default=default, metadata={"help": help, "limits": limits})


@dataclasses.dataclass(frozen=True)
class ByName:
    """Numbers that carry names. In a spec: A=0.1+B=0.9, with signs in a name as in a URL."""

    pairs: tuple[tuple[str, float], ...]

    def items(self) -> tuple[tuple[str, float], ...]:
        return self.pairs

    def values(self) -> list[float]:
        return [value for _, value in self.pairs]

    def written(self, write: Callable[[float], str]) -> str:
        plain = {name: quote(name, "^/&$").replace("..", "%2E%2E") for name, _ in self.pairs}
        return "+".join(f"{plain[name]}={write(value)}" for name, value in self.pairs)


type Numbers = tuple[float, ...] | ByName | None
"""A parameter with a number for each asset or member: in order, or by name."""

type Declared = dict[str, tuple[Any, dataclasses.Field[Any]]]


def declared(cls: type) -> Declared:
    """Each parameter's type and field, by name."""
    return _declared(cls)


@cache
def _declared(cls: type) -> Declared:
    hints = typing.get_type_hints(cls, format=Format.FORWARDREF)
    return {field.name: (hints[field.name], field) for field in dataclasses.fields(cls)}


def checked(name: str, value: Any, kind: Any, limits: Mapping[str, float] | None = None) -> Any:
    """`value` as the type `kind`, within its limits. Text is read as a spec writes it."""
    if kind is int or kind is float:
        return _number(name, value, kind, limits or {})
    if kind is Numbers:
        return None if value is None else _numbers(name, value, limits)
    origin, options = typing.get_origin(kind), typing.get_args(kind)
    if isinstance(alias := origin or kind, typing.TypeAliasType):
        meaning: Any = call_evaluate_function(alias.evaluate_value, Format.FORWARDREF)
        given = dict(zip(alias.__type_params__, options, strict=False))
        wanted = tuple(given.get(free, Any) for free in getattr(meaning, "__parameters__", ()))
        return checked(name, value, meaning[wanted] if wanted else meaning, limits)
    if origin is typing.Union and options[1:] == (type(None),):
        nothing = value is None or (isinstance(value, str) and value.lower() == "none")
        return None if nothing else checked(name, value, options[0], limits)
    if origin is tuple and options[1:] == (...,):
        items = split(value, "+") if isinstance(value, str) else value
        if not isinstance(items, Iterable) or is_labelled(items):
            raise InputError(f"{name} must be a list, not {value!r}.")
        return tuple(checked(name, item, options[0], limits) for item in items)
    if origin is Literal:
        for option in options:
            if str(option).lower() == str(value).lower():
                return option
        raise unknown_name(f"value for {name}:", value, options)
    if kind is bool:
        if str(value).lower() not in ("true", "false", "1", "0"):
            raise InputError(f"{name} must be true or false, not {value!r}.")
        return str(value).lower() in ("true", "1")
    return value


def is_labelled(values: Any) -> bool:
    """Whether these are a mapping, or a Series with an index of its own."""
    return hasattr(values, "items") and (
        not hasattr(values, "index") or list(values.index) != list(range(len(values)))
    )


def _numbers(name: str, value: Any, limits: Mapping[str, float] | None) -> Numbers:
    if isinstance(value, str) and "=" in value:
        parts = (part.partition("=") for part in split(value, "+"))
        pairs = [(unquote(key.strip()), amount) for key, _, amount in parts]
    elif is_labelled(value):
        pairs = [(str(key), amount) for key, amount in value.items()]
    else:
        if isinstance(value, str) and "%" in value:
            value = [rate(name, part) for part in split(value, "+")]
        in_order: Numbers = checked(name, value, tuple[float, ...] | None, limits)
        return in_order
    if len(dict(pairs)) < len(pairs):
        raise InputError(f"{name} must name each only once.")
    return ByName(tuple((key, checked(name, amount, float, limits)) for key, amount in pairs))


def _number(name: str, value: Any, kind: type, limits: Mapping[str, float]) -> Any:
    try:
        if isinstance(value, bool) or not isinstance(value, _NUMERIC):
            raise ValueError
        number = float(value)
    except ValueError, OverflowError:
        hint = " A range is for a sweep, or a member of a mix." * (".." in str(value))
        raise InputError(f"{name} must be a number, not {value!r}.{hint}") from None
    if not math.isfinite(number):
        raise InputError(f"{name} must be finite, not {value}.")
    if kind is int and not (number.is_integer() and abs(number) < 2**53):
        raise InputError(f"{name} must be a whole number below 2^53, not {value}.")
    for word, limit in limits.items():
        if not _LIMITS[word](number, limit):
            rule = " and ".join(f"{word.replace('_', ' ')} {at:.9g}" for word, at in limits.items())
            raise InputError(f"{name} must be {rule}, not {value}.")
    return kind(number)


def number(name: str, value: Any, **limits: float) -> float:
    return float(checked(name, value, float, limits))


def rate(name: str, value: Any, **limits: float) -> float:
    """A number, which text may also give as 0.1% or 10bp."""
    unit = (
        re.fullmatch(r"([^%b]*)(%|bps?)", value.strip().lower()) if isinstance(value, str) else None
    )
    if unit:  # Shifting the digits makes 0.1% the very double that 0.001 is.
        value = float(Decimal(repr(number(name, unit[1]))).scaleb(-2 if unit[2] == "%" else -4))
    return number(name, value, **limits)


def whole(name: str, value: Any, **limits: float) -> int:
    return int(checked(name, value, int, limits))


def split(text: str, separator: str) -> list[str]:
    """Split outside parentheses, and never at the sign of an exponent."""
    parts, depth = [""], 0
    for character in text:
        depth += (character == "(") - (character == ")")
        if depth < 0:
            break
        if depth > MOST_NESTING:
            raise InputError(f"A spec may nest {MOST_NESTING} parentheses deep, and no more.")
        exponent = character == "+" and re.search(r"(^|=)[\d.]+[eE]$", parts[-1])
        if character == separator and depth == 0 and not exponent:
            parts.append("")
        else:
            parts[-1] += character
    if depth:
        raise InputError(f"The parentheses in {text!r} do not match.")
    return [part.strip() for part in parts]
