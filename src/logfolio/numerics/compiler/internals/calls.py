"""Calls to kernels that will be inlined, whose arguments therefore need no taking apart.

Numba hands over a state field by field, and builds it again on the other side. That is a
third of all the code that it writes for a solver.
"""

import copy
from typing import Any

from numba.core.imputils import user_function


class _WholeArguments:
    def __init__(self, context: Any, kinds: Any) -> None:
        self.argument_types = tuple(map(context.get_value_type, kinds))

    def as_arguments(self, builder: Any, values: Any) -> Any:
        return values

    from_arguments = as_arguments

    def assign_names(self, arguments: Any, names: Any) -> None:
        pass


def is_inlined(flags: Any) -> bool:
    return bool(flags.forceinline and flags.no_cpython_wrapper)


def passing_whole(context: Any) -> Any:
    """A copy of Numba's target context, to declare or call such a kernel with."""
    changed = copy.copy(context)
    changed.get_arg_packer = lambda kinds: _WholeArguments(context, kinds)
    return changed


def call_with_whole(context: Any, lowered: Any, library: Any) -> None:
    """Replace the code that Numba writes wherever this kernel is called."""
    ordinary: Any = user_function(lowered.fndesc, [library])  # type: ignore[no-untyped-call]

    def call(caller: Any, *rest: Any) -> Any:
        return ordinary(passing_whole(caller), *rest)

    vars(call).update(vars(ordinary))
    context.remove_user_function(lowered.cfunc)
    context._defns[lowered.cfunc].append(call, ordinary.signature)
