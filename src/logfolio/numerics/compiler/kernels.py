"""Numba kernels that compile when first used and never load a stale cache."""

from collections.abc import Callable, Iterable
from functools import cached_property
from operator import attrgetter
from types import FunctionType
from typing import Any, cast

from logfolio.numerics.compiler.source import Source


class Kernel(Source):
    """A function for Numba, which is itself imported only on the first call.

    Kernels allocate nothing: their callers own all arrays. That lets Numba leave out
    reference counting, which would cost more than a small step's arithmetic. One that
    `allocates` counts references and is never cached on disk, and so it is with its callers.
    Two arrays that one loop uses may be the same or apart, but never overlap at an offset.
    `fastmath` names the liberties that LLVM may take with its arithmetic.
    """

    def __init__(
        self,
        function: Callable[..., Any],
        *,
        fastmath: Iterable[str] = (),
        inline: bool = False,
        allocates: bool = False,
    ) -> None:
        super().__init__(cast(FunctionType, function), sorted(fastmath), inline, allocates)
        self.__doc__ = function.__doc__

    __call__: Any = property(attrgetter("compiled"))  # Unlike a method, this adds no frame.

    @cached_property
    def compiled(self) -> Any:
        """The function to call from Python."""
        from logfolio.numerics.compiler.dispatchers import entry_point

        return entry_point(self)

    def __reduce__(self) -> tuple[Any, ...]:
        # Numba pickles a closure's kernels to key its own cache, so this must not vary.
        return str, (self.digest,)


class _SteadyKernel(Kernel):
    def __init__(self, function: Callable[..., Any]) -> None:
        super().__init__(function)
        self.by_classes: dict[tuple[type, ...], Any] = {}

    def __call__(self, *arguments: Any) -> Any:
        classes = tuple(map(type, arguments))
        if (compiled := self.by_classes.get(classes)) is None:
            compiled = self.by_classes[classes] = specialised(self, *arguments)
        return compiled(*arguments)


def kernel[Function: Callable[..., Any]](function: Function) -> Function:
    """Compile `function` on first use, with its arithmetic in the order written."""
    return cast(Function, Kernel(function))


def vector_kernel[Function: Callable[..., Any]](function: Function) -> Function:
    """Like `kernel`, but sums may be reordered so that they use vector instructions."""
    # Neither flag lets the compiler assume that NaN and infinity are absent.
    return cast(Function, Kernel(function, fastmath={"reassoc", "contract"}))


def inline_kernel[Function: Callable[..., Any]](function: Function) -> Function:
    """Like `kernel`, for one that is called every period with many arrays to hand over."""
    return cast(Function, Kernel(function, inline=True))


def steady_kernel[Function: Callable[..., Any]](function: Function) -> Function:
    """Like `kernel`, for one that Python calls every day with several named tuples.

    It is `specialised` by its arguments' classes alone, so these must settle their types.
    """
    return cast(Function, _SteadyKernel(function))


def specialised[Function: Callable[..., Any]](function: Function, *arguments: Any) -> Function:
    """`function` for arguments of exactly these types, which Numba then no longer checks.

    That check costs more than a period's arithmetic. An array's type is its dtype, its number
    of axes, its layout and whether it can be written, but not its size. Ask again, which is
    cheap, whenever one of those may have changed. Plain Python is returned as it is.
    """
    compiled = function.compiled if isinstance(function, Kernel) else function
    if hasattr(compiled, "unchecked_for"):
        return cast(Function, compiled.unchecked_for(arguments))
    return cast(Function, compiled)
