"""The QR family and least squares against NumPy and SciPy, on random cases."""

import numpy as np
from numpy.testing import assert_array_equal

from support import ratios
from support.arrays import adjoint, each_dtype, real_of, widen
from support.cases import assert_matches, cases, each_matrix

pytestmark = each_dtype


def product_of_reflectors(h, tau):
    """The square Q that `h` and `tau` stand for, by LAPACK's definition."""
    m = h.shape[-2]
    vectors = np.tril(widen(h), -1) + np.eye(*h.shape[-2:])
    batch = np.broadcast_shapes(h.shape[:-2], tau.shape[:-1])
    q = np.broadcast_to(np.eye(m, dtype=vectors.dtype), (*batch, m, m))
    for i in range(tau.shape[-1]):
        v = vectors[..., i : i + 1]
        q = q - tau[..., i, None, None] * (q @ v) @ adjoint(v)
    return q


def draw_reflectors(case):
    """NumPy's reflectors, or the first few. `h` has NaN wherever it must not be read."""
    m, n = case.size(), case.size()
    h, tau = np.linalg.qr(case.normal(m, n), "raw")
    h, tau = h.swapaxes(-1, -2), tau[..., : case.pick(None, None, min(m, n) // 2)]
    stored = case.one_triangle(h, upper=False, unit_diagonal=True)
    stored[..., tau.shape[-1] :] = np.nan
    return stored, tau, product_of_reflectors(h, tau)


def test_qr(client, rng, dtype):
    for case in cases(rng, dtype):
        a, mode = case.normal(case.size(), case.size()), case.pick("reduced", "complete")
        ours = case.call(client.qr, a, mode)
        assert [(x.shape, x.dtype) for x in ours] == [
            (x.shape, x.dtype) for x in np.linalg.qr(a, mode)
        ]
        ratios.check_qr(a, ours.Q, ours.R)


def test_qr_mode_r(client, rng, dtype):
    for case in cases(rng, dtype):
        m, n = case.size(), case.size()
        a = case.conditioned(m, n) + 4 * np.eye(m, n, dtype=dtype)
        r = case.call(client.qr, a, "r")
        assert r.dtype == dtype
        # R is unique but for the sign of each row.
        assert_matches(abs(r), abs(np.linalg.qr(widen(a), "r")), real_of(dtype), m)


def test_geqrf(client, rng, dtype):
    for case in cases(rng, dtype):
        m, n = case.size(), case.size()
        a = case.normal(m, n)
        h, tau = case.call(client.geqrf, a)
        assert (h.shape, h.dtype) == (a.shape, dtype)
        assert (tau.shape, tau.dtype) == ((*a.shape[:-2], min(m, n)), dtype)
        ratios.check_qr(a, product_of_reflectors(h, tau).astype(dtype), np.triu(h))


def test_orgqr(client, rng, dtype):
    for case in cases(rng, dtype):
        h, tau, q = draw_reflectors(case)
        m, n = h.shape[-2:]
        assert_matches(case.call(client.orgqr, h, tau), q[..., : min(m, n)], dtype, m)


def test_ormqr(client, rng, dtype):
    for case in cases(rng, dtype):
        h, tau, q = draw_reflectors(case)
        m, r, left, is_adjoint = q.shape[-1], case.size(), case.flag(), case.flag()
        c = case.normal(m, r) if left else case.normal(r, m)
        product = case.call(client.ormqr, h, tau, c, left, is_adjoint)
        q = adjoint(q) if is_adjoint else q
        assert_matches(product, q @ c if left else c @ q, dtype, m)


def draw_any_rank(case):
    """A matrix, its rank, and an `rcond` that finds it."""
    m, n = case.size(), case.size()
    rank = case.pick(min(m, n), min(m, n), min(m, n) // 2)
    # Rounding can leave a small matrix's zero singular values above the default.
    rcond = case.pick(None, 1e-3) if rank == min(m, n) or max(m, n) > 8 else 1e-3
    return case.conditioned(m, n, rank=rank), rank, rcond


def test_pinv(client, rng, dtype):
    for case in cases(rng, dtype):
        a, _, rcond = draw_any_rank(case)
        reference = np.linalg.pinv(widen(a), 1e-3)
        assert_matches(case.call(client.pinv, a, rcond), reference, dtype, max(a.shape[-2:]))


def test_lstsq(client, rng, dtype):
    for case in cases(rng, dtype):
        a, rank, rcond = draw_any_rank(case)
        m, n = a.shape[-2:]
        b, sent, vector, index = case.right_hand_side(m)
        ours = case.call(client.lstsq, a, sent, rcond, vector=vector)

        x = each_matrix(lambda a, b: np.linalg.lstsq(a, b, 1e-3)[0], (n, b.shape[-1]), a, b)
        residuals = np.sum(abs(b - a @ x) ** 2, axis=-2)
        assert (ours.x.shape, ours.x.dtype) == (x[index].shape, dtype)
        assert (ours.residuals.shape, ours.residuals.dtype) == (
            residuals[index].shape,
            real_of(dtype),
        )
        assert_array_equal(ours.rank, np.full(x.shape[:-2], rank, np.int32), strict=True)
        # Both errors scale with b, since x and the residual can each be far smaller.
        size = np.linalg.norm(widen(b), axis=-2)
        unit = max(m, n) * ratios.ulp(a)
        error = abs(ours.x - x[index])
        ratios.assert_ratio("x", error, unit * size[..., None, :][index], ratios.LINEAR)
        error = abs(ours.residuals - residuals[index])
        ratios.assert_ratio("residuals", error, unit * size[index] ** 2, ratios.LINEAR)
