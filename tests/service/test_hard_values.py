"""Values and empty shapes that broke other libraries. Each test names the public report."""

import grpc
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import linalgd
from support import ratios
from support.arrays import conditioned, each_dtype, hermitian, normal
from support.clients import outputs_of


def failure_of(operation, *operands, **options):
    with pytest.raises(linalgd.LinAlgError) as caught:
        operation(*operands, **options)
    return caught.value


def assert_not_finite(operation, a):
    error = failure_of(operation, a)
    assert error.info == -1
    assert error.failures == (((), "not_finite", -1),)
    for output in outputs_of(error.result):
        assert np.isnan(output).all()


@each_dtype
def test_inverse_of_nan_ends(client, dtype):
    """PyTorch #134334."""
    assert_not_finite(client.inv, np.full((1537, 1537), np.nan, dtype))


@each_dtype
@pytest.mark.parametrize("n", [3, 40])
def test_svd_with_one_inf_ends(client, dtype, n):
    """NumPy #32591."""
    a = np.ones((n, n), dtype)
    a[0, 0] = np.inf
    assert_not_finite(client.svd, a)


@each_dtype
def test_one_nan_gives_no_plausible_number(client, rng, dtype):
    """PyTorch #173638."""
    assert_not_finite(client.svdvals, np.diag([np.nan, 1]).astype(dtype))
    for n in (3, 40):
        for place in ((0, 0), (0, -1), (-1, 0), (-1, -1)):
            a = normal(rng, (n, n), dtype)
            a[place] = np.nan
            assert_not_finite(client.slogdet, a)


@each_dtype
def test_cholesky_tells_good_nan_and_indefinite_apart(client, dtype):
    """PyTorch #64818."""
    a = np.array([np.eye(2), np.full((2, 2), np.nan), np.ones((2, 2))], dtype)
    error = failure_of(client.cholesky, a)
    assert error.info.tolist() == [0, -1, 2]
    assert_array_equal(error.result[0], np.eye(2))
    assert np.isnan(error.result[1:]).all()


@each_dtype
@pytest.mark.parametrize("count", [1, 2, 3])
def test_singular_inverse_does_not_depend_on_the_batch(client, dtype, count):
    """PyTorch #46557."""
    a = np.tile(np.eye(3, dtype=dtype), (count, 1, 1))
    a[0, -1, -1] = 0
    error = failure_of(client.inv, a)
    assert error.info.tolist() == [3] + [0] * (count - 1)
    assert np.isnan(error.result[0]).all()
    assert_array_equal(error.result[1:], a[1:])


@each_dtype
@pytest.mark.parametrize("n", [3, 40])
def test_singular_lu_still_has_factors(client, dtype, n):
    """PyTorch #53879."""
    a = np.ones((n, n), dtype)
    error = failure_of(client.lu_factor, a)
    assert error.info == 2
    ratios.check_lu(a, *error.result)


@each_dtype
def test_lu_without_pivoting_stops_at_a_zero(client, dtype):
    """PyTorch #53879."""
    error = failure_of(client.lu_factor, np.array([[0, 1], [1, 0]], dtype), pivot=False)
    assert error.info == 1
    assert np.isfinite(error.result.lu).all()
    assert error.result.pivots.tolist() == [1, 2]


@pytest.mark.parametrize("n", [512, pytest.param(7840, marks=pytest.mark.large)])
def test_eigh_of_rank_one(client, rng, n):
    """PyTorch #105359."""
    v = normal(rng, (n,), "float32")
    a = np.outer(v, v)
    w, vectors = client.eigh(a)
    expected = np.zeros(n)
    expected[-1] = np.sum(v.astype(np.float64) ** 2)
    # LAPACK's bound has n for its root, and would let 5% pass at the larger order.
    scale = np.sqrt(n) * expected[-1] * ratios.ulp(a)
    ratios.assert_ratio("eigenvalues", abs(w - expected), scale, ratios.EIGH)
    ratios.check_eigh(a, w, vectors)


def test_eigh_after_nan_was_left_in_the_workspace(routed_client, rng):
    """PyTorch #192483."""
    a = hermitian(rng, (512, 40, 40), "complex64")
    nan = np.full((2048, 40, 40), complex(np.nan, np.nan), a.dtype)
    for _ in range(2):
        # matmul has no screen, so its NaN reach the device's scratch memory.
        assert np.isnan(routed_client.matmul(nan, nan, trans_a="C", c=nan)).all()
        assert np.all(failure_of(routed_client.eigh, nan[:512]).info == -1)
        ratios.check_eigh(a, *routed_client.eigh(a))


@each_dtype
@pytest.mark.parametrize(
    ("name", "shapes"),
    [
        ("svd", [(0, 2)]),
        ("svd", [(2, 0)]),
        ("qr", [(3, 0)]),
        ("qr", [(0, 3)]),
        ("solve", [(0, 0), (0, 3)]),
        ("solve", [(0, 3, 3), (0, 3, 2)]),
        ("det", [(0, 0)]),
        ("det", [(4, 0, 0)]),
        ("slogdet", [(0, 0)]),
        ("pinv", [(0, 2)]),
        *((name, [(0, 3, 3)]) for name in ("det", "inv", "cholesky", "qr", "eigh", "svd")),
    ],
    ids=str,
)
def test_empty_shapes_are_as_in_numpy(client, dtype, name, shapes):
    """CuPy #2371."""
    operands = [np.ones(shape, dtype) for shape in shapes]
    results = getattr(client, name)(*operands), getattr(np.linalg, name)(*operands)
    for ours, theirs in zip(*map(outputs_of, results), strict=True):
        assert_array_equal(ours, theirs, strict=True)


@each_dtype
@pytest.mark.parametrize("n", [4, 40])
def test_pivots_out_of_range_fail_their_matrix_alone(client, rng, dtype, n):
    """PyTorch #191300."""
    wrong = [0, -1, n + 1, 2**31 - 1]
    a, b = conditioned(rng, (6, n, n), dtype), normal(rng, (6, n, 2), dtype)
    lu, good = client.lu_factor(a)
    for place in (0, n // 2, n - 1):
        pivots = good.copy()
        pivots[1:5, place] = wrong
        error = failure_of(client.lu_solve, lu, pivots, b)
        assert error.info.tolist() == [0, -2, -2, -2, -2, 0]
        assert np.isnan(error.result[1:5]).all()
        ratios.check_solve(a[::5], error.result[::5], b[::5])


def test_too_long_a_tau_is_refused(client, rng):
    """PyTorch #191300."""
    h, tau = client.geqrf(normal(rng, (5, 3)))
    with pytest.raises(ValueError, match=r"`tau`.*at most 3") as caught:
        client.ormqr(h, np.append(tau, 1.0), np.eye(5))
    assert caught.value.code is grpc.StatusCode.INVALID_ARGUMENT
    assert_allclose(client.ormqr(h, tau, np.eye(5))[:, :3], client.orgqr(h, tau), atol=1e-14)
