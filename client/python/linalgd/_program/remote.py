"""Operands whose elements NumPy cannot reach: they are on the server, or on a GPU."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, Generic, TypeVar

import numpy as np

if TYPE_CHECKING:
    from typing_extensions import Self

Source = TypeVar("Source")

# An array of this type takes no memory, whatever its shape.
_NOTHING = np.dtype([])


class Remote(Generic[Source]):
    """A view of such a tensor. All views of one tensor have the same `source`."""

    __slots__ = ("_dtype", "_shape", "_source")

    def __init__(self, source: Source, shape: tuple[int, ...], dtype: np.dtype[Any]) -> None:
        self._source = source
        self._shape = shape
        self._dtype = dtype

    def __repr__(self) -> str:
        return f"{type(self).__name__}(shape={self._shape}, dtype={self._dtype})"

    @property
    def shape(self) -> tuple[int, ...]:
        return self._shape

    @property
    def dtype(self) -> np.dtype[Any]:
        return self._dtype

    @property
    def ndim(self) -> int:
        return len(self._shape)

    @property
    def size(self) -> int:
        return math.prod(self._shape)

    @property
    def nbytes(self) -> int:
        return self.size * self._dtype.itemsize

    def reshape(self, shape: int | Sequence[int], /, *more: int) -> Self:
        """The same elements in another shape, as ndarray.reshape. Nothing is sent or copied."""
        wanted: Any = (shape, *more) if more else shape
        reshaped = np.empty(self._shape, _NOTHING).reshape(wanted)
        return type(self)(self._source, reshaped.shape, self._dtype)
