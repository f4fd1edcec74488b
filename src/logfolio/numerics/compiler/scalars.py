"""Named numbers that a kernel can change in place."""

from functools import cache
from typing import Any, cast

import numpy as np

from logfolio.core.arrays import Array

type Scalars = Any
"""A NumPy record."""


def scalars(**fields: Any) -> Scalars:
    """A record with these starting values, each typed as the value is."""
    layout = _layout(tuple(fields), tuple(map(type, fields.values())))
    array = np.array(tuple(fields.values()), layout)
    record = array[()]
    vars(record).update(data=memoryview(cast(Any, array)), _fields=_Fields(array))
    return record


class _Fields(dict[str, Array]):
    """A view of each field that Python has asked for."""

    def __init__(self, array: Array) -> None:
        self.array = array

    def __missing__(self, name: str) -> Array:
        return self.setdefault(name, self.array[name])


class _Record(np.record):  # type: ignore[misc]
    # NumPy's own way to a field takes a microsecond, and so does that to `data`, which Numba reads.
    data: Any = None
    __getattribute__ = np.void.__getattribute__

    def __getitem__(self, name: Any) -> Any:
        return self._fields[name][()]

    def __setitem__(self, name: Any, value: Any) -> None:
        self._fields[name][()] = value

    def __getattr__(self, name: str) -> Any:
        """A field, for kernels that run as plain Python."""
        if name not in (self.dtype.names or ()):
            raise AttributeError(name)
        return self[name]

    # NumPy's own copy of a record is no view of an array, and silently drops writes.
    def __reduce__(self) -> tuple[Any, ...]:
        return _scalars_of, ({name: self[name] for name in self.dtype.names or ()},)

    def __deepcopy__(self, memo: Any) -> Any:
        return _scalars_of(*self.__reduce__()[1])


def _scalars_of(fields: dict[str, Any]) -> Scalars:
    return scalars(**fields)


@cache
def _layout(names: tuple[str, ...], kinds: tuple[type, ...]) -> np.dtype[Any]:
    return np.dtype((_Record, list(zip(names, kinds, strict=True))), align=True)
