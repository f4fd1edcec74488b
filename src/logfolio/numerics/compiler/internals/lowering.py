"""Shorter LLVM code for what kernels mostly do: index arrays, and compute with floats."""

import operator
from collections import defaultdict
from typing import Any

import numpy as np
from llvmlite import ir as llvm  # type: ignore[import-untyped]
from numba.core import ir, types
from numba.core.analysis import compute_use_defs, must_use_alloca
from numba.core.compiler_machinery import register_pass
from numba.core.typed_passes import NativeLowering

from logfolio.numerics.compiler.internals import calls, loops

_INDEX = llvm.IntType(8 * np.intp().itemsize)
_ARITHMETIC = {
    operator.add: "fadd", operator.iadd: "fadd", operator.sub: "fsub", operator.isub: "fsub",
    operator.mul: "fmul", operator.imul: "fmul", operator.truediv: "fdiv",
    operator.itruediv: "fdiv",
}  # fmt: skip


class _Lower(calls.CallLowering, loops.LoopLowering):
    """Numba copies an array's whole header to the stack each time that it reads a field."""

    def lower_expr(self: Any, kind: Any, expr: Any) -> Any:
        if expr.op == "getattr" and expr.attr == "shape" and self._is_plain(expr.value):
            return self._field(expr.value, "shape")
        return super().lower_expr(kind, expr)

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
            return self.grouped(self.builder.load(self._address(array, index)), index)
        return super().lower_getitem(kind, expr, array, index, sig)  # type: ignore[no-untyped-call]

    def lower_setitem(self: Any, array: Any, index: Any, value: Any, signature: Any) -> Any:
        if self._is_element(array, index):
            item = self._value(value, self.typeof(array.name).dtype)
            return self.grouped(self.builder.store(item, self._address(array, index)), index)
        return super().lower_setitem(array, index, value, signature)  # type: ignore[no-untyped-call]

    def lower_call(self: Any, kind: Any, call: Any) -> Any:
        is_len = getattr(self.typeof(call.func.name), "typing_key", None) is len
        if is_len and call.args and self._is_plain(call.args[0]):
            return self._field(call.args[0], "shape", 0)
        return super().lower_call(kind, call)  # type: ignore[no-untyped-call]

    def _find_singly_assigned_variable(self: Any) -> None:
        """Numba keeps on the stack whatever outlives its block, and reads all of it at each use."""
        dominators, used = self.graph.dominators(), compute_use_defs(self.blocks).usemap  # type: ignore[no-untyped-call]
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
