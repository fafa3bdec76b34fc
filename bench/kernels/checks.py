"""Judges each matrix of an answer by scaled residuals, after LAPACK's own test programs.

A check takes the array library, the unit roundoff of the type under test, and the operands and
outputs by their names in the API, all in double precision. It returns ratios, one number per
matrix each, that a backward stable method keeps near 1. Norms are 1-norms.
"""

from __future__ import annotations

import math
from typing import Any, TypeAlias

from bench.kernels.arrays import Array, adjoint, identity

Ratios: TypeAlias = dict[str, Array]


def solve(xp: Any, eps: float, a: Array, b: Array, x: Array) -> Ratios:
    return {"b - Ax": _norm(xp, b - a @ x) / (_norm(xp, a) * _norm(xp, x) * eps)}


def inv(xp: Any, eps: float, a: Array, inverse: Array) -> Ratios:
    # A stable method bounds one of the two residuals: getri the left, solving AX = I the right.
    n = a.shape[-1]
    one = identity(xp, n, a)
    residual = xp.minimum(_norm(xp, one - inverse @ a), _norm(xp, one - a @ inverse))
    return {"I - XA or I - AX": residual / (n * _norm(xp, a) * _norm(xp, inverse) * eps)}


def cholesky(xp: Any, eps: float, a: Array, factor: Array) -> Ratios:
    n = a.shape[-1]
    return {
        "A - LL^H": _norm(xp, a - factor @ adjoint(factor)) / (n * _norm(xp, a) * eps),
        "L is lower triangular": _require(xp, _norm(xp, xp.triu(factor, 1)) == 0),
    }


def cholesky_solve(xp: Any, eps: float, factor: Array, b: Array, x: Array) -> Ratios:
    return solve(xp, eps, factor @ adjoint(factor), b, x)


def lu_factor(xp: Any, eps: float, a: Array, lu: Array, pivots: Array) -> Ratios:
    batch, m, n = a.shape
    k = min(m, n)
    steps = xp.arange(k, device=a.device)
    valid = (pivots > steps) & (pivots <= m)
    # An invalid pivot fails its own ratio. As an index it would fault the GPU.
    exchanged = xp.where(valid, xp.asarray(pivots, dtype=steps.dtype) - 1, steps)
    matrices = xp.arange(batch, device=a.device)
    order = xp.tile(xp.arange(m, device=a.device), (batch, 1))
    for step in range(k):
        here, there = order[matrices, steps[step]], order[matrices, exchanged[:, step]]
        order[matrices, exchanged[:, step]] = here
        order[:, step] = there
    lower = xp.tril(lu[..., :k], -1) + identity(xp, m, a)[:, :k]
    residual = a[matrices[:, None], order] - lower @ xp.triu(lu[:, :k])
    return {
        "PA - LU": _norm(xp, residual) / (n * _norm(xp, a) * eps),
        "pivots are in range": _require(xp, valid.all(-1)),
    }


def qr(xp: Any, eps: float, a: Array, q: Array, r: Array) -> Ratios:
    m = a.shape[-2]
    return {
        "A - QR": _norm(xp, a - q @ r) / (m * _norm(xp, a) * eps),
        "I - Q^H Q": _orthogonality(xp, q) / (m * eps),
        "R is upper triangular": _require(xp, _norm(xp, xp.tril(r, -1)) == 0),
    }


def lstsq(
    xp: Any, eps: float, a: Array, b: Array, x: Array, residuals: Array = None, rank: Array = None
) -> Ratios:
    """For `a` of full rank. Not every peer returns `residuals` and `rank`."""
    m, n = a.shape[-2:]
    error = b - a @ x
    if m <= n:
        ratios = {"b - Ax": _norm(xp, error) / (n * _norm(xp, a) * _norm(xp, x) * eps)}
    else:
        # Stricter than LAPACK's ratio, which x = 0 passes in single precision at 1024 x 512.
        size = _norm(xp, a) * (_norm(xp, b) + _norm(xp, a) * _norm(xp, x))
        ratios = {"A^H r": _norm(xp, adjoint(a) @ error) / (size * eps)}
    if residuals is not None:
        miss = xp.amax(abs(residuals - (abs(error) ** 2).sum(-2)), -1)
        scale = (abs(b) * (abs(b) + abs(a) @ abs(x))).sum((-2, -1))
        ratios["residuals"] = miss / (scale * max(m, n) * eps)
    if rank is not None:
        ratios["rank is full"] = _require(xp, rank == min(m, n))
    return ratios


def eigh(xp: Any, eps: float, a: Array, eigenvalues: Array, eigenvectors: Array) -> Ratios:
    rounding = a.shape[-1] * 2 * eps
    product = (eigenvectors * eigenvalues[:, None, :]) @ adjoint(eigenvectors)
    return {
        "A - VWV^H": _norm(xp, a - product) / (_norm(xp, a) * rounding),
        "I - V^H V": _orthogonality(xp, eigenvectors) / rounding,
        "W ascends": _require(xp, (eigenvalues[:, 1:] >= eigenvalues[:, :-1]).all(-1)),
    }


def generalized_eigh(
    xp: Any, eps: float, a: Array, b: Array, eigenvalues: Array, eigenvectors: Array
) -> Ratios:
    """For a `b` that is well conditioned."""
    n = a.shape[-1]
    rounding = n * 2 * eps
    bv = b @ eigenvectors
    residual = a @ eigenvectors - bv * eigenvalues[:, None, :]
    return {
        "AV - BVW": _norm(xp, residual) / (_norm(xp, a) * _norm(xp, eigenvectors) * rounding),
        "I - V^H BV": _norm(xp, identity(xp, n, a) - adjoint(eigenvectors) @ bv)
        / (_norm(xp, b) * rounding),
        "W ascends": _require(xp, (eigenvalues[:, 1:] >= eigenvalues[:, :-1]).all(-1)),
    }


def svd(xp: Any, eps: float, a: Array, u: Array, s: Array, vh: Array) -> Ratios:
    m, n = a.shape[-2:]
    ulp = 2 * eps
    return {
        "A - USV^H": _norm(xp, a - (u * s[:, None, :]) @ vh) / (max(m, n) * _norm(xp, a) * ulp),
        "I - U^H U": _orthogonality(xp, u) / (m * ulp),
        "I - V^H V": _orthogonality(xp, adjoint(vh)) / (n * ulp),
        "S descends to 0 or more": _require(xp, (s[:, 1:] <= s[:, :-1]).all(-1) & (s[:, -1] >= 0)),
    }


def eig(xp: Any, eps: float, a: Array, eigenvalues: Array, eigenvectors: Array) -> Ratios:
    n = a.shape[-1]
    ulp = 2 * eps
    a = xp.asarray(a, dtype=xp.complex128)
    residual = a @ eigenvectors - eigenvectors * eigenvalues[:, None, :]
    lengths = (abs(eigenvectors) ** 2).sum(-2) ** 0.5
    # One true eigenpair, given twice in place of another, passes the other two ratios.
    trace = abs(eigenvalues.sum(-1) - a.diagonal(0, -2, -1).sum(-1))
    return {
        "AV - VW": _norm(xp, residual) / (_norm(xp, a) * _norm(xp, eigenvectors) * ulp),
        "columns of length 1": xp.amax(abs(lengths - 1), -1) / ulp,
        "W sums to the trace": trace / (n * _norm(xp, a) * ulp),
    }


def matmul(xp: Any, eps: float, a: Array, b: Array, product: Array) -> Ratios:
    return {"C - AB": _norm(xp, product - a @ b) / (_norm(xp, abs(a) @ abs(b)) * eps)}


def expm(xp: Any, eps: float, a: Array, exponential: Array) -> Ratios:
    """Beside Taylor's series in double precision, for a matrix that is near to normal."""
    n, norms = a.shape[-1], _norm(xp, a)
    squarings = max(math.frexp(float(xp.amax(norms)))[1], 0)
    expected = one = identity(xp, n, a)
    for degree in range(19, 0, -1):
        expected = one + a @ expected / (degree * 2**squarings)
    for _ in range(squarings):
        expected = expected @ expected
    scale = n * (1 + xp.amax(norms)) * _norm(xp, expected) * eps
    return {"X - exp(A)": _norm(xp, exponential - expected) / scale}


def powh(xp: Any, eps: float, a: Array, power: Array) -> Ratios:
    """Of the inverse square root, for an `a` that is well conditioned."""
    n, size = a.shape[-1], _norm(xp, power)
    error = _norm(xp, identity(xp, n, a) - power @ a @ power)
    return {
        "I - XAX": error / (n * _norm(xp, a) * size**2 * 2 * eps),
        "X - X^H": _norm(xp, power - adjoint(power)) / (n * size * 2 * eps),
    }


def polar(xp: Any, eps: float, a: Array, u: Array, p: Array) -> Ratios:
    rounding = a.shape[-1] * 2 * eps
    return {
        "A - UP": _norm(xp, a - u @ p) / (_norm(xp, a) * rounding),
        "I - U^H U": _orthogonality(xp, u) / rounding,
        "P - P^H": _norm(xp, p - adjoint(p)) / (_norm(xp, a) * rounding),
        "P has no negative diagonal": _require(xp, (p.diagonal(0, -2, -1).real >= 0).all(-1)),
    }


def ldl_factor(xp: Any, eps: float, a: Array, ld: Array, pivots: Array) -> Ratios:
    batch, n, _ = a.shape
    steps, matrices = xp.arange(n, device=a.device), xp.arange(batch, device=a.device)
    starts_pair = (pivots < 0) & ((pivots < 0).cumsum(-1) % 2 == 1)
    partners = xp.where(starts_pair, steps, xp.asarray(abs(pivots), dtype=steps.dtype) - 1)
    valid = (partners >= steps) & (partners < n)
    partners = xp.where(valid, partners, steps)
    below = ld * ((steps[:, None] == steps + 1) & starts_pair[:, None, :])
    d = ld * identity(xp, n, a) + below + adjoint(below)
    lower, order = xp.tril(ld, -1) - below, xp.tile(steps, (batch, 1))
    # With each exchange applied to the columns of earlier blocks too, L is one triangle.
    for step in range(n):
        here, there = (matrices, steps[step]), (matrices, partners[:, step])
        order[here], order[there] = order[there], order[here]
        is_earlier = steps + starts_pair < step
        own, other = lower[here], lower[there]
        lower[here], lower[there] = (
            xp.where(is_earlier, other, own),
            xp.where(is_earlier, own, other),
        )
    lower = lower + identity(xp, n, a)
    permuted = a[matrices[:, None, None], order[:, :, None], order[:, None, :]]
    error = _norm(xp, permuted - lower @ d @ adjoint(lower))
    return {
        "PAP^T - LDL^H": error / (n * _norm(xp, a) * eps),
        "pivots are in range": _require(xp, valid.all(-1)),
    }


def pivoted_qr(xp: Any, eps: float, a: Array, q: Array, r: Array, permutation: Array) -> Ratios:
    # As a matrix, since an invalid index would fault the GPU.
    chosen = xp.arange(a.shape[-1], device=a.device)[:, None] == permutation[:, None, :]
    diagonal = abs(r.diagonal(0, -2, -1))
    slack = diagonal[:, :1] * eps**0.5  # LAPACK's updates of the lengths lose half their digits.
    return qr(xp, eps, a @ xp.asarray(chosen, dtype=a.dtype), q, r) | {
        "each column is taken once": _require(xp, (chosen.sum(-1) == 1).all(-1)),
        "R descends": _require(xp, (diagonal[:, 1:] <= diagonal[:, :-1] + slack).all(-1)),
    }


def solve_with_condition(xp: Any, eps: float, a: Array, b: Array, x: Array, rcond: Array) -> Ratios:
    share = rcond * _norm(xp, a) * _norm(xp, xp.linalg.inv(a))
    is_near = (share > 0.1) & (share < 10)
    return solve(xp, eps, a, b, x) | {"rcond is within 10 times": _require(xp, is_near)}


def _norm(xp: Any, matrices: Array) -> Array:
    return xp.amax(abs(matrices).sum(-2), -1)


def _orthogonality(xp: Any, columns: Array) -> Array:
    return _norm(xp, identity(xp, columns.shape[-1], columns) - adjoint(columns) @ columns)


def _require(xp: Any, holds: Array) -> Array:
    """A ratio for a property that admits no rounding."""
    return xp.where(holds, 0.0, math.inf)
