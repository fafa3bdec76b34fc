"""Reads a caller's value as a NumPy array, without a copy where there is a way."""

from __future__ import annotations

import sys
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import ArrayLike

from linalgd._cuda import operand as cuda
from linalgd._program.remote import Remote
from linalgd.results import Array

Value: TypeAlias = "ArrayLike | Remote[Any]"
"""What a caller may give as an operand."""

# PyTorch refuses to export a tensor that needs a gradient, or whose conjugation or negation is
# pending. These methods cost nothing on any other.
_SETTLING = ("detach", "resolve_conj", "resolve_neg")
# The most axes that NumPy allows.
_DEEPEST_LIST = 64


def as_operand(name: str, value: Value) -> Array | Remote[Any]:
    if type(value) is np.ndarray or isinstance(value, Remote):
        return value
    if not cuda.is_cuda(value):
        return as_array(name, value)
    try:
        return cuda.CudaOperand.of(value)
    except (TypeError, BufferError) as error:
        raise ValueError(f"`{name}` is a CUDA array that cannot be read: {error}") from None


def as_array(name: str, value: ArrayLike) -> Array:
    if type(value) is np.ndarray:
        return value
    try:
        # What converts itself, such as a variable of netCDF, may have a mask only afterwards.
        if not _is_masked(value) and not _is_masked(array := _convert(value)):
            return np.asarray(array)
    except (TypeError, ValueError, RuntimeError, BufferError) as error:
        raise ValueError(f"`{name}` is not an array that NumPy can read: {error}") from None
    raise ValueError(
        f"`{name}` has masked entries, and the server knows no masks; choose their values with "
        "numpy.ma.filled(), or leave them out"
    )


def as_scalar(result: Array) -> Any:
    """As in NumPy, a result without axes is a scalar. Other libraries have none."""
    return result[()] if isinstance(result, np.ndarray) and not result.ndim else result


def _is_masked(value: object, depth: int = 0) -> bool:
    """Whether it is, or its lists hold, a masked array with a masked entry."""
    # NumPy loads this module on demand, and until then there is no masked array.
    if (masks := sys.modules.get("numpy.ma")) is None:
        return False
    if isinstance(value, masks.MaskedArray):
        return bool(masks.is_masked(value))
    if not isinstance(value, list | tuple):
        return False
    if depth == _DEEPEST_LIST:
        raise ValueError("its lists are nested too deeply")
    holders = (list, tuple, masks.MaskedArray)
    if not any(issubclass(kind, holders) for kind in set(map(type, value))):
        return False
    return any(_is_masked(item, depth + 1) for item in value)


def _convert(value: Any) -> Array:
    if cuda.is_cuda(value):
        return cuda.fetch(value)
    if hasattr(value, "__dlpack__"):
        for method in _SETTLING:
            if hasattr(value, method):
                value = getattr(value, method)()
        if str(getattr(value, "dtype", "")) == "torch.bfloat16":
            value = value.float()  # PyTorch cannot give it to NumPy as it is.
        if not hasattr(value, "__array__"):
            return np.from_dlpack(value)
    array: Array = np.asanyarray(value)
    return array
