"""DLPack, in the form without a version, which every library reads and writes."""

from __future__ import annotations

import ctypes
import functools
import math
from ctypes import POINTER, c_int32, c_int64, c_uint8
from typing import Any, NamedTuple

import numpy as np

CUDA = 2
# The kinds of NumPy's types, by DLPack's codes for them.
_KINDS = {0: "i", 1: "u", 2: "f", 5: "c", 6: "b"}


class _Tensor(ctypes.Structure):
    """DLTensor, with which a DLManagedTensor begins."""

    _fields_ = (
        ("data", ctypes.c_void_p),
        ("device_type", c_int32),
        ("device", c_int32),
        ("rank", c_int32),
        ("code", c_uint8),
        ("bits", c_uint8),
        ("lanes", ctypes.c_uint16),
        ("shape", POINTER(c_int64)),
        ("strides", POINTER(c_int64)),
        ("byte_offset", ctypes.c_uint64),
    )


class Strided(NamedTuple):
    """Where an array's elements lie, for as long as `capsule` lives. Strides are in bytes."""

    address: int
    shape: tuple[int, ...]
    strides: tuple[int, ...]
    dtype: np.dtype[Any]
    capsule: object

    @property
    def nbytes(self) -> int:
        return math.prod(self.shape) * self.dtype.itemsize

    @property
    def is_dense(self) -> bool:
        if self.strides == (strides := _dense(self.shape, self.dtype)):
            return True
        axes = zip(self.shape, self.strides, strides, strict=True)
        return not self.nbytes or all(size == 1 or own == dense for size, own, dense in axes)


def read(capsule: object) -> Strided:
    """The capsule stays unused, and so frees its array when it dies."""
    tensor = _tensor_in(capsule)
    if tensor.code not in _KINDS or tensor.lanes != 1 or tensor.bits % 8:
        raise TypeError(f"its type has the DLPack code {tensor.code} and {tensor.bits} bits")
    dtype = np.dtype(f"{_KINDS[tensor.code]}{tensor.bits // 8}")
    shape = tuple(tensor.shape[: tensor.rank]) if tensor.rank else ()
    strides = _dense(shape, dtype)
    if tensor.rank and tensor.strides:
        strides = tuple([stride * dtype.itemsize for stride in tensor.strides[: tensor.rank]])
    return Strided((tensor.data or 0) + tensor.byte_offset, shape, strides, dtype, capsule)


def make(owner: object, ordinal: int) -> object:
    """A capsule that keeps `owner` alive, whose __array_interface__ has an address on that GPU.

    NumPy makes it, and never looks at the elements. Its deleter is safe on any thread and at exit,
    which one that is written in Python is not.
    """
    return on_gpu(np.asarray(owner).__dlpack__(), ordinal)


def on_gpu(capsule: object, ordinal: int) -> object:
    tensor = _tensor_in(capsule)
    tensor.device_type, tensor.device = CUDA, ordinal
    return capsule


def _tensor_in(capsule: object) -> _Tensor:
    return _Tensor.from_address(_pointer_getter()(capsule, b"dltensor"))


@functools.cache
def _pointer_getter() -> Any:
    signature = ctypes.PYFUNCTYPE(ctypes.c_void_p, ctypes.py_object, ctypes.c_char_p)
    return signature(("PyCapsule_GetPointer", ctypes.pythonapi))


@functools.lru_cache
def _dense(shape: tuple[int, ...], dtype: np.dtype[Any]) -> tuple[int, ...]:
    return tuple([math.prod(shape[axis + 1 :]) * dtype.itemsize for axis in range(len(shape))])
