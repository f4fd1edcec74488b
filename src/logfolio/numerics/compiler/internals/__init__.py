"""Every use of Numba's internals. They shorten the first run, and every later one."""

from types import FunctionType
from typing import Any

import numba
from numba._dispatcher import compute_fingerprint
from numba.core.registry import CPUDispatcher

from logfolio.numerics.compiler.internals.cache import attach_cache
from logfolio.numerics.compiler.internals.pipeline import BUILTINS, CalleeCompiler, EntryCompiler
from logfolio.numerics.compiler.source import Source


def entry_point(
    source: Source, function: FunctionType, options: dict[str, Any], environment: str
) -> Any:
    """The dispatcher that Python calls."""
    dispatcher = _dispatcher(_Entry, EntryCompiler, source, function, options)
    if not source.allocates:
        attach_cache(dispatcher, source, environment)
    return dispatcher


def callee(source: Source, function: FunctionType, options: dict[str, Any]) -> Any:
    """The dispatcher that other kernels call."""
    options = options | {"no_cpython_wrapper": True}
    return _dispatcher(_Callee, CalleeCompiler, source, function, options)


def _dispatcher(
    kind: Any, compiler: Any, source: Source, function: FunctionType, options: dict[str, Any]
) -> Any:
    options = options | {"nopython": True, "no_cfunc_wrapper": True, "_nrt": source.allocates}
    if source.allocates:
        return kind(function, targetoptions=options)
    for name, replacement in BUILTINS.items():
        function.__globals__.setdefault(name, replacement)
    return kind(function, targetoptions=options, pipeline_class=compiler)


class _Entry(CPUDispatcher):
    def __init__(self, *arguments: Any, **options: Any) -> None:
        super().__init__(*arguments, **options)
        self._unchecked: dict[bytes, Any] = {}

    def unchecked_for(self: Any, arguments: tuple[Any, ...]) -> Any:
        """The machine code for these types, without the dispatcher around it."""
        config: Any = numba.config
        if config.BOUNDSCHECK:
            return self
        try:
            types = compute_fingerprint(arguments)
        except NotImplementedError, ValueError:  # Only arrays, numbers and tuples have one.
            return self
        if types not in self._unchecked:
            self._unchecked[types] = self.compile(tuple(map(numba.typeof, arguments)))
        return self._unchecked[types]


class _Callee(CPUDispatcher):
    def get_call_template(self, args: Any, kws: Any) -> Any:
        # Numba would compile once more for each constant that a caller passes.
        plain = tuple(map(numba.types.unliteral, args))
        return super().get_call_template(plain, kws)
