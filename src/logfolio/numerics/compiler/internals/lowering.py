"""Shorter LLVM code for what kernels mostly do: index arrays in loops."""

import operator
from collections import defaultdict
from functools import cached_property
from typing import Any

import numpy as np
from llvmlite import ir as llvm  # type: ignore[import-untyped]
from numba.core import ir, types
from numba.core.analysis import compute_cfg_from_blocks, compute_use_defs, must_use_alloca
from numba.core.compiler_machinery import register_pass
from numba.core.ir_utils import get_definition, guard
from numba.core.lowering import Lower
from numba.core.typed_passes import NativeLowering

from logfolio.numerics.compiler.internals import calls, loops

_INDEX = llvm.IntType(8 * np.intp().itemsize)
_ARITHMETIC = {
    operator.add: "fadd", operator.iadd: "fadd", operator.sub: "fsub", operator.isub: "fsub",
    operator.mul: "fmul", operator.imul: "fmul", operator.truediv: "fdiv",
    operator.itruediv: "fdiv",
}  # fmt: skip


class _Distinct(llvm.MDValue):  # type: ignore[misc]
    """Metadata that LLVM does not merge with its equals."""

    __eq__, __hash__ = object.__eq__, object.__hash__

    def __init__(self, module: Any) -> None:
        super().__init__(module, [], name=str(len(module.metadata)))

    def descr(self, text: list[str]) -> None:
        text.append("distinct ")
        super().descr(text)


class _Lower(Lower):
    """Numba copies an array's whole header to the stack each time that it reads a field."""

    def setup_function(self: Any, description: Any) -> None:
        ordinary = self.context
        if calls.is_inlined(self.flags):
            self.context = calls.passing_whole(ordinary)
        super().setup_function(description)  # type: ignore[no-untyped-call]
        self._own_convention, self.context = self.context.call_conv, ordinary

    def extract_function_arguments(self: Any) -> Any:
        decode = self._own_convention.decode_arguments
        self.fnargs = decode(self.builder, self.fndesc.argtypes, self.function)
        return self.fnargs

    def lower_inst(self: Any, statement: Any) -> None:
        super().lower_inst(statement)  # type: ignore[no-untyped-call]
        if isinstance(statement, ir.Jump) and statement.target in self._loop_heads:
            self.builder.block.terminator.set_metadata("llvm.loop", self._hints(statement.target))

    def lower_expr(self: Any, kind: Any, expr: Any) -> Any:
        if expr.op == "getattr" and expr.attr == "shape" and self._is_plain(expr.value):
            return self._field(expr.value, "shape")
        if expr.op in ("pair_first", "pair_second") and self._counts(self._origin(expr.value)):
            pair = self.loadvar(expr.value.name)
            return self.builder.extract_value(pair, int(expr.op == "pair_second"))
        if self._counts(expr):
            build = loops.begin if expr.op == "getiter" else loops.turn
            result = self.context.get_value_type(kind)
            return build(self.builder, self.loadvar(expr.value.name), result)
        return super().lower_expr(kind, expr)  # type: ignore[no-untyped-call]

    def lower_binop(self: Any, kind: Any, expr: Any, op: Any) -> Any:
        signature = self.fndesc.calltypes[expr]
        if op in _ARITHMETIC and {kind, *signature.args} == {types.float64}:
            emit = getattr(self.builder, _ARITHMETIC[op])
            return emit(self._value(expr.lhs, kind), self._value(expr.rhs, kind))
        is_small_power = op is operator.pow and repr(expr.static_rhs) in ("2", "3", "4")
        if is_small_power and kind in (types.float64, types.int64):
            # Numba would compile a loop that serves any power.
            times = self.builder.fmul if kind == types.float64 else self.builder.mul
            base = self._value(expr.lhs, kind)
            square = times(base, base)
            if expr.static_rhs == 2:
                return square
            return times(square, base if expr.static_rhs == 3 else square)
        return super().lower_binop(kind, expr, op)  # type: ignore[no-untyped-call]

    def lower_getitem(self: Any, kind: Any, expr: Any, array: Any, index: Any, sig: Any) -> Any:
        if self._is_element(array, index):
            return self._grouped(self.builder.load(self._address(array, index)), index)
        return super().lower_getitem(kind, expr, array, index, sig)  # type: ignore[no-untyped-call]

    def lower_setitem(self: Any, array: Any, index: Any, value: Any, signature: Any) -> Any:
        if self._is_element(array, index):
            item = self._value(value, self.typeof(array.name).dtype)
            return self._grouped(self.builder.store(item, self._address(array, index)), index)
        return super().lower_setitem(array, index, value, signature)  # type: ignore[no-untyped-call]

    def lower_call(self: Any, kind: Any, call: Any) -> Any:
        is_len = getattr(self.typeof(call.func.name), "typing_key", None) is len
        if is_len and call.args and self._is_plain(call.args[0]):
            return self._field(call.args[0], "shape", 0)
        return super().lower_call(kind, call)  # type: ignore[no-untyped-call]

    def _find_singly_assigned_variable(self: Any) -> None:
        """Numba keeps on the stack whatever outlives its block, and reads all of it at each use."""
        dominators, used = self._graph.dominators(), compute_use_defs(self.blocks).usemap  # type: ignore[no-untyped-call]
        places = defaultdict(list)
        for label, block in self.blocks.items():
            for assignment in block.find_insts(ir.Assign):
                places[assignment.target.name].append(label)
        single = {name: labels[0] for name, labels in places.items() if len(labels) == 1}
        for label, names in used.items():
            for name in names & single.keys():
                if single[name] >= label or single[name] not in dominators.get(label, ()):
                    del single[name]
        self._singly_assigned_vars = single.keys() - must_use_alloca(self.blocks)  # type: ignore[no-untyped-call]
        self._blk_local_varmap = {}

    def incref(self, kind: Any, value: Any) -> None:
        pass

    def decref(self, kind: Any, value: Any) -> None:
        pass

    def _hints(self: Any, head: int) -> Any:
        # Unrolling for unknown lengths doubles the code, and pays only at hundreds of turns.
        hints: list[list[Any]] = [["llvm.loop.unroll.runtime.disable"]]
        hints.append(["llvm.loop.parallel_accesses", self._loop_heads[head]])
        if not self.context.fastmath and "+avx512f" in self.context.codegen().magic_tuple()[2]:
            # Four such vectors a turn outrun most rows, and help only to overlap parts of a sum.
            hints.append(["llvm.loop.interleave.count", llvm.IntType(32)(2)])
        loop = _Distinct(self.module)
        loop.operands = (loop, *map(self.module.add_metadata, hints))
        return loop

    def _grouped(self: Any, access: Any, index: Any) -> Any:
        """Tell LLVM if the last index is the counter of a loop over a range.

        A loop that has only such accesses shares no number between two turns. LLVM would else
        test whether the arrays lie close together, and then go one number at a time.
        """
        origin = self._origin(index)
        if getattr(origin, "op", None) == "build_tuple":
            origin = self._origin(origin.items[-1])
        if getattr(origin, "op", None) == "pair_first":
            turn = self._origin(origin.value)
            if self._counts(turn):
                for head, group in self._loop_heads.items():
                    if any(turn is other for other in self.blocks[head].find_exprs("iternext")):
                        access.set_metadata("llvm.access.group", group)
        return access

    def _counts(self: Any, expr: Any) -> bool:
        """Whether it begins or turns a loop over a range."""
        kind = loops.TAKES.get(getattr(expr, "op", ""))
        return kind is not None and self.typeof(expr.value.name) == kind

    def _origin(self: Any, variable: Any) -> Any:
        """The one expression that gives a variable its value, or None."""
        return guard(get_definition, self.func_ir, variable)  # type: ignore[no-untyped-call]

    @cached_property
    def _loop_heads(self: Any) -> dict[int, Any]:
        """Each with the group of the accesses that its counter indexes."""
        return {head: _Distinct(self.module) for head in self._graph.loops()}

    @cached_property
    def _graph(self: Any) -> Any:
        return compute_cfg_from_blocks(self.blocks)  # type: ignore[no-untyped-call]

    def _is_plain(self: Any, variable: Any) -> bool:
        kind = self.typeof(variable.name)
        return type(kind) is types.Array and kind.ndim > 0 and kind.layout == "C" and kind.aligned

    def _is_element(self: Any, array: Any, index: Any) -> bool:
        if self.context.enable_boundscheck or index is None or not self._is_plain(array):
            return False
        kind, position = self.typeof(array.name), self.typeof(index.name)
        axes = getattr(position, "types", [position])
        whole = [getattr(axis, "literal_type", axis) for axis in axes] == [types.intp] * kind.ndim
        return whole and isinstance(kind.dtype, types.Float | types.Integer)

    def _address(self: Any, array: Any, index: Any) -> Any:
        builder, position = self.builder, self.loadvar(index.name)
        offset = None
        for axis in range(self.typeof(array.name).ndim):
            at = position if position.type == _INDEX else builder.extract_value(position, axis)
            size = self._field(array, "shape", axis)
            from_end = builder.icmp_signed("<", at, _INDEX(0))
            at = builder.select(from_end, builder.add(at, size), at)
            offset = at if offset is None else builder.add(builder.mul(offset, size), at)
        return builder.gep(self._field(array, "data"), [offset])

    def _field(self: Any, array: Any, name: str, *axis: int) -> Any:
        model = self.context.data_model_manager[self.typeof(array.name)]
        path = [model.get_field_position(name), *axis]
        return self.builder.extract_value(self.loadvar(array.name), path)

    def _value(self: Any, variable: Any, kind: Any) -> Any:
        value = self.loadvar(variable.name)
        return self.context.cast(self.builder, value, self.typeof(variable.name), kind)


@register_pass(mutates_CFG=True, analysis_only=False)  # type: ignore[no-untyped-call]
class LeanLowering(NativeLowering):
    _name = "logfolio_lowering"

    @property
    def lowering_class(self) -> Any:
        return _Lower

    def run_pass(self, state: Any) -> Any:
        changed = super().run_pass(state)  # type: ignore[no-untyped-call]
        if calls.is_inlined(state.flags):
            calls.call_with_whole(state.targetctx, state["cr"], state.library)
        return changed
