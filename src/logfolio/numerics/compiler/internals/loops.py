"""A loop over a range as a counter and a comparison, in a fifth of Numba's instructions.

A step of 0, which Python refuses, is not looked for.
"""

from typing import Any

from llvmlite import ir as llvm  # type: ignore[import-untyped]
from numba.core import cgutils, types

TAKES = {"getiter": types.range_state64_type, "iternext": types.range_iter64_type}
"""What Numba calls `begin` and `turn`, and the type of the argument of each."""


def begin(builder: Any, numbers: Any, kind: Any) -> Any:
    """The iterator over a range, which is a start, a stop and a step."""
    start, stop, step = (builder.extract_value(numbers, field) for field in range(3))
    counter = cgutils.alloca_once_value(builder, start)  # type: ignore[no-untyped-call]
    return _filled(builder, kind, counter, stop, step)


def turn(builder: Any, iterator: Any, kind: Any) -> Any:
    """The next number, and whether it is still in the range."""
    counter, stop, step = (builder.extract_value(iterator, field) for field in range(3))
    number = builder.load(counter)
    builder.store(builder.add(number, step, flags=["nsw"]), counter)
    rises = builder.icmp_signed(">", step, step.type(0))
    below, above = builder.icmp_signed("<", number, stop), builder.icmp_signed(">", number, stop)
    return _filled(builder, kind, number, builder.select(rises, below, above))


def _filled(builder: Any, kind: Any, *fields: Any) -> Any:
    result = llvm.Constant(kind, None)
    for place, field in enumerate(fields):
        result = builder.insert_value(result, field, place)
    return result
