"""The machine code of `lanes`, through Numba's interface for extensions."""

import operator
from collections.abc import Callable
from functools import partial
from typing import Any

import numba.extending
from llvmlite import ir  # type: ignore[import-untyped]
from numba.core import cgutils, types

from logfolio.numerics.compiler import lanes
from logfolio.numerics.compiler.lanes import LANES, SINGLE_LANES

_extending: Any = numba.extending
_helpers: Any = cgutils
_INT, _INDEX = ir.IntType(32), ir.IntType(64)
_VECTORS = {
    types.float64: ir.VectorType(ir.DoubleType(), LANES),
    types.float32: ir.VectorType(ir.FloatType(), SINGLE_LANES),
}
_ALIGNMENT = 4


class _Lanes(types.Type):
    def __init__(self, number: Any) -> None:
        super().__init__(f"lanes of {number}")
        self.number = number


_extending.register_model(_Lanes)(
    lambda manager, kind: _extending.models.PrimitiveModel(manager, kind, _VECTORS[kind.number])
)


def _define(function: Any, typer: Callable[..., Any], code: Callable[..., Any]) -> None:
    """`typer` gives the type of the result, and `code` its value from the arguments' values."""
    _extending.type_callable(function)(lambda context: typer)
    _extending.lower_builtin(function, types.VarArg(types.Any))(code)  # type: ignore[no-untyped-call]


def _lanes_at(array: Any, index: Any) -> Any:
    """Their type, if this is a place in an array that has lanes."""
    is_plain = isinstance(array, types.Array) and array.layout == "C" and array.dtype in _VECTORS
    return _Lanes(array.dtype) if is_plain and array.ndim == getattr(index, "count", 1) else None


def _common(*kinds: Any) -> Any:
    """The one type of lanes among these, if the others are floats."""
    found = {kind for kind in kinds if not isinstance(kind, types.Float)}
    return found.pop() if len(found) == 1 and isinstance(next(iter(found)), _Lanes) else None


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
    address = builder.bitcast(builder.gep(data, [offset]), _VECTORS[kinds[0].dtype].as_pointer())
    return address, builder.sub(size, at)


def _numbers(kind: Any, values: Any) -> Any:
    return ir.Constant(ir.VectorType(kind, len(values)), list(values))


def _repeated(builder: Any, value: Any, kind: Any) -> Any:
    """A vector of this kind. A single number is rounded to its precision."""
    if value.type == kind:
        return value
    if value.type != kind.element:
        convert = builder.fptrunc if kind.element == ir.FloatType() else builder.fpext
        value = convert(value, kind.element)
    empty = ir.Constant(kind, None)
    first = builder.insert_element(empty, value, _INT(0))
    return builder.shuffle_vector(first, empty, _numbers(_INT, [0] * kind.count))


def _mask(builder: Any, count: Any, kind: Any) -> Any:
    places = _numbers(_INDEX, range(kind.count))
    return builder.icmp_signed("<", places, _repeated(builder, count, places.type))


def _masked(builder: Any, verb: str, vector: Any, result: Any, *arguments: Any) -> Any:
    kind = ir.FunctionType(result, [argument.type for argument in arguments])
    name = f"llvm.masked.{verb}.v{vector.count}{vector.element.intrinsic_name}.p0"
    return builder.call(_helpers.get_or_insert_function(builder.module, kind, name), arguments)


def _whole_or_part(builder: Any, left: Any, kind: Any) -> Any:
    # Only AVX-512 has masks that cost nothing.
    return builder.if_else(builder.icmp_signed(">=", left, _INDEX(kind.count)), likely=True)


def _load(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    address, left = _place(context, builder, signature.args, *arguments)
    kind = _VECTORS[signature.return_type.number]
    result = _helpers.alloca_once(builder, kind)
    with _whole_or_part(builder, left, kind) as (whole, part):
        with whole:
            builder.store(builder.load(address, align=_ALIGNMENT), result)
        with part:
            rest = _INT(_ALIGNMENT), _mask(builder, left, kind), ir.Constant(kind, None)
            builder.store(_masked(builder, "load", kind, kind, address, *rest), result)
    return builder.load(result)


def _load_whole(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    address, left = _place(context, builder, signature.args, *arguments)
    if context.enable_boundscheck:
        last = _VECTORS[signature.return_type.number].count - 1
        _helpers.do_boundscheck(context, builder, _INDEX(last), left)
    return builder.load(address, align=_ALIGNMENT)


def _store(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    address, left = _place(context, builder, signature.args[1:], *arguments[1:])
    value, kind = arguments[0], arguments[0].type
    with _whole_or_part(builder, left, kind) as (whole, part):
        with whole:
            builder.store(value, address, align=_ALIGNMENT)
        with part:
            rest = _INT(_ALIGNMENT), _mask(builder, left, kind)
            _masked(builder, "store", kind, ir.VoidType(), value, address, *rest)
    return context.get_dummy_value()


def _of_values(combine: Callable[..., Any]) -> Callable[..., Any]:
    return lambda context, builder, signature, arguments: combine(builder, *arguments)


def _in_each_lane(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    return _repeated(builder, arguments[0], _VECTORS[signature.return_type.number])


def _first_lanes(builder: Any, count: Any, value: Any, other: Any) -> Any:
    kind = value.type
    return builder.select(_mask(builder, count, kind), value, _repeated(builder, other, kind))


def _arithmetic(name: str, builder: Any, a: Any, b: Any) -> Any:
    kind = a.type if isinstance(a.type, ir.VectorType) else b.type
    a, b = _repeated(builder, a, kind), _repeated(builder, b, kind)
    return getattr(builder, name)(a, b, flags=["contract"])


def _choice(sign: str, builder: Any, a: Any, b: Any) -> Any:
    return builder.select(builder.fcmp_ordered(sign, b, a), b, a)


def _folded(combine: Callable[..., Any], builder: Any, value: Any) -> Any:
    while half := value.type.count // 2:
        halves = _numbers(_INT, range(half)), _numbers(_INT, range(half, 2 * half))
        value = combine(builder, *(builder.shuffle_vector(value, value, part) for part in halves))
    number = builder.extract_element(value, _INT(0))
    return builder.fpext(number, ir.DoubleType())  # Nothing is done to a double.


def register() -> None:
    """Teach Numba the functions of `lanes`, and arithmetic on what they return."""
    _define(lanes.load, _lanes_at, _load)
    _define(lanes.load_whole, _lanes_at, _load_whole)
    _define(
        lanes.store,
        lambda value, array, index: types.none if value == _lanes_at(array, index) else None,
        _store,
    )
    _define(lanes.in_each_lane, lambda value: _Lanes(value), _in_each_lane)
    _define(lanes.first_lanes, lambda count, value, other: value, _of_values(_first_lanes))
    _define(lanes.greater, lambda a, b: _common(a, b), _of_values(partial(_choice, ">")))
    _define(lanes.lesser, lambda a, b: _common(a, b), _of_values(partial(_choice, "<")))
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
        _extending.type_callable(sign)(lambda context: lambda a, b: _common(a, b))
        for pair in ((_Lanes, _Lanes), (_Lanes, types.Float), (types.Float, _Lanes)):
            _extending.lower_builtin(sign, *pair)(_of_values(partial(_arithmetic, name)))
