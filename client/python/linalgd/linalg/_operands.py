"""NumPy's rules for the shapes, types and classes of operands and results."""

from __future__ import annotations

from typing import Any

import numpy as np
from numpy.linalg import LinAlgError
from numpy.typing import ArrayLike

from linalgd.results import Array

SERVED_TYPES = (np.float32, np.float64, np.complex64, np.complex128)


def matrices(value: ArrayLike) -> Array:
    a = np.asarray(value)
    if a.ndim < 2:
        raise LinAlgError(f"expected a matrix or a stack of them, but the shape is {a.shape}")
    return a


def squares(value: ArrayLike) -> Array:
    a = matrices(value)
    if a.shape[-2] != a.shape[-1]:
        raise LinAlgError(f"the last two axes must be square, but the shape is {a.shape}")
    return a


def one_matrix(a: Array) -> Array:
    if a.ndim != 2:
        raise LinAlgError(f"expected one matrix, but the shape is {a.shape}")
    return a


def widened(a: Array) -> Array:
    """`a` in double precision, in which NumPy factors every matrix."""
    if a.dtype.kind not in "biu" and a.dtype.type not in SERVED_TYPES:
        raise TypeError(f"a matrix of {a.dtype} cannot be factored")
    return a.astype(np.complex128 if a.dtype.kind == "c" else np.float64, copy=False)


def narrowed(result: Any, *operands: Array) -> Any:
    """`result`, rounded to single precision if all the operands have that."""
    if any(operand.dtype.type not in (np.float32, np.complex64) for operand in operands):
        return result
    return result.astype(np.complex64 if result.dtype.kind == "c" else np.float32)


def wrapped(result: Array, operand: object) -> Any:
    """`result` in the class of the caller's `operand`, such as numpy.matrix."""
    wrap = getattr(operand, "__array_wrap__", None)
    return result if wrap is None or type(operand) is np.ndarray else wrap(result)


def adjoint(a: Array) -> Array:
    return a.conj().swapaxes(-1, -2)
