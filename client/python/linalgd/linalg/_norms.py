"""Norms and condition numbers. Only those that need singular values or an inverse travel."""

from __future__ import annotations

from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from linalgd._default import default_client
from linalgd.linalg._operands import matrices, narrowed, squares, widened
from linalgd.linalg._singular import svdvals
from linalgd.results import Array


def norm(x: ArrayLike, ord: Any = None, axis: Any = None, keepdims: bool = False) -> Any:
    """The norm of the vectors along one axis, or of the matrices along a pair of axes."""
    a = np.asarray(x)
    axes = tuple(range(a.ndim)) if axis is None else axis
    if not (isinstance(axes, tuple) and len(axes) == 2 and ord in (2, -2, "nuc")):
        return np.linalg.norm(a, ord, axis, keepdims)

    s = svdvals(np.moveaxis(a, axes, (-2, -1)))
    if ord == "nuc":
        norms = s.sum(axis=-1)
    else:
        norms = s.max(axis=-1, initial=0) if ord == 2 else s.min(axis=-1)
    return np.expand_dims(norms, axes) if keepdims else norms


def matrix_norm(x: ArrayLike, /, *, keepdims: bool = False, ord: Any = "fro") -> Any:
    """The norm of each matrix."""
    return norm(x, ord, (-2, -1), keepdims)


def cond(x: ArrayLike, p: Any = None) -> Any:
    """The condition number of each matrix in the norm `p`, which is 2 by default.

    It is NaN for a matrix that holds NaN, and Inf for one that is singular.
    """
    stack = matrices(x)
    if 0 in stack.shape[-2:]:
        raise np.linalg.LinAlgError(f"cond: a matrix of shape {stack.shape[-2:]} has none")
    with np.errstate(all="ignore"):
        if p in (None, 2, -2):
            s = narrowed(_svdvals_or_nan(widened(stack)), stack)
            numbers = s[..., -1] / s[..., 0] if p == -2 else s[..., 0] / s[..., -1]
        else:
            wide = widened(squares(stack))
            inverse = default_client().inv(wide, check=False)
            size, inverse_size = (
                _svdvals_or_nan(a).sum(axis=-1) if p == "nuc" else matrix_norm(a, ord=p)
                for a in (wide, inverse)
            )
            numbers = narrowed(size * inverse_size, stack)
    if np.isnan(numbers).any():
        is_singular = np.isnan(numbers) & ~np.isnan(stack).any(axis=(-2, -1))
        numbers = np.where(is_singular, np.inf, numbers)[()]
    return numbers


def _svdvals_or_nan(stack: Array) -> Array:
    return default_client().svdvals(stack, check=False)
