"""Memory on a GPU that another process can map, and the arrays that lie in it."""

from __future__ import annotations

import contextlib
import functools
import os
import weakref
from collections.abc import Sequence
from typing import Any, NoReturn

import numpy as np

from linalgd._cuda import dlpack
from linalgd._cuda.driver import PAGE_BYTES, Allocation, Gpu

# An array of this type takes no memory, whatever its shape.
_NOTHING = np.dtype([])

_by_address: weakref.WeakValueDictionary[int, DeviceMemory] = weakref.WeakValueDictionary()


def in_pages(size: int) -> int:
    return max(-(-size // PAGE_BYTES), 1) * PAGE_BYTES


class DeviceMemory:
    """It is no block of a library's allocator, so a worker that maps it sees nothing else."""

    def __init__(self, gpu: Gpu, size: int) -> None:
        self.gpu, self.size = gpu, in_pages(size)
        allocation = gpu.allocate(self.size)
        self.address, self.file = allocation.address, allocation.file
        self.free = weakref.finalize(self, _free, gpu, allocation, os.getpid())
        self.free.atexit = False  # The driver may have gone by then.
        if self.file is not None:
            os.set_inheritable(self.file, False)
            _watch_forks()
            _by_address[self.address] = self


def home_of(address: int, size: int) -> DeviceMemory | None:
    """The memory that holds these bytes, if a server could be given it."""
    if (memory := _by_address.get(address)) is None:
        memories = (reference() for reference in _by_address.valuerefs())
        memory = next((m for m in memories if m and 0 <= address - m.address < m.size), None)
    return memory if memory and address + size <= memory.address + memory.size else None


@functools.cache
def _watch_forks() -> None:
    """A forked child, such as a data loader, would keep the memory alive by its descriptors."""

    def in_child() -> None:
        for memory in list(_by_address.values()):
            memory.free()
            memory.file = None
        _by_address.clear()

    os.register_at_fork(after_in_child=in_child)


def _free(gpu: Gpu, allocation: Allocation, pid: int) -> None:
    if allocation.file is not None:
        os.close(allocation.file)
    # A forked child cannot use CUDA, and after a fault of this process nothing can be freed.
    if pid == os.getpid():
        with contextlib.suppress(RuntimeError):
            gpu.free(allocation)


class _Elements:
    """What NumPy needs to describe an array. It would crash if it read this one."""

    def __init__(self, array: DeviceArray) -> None:
        self._array = array
        self.__array_interface__ = {
            "version": 3,
            "shape": array.shape,
            "typestr": array.dtype.str,
            "data": (array._address, False),
        }


class DeviceArray:
    """A dense array on a GPU, from `client.empty(..., device="cuda")`.

    It has no arithmetic. `torch.from_dlpack(a)`, `cupy.from_dlpack(a)` and their like see the same
    memory, and keep it alive.
    """

    __slots__ = ("_address", "_dtype", "_gpu", "_owner", "_shape")

    def __init__(
        self, gpu: Gpu, address: int, shape: tuple[int, ...], dtype: np.dtype[Any], owner: object
    ) -> None:
        self._gpu, self._address, self._owner = gpu, address, owner
        self._shape, self._dtype = shape, dtype

    def __repr__(self) -> str:
        return f"DeviceArray(shape={self._shape}, dtype={self._dtype}, cuda:{self._gpu.ordinal})"

    @property
    def shape(self) -> tuple[int, ...]:
        return self._shape

    @property
    def dtype(self) -> np.dtype[Any]:
        return self._dtype

    def reshape(self, shape: int | Sequence[int], /) -> DeviceArray:
        """The same elements in another shape."""
        reshaped = np.empty(self._shape, _NOTHING).reshape(shape).shape
        return DeviceArray(self._gpu, self._address, reshaped, self._dtype, self._owner)

    def __dlpack_device__(self) -> tuple[int, int]:
        return dlpack.CUDA, self._gpu.ordinal

    def __dlpack__(
        self,
        *,
        stream: int | None = None,
        max_version: tuple[int, int] | None = None,
        dl_device: tuple[int, int] | None = None,
        copy: bool | None = None,
    ) -> Any:
        """The client leaves no work queued on it, so no stream has to wait."""
        if copy or (dl_device is not None and tuple(dl_device) != self.__dlpack_device__()):
            raise BufferError("a DeviceArray can only be seen where it lies, without a copy")
        return dlpack.make(_Elements(self), self._gpu.ordinal)

    def __array__(self, *args: object, **kwargs: object) -> NoReturn:
        raise TypeError("the array is on a GPU; give it to a library's from_dlpack()")

    def __reduce__(self) -> NoReturn:
        raise TypeError("the array is on a GPU, so it cannot be pickled or copied")
