"""The machine code of `atomics`, through Numba's interface for extensions."""

from typing import Any

import numba.extending
from numba.core import cgutils, types

from logfolio.numerics.compiler import atomics

_extending: Any = numba.extending
_helpers: Any = cgutils


def _address(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    kind = signature.args[0]
    flags = context.make_array(kind)(context, builder, arguments[0])
    checked = context.enable_boundscheck
    return _helpers.get_item_pointer(
        context, builder, kind, flags, [arguments[1]], boundscheck=checked
    )


def _peek(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    return builder.load_atomic(_address(context, builder, signature, arguments), "acquire", 8)


def _swap(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    address = _address(context, builder, signature, arguments)
    return builder.atomic_rmw("xchg", address, arguments[2], "acq_rel")


def register() -> None:
    _extending.type_callable(atomics.peek)(lambda _: lambda flags, place: types.int64)
    _extending.type_callable(atomics.swap)(lambda _: lambda flags, place, new: types.int64)
    _extending.lower_builtin(atomics.peek, types.Array, types.int64)(_peek)
    _extending.lower_builtin(atomics.swap, types.Array, types.int64, types.int64)(_swap)
