"""What the library of a caller's array does for us on its GPU. None is ever imported here."""

from __future__ import annotations

import contextlib
import sys
from typing import Any

import numpy as np

from linalgd._cuda.driver import Gpu
from linalgd._cuda.memory import DeviceArray

DType = np.dtype[Any]


class Library:
    """One that only speaks DLPack. What it cannot do on the GPU is done on the host."""

    can_copy = False
    # Whether adopt() may come before the elements have been written.
    adopts_unread = True

    def __init__(self, module: Any = None) -> None:
        self.module = module

    def using(self, ordinal: int) -> contextlib.AbstractContextManager[object]:
        """Makes that GPU the library's current one. The next five need that."""
        return contextlib.nullcontext()

    def settle(self, array: Any) -> Any:
        """An equal array that DLPack can describe, in a type that NumPy has."""
        return array

    def export(self, array: Any, gpu: Gpu) -> object:
        """A DLPack capsule. The GPU's own stream then waits for what the library has queued."""
        return array.__dlpack__(stream=gpu.stream)

    def dense(self, array: Any, dtype: DType) -> Any:
        """In this type and in row-major order, as far as it can."""
        return array

    def copy(self, array: Any) -> Any:
        """In the library's own memory, if it `can_copy`."""
        return array

    def adopt(self, array: DeviceArray) -> Any:
        """As the library's own kind of array, without a copy."""
        return array

    def free_cache(self) -> None:
        """Gives the memory that it keeps for later back to the driver."""


class _Torch(Library):
    can_copy = True

    def using(self, ordinal: int) -> Any:
        return self.module.cuda.device(ordinal)

    def settle(self, array: Any) -> Any:
        if array.requires_grad or array.is_conj() or array.is_neg():
            array = array.detach().resolve_conj().resolve_neg()
        return array.float() if array.dtype == self.module.bfloat16 else array

    def export(self, array: Any, gpu: Gpu) -> object:
        torch = self.module
        if type(array) is not torch.Tensor or array.layout != torch.strided:
            return super().export(array, gpu)
        # Its own __dlpack__ makes two streams' objects and an event for this, each time.
        gpu.follow(torch.cuda.current_stream(gpu.ordinal).cuda_stream)
        return torch.utils.dlpack.to_dlpack(array)

    def dense(self, array: Any, dtype: DType) -> Any:
        return array.contiguous().to(getattr(self.module, dtype.name))

    def copy(self, array: Any) -> Any:
        return array.clone()

    def adopt(self, array: DeviceArray) -> Any:
        return self.module.from_dlpack(array)

    def free_cache(self) -> None:
        self.module.cuda.empty_cache()


class _Cupy(Library):
    can_copy = True

    def using(self, ordinal: int) -> Any:
        return self.module.cuda.Device(ordinal)

    def settle(self, array: Any) -> Any:
        return array.astype("float32") if array.dtype.name == "bfloat16" else array

    def dense(self, array: Any, dtype: DType) -> Any:
        return array.astype(dtype, order="C", copy=False)

    def copy(self, array: Any) -> Any:
        return array.copy()

    def adopt(self, array: DeviceArray) -> Any:
        return self.module.from_dlpack(array)

    def free_cache(self) -> None:
        self.module.get_default_memory_pool().free_all_blocks()


class _Jax(Library):
    can_copy = True
    adopts_unread = False  # It may copy.

    def settle(self, array: Any) -> Any:
        return array.astype("float32") if array.dtype.name == "bfloat16" else array

    def dense(self, array: Any, dtype: DType) -> Any:
        # Unless 64-bit types are enabled, JAX has none to convert to.
        has_type = self.module.dtypes.canonicalize_dtype(dtype) == dtype
        return array.astype(dtype) if has_type else array

    def copy(self, array: Any) -> Any:
        return array.copy().block_until_ready()

    def adopt(self, array: DeviceArray) -> Any:
        return self.module.numpy.from_dlpack(array)


_KNOWN = (("torch", "Tensor", _Torch), ("cupy", "ndarray", _Cupy), ("jax", "Array", _Jax))


def library_of(array: object) -> Library:
    for name, kind, library in _KNOWN:
        if (module := sys.modules.get(name)) and isinstance(array, getattr(module, kind, ())):
            return library(module)
    return Library()
