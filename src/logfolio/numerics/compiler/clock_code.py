"""The machine code of `clock`: a call of Python's own, which needs no lock."""

from typing import Any

import numba.extending
from llvmlite import ir  # type: ignore[import-untyped]
from numba.core import cgutils, types

from logfolio.numerics.compiler import clock

_extending: Any = numba.extending
_helpers: Any = cgutils


def _nanoseconds(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    result = _helpers.alloca_once(builder, ir.IntType(64))
    kind = ir.FunctionType(ir.IntType(32), [result.type])
    read = _helpers.get_or_insert_function(builder.module, kind, "PyTime_MonotonicRaw")
    builder.call(read, [result])
    return builder.load(result)


def register() -> None:
    _extending.type_callable(clock.nanoseconds)(lambda _: lambda: types.int64)
    _extending.lower_builtin(clock.nanoseconds)(_nanoseconds)
