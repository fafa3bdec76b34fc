"""Linear systems, least squares, inverses and determinants."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from linalgd._default import default_client
from linalgd.errors import LinAlgError
from linalgd.linalg import _failures
from linalgd.linalg._operands import narrowed, one_matrix, squares, widened, wrapped
from linalgd.results import Array, SlogdetResult

_EPSILON = float(np.finfo(np.float64).eps)


def solve(a: ArrayLike, b: ArrayLike) -> Any:
    """The x of a x = b. `b` is a vector if it has one axis, and otherwise holds columns."""
    left, right = squares(a), np.asarray(b)
    wide = widened(left)
    if right.ndim == 0:
        raise ValueError("solve: `b` is a number; expected a vector or columns")
    columns, spoiled = _finite_columns(right)
    x = _failures.run(
        default_client().solve, np.linalg.solve, wide, columns, heading=_failures.SINGULAR
    )
    if spoiled.any():
        np.copyto(x, np.nan, where=spoiled)
    return wrapped(narrowed(x[..., 0] if right.ndim == 1 else x, left, right), b)


def lstsq(a: ArrayLike, b: ArrayLike, rcond: float | None = None) -> tuple[Any, Any, Any, Array]:
    """The least-squares x of least norm, its squared residuals, and a's rank and singular values.

    The residuals are empty unless `a` has full rank and more rows than columns.
    """
    left, right = one_matrix(np.asarray(a)), np.asarray(b)
    m, n = left.shape
    if right.ndim not in (1, 2) or len(right) != m:
        raise np.linalg.LinAlgError(
            f"lstsq: `b` has the shape {right.shape}; expected ({m},) or ({m}, r)"
        )
    wide = widened(left)
    columns, spoiled = _finite_columns(right)
    if rcond is None:
        rcond = _EPSILON * max(m, n)
    elif not 0 < rcond < 1:
        rcond = _EPSILON / 2  # LAPACK reads these as its unit roundoff.
    try:
        with default_client().pipeline(copy=False) as p:
            fit, values = p.fetch(p.lstsq(wide, columns, rcond)), p.fetch(p.svdvals(wide))
    except LinAlgError as error:
        raise _failures.headed(error, _failures.NO_SVD) from None

    x, residuals, rank = fit.x.array, fit.residuals.array, fit.rank.array[()]
    x[:, spoiled[0]] = residuals[spoiled[0]] = np.nan
    x = x[:, 0] if right.ndim == 1 else x
    residuals = residuals if rank == n < m else residuals[:0]
    x, residuals, s = (narrowed(output, left, right) for output in (x, residuals, values.array))
    return wrapped(x, b), wrapped(residuals, b), rank, s


def inv(a: ArrayLike) -> Any:
    """The inverse of each matrix."""
    stack = squares(a)
    wide = widened(stack)
    inverse = _failures.run(default_client().inv, np.linalg.inv, wide, heading=_failures.SINGULAR)
    return wrapped(narrowed(inverse, stack), a)


def det(a: ArrayLike) -> Any:
    """The determinant of each matrix."""
    stack = squares(a)
    return narrowed(_failures.run(default_client().det, np.linalg.det, widened(stack)), stack)


def slogdet(a: ArrayLike) -> SlogdetResult[Any]:
    """The sign of each determinant, and the logarithm of its modulus."""
    stack = squares(a)
    sign, logarithm = _failures.run(default_client().slogdet, np.linalg.slogdet, widened(stack))
    return SlogdetResult(narrowed(sign, stack), narrowed(logarithm, stack))


def tensorsolve(a: ArrayLike, b: ArrayLike, axes: Sequence[int] | None = None) -> Any:
    """The x whose product with `a`, over all axes of x, is `b`. `axes` of `a` move to its end."""
    left, right = np.asarray(a), np.asarray(b)
    order = list(range(left.ndim))
    for axis in () if axes is None else axes:
        if axis not in order:
            raise ValueError(f"tensorsolve: `axes` has {axis}, but `a` has {left.ndim} axes")
        order.sort(key=lambda other: other == axis)
    left = left.transpose(order)
    # Where `b` has as many axes as `a`, NumPy takes all of them for x.
    shape = left.shape[right.ndim - left.ndim :]
    unknowns = math.prod(shape)
    if left.size != unknowns**2:
        raise np.linalg.LinAlgError(
            f"tensorsolve: `a` of shape {left.shape} is not square for `b` of shape {right.shape}"
        )
    return wrapped(solve(left.reshape(unknowns, unknowns), right.ravel()).reshape(shape), a)


def tensorinv(a: ArrayLike, ind: int = 2) -> Any:
    """The inverse of `a` as a matrix whose rows are its first `ind` axes."""
    if ind <= 0:
        raise ValueError(f"tensorinv: `ind` is {ind}; expected at least 1")
    tensor = np.asarray(a)
    rows, columns = tensor.shape[:ind], tensor.shape[ind:]
    return inv(tensor.reshape(math.prod(columns), -1)).reshape(columns + rows)


def _finite_columns(b: Array) -> tuple[Array, Array]:
    """`b` as columns, with zeros for those that hold NaN or Inf, and a mask of those.

    The server would fail the whole system for one such column.
    """
    columns = widened(b[:, None] if b.ndim == 1 else b)
    finite = np.isfinite(columns)
    if finite.all():
        return columns, np.zeros((1, columns.shape[-1]), bool)
    spoiled = ~finite.all(axis=-2, keepdims=True)
    return np.where(spoiled, 0, columns), spoiled
