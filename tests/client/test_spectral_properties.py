"""Eigenproblems and the SVD against NumPy and SciPy, on random cases."""

import numpy as np
import scipy.linalg
from scipy.optimize import linear_sum_assignment

from support import ratios
from support.arrays import adjoint, complex_of, each_dtype, real_of, widen
from support.cases import assert_matches, cases, each_matrix

pytestmark = each_dtype


def test_eigh_and_eigvalsh(client, rng, dtype):
    for case in cases(rng, dtype):
        n, uplo = case.size(), case.pick("L", "U")
        a = case.hermitian(n)
        stored = case.one_triangle(a, uplo == "U")
        w, v = case.call(client.eigh, stored, uplo)
        assert (v.shape, v.dtype) == (a.shape, dtype)
        ratios.check_eigh(a, w, v)
        for ours in (w, case.call(client.eigvalsh, stored, uplo)):
            assert_matches(ours, np.linalg.eigvalsh(widen(a)), real_of(dtype), n, axes=1)


def test_generalized_eigh_and_eigvalsh(client, rng, dtype):
    for case in cases(rng, dtype):
        n, uplo = case.size(), case.pick("L", "U")
        a, b = case.hermitian(n), case.positive_definite(n)
        stored_a, stored_b = (case.one_triangle(x, uplo == "U") for x in (a, b))
        w, v = case.call(client.eigh, stored_a, uplo, b=stored_b)
        reference = each_matrix(scipy.linalg.eigvalsh, (n,), a, b).real
        for ours in (w, case.call(client.eigvalsh, stored_a, uplo, b=stored_b)):
            assert_matches(ours, reference, real_of(dtype), n, axes=1)

        assert (v.shape, v.dtype) == ((*w.shape, n), dtype)
        unit, v = n * ratios.ulp(v), widen(v)
        error = ratios.norm(adjoint(v) @ b @ v - np.eye(n))
        ratios.assert_ratio("Vᴴ b V - I", error, unit, ratios.EIGH)
        error = ratios.norm(a @ v - b @ v * w[..., None, :])
        scale = unit * ratios.norm(a) * ratios.norm(v)
        ratios.assert_ratio("a V - b V W", error, scale, ratios.EIGH)


def in_order_of(ours, reference):
    """`reference`, with each matrix's eigenvalues in the order nearest to ours."""
    ordered = np.empty_like(reference)
    for index in np.ndindex(reference.shape[:-1]):
        distances = abs(ours[index][:, None] - reference[index])
        ordered[index] = reference[index][linear_sum_assignment(distances)[1]]
    return ordered


def test_eig_and_eigvals(client, rng, dtype):
    for case in cases(rng, dtype):
        n = case.size()
        # Similar to a normal matrix, so that every eigenvalue is well conditioned.
        basis, g = widen(case.conditioned(n, n)), widen(case.normal(n, n))
        a = (basis @ np.linalg.qr(g)[0] @ np.linalg.inv(basis)).astype(dtype)
        w, v = case.call(client.eig, a)
        assert (v.shape, v.dtype) == (a.shape, complex_of(dtype))
        ratios.check_eig(a, w, v)
        reference = np.linalg.eigvals(widen(a)).astype(complex)
        for ours in (w, case.call(client.eigvals, a)):
            assert_matches(ours, in_order_of(ours, reference), complex_of(dtype), n, axes=1)


def test_svd_and_svdvals(client, rng, dtype):
    for case in cases(rng, dtype):
        m, n, full = case.size(), case.size(), case.flag()
        a = case.normal(m, n) if case.flag() else case.conditioned(m, n, rank=min(m, n) // 2)
        ours, theirs = case.call(client.svd, a, full), np.linalg.svd(widen(a), full)
        assert (ours.U.shape, ours.U.dtype) == (theirs[0].shape, dtype)
        assert (ours.Vh.shape, ours.Vh.dtype) == (theirs[2].shape, dtype)
        ratios.check_svd(a, *ours)
        alone = case.call(client.svdvals, a) if full else case.call(client.svd, a, compute_uv=False)
        for s in (ours.S, alone):
            assert_matches(s, theirs[1], real_of(dtype), max(m, n), axes=1)
