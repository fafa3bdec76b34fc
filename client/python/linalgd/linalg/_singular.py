"""The SVD, and the pseudoinverse and rank that follow from it."""

from __future__ import annotations

from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from linalgd._default import default_client
from linalgd.linalg import _failures
from linalgd.linalg._eigen import eigh, eigvalsh
from linalgd.linalg._operands import adjoint, matrices, narrowed, widened, wrapped
from linalgd.linalg._products import matmul
from linalgd.results import Array, SVDResult

# NumPy's mark for an omitted argument, since `rtol=None` has a meaning of its own in pinv.
_OMITTED: Any = np._NoValue
_DEFAULT_RCOND = 1e-15


def svd(
    a: ArrayLike, full_matrices: bool = True, compute_uv: bool = True, hermitian: bool = False
) -> Any:
    """U, S and Vh, or S alone. With `hermitian`, they come from `eigh` of the lower triangle."""
    stack = matrices(a)
    if not compute_uv:
        return np.sort(abs(eigvalsh(stack)))[..., ::-1] if hermitian else svdvals(stack)
    if hermitian:
        u, s, vh = _hermitian_svd(stack)
    else:
        factors = _failures.run(
            default_client().svd,
            np.linalg.svd,
            widened(stack),
            heading=_failures.NO_SVD,
            full_matrices=bool(full_matrices),
        )
        u, s, vh = (narrowed(factor, stack) for factor in factors)
    return SVDResult(wrapped(u, a), s, wrapped(vh, a))


def svdvals(x: ArrayLike, /) -> Any:
    """The singular values of each matrix, descending."""
    stack = matrices(x)
    wide = widened(stack)
    s = _failures.run(default_client().svdvals, np.linalg.svdvals, wide, heading=_failures.NO_SVD)
    return narrowed(s, stack)


def pinv(
    a: ArrayLike,
    rcond: ArrayLike | None = None,
    hermitian: bool = False,
    *,
    rtol: ArrayLike | None = _OMITTED,
) -> Any:
    """The pseudoinverse, with singular values up to `rcond` times the largest taken for zero.

    `rcond` may differ by matrix, and is 1e-15 by default. `rtol` is another name for it, and
    `rtol=None` means the type's epsilon times the longer side.
    """
    stack = matrices(a)
    if rcond is not None and rtol is not _OMITTED:
        raise ValueError("pinv: give `rcond` or `rtol`, not both")
    if rtol is None:
        rcond = _standard_rtol(stack, stack.dtype)
    elif rcond is None:
        rcond = _DEFAULT_RCOND if rtol is _OMITTED else rtol
    cutoff = np.asarray(rcond)
    if 0 in stack.shape[-2:]:
        return wrapped(stack.swapaxes(-1, -2).copy(), a)

    if hermitian or cutoff.ndim or not 0 <= cutoff < 1:
        u, s, vh = svd(stack, full_matrices=False, hermitian=hermitian)
        counts = s > cutoff[..., None] * s[..., :1]
        reciprocals = np.divide(1, s, out=np.zeros_like(s), where=counts)
        return wrapped(matmul(adjoint(vh) * reciprocals[..., None, :], adjoint(u)), a)
    inverse = _failures.run(
        default_client().pinv,
        np.linalg.pinv,
        widened(stack),
        heading=_failures.NO_SVD,
        rcond=float(cutoff),
    )
    return wrapped(narrowed(inverse, stack), a)


def matrix_rank(
    A: ArrayLike,
    tol: ArrayLike | None = None,
    hermitian: bool = False,
    *,
    rtol: ArrayLike | None = None,
) -> Any:
    """How many singular values exceed `tol`, or else `rtol` times the largest.

    Both may differ by matrix. The default `rtol` is the type's epsilon times the longer side.
    """
    if tol is not None and rtol is not None:
        raise ValueError("matrix_rank: give `tol` or `rtol`, not both")
    stack = np.asarray(A)
    if stack.ndim < 2:
        return int(stack.any())
    s = svd(stack, compute_uv=False, hermitian=hermitian)
    if tol is None:
        rtol = _standard_rtol(stack, s.dtype) if rtol is None else rtol
        tol = np.asarray(rtol) * s.max(axis=-1, initial=0)
    return np.count_nonzero(s > np.asarray(tol)[..., None], axis=-1)


def _standard_rtol(stack: Array, dtype: np.dtype[Any]) -> Any:
    return max(stack.shape[-2:]) * np.finfo(dtype).eps


def _hermitian_svd(stack: Array) -> tuple[Array, Array, Array]:
    values, vectors = eigh(stack)
    descending = np.argsort(abs(values))[..., ::-1]
    values = np.take_along_axis(values, descending, -1)
    u = np.take_along_axis(vectors, descending[..., None, :], -1)
    return u, abs(values), adjoint(np.where(values[..., None, :] < 0, -u, u))
