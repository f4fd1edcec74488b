"""The type of every array."""

from typing import Any

from numpy.typing import NDArray

type Array = NDArray[Any]
