"""The machine code of `lanes`, through Numba's interface for extensions."""

import operator
from collections.abc import Callable
from functools import partial
from typing import Any

import numba.extending
from llvmlite import ir  # type: ignore[import-untyped]
from numba.core import cgutils, types

from logfolio.numerics.compiler import lanes
from logfolio.numerics.compiler.lanes import LANES

_extending: Any = numba.extending
_helpers: Any = cgutils
_INT, _INDEX = ir.IntType(32), ir.IntType(64)
_VECTOR = ir.VectorType(ir.DoubleType(), LANES)
_ALIGNMENT = 8


class _Lanes(types.Type):
    pass


_LANES = _Lanes("lanes")
_extending.register_model(_Lanes)(
    lambda manager, kind: _extending.models.PrimitiveModel(manager, kind, _VECTOR)
)


def _define(function: Any, typer: Callable[..., Any], code: Callable[..., Any]) -> None:
    """`typer` gives the type of the result, and `code` its value from the arguments' values."""
    _extending.type_callable(function)(lambda context: typer)
    _extending.lower_builtin(function, types.VarArg(types.Any))(code)  # type: ignore[no-untyped-call]


def _is_place(array: Any, index: Any) -> bool:
    is_plain = isinstance(array, types.Array) and array.layout == "C"
    return is_plain and array.dtype == types.float64 and array.ndim == getattr(index, "count", 1)


def _place(context: Any, builder: Any, kinds: Any, array: Any, index: Any) -> tuple[Any, Any]:
    """The address, and how many numbers the last axis has from there on."""
    model = context.data_model_manager[kinds[0]]
    shape, data = (
        builder.extract_value(array, model.get_field_position(f)) for f in ("shape", "data")
    )
    offset = _INDEX(0)
    for axis, at in enumerate(
        [index] if index.type == _INDEX else _helpers.unpack_tuple(builder, index)
    ):
        size = builder.extract_value(shape, axis)
        if context.enable_boundscheck:
            _helpers.do_boundscheck(context, builder, at, size, axis)
        offset = builder.add(builder.mul(offset, size), at)
    address = builder.bitcast(builder.gep(data, [offset]), _VECTOR.as_pointer())
    return address, builder.sub(size, at)


def _numbers(kind: Any, values: Any) -> Any:
    return ir.Constant(ir.VectorType(kind, len(values)), list(values))


def _repeated(builder: Any, value: Any) -> Any:
    if value.type == _VECTOR:
        return value
    empty = ir.Constant(ir.VectorType(value.type, LANES), None)
    first = builder.insert_element(empty, value, _INT(0))
    return builder.shuffle_vector(first, empty, _numbers(_INT, [0] * LANES))


def _mask(builder: Any, count: Any) -> Any:
    return builder.icmp_signed("<", _numbers(_INDEX, range(LANES)), _repeated(builder, count))


def _masked(builder: Any, verb: str, result: Any, *arguments: Any) -> Any:
    kind = ir.FunctionType(result, [argument.type for argument in arguments])
    name = f"llvm.masked.{verb}.v{LANES}f64.p0"
    return builder.call(_helpers.get_or_insert_function(builder.module, kind, name), arguments)


def _whole_or_part(builder: Any, left: Any) -> Any:
    # Only AVX-512 has masks that cost nothing.
    return builder.if_else(builder.icmp_signed(">=", left, _INDEX(LANES)), likely=True)


def _load(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    address, left = _place(context, builder, signature.args, *arguments)
    result = _helpers.alloca_once(builder, _VECTOR)
    with _whole_or_part(builder, left) as (whole, part):
        with whole:
            builder.store(builder.load(address, align=_ALIGNMENT), result)
        with part:
            rest = _INT(_ALIGNMENT), _mask(builder, left), ir.Constant(_VECTOR, None)
            builder.store(_masked(builder, "load", _VECTOR, address, *rest), result)
    return builder.load(result)


def _load_whole(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    address, left = _place(context, builder, signature.args, *arguments)
    if context.enable_boundscheck:
        _helpers.do_boundscheck(context, builder, _INDEX(LANES - 1), left)
    return builder.load(address, align=_ALIGNMENT)


def _store(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    address, left = _place(context, builder, signature.args[1:], *arguments[1:])
    with _whole_or_part(builder, left) as (whole, part):
        with whole:
            builder.store(arguments[0], address, align=_ALIGNMENT)
        with part:
            rest = _INT(_ALIGNMENT), _mask(builder, left)
            _masked(builder, "store", ir.VoidType(), arguments[0], address, *rest)
    return context.get_dummy_value()


def _of_values(combine: Callable[..., Any]) -> Callable[..., Any]:
    return lambda context, builder, signature, arguments: combine(builder, *arguments)


def _first_lanes(builder: Any, count: Any, value: Any, other: Any) -> Any:
    return builder.select(_mask(builder, count), value, _repeated(builder, other))


def _arithmetic(name: str, builder: Any, a: Any, b: Any) -> Any:
    return getattr(builder, name)(_repeated(builder, a), _repeated(builder, b), flags=["contract"])


def _choice(sign: str, builder: Any, a: Any, b: Any) -> Any:
    return builder.select(builder.fcmp_ordered(sign, b, a), b, a)


def _folded(combine: Callable[..., Any], builder: Any, value: Any) -> Any:
    while half := value.type.count // 2:
        halves = _numbers(_INT, range(half)), _numbers(_INT, range(half, 2 * half))
        value = combine(builder, *(builder.shuffle_vector(value, value, part) for part in halves))
    return builder.extract_element(value, _INT(0))


def register() -> None:
    """Teach Numba the functions of `lanes`, and arithmetic on what they return."""
    for function, code in ((lanes.load, _load), (lanes.load_whole, _load_whole)):
        _define(function, lambda array, index: _LANES if _is_place(array, index) else None, code)
    _define(
        lanes.store, lambda _, array, index: types.none if _is_place(array, index) else None, _store
    )
    _define(lanes.in_each_lane, lambda value: _LANES, _of_values(_repeated))
    _define(lanes.first_lanes, lambda count, value, other: _LANES, _of_values(_first_lanes))
    _define(lanes.greater, lambda a, b: _LANES, _of_values(partial(_choice, ">")))
    _define(lanes.lesser, lambda a, b: _LANES, _of_values(partial(_choice, "<")))
    for fold, combine in (
        (lanes.sum_of, ir.IRBuilder.fadd),
        (lanes.greatest_of, partial(_choice, ">")),
        (lanes.least_of, partial(_choice, "<")),
    ):
        _define(fold, lambda value: types.float64, _of_values(partial(_folded, combine)))
    for sign, name in (
        (operator.add, "fadd"), (operator.iadd, "fadd"), (operator.sub, "fsub"),
        (operator.mul, "fmul"), (operator.truediv, "fdiv"),
    ):  # fmt: skip
        _extending.type_callable(sign)(
            lambda context: lambda a, b: _LANES if {a, b} - {types.float64} == {_LANES} else None
        )
        for pair in ((_Lanes, _Lanes), (_Lanes, types.Float), (types.Float, _Lanes)):
            _extending.lower_builtin(sign, *pair)(_of_values(partial(_arithmetic, name)))
