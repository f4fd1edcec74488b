"""Calls to kernels that will be inlined, whose arguments therefore need no taking apart.

Numba hands over a state field by field, and builds it again on the other side. That is a
third of all the code that it writes for a solver.
"""

import copy
from typing import Any

from numba.core.imputils import user_function
from numba.core.lowering import Lower


class _WholeArguments:
    def __init__(self, context: Any, kinds: Any) -> None:
        self.argument_types = tuple(map(context.get_value_type, kinds))

    def as_arguments(self, builder: Any, values: Any) -> Any:
        return values

    from_arguments = as_arguments

    def assign_names(self, arguments: Any, names: Any) -> None:
        pass


class CallLowering(Lower):
    def setup_function(self: Any, description: Any) -> None:
        ordinary = self.context
        if is_inlined(self.flags):
            self.context = _passing_whole(ordinary)
        super().setup_function(description)  # type: ignore[no-untyped-call]
        self._own_convention, self.context = self.context.call_conv, ordinary

    def extract_function_arguments(self: Any) -> Any:
        decode = self._own_convention.decode_arguments
        self.fnargs = decode(self.builder, self.fndesc.argtypes, self.function)
        return self.fnargs


def is_inlined(flags: Any) -> bool:
    return bool(flags.forceinline and flags.no_cpython_wrapper)


def _passing_whole(context: Any) -> Any:
    """A copy of Numba's target context, to declare or call such a kernel with."""
    changed = copy.copy(context)
    changed.get_arg_packer = lambda kinds: _WholeArguments(context, kinds)
    return changed


def call_with_whole(context: Any, lowered: Any, library: Any) -> None:
    """Replace the code that Numba writes wherever this kernel is called."""
    ordinary: Any = user_function(lowered.fndesc, [library])  # type: ignore[no-untyped-call]

    def call(caller: Any, *rest: Any) -> Any:
        return ordinary(_passing_whole(caller), *rest)

    vars(call).update(vars(ordinary))
    context.remove_user_function(lowered.cfunc)
    context._defns[lowered.cfunc].append(call, ordinary.signature)
