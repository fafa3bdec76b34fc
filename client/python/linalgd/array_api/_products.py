"""Products of matrices, tensors and vectors."""

from __future__ import annotations

import math
import operator
from collections.abc import Sequence

from linalgd._program import irregular
from linalgd._program.remote import Remote
from linalgd.array_api import _dtypes, _matrices, _operands, _reductions, _shapes, _steps
from linalgd.array_api._array import Array
from linalgd.array_api._dtypes import FLOAT64, NUMBERS
from linalgd.array_api._elementwise import conj
from linalgd.array_api._manipulation import moveaxis, permute_dims, stack

# The most terms of an integer product that exist at once, unless the product itself has more.
_MOST_TERMS = 1 << 24


def matmul(x1: Array, x2: Array, /) -> Array:
    """Integers are multiplied exactly, which is much slower than floating numbers are."""
    x1, x2 = _operands.arrays("matmul", (x1, x2), NUMBERS)
    dtype = _dtypes.promote((x1.dtype, x2.dtype), ())
    # This has an error show the shapes that the caller gave.
    left, right = (Remote(None, x.shape, FLOAT64) for x in (x1, x2))
    irregular.matmul(left, right, "N", "N", None, 1, 1)
    if dtype.kind in "iu":
        return _integer_matmul(x1, x2)
    (a, trans_a), (b, trans_b) = _matrices.untransposed(x1), _matrices.untransposed(x2)
    (product,) = _matrices.run(
        "matmul", lambda a, b: irregular.matmul(a, b, trans_a, trans_b, None, 1, 1), (a, b)
    )
    return _steps.convert(product, dtype)


def tensordot(x1: Array, x2: Array, /, *, axes: int | Sequence[Sequence[int]] = 2) -> Array:
    x1, x2 = _operands.arrays("tensordot", (x1, x2), NUMBERS)
    if not isinstance(axes, Sequence):
        if operator.index(axes) < 0:
            raise ValueError(f"tensordot: `axes` is {axes}; expected 0 or more")
        axes = range(-axes, 0), range(axes)
    inner1, inner2 = (
        _shapes.axes("tensordot", own, x.ndim) for x, own in zip((x1, x2), axes, strict=True)
    )
    sizes = [x1.shape[axis] for axis in inner1]
    if sizes != [x2.shape[axis] for axis in inner2]:
        raise ValueError(
            f"tensordot: axes {inner1} of shape {x1.shape} do not match {inner2} of {x2.shape}"
        )
    a = permute_dims(x1, [*[axis for axis in range(x1.ndim) if axis not in inner1], *inner1])
    b = permute_dims(x2, [*inner2, *[axis for axis in range(x2.ndim) if axis not in inner2]])
    rows, columns, inner = a.shape[: a.ndim - len(sizes)], b.shape[len(sizes) :], math.prod(sizes)
    a = _steps.reshape(a, (math.prod(rows), inner))
    b = _steps.reshape(b, (inner, math.prod(columns)))
    return _steps.reshape(matmul(a, b), rows + columns)


def vecdot(x1: Array, x2: Array, /, *, axis: int = -1) -> Array:
    a, b = _vectors("vecdot", x1, x2, axis)
    return _total(conj(a) * b, -1)


def cross(x1: Array, x2: Array, /, *, axis: int = -1) -> Array:
    a, b = _vectors("cross", x1, x2, axis)
    if a.shape[-1] != 3:
        raise ValueError(f"cross: axis {axis} of shape {x1.shape} does not have size 3")
    pairs = (1, 2), (2, 0), (0, 1)
    return stack([a[..., i] * b[..., j] - a[..., j] * b[..., i] for i, j in pairs], axis=axis)


def outer(x1: Array, x2: Array, /) -> Array:
    x1, x2 = _operands.arrays("outer", (x1, x2), NUMBERS)
    if (x1.ndim, x2.ndim) != (1, 1):
        raise ValueError(f"outer: the shapes are {x1.shape} and {x2.shape}; expected vectors")
    return x1[:, None] * x2


def _vectors(name: str, x1: Array, x2: Array, axis: int) -> list[Array]:
    """Both, with `axis` as their last."""
    arrays = _operands.arrays(name, (x1, x2), NUMBERS)
    a, b = (moveaxis(x, _shapes.axis(name, axis, x.ndim), -1) for x in arrays)
    if a.shape[-1] != b.shape[-1]:
        raise ValueError(f"{name}: the shapes {x1.shape} and {x2.shape} differ on axis {axis}")
    _shapes.broadcast(name, a.shape, b.shape)
    return [a, b]


def _integer_matmul(x1: Array, x2: Array) -> Array:
    a = (x1 if x1.ndim > 1 else x1[None, :])[..., None]
    b = (x2 if x2.ndim > 1 else x2[:, None])[..., None, :, :]
    *rest, inner, columns = _shapes.broadcast("matmul", a.shape, b.shape)
    stride = max(_MOST_TERMS // max(math.prod(rest) * columns, 1), 1)
    product = _total(a[..., :stride, :] * b[..., :stride, :], -2)
    for start in range(stride, inner, stride):
        cut = slice(start, start + stride)
        product += _total(a[..., cut, :] * b[..., cut, :], -2)
    return product[..., slice(None) if x1.ndim > 1 else 0, slice(None) if x2.ndim > 1 else 0]


def _total(terms: Array, axis: int) -> Array:
    return _reductions.sum(terms, axis=axis, dtype=terms.dtype)
