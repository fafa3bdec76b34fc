"""Reads a caller's value as a NumPy array, without a copy where there is a way."""

from __future__ import annotations

from typing import Any, TypeAlias

import numpy as np
from numpy.typing import ArrayLike

from linalgd._core.remote import Remote
from linalgd.results import Array

Value: TypeAlias = "ArrayLike | Remote[Any]"
"""What a caller may give as an operand."""

# PyTorch refuses to export a tensor that needs a gradient, or whose conjugation or negation is
# pending. These methods cost nothing on any other.
_SETTLING = ("detach", "resolve_conj", "resolve_neg")


def as_operand(name: str, value: Value) -> Array | Remote[Any]:
    return value if isinstance(value, Remote) else as_array(name, value)


def as_array(name: str, value: ArrayLike) -> Array:
    if type(value) is np.ndarray:
        return value
    try:
        return _convert(value)
    except (TypeError, ValueError, RuntimeError, BufferError) as error:
        raise ValueError(f"`{name}` is not an array that NumPy can read: {error}") from None


def _convert(value: Any) -> Array:
    if hasattr(value, "__dlpack__"):
        for method in _SETTLING:
            if hasattr(value, method):
                value = getattr(value, method)()
        if not hasattr(value, "__array__"):
            return np.from_dlpack(value)
    return np.asarray(value)
