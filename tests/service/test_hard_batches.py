"""Batch sizes that broke other libraries, or slowed them. Each test names the public report."""

import numpy as np
import pytest

from support import ratios
from support.arrays import hermitian, normal, positive_definite, widen

each_precision = pytest.mark.parametrize("dtype", ["float32", "float64"])


def large(value):
    return pytest.param(value, marks=pytest.mark.large)


@each_precision
@pytest.mark.parametrize("count", [65535, 65536])
def test_solve_at_the_launch_limit_twice(routed_client, rng, dtype, count):
    """PyTorch #21643."""
    a, b = normal(rng, (count, 12, 12), dtype), normal(rng, (count, 12, 1), dtype)
    for _ in range(2):
        ratios.check_solve(a, routed_client.solve(a, b), b)


@each_precision
def test_cholesky_past_the_launch_limit_twice(routed_client, rng, dtype):
    """PyTorch #21643."""
    a = positive_definite(rng, (262141, 2, 2), dtype)
    for _ in range(2):
        ratios.check_cholesky(a, routed_client.cholesky(a))


@pytest.mark.parametrize("count", [70000, large(2100000)])
def test_eigh_of_many_zeros(routed_client, count):
    """CuPy #7261."""
    w, v = routed_client.eigh(np.zeros((count, 4, 4), np.complex64))
    assert w.shape == (count, 4)
    assert not w.any()
    ratios.check_orthonormal("V", v, ratios.ulp(v), ratios.EIGH)


@pytest.mark.parametrize("count", [4096, large(65536)])
def test_eigh_of_many_matrices(routed_client, rng, count):
    """CuPy #7261."""
    a = hermitian(rng, (count, 16, 16))
    ratios.check_eigh(a, *routed_client.eigh(a))


@pytest.mark.parametrize("rows", [1000000, large(20000000)])
def test_qr_of_a_very_tall_matrix(client, rng, rows):
    """PyTorch #134326."""
    a = normal(rng, (rows, 4), "float32")
    q, r = map(widen, client.qr(a))
    assert not np.tril(r, -1).any()
    # LAPACK's bound has `rows` for its root, which here would let any answer pass.
    unit = np.sqrt(rows) * ratios.eps(a)
    ratios.assert_ratio("I - QᴴQ", ratios.norm(q.T @ q - np.eye(4)), unit, ratios.LINEAR)
    ratios.assert_ratio("Q R - a", ratios.norm(q @ r - a), unit * ratios.norm(a), ratios.LINEAR)


@each_precision
@pytest.mark.parametrize("shape", [(8192, 3, 3), (300, 256, 32)], ids=str)
def test_qr_of_many_matrices(client, rng, dtype, shape):
    """PyTorch #143281."""
    a = normal(rng, shape, dtype)
    ratios.check_qr(a, *client.qr(a))


def test_eig_of_many_matrices(client, rng):
    """PyTorch #183806."""
    a = normal(rng, (512, 3, 3), "float32")
    ratios.check_eig(a, *client.eig(a))


@each_precision
@pytest.mark.parametrize("shape", [(8716, 3, 2), (1000, 60, 3)], ids=str)
def test_thin_svd_of_many_matrices(client, rng, dtype, shape):
    """PyTorch #86234."""
    a = normal(rng, shape, dtype)
    ratios.check_svd(a, *client.svd(a, full_matrices=False))


@each_precision
@pytest.mark.parametrize("n", [32, 33])
def test_eigh_on_both_sides_of_order_32(client, rng, dtype, n):
    """PyTorch #175585."""
    a = hermitian(rng, (256, n, n), dtype)
    ratios.check_eigh(a, *client.eigh(a))
