"""LAPACK's tests: scaled backward errors in the 1-norm, under LAPACK's thresholds.

Each matrix of a batch is judged by its own norm. Residuals are formed in double precision.
"""

import numpy as np

from support.arrays import adjoint, widen

LINEAR, EIGH, SVD, EIG, MATMUL = 30, 60, 50, 20, 16


def ulp(a):
    return float(np.finfo(a.dtype).eps)


def eps(a):
    return ulp(a) / 2


def column_norms(a):
    return np.einsum("...ij->...j", np.abs(a), dtype=np.float64)


def norm(a):
    return column_norms(a).max(axis=-1, initial=0)


def assert_ratio(what, error, scale, threshold):
    """`error` is at most `threshold` times `scale`, and finite, everywhere."""
    error, scale = np.broadcast_arrays(error, scale)
    bad = ~(np.isfinite(error) & (error <= threshold * scale))
    if bad.any():
        first = tuple(np.argwhere(bad)[0].tolist())
        raise AssertionError(
            f"{what}: {bad.sum()} of {bad.size} ratios are over {threshold}; the first, at "
            f"{first}, is {error[first]:.3g} / {scale[first]:.3g}"
        )


def check_solve(a, x, b):
    residual = widen(a) @ widen(x)
    residual -= b
    scale = norm(a)[..., None] * column_norms(x) * eps(x)
    assert_ratio("b - a x", column_norms(residual), scale, LINEAR)


def check_inverse(a, inverse):
    n = a.shape[-1]
    error = norm(np.eye(n) - widen(inverse) @ widen(a))
    assert_ratio("I - inverse a", error, n * norm(a) * norm(inverse) * eps(inverse), LINEAR)


def check_cholesky(a, factor, upper=False):
    lower = widen(adjoint(factor) if upper else factor)
    assert not np.triu(lower, 1).any()
    error = norm(lower @ adjoint(lower) - a)
    assert_ratio("L Lᴴ - a", error, a.shape[-1] * norm(a) * eps(factor), LINEAR)


def check_lu(a, lu, pivots):
    m, n = a.shape[-2:]
    k = min(m, n)
    assert np.all((np.arange(1, k + 1) <= pivots) & (pivots <= m))
    permuted = a.copy()
    for index in np.ndindex(a.shape[:-2]):
        for row, other in enumerate(pivots[index] - 1):
            permuted[index][[row, other]] = permuted[index][[other, row]]
    lower, upper = np.tril(widen(lu), -1)[..., :k] + np.eye(m, k), np.triu(lu)[..., :k, :]
    assert_ratio("L U - P a", norm(lower @ upper - permuted), n * norm(a) * eps(lu), LINEAR)


def check_orthonormal(name, q, unit, threshold):
    """The columns of `q`, to within `threshold` times `unit` for each row."""
    wide = widen(q)
    error = norm(np.eye(q.shape[-1]) - adjoint(wide) @ wide)
    assert_ratio(f"I - {name}ᴴ {name}", error, q.shape[-2] * unit, threshold)


def check_qr(a, q, r):
    assert not np.tril(r, -1).any()
    assert_ratio("Q R - a", norm(widen(q) @ r - a), a.shape[-2] * norm(a) * eps(q), LINEAR)
    check_orthonormal("Q", q, eps(q), LINEAR)


def check_eigh(a, w, v):
    assert np.all(np.diff(w) >= 0)
    wide = widen(v)
    error = norm((wide * w[..., None, :]) @ adjoint(wide) - a)
    assert_ratio("V W Vᴴ - a", error, a.shape[-1] * norm(a) * ulp(v), EIGH)
    check_orthonormal("V", v, ulp(v), EIGH)


def check_eig(a, w, v):
    wide = widen(v)
    error = norm(a @ wide - wide * w[..., None, :])
    assert_ratio("a V - V W", error, norm(a) * norm(v) * ulp(v), EIG)
    assert_ratio("|v| - 1", abs(np.linalg.norm(wide, axis=-2) - 1), ulp(v), EIG)


def check_svd(a, u, s, vh):
    assert np.all(s >= 0)
    assert np.all(np.diff(s) <= 0)
    k = s.shape[-1]
    error = norm((widen(u[..., :k]) * s[..., None, :]) @ vh[..., :k, :] - a)
    assert_ratio("U S Vh - a", error, max(a.shape[-2:]) * norm(a) * ulp(s), SVD)
    check_orthonormal("U", u, ulp(s), SVD)
    check_orthonormal("V", adjoint(vh), ulp(s), SVD)


def check_matmul(a, b, product):
    a, b = widen(a), widen(b)
    assert_ratio("a b", abs(a @ b - product), abs(a) @ abs(b) * eps(product), MATMUL)
