"""From a kernel's source to something that runs: by shortcuts, the ordinary way, or in Python."""

import logging
import math
import os
import sys
from collections.abc import Callable
from pathlib import Path
from types import FunctionType, SimpleNamespace
from typing import Any

import llvmlite  # type: ignore[import-untyped]
import numba
import numpy as np
from numba.core import event
from numba.extending import typeof_impl

from logfolio.numerics.compiler import atomic_code, clock_code, lane_code, store
from logfolio.numerics.compiler.source import Source, short_hash

TESTED_VERSION = (0, 68)
USES_INTERNALS = tuple(
    map(int, numba.__version__.split(".")[:2])
) == TESTED_VERSION and os.environ.get("LOGFOLIO_PLAIN_NUMBA", "0") in ("", "0")
"""The one guard. Other versions of Numba may have other internals, and go the ordinary way."""

if USES_INTERNALS:
    from logfolio.numerics.compiler import internals

_config: Any = numba.config
_SETTINGS = (
    "BOUNDSCHECK", "OPT", "LOOP_VECTORIZE", "SLP_VECTORIZE", "ENABLE_AVX", "CPU_NAME",
    "CPU_FEATURES", "DEBUGINFO_DEFAULT", "DISABLE_INTEL_SVML", "JIT_COVERAGE",
)  # fmt: skip


def entry_point(source: Source) -> Any:
    """What Python calls."""
    if _config.DISABLE_JIT:
        return _interpreted(source)
    if USES_INTERNALS:
        return internals.entry_point(source, _twin(source), _options(source), _environment())
    return _dispatcher(source) if source.allocates else _OrdinarilyCached(source)


@typeof_impl.register(Source)
def _type_of_callee(source: Source, context: Any) -> Any:
    if source.inner is None:
        source.inner = (
            internals.callee(source, _twin(source), _options(source))
            if USES_INTERNALS
            else _dispatcher(source)
        )
    return typeof_impl(source.inner, context)


class _OrdinarilyCached:
    """Numba's own cache, which raises where a file is damaged or cannot be written."""

    def __init__(self, source: Source) -> None:
        self.source = source
        try:
            self.dispatcher = _dispatcher(source, cache=True)
            store.remove_unused(Path(self.dispatcher.stats.cache_path))
        except RuntimeError, OSError:
            self._do_without()

    def __call__(self, *arguments: Any) -> Any:
        try:
            return self.dispatcher(*arguments)
        except OSError:
            self._do_without()
        except Exception:
            typeof: Any = numba.typeof
            if tuple(map(typeof, arguments)) in self.dispatcher.signatures:
                raise  # The kernel itself did.
            try:
                self.dispatcher.recompile()  # This empties its cache.
                return self.dispatcher(*arguments)
            except OSError:
                self._do_without()
        return self.dispatcher(*arguments)

    def _do_without(self) -> None:
        store.warn_of_no_cache()
        self.dispatcher = _dispatcher(self.source)


def _dispatcher(source: Source, cache: bool = False) -> Any:
    compile_: Any = numba.njit
    return compile_(_twin(source), cache=cache, **_options(source))


def _options(source: Source) -> dict[str, Any]:
    return {
        "nogil": True,
        "error_model": "numpy",
        "fastmath": set(source.fastmath) or False,
        "forceinline": source.inline,
    }


def _environment() -> str:
    """All that the machine code depends on beside its source and the processor."""
    versions = sys.version, np.__version__, numba.__version__, llvmlite.__version__
    settings = [getattr(_config, name, None) for name in _SETTINGS]
    return short_hash(versions, settings, USES_INTERNALS)


def _twin(source: Source, **replaced: Any) -> FunctionType:
    original = source.function
    names = original.__globals__ | replaced
    twin = FunctionType(original.__code__, names, None, original.__defaults__, original.__closure__)
    # Numba names symbols and cache files after the function, and watches one source file only.
    twin.__qualname__ = f"{original.__name__}_{short_hash(source.digest, _environment())}"
    return twin


def _interpreted(source: Source) -> Callable[..., Any]:
    """The function itself, where as in machine code log(0) and 1 / 0 are quietly infinite."""
    quiet = {name: getattr(np, name) for name in ("exp", "expm1", "log", "log1p", "log2", "sqrt")}
    twin = _twin(source, math=SimpleNamespace(**vars(math) | quiet))
    return np.errstate(all="ignore")(twin)


class _Announcer(event.Listener):
    said = False

    def on_start(self, happening: Any) -> None:
        module = happening.data["dispatcher"].py_func.__module__ or ""
        if module.startswith("logfolio") and not self.said:
            self.said = True
            logging.getLogger("logfolio").info(
                "Compiling what this run uses. Later runs load it from a cache."
            )

    def on_end(self, happening: Any) -> None:
        pass


atomic_code.register()
clock_code.register()
lane_code.register()
event.register("numba:compile", _Announcer())  # type: ignore[no-untyped-call]
