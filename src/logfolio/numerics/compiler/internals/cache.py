"""Machine code on disk: a sealed file for each kernel, set of argument types and machine."""

import pickle
from pathlib import Path
from typing import Any

from numba.core.caching import FunctionCache, NullCache
from numba.core.compiler import CompileResult
from numba.core.runtime import nrt
from numba.core.serialize import dumps

from logfolio.numerics.compiler import store
from logfolio.numerics.compiler.source import Source, short_hash


def attach_cache(dispatcher: Any, source: Source, environment: str) -> None:
    """Use the folder that Numba would, or run uncached if none can be written."""
    try:
        folder = Path(FunctionCache(dispatcher.py_func).cache_path)  # type: ignore[no-untyped-call]
    except RuntimeError, OSError:
        store.warn_of_no_cache()
    else:
        dispatcher._cache = _Cache(folder, source, environment)


class _Cache(NullCache):
    def __init__(self, folder: Path, source: Source, environment: str) -> None:
        self.folder, self.source, self.environment = folder, source, environment

    def load_overload(self, signature: Any, context: Any) -> Any:
        content = store.load(*self._entry(signature, context.codegen()))
        if content is None:
            return None
        # Numba's own cache would first import all that only the compiler needs.
        runtime: Any = nrt.rtsys
        runtime.initialize(context)
        result: Any = CompileResult
        return result._rebuild(context, *pickle.loads(content))

    def save_overload(self, signature: Any, result: Any) -> None:
        if not result.library.has_dynamic_globals:  # Those are addresses in this process.
            content = dumps(result._reduce())  # type: ignore[no-untyped-call]
            store.save(*self._entry(signature, result.codegen), content)

    def _entry(self, signature: Any, codegen: Any) -> tuple[Path, str]:
        # The name leaves out the code, so that an edited kernel replaces its old entry.
        arguments = list(map(_describe, signature))
        slot = short_hash(self.source.identity, arguments, self.environment, codegen.magic_tuple())
        name = self.source.function.__name__.strip("<>")
        return self.folder / f"{name}-{slot}{store.SUFFIX}", slot + self.source.digest


def _describe(kind: Any) -> object:
    """Numba's name for a named tuple omits its module and the order of its fields."""
    if not hasattr(kind, "types"):  # Only tuples have those.
        return str(kind)
    named = getattr(kind, "instance_class", tuple)
    fields = getattr(named, "_fields", ())
    return named.__module__, named.__qualname__, fields, list(map(_describe, kind.types))
