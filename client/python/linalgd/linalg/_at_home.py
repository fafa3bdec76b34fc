"""The functions that cost no more than reading their operands or writing their result.

Sending those would take longer, so NumPy runs them. Each is looked up when it is called, because
the rest of the client also works with NumPy 1.26, which lacks them.
"""

from __future__ import annotations

from typing import Any

import numpy as np


def cross(x1: Any, x2: Any, /, *, axis: int = -1) -> Any:
    """The cross products of the vectors of length 3 along `axis`."""
    return np.linalg.cross(x1, x2, axis=axis)


def diagonal(x: Any, /, *, offset: int = 0) -> Any:
    """The diagonal of each matrix that is `offset` above the main one."""
    return np.linalg.diagonal(x, offset=offset)


def matrix_transpose(x: Any, /) -> Any:
    """Exchanges the last two axes."""
    return np.linalg.matrix_transpose(x)


def outer(x1: Any, x2: Any, /) -> Any:
    """The product of a column and a row, both given as vectors."""
    return np.linalg.outer(x1, x2)


def trace(x: Any, /, *, offset: int = 0, dtype: Any = None) -> Any:
    """The sum of what `diagonal` returns."""
    return np.linalg.trace(x, offset=offset, dtype=dtype)


def vecdot(x1: Any, x2: Any, /, *, axis: int = -1) -> Any:
    """The inner products of the vectors along `axis`, with `x1` conjugated."""
    return np.linalg.vecdot(x1, x2, axis=axis)  # type: ignore[call-overload]


def vector_norm(x: Any, /, *, axis: Any = None, keepdims: bool = False, ord: Any = 2) -> Any:
    """The norm of the entries along `axis`, which may be several axes or, by default, all."""
    return np.linalg.vector_norm(x, axis=axis, keepdims=keepdims, ord=ord)
