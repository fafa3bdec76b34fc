"""Norms, diagonals and traces."""

from __future__ import annotations

import math
import operator

from linalgd._program.call import DType
from linalgd.array_api import _dtypes, _operands, _reductions, _shapes, _steps, _views
from linalgd.array_api._array import Array
from linalgd.array_api._elementwise import sqrt, square
from linalgd.array_api._factorizations import singular_values
from linalgd.array_api._shapes import Axes


def diagonal(x: Array, /, *, offset: int = 0) -> Array:
    _shapes.check_matrices("diagonal", _operands.array("diagonal", x).shape)
    return x._viewed(_views.diagonal(x._view, operator.index(offset)))


def trace(x: Array, /, *, offset: int = 0, dtype: DType | None = None) -> Array:
    _shapes.check_matrices("trace", _operands.array("trace", x).shape)
    return _reductions.sum(diagonal(x, offset=offset), axis=-1, dtype=dtype)


def vector_norm(x: Array, /, *, axis: Axes = None, keepdims: bool = False, ord: float = 2) -> Array:
    x = _floating("vector_norm", x)
    axes = _shapes.axes("vector_norm", axis, x.ndim)
    if isinstance(ord, str):
        raise ValueError(f"vector_norm: `ord` is {ord!r}; expected a number")
    if ord == -math.inf:
        return _reductions.min(abs(x), axis=axes, keepdims=keepdims)
    if ord == math.inf and all(x.shape[each] for each in axes):
        return _reductions.max(abs(x), axis=axes, keepdims=keepdims)
    if ord == 0:
        count = _reductions.count_nonzero(x, axis=axes, keepdims=keepdims)
        return _steps.convert(count, _dtypes.real(x.dtype))
    if ord == 2:
        squares = square(abs(x) if x.dtype.kind == "c" else x)
        return sqrt(_reductions.sum(squares, axis=axes, keepdims=keepdims))
    if ord in (1, math.inf):  # The largest of no magnitudes is 0, as their sum is.
        return _reductions.sum(abs(x), axis=axes, keepdims=keepdims)
    return _reductions.sum(abs(x) ** ord, axis=axes, keepdims=keepdims) ** (1 / ord)


def matrix_norm(x: Array, /, *, keepdims: bool = False, ord: float | str = "fro") -> Array:
    x = _floating("matrix_norm", x)
    _shapes.check_matrices("matrix_norm", x.shape)
    if ord == "fro":
        norm = vector_norm(x, axis=(-2, -1))
    elif ord == "nuc":
        norm = _reductions.sum(singular_values("matrix_norm", x), axis=-1)
    elif isinstance(ord, str) or abs(ord) not in (1, 2, math.inf):
        expected = "'fro', 'nuc', or 1, 2 or inf with either sign"
        raise ValueError(f"matrix_norm: `ord` is {ord!r}; expected {expected}")
    else:
        if abs(ord) == 2:
            sizes = singular_values("matrix_norm", x)
        else:
            sizes = vector_norm(x, axis=-2 if abs(ord) == 1 else -1, ord=1)
        norm = vector_norm(sizes, axis=-1, ord=math.copysign(math.inf, ord))
    return norm[..., None, None] if keepdims else norm


def _floating(name: str, x: Array) -> Array:
    return _steps.convert(_operands.array(name, x), _dtypes.floating(x.dtype))
