"""Parameter grids, from Python lists or from a spec."""

import itertools
import math
import re
from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np

from logfolio.core.errors import InputError
from logfolio.core.parameters import number, split, whole
from logfolio.learning.catalogue import parse_spec
from logfolio.learning.strategy import Strategy

MOST_CELLS = 1_000_000

type Grids = Strategy | str | Mapping[str, Mapping[str, Any]] | Iterable[Grids]


def grid(strategy: Strategy | str, /, **choices: Any) -> list[Strategy]:
    """The strategy with every combination of the parameter values given.

    In a spec, commas list values, `2..10` is every whole number between, and
    `0.01..1@5` is five values in equal ratios.

    >>> [one.spec for one in grid("olmar:window=3..4", eps=[5, 10])]
    ['olmar:eps=5,window=3', 'olmar:window=3', 'olmar:eps=5,window=4', 'olmar:window=4']
    >>> [one.eta for one in grid("eg:eta=0.01..1@3,5")]
    [0.01, 0.1, 1.0, 5.0]
    """
    if isinstance(strategy, Strategy):
        cls, axes = type(strategy), {key: [value] for key, value in strategy.parameters.items()}
    else:
        cls, texts = parse_spec(_with_bars(strategy))
        axes = {
            key: [value for part in split(text, "|") for value in values_of(part)]
            for key, text in texts.items()
        }
    for key, values in choices.items():
        many = isinstance(values, Iterable) and not isinstance(values, str)
        axes[key] = list(values) if many else [values]
    refuse_if_too_many(math.prod(map(len, axes.values())))
    return [cls(**dict(zip(axes, row, strict=True))) for row in itertools.product(*axes.values())]


def _with_bars(spec: str) -> str:
    # A value without a key continues the list before it.
    if not isinstance(spec, str):
        raise InputError(f"Expected a strategy or a spec, not {spec!r}.")
    first, *rest = split(re.sub(r"^\((.*)\)$", r"\1", spec.strip()), ",")
    return first + "".join(("," if re.match(r"\w+\s*=", part) else "|") + part for part in rest)


def values_of(text: str) -> list[Any]:
    """The values that one entry of a list stands for: itself, or a range."""
    found = re.fullmatch(r"([^()@]+?)\.\.([^()@]+)(?:@(.*))?", text)
    if not found:
        return [text]
    low, high, count = found.groups()
    if count is None:
        ends = [whole(f"Without @COUNT, each end of {text}", end) for end in (low, high)]
        refuse_if_too_many(ends[1] - ends[0] + 1)
        return list(range(ends[0], ends[1] + 1))
    first, last = (number(f"Each end of {text}", end, above=0) for end in (low, high))
    steps = whole(f"The count of {text}", count, at_least=1, at_most=MOST_CELLS)
    return [float(f"{value:.8g}") for value in np.geomspace(first, last, steps)]


def expand(grids: Grids) -> list[Strategy]:
    """All the strategies that these grids hold."""
    found: Iterable[Strategy]
    if isinstance(grids, Strategy):
        found = [grids]
    elif isinstance(grids, str):
        found = grid(grids)
    elif isinstance(grids, Mapping):
        found = (one for spec, choices in grids.items() for one in grid(spec, **choices))
    elif isinstance(grids, Iterable):
        found = (one for part in grids for one in expand(part))
    else:
        raise InputError(f"Expected strategies or specs, not {grids!r}.")
    return list(found)


def refuse_if_too_many(count: int) -> None:
    if not 0 < count <= MOST_CELLS:
        raise InputError(
            f"A grid or a sweep has from 1 to {MOST_CELLS:,} runs; this asks for {max(count, 0):,}."
        )
