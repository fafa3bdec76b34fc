"""Inputs for which a GPU's libraries, or a careless default, give a wrong answer and no error."""

import numpy as np
import pytest
import scipy.optimize
from numpy.testing import assert_allclose

import linalgd
from support import environment, ratios
from support.arrays import adjoint, each_dtype, hermitian, normal, widen
from support.clients import Uncut

# A library may be wrong in a large batch, and right in its parts.
each_route = pytest.mark.parametrize("call", [linalgd.Client, Uncut], indirect=True)


@pytest.fixture
def call(request, shared_server):
    """Calls an operation by name. The host may answer for a GPU, but no worker may be lost."""

    def checked(op, *operands, **options):
        result = getattr(client, op)(*operands, **options)
        assert client.last_call.attempts == 1
        assert set(client.last_call.devices) <= {environment.device(), "cpu"}
        return result

    with getattr(request, "param", linalgd.Client)(shared_server.address, timeout=240) as client:
        yield checked
        assert [worker.restarts for worker in client.status().workers] == [0]


def assert_values(ours, expected):
    """Values of a normal matrix are as accurate as its decomposition."""
    scale = ours.shape[-1] * np.max(np.abs(expected)) * ratios.ulp(ours)
    ratios.assert_ratio("values", abs(ours - expected), scale, 1)


def assert_eigh(call, a, expected):
    w, v = call("eigh", a)
    # The judge's own products of dust would be slow, and change nothing.
    ratios.check_eigh(a, w, without_dust(v))
    alone = call("eigvalsh", a)
    assert np.all(np.diff(alone) >= 0)
    assert_values(w, expected)
    assert_values(alone, expected)


def assert_svd(call, a, expected):
    u, s, vh = call("svd", a)
    ratios.check_svd(a, without_dust(u), s, without_dust(vh))
    alone = call("svdvals", a)
    assert np.all(np.diff(alone) <= 0)
    assert_values(s, expected)
    assert_values(alone, expected)


def without_dust(a):
    return np.where(abs(widen(a)) < 1e-100, 0, a)


@each_route
@pytest.mark.parametrize(
    ("dtype", "count", "n"),
    [
        ("complex128", 8, 225),
        ("complex128", 1, 225),
        ("complex128", 12, 160),
        ("complex64", 8, 225),
        ("float64", 8, 256),
        ("float32", 8, 225),
    ],
)
def test_ones(call, dtype, count, n):
    a, values = np.ones((count, n, n), dtype), np.append(np.zeros(n - 1), n)
    assert_eigh(call, a, values)
    assert_svd(call, a, values[::-1])


@pytest.mark.parametrize(
    ("dtype", "dust", "shape"),
    [
        ("float64", 1e-160, (200, 200)),
        ("complex64", 1e-23, (200, 200)),
        ("complex128", 1e-309, (200, 200)),
        ("float32", 1e-23, (200, 200)),
        ("float32", 1e-42, (3, 150, 150)),
        ("complex128", 1e-160, (3, 129, 129)),
        ("float64", 1e-155, (4, 40, 40)),
    ],
    ids=str,
)
def test_the_identity_under_dust(call, rng, dtype, dust, shape):
    noise = hermitian(rng, shape, np.result_type(dtype, np.float64))
    a = (np.eye(shape[-1]) + dust * noise).astype(dtype)
    assert_eigh(call, a, 1)
    assert_svd(call, a, 1)


@each_route
@pytest.mark.parametrize(
    ("dtype", "count", "copies"),
    [("float64", 25, 50), ("float32", 25, 50), ("complex128", 3, 40), ("float64", 1, 50)],
)
def test_singular_values_of_repeated_blocks_descend(call, dtype, count, copies):
    for increasing in (False, True):
        block = np.vander(np.array([-1, 0, 1, 2]) * np.pi / 20, increasing=increasing).astype(dtype)
        a = np.tile(np.kron(np.eye(copies, dtype=dtype), block), (count, 1, 1))
        assert_svd(call, a, np.repeat(np.linalg.svd(widen(block), compute_uv=False), copies))


@pytest.mark.parametrize("dtype", ["complex64", "complex128"])
@pytest.mark.parametrize("n", [128, 129, 168, 200, 232])
def test_singular_values_near_one_descend(call, rng, dtype, n):
    a = np.eye(n, dtype=dtype) + 3 * np.finfo(dtype).eps * normal(rng, (3, n, n), dtype)
    assert_svd(call, a, np.linalg.svd(widen(a), compute_uv=False))


@each_dtype
@pytest.mark.parametrize("count", [1, 9])
def test_equal_eigenvalues_ascend(call, rng, dtype, count):
    values = np.repeat([-1.0, 1, 2, 3], 50)
    q = np.linalg.qr(widen(normal(rng, (count, 200, 200), dtype)))[0]
    half = (q * values) @ adjoint(q) / 2
    assert_eigh(call, (half + adjoint(half)).astype(dtype), values)
    block = hermitian(rng, (4, 4), dtype)
    a = np.tile(np.kron(np.eye(50, dtype=dtype), block), (count, 1, 1))
    assert_eigh(call, a, np.repeat(np.linalg.eigvalsh(widen(block)), 50))


def roots_of_unity(permutation):
    """The eigenvalues of its matrix: for each cycle, the roots whose degree is its length."""
    roots, left = [], set(permutation.tolist())
    while left:
        length, at = 1, left.pop()
        while (at := permutation[at]) in left:
            left.remove(at)
            length += 1
        roots += list(np.exp(2j * np.pi * np.arange(length) / length))
    return np.array(roots)


def assert_permutations(call, permutations, dtype):
    n = permutations.shape[-1]
    a = np.eye(n, dtype=dtype)[permutations]
    w, v = call("eig", a)
    # LAPACK's ratio has no n, and LAPACK itself reaches 50 here. So this is in units of n ulp.
    residuals = np.linalg.norm(a @ widen(v) - widen(v) * w[:, None, :], axis=-2)
    ratios.assert_ratio("a v - w v", residuals, n * ratios.ulp(w), 1)
    ratios.assert_ratio(
        "|v| - 1", abs(np.linalg.norm(widen(v), axis=-2) - 1), ratios.ulp(w), ratios.EIG
    )
    for values in (w, call("eigvals", a)):
        for ours, permutation in zip(values, permutations, strict=True):
            distances = abs(ours[:, None] - roots_of_unity(permutation))
            # Sorting cannot pair the many equal values, so an assignment does.
            errors = distances[scipy.optimize.linear_sum_assignment(distances)]
            ratios.assert_ratio("eigenvalues", errors, n * ratios.ulp(ours), 1)


@pytest.mark.parametrize("count", [1, 26])
def test_the_permutation_that_kills_geev(call, matrices, count):
    permutation = np.loadtxt(matrices / "permutation211.txt", int)
    assert_permutations(call, np.tile(permutation, (count, 1)), "complex128")


@each_route
@pytest.mark.parametrize(
    ("dtype", "count", "n"),
    [
        ("complex128", 26, 211),
        ("complex128", 1, 257),
        ("complex64", 2, 211),
        ("float64", 2, 230),
        ("float32", 1, 300),
    ],
)
def test_other_permutations(call, dtype, count, n):
    rng = np.random.default_rng(n)
    assert_permutations(call, np.array([rng.permutation(n) for _ in range(count)]), dtype)


def line(rows, dtype):
    """The columns 1 and t, and y = 100 + 2 t."""
    t = np.random.default_rng(0).normal(50, 10, rows)
    return np.stack([np.ones(rows), t], axis=1).astype(dtype), (100 + 2 * t).astype(dtype)


@pytest.mark.parametrize(
    ("dtype", "rows"), [("float32", 40_000), ("complex64", 40_000), ("float32", 1_000_000)]
)
def test_a_line_is_fitted_to_many_rows(call, dtype, rows):
    a, y = line(rows, dtype)
    x, _, rank = call("lstsq", a, y)
    assert rank == 2
    assert_allclose(x, [100, 2], rtol=1e-3)
    assert_allclose(widen(call("pinv", a)) @ y, [100, 2], rtol=1e-3)
    assert_allclose(y @ widen(call("pinv", a.T)), [100, 2], rtol=1e-3)


def test_a_slope_is_fitted_to_more_rows_than_one_over_eps(call, rng):
    a = normal(rng, (9_000_000, 1), "float32")
    x, _, rank = call("lstsq", a, 3 * a[:, 0])
    assert rank == 1
    assert_allclose(x, [3], rtol=1e-4)
    assert_allclose(widen(call("pinv", a)) @ (3 * a[:, 0]), [3], rtol=1e-4)


@pytest.mark.parametrize("rows", [40_000, 9_000_000])
def test_a_repeated_column_is_found_among_many_rows(call, rows):
    a, y = line(rows, "float32")
    a = a[:, [0, 1, 1]]
    x, _, rank = call("lstsq", a, y)
    assert rank == 2
    assert_allclose(x, [100, 1, 1], rtol=1e-2)
    assert_allclose(widen(call("pinv", a)) @ y, [100, 1, 1], rtol=1e-2)


@pytest.mark.parametrize("dtype", ["float32", "complex64"])
@pytest.mark.parametrize("first", [1.25e17, 1.25e16, 1.25e18, 1.25e19, 1.25e20])
def test_the_small_roots_of_a_companion_matrix(call, dtype, first):
    """They are those of `first` x² + 5 x - 12.5, to far more digits than are asked for."""
    a = np.array([[first, 5, -12.5], [1, 0, 0], [0, 1, 0]], dtype)
    expected = [*np.sort(np.roots([first, 5, -12.5])), first]
    for batch in (a, np.tile(a, (40, 1, 1))):
        for w in (call("eigvals", batch), call("eig", batch).eigenvalues):
            assert_allclose(np.sort(w), np.broadcast_to(expected, w.shape), rtol=1e-4)


def test_a_masked_entry_is_not_summed(call):
    with pytest.raises(ValueError, match="`a` has masked entries"):
        call("sum", np.ma.array([2, 99], mask=[False, True]), 0)
    assert call("sum", np.ma.array([2, 99], mask=[False, False]), 0) == 101
