"""Loops over ranges: a counter and a comparison, with hints on how to vectorise them.

That is a fifth of Numba's instructions. A step of 0, which Python refuses, is not looked for.
"""

from functools import cached_property
from typing import Any

from llvmlite import ir as llvm  # type: ignore[import-untyped]
from numba.core import cgutils, ir, types
from numba.core.analysis import compute_cfg_from_blocks
from numba.core.ir_utils import get_definition, guard
from numba.core.lowering import Lower

_TAKES = {"getiter": types.range_state64_type, "iternext": types.range_iter64_type}
"""What Numba calls `_begin` and `_turn`, and the type of the argument of each."""


class _Distinct(llvm.MDValue):  # type: ignore[misc]
    """Metadata that LLVM does not merge with its equals."""

    __eq__, __hash__ = object.__eq__, object.__hash__

    def __init__(self, module: Any) -> None:
        super().__init__(module, [], name=str(len(module.metadata)))

    def descr(self, text: list[str]) -> None:
        text.append("distinct ")
        super().descr(text)


class LoopLowering(Lower):
    def lower_inst(self: Any, statement: Any) -> None:
        super().lower_inst(statement)  # type: ignore[no-untyped-call]
        if isinstance(statement, ir.Jump) and statement.target in self._loop_heads:
            self.builder.block.terminator.set_metadata("llvm.loop", self._hints(statement.target))

    def lower_expr(self: Any, kind: Any, expr: Any) -> Any:
        if expr.op in ("pair_first", "pair_second") and self._counts(self._origin(expr.value)):
            pair = self.loadvar(expr.value.name)
            return self.builder.extract_value(pair, int(expr.op == "pair_second"))
        if self._counts(expr):
            build = _begin if expr.op == "getiter" else _turn
            result = self.context.get_value_type(kind)
            return build(self.builder, self.loadvar(expr.value.name), result)
        return super().lower_expr(kind, expr)  # type: ignore[no-untyped-call]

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

    def grouped(self: Any, access: Any, index: Any) -> Any:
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
        kind = _TAKES.get(getattr(expr, "op", ""))
        return kind is not None and self.typeof(expr.value.name) == kind

    def _origin(self: Any, variable: Any) -> Any:
        """The one expression that gives a variable its value, or None."""
        return guard(get_definition, self.func_ir, variable)  # type: ignore[no-untyped-call]

    @cached_property
    def _loop_heads(self: Any) -> dict[int, Any]:
        """Each with the group of the accesses that its counter indexes."""
        return {head: _Distinct(self.module) for head in self.graph.loops()}

    @cached_property
    def graph(self: Any) -> Any:
        return compute_cfg_from_blocks(self.blocks)  # type: ignore[no-untyped-call]


def _begin(builder: Any, numbers: Any, kind: Any) -> Any:
    """The iterator over a range, which is a start, a stop and a step."""
    start, stop, step = (builder.extract_value(numbers, field) for field in range(3))
    counter = cgutils.alloca_once_value(builder, start)  # type: ignore[no-untyped-call]
    return _filled(builder, kind, counter, stop, step)


def _turn(builder: Any, iterator: Any, kind: Any) -> Any:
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
