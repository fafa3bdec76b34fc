"""Moves an array's elements into messages, converted and in row-major order, with one copy."""

from __future__ import annotations

import ctypes
import functools
import io
import sys
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from linalgd._program.call import DType
from linalgd.results import Array

# Below this size, copying costs less than the Python that would avoid it.
SMALL_BYTES = 64 << 10

# bytes(size) would write zeros, with the GIL held, that are all overwritten next.
_unwritten_bytes: Callable[[int], bytes] = bytes
if sys.implementation.name == "cpython":
    _signature = ctypes.PYFUNCTYPE(ctypes.py_object, ctypes.c_void_p, ctypes.c_ssize_t)
    _allocate = _signature(("PyBytes_FromStringAndSize", ctypes.pythonapi))
    _unwritten_bytes = functools.partial(_allocate, None)


@dataclass(slots=True)
class Elements:
    """Stands for the bytes of `array` as `dtype`, until they are written."""

    array: Array
    dtype: DType

    def __len__(self) -> int:
        return self.array.size * self.dtype.itemsize

    def write(self, buffer: memoryview) -> None:
        np.frombuffer(buffer, self.dtype).reshape(self.array.shape)[...] = self.array


def join(items: Sequence[bytes | Elements], size: int) -> bytes:
    if size < SMALL_BYTES:
        return b"".join(
            [
                item if isinstance(item, bytes) else np.asarray(item.array, item.dtype).tobytes()
                for item in items
            ]
        )
    # grpcio takes only `bytes`. A BytesIO lends its buffer for writing, and then gives it up
    # without a copy; so NumPy moves each element once, and without the GIL.
    message = io.BytesIO(_unwritten_bytes(size))
    with message.getbuffer() as buffer:
        end = 0
        for item in items:
            start, end = end, end + len(item)
            if isinstance(item, bytes):
                buffer[start:end] = item
            else:
                item.write(buffer[start:end])
    return message.getvalue()


def runs(array: Array, limit: int) -> Iterator[Array]:
    """Views of at most `limit` elements that cover the array in row-major order."""
    if array.size <= limit:
        if array.size:
            yield array
    elif rows := limit // (array.size // len(array)):
        yield from (array[start : start + rows] for start in range(0, len(array), rows))
    else:
        for row in array:
            yield from runs(row, limit)
