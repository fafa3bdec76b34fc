"""The LU, Cholesky and triangular operations against NumPy and SciPy, on random cases."""

import numpy as np
import scipy.linalg
from numpy.testing import assert_array_equal

from support import ratios
from support.arrays import adjoint, each_dtype, real_of, transposed, triangle, widen
from support.cases import assert_matches, cases, each_matrix

pytestmark = each_dtype


def cholesky_factor(a, upper):
    lower = np.linalg.cholesky(widen(a))
    return adjoint(lower) if upper else lower


def test_solve(client, rng, dtype):
    for case in cases(rng, dtype):
        n = case.size()
        a = case.conditioned(n, n)
        b, sent, vector, index = case.right_hand_side(n)
        x = case.call(client.solve, a, sent, vector=vector)
        assert_matches(x, np.linalg.solve(widen(a), b)[index], dtype, n)


def test_inv(client, rng, dtype):
    for case in cases(rng, dtype):
        n = case.size()
        a = case.conditioned(n, n)
        assert_matches(case.call(client.inv, a), np.linalg.inv(widen(a)), dtype, n)


def test_det(client, rng, dtype):
    for case in cases(rng, dtype):
        n = case.size()
        a = case.conditioned(n, n)
        assert_matches(case.call(client.det, a), np.linalg.det(widen(a)), dtype, n, axes=0)


def test_slogdet(client, rng, dtype):
    for case in cases(rng, dtype):
        n = case.size()
        a = case.conditioned(n, n) * 8  # Keeps the logarithm away from zero.
        ours, theirs = case.call(client.slogdet, a), np.linalg.slogdet(widen(a))
        assert_matches(ours.sign, theirs[0], dtype, n, axes=0)
        assert_matches(ours.logabsdet, theirs[1], real_of(dtype), n, axes=0)


def test_cholesky(client, rng, dtype):
    for case in cases(rng, dtype):
        n, upper = case.size(), case.flag()
        a = case.positive_definite(n)
        factor = case.call(client.cholesky, case.one_triangle(a, upper), upper)
        assert_matches(factor, cholesky_factor(a, upper), dtype, n)
        ratios.check_cholesky(a, factor, upper)


def test_cholesky_solve(client, rng, dtype):
    for case in cases(rng, dtype):
        n, upper = case.size(), case.flag()
        a = case.positive_definite(n)
        factor = case.one_triangle(cholesky_factor(a, upper).astype(dtype), upper)
        b, sent, vector, index = case.right_hand_side(n)
        x = case.call(client.cholesky_solve, factor, sent, upper, vector=vector)
        assert_matches(x, np.linalg.solve(widen(a), b)[index], dtype, n)


def test_cholesky_inverse(client, rng, dtype):
    for case in cases(rng, dtype):
        n, upper = case.size(), case.flag()
        a = case.positive_definite(n)
        factor = case.one_triangle(cholesky_factor(a, upper).astype(dtype), upper)
        inverse = case.call(client.cholesky_inverse, factor, upper)
        assert_matches(inverse, np.linalg.inv(widen(a)), dtype, n)


def scipy_lu(a):
    """The factors, and the pivots counted from 1."""
    lu = each_matrix(lambda one: scipy.linalg.lu_factor(one)[0], a.shape[-2:], a)
    pivots = each_matrix(lambda one: scipy.linalg.lu_factor(one)[1], (min(a.shape[-2:]),), a)
    return lu, pivots.real.astype(np.int32) + 1


def test_lu_factor(client, rng, dtype):
    for case in cases(rng, dtype):
        m, n = case.size(), case.size()
        a = case.normal(m, n)
        lu, pivots = case.call(client.lu_factor, a)
        assert (lu.shape, lu.dtype, pivots.dtype) == (a.shape, dtype, np.int32)
        ratios.check_lu(a, lu, pivots)
        if real_of(dtype) == np.float64:  # Single precision may settle a near tie otherwise.
            assert_array_equal(pivots, scipy_lu(a)[1], strict=True)


def test_lu_factor_without_pivoting(client, rng, dtype):
    for case in cases(rng, dtype):
        m, n = case.size(), case.size()
        a = case.conditioned(m, n) + 4 * np.eye(m, n, dtype=dtype)
        a[..., 1:2, :1] = 8  # Partial pivoting would take this row first.
        a[..., :1, 1:2] = 0
        lu, pivots = case.call(client.lu_factor, a, pivot=False)
        assert np.all(pivots == np.arange(1, min(m, n) + 1))
        ratios.check_lu(a, lu, pivots)


def test_lu_solve(client, rng, dtype):
    for case in cases(rng, dtype):
        n, trans = case.size(), case.trans()
        a = case.conditioned(n, n)
        lu, pivots = scipy_lu(a)
        pivots = pivots.astype(case.pick(np.int32, np.int64, np.uint8))
        b, sent, vector, index = case.right_hand_side(n)
        x = case.call(client.lu_solve, lu.astype(dtype), pivots, sent, trans, vector=vector)
        assert_matches(x, np.linalg.solve(transposed(widen(a), trans), b)[index], dtype, n)


def test_solve_triangular(client, rng, dtype):
    for case in cases(rng, dtype):
        n, upper, trans, unit = case.size(), case.flag(), case.trans(), case.flag()
        a = triangle(case.conditioned(n, n) / 4 + 2 * np.eye(n, dtype=dtype), upper)
        b, sent, vector, index = case.right_hand_side(n)
        options = {"trans": trans, "unit_diagonal": unit}
        stored = case.one_triangle(a, upper, unit)
        x = case.call(client.solve_triangular, stored, sent, upper=upper, vector=vector, **options)

        def reference(a, b, lower=not upper, options=options):
            return scipy.linalg.solve_triangular(a, b, lower=lower, **options)

        assert_matches(x, each_matrix(reference, b.shape[-2:], a, b)[index], dtype, n)
