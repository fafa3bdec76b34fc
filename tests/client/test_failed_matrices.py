"""LinAlgError and check=False."""

import pickle

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import linalgd
from support.arrays import each_dtype, normal, positive_definite
from support.clients import outputs_of

# Each reads the last row of its matrix, below the diagonal.
SCREENED = {
    "solve": lambda a, b: (a, b),
    "cholesky_solve": lambda a, b: (a, b),
    "solve_triangular": lambda a, b: (a, b),
    "lstsq": lambda a, b: (a, b),
    "lu_solve": lambda a, b: (a, np.arange(1, len(b) + 1), b),
    "ldl_solve": lambda a, b: (a, np.arange(1, len(b) + 1), b),
    "powh": lambda a, b: (a, 0.5),
    "orgqr": lambda a, b: (a, b[:1, 0]),
    "ormqr": lambda a, b: (a, b[:1, 0], b),
    **dict.fromkeys(
        (
            *("inv", "det", "slogdet", "cholesky", "cholesky_inverse", "lu_factor", "qr", "geqrf"),
            *("eigh", "eigvalsh", "eig", "eigvals", "svd", "svdvals", "pinv"),
            *("expm", "logh", "polar", "ldl_factor"),
        ),
        lambda a, b: (a,),
    ),
}


@each_dtype
@pytest.mark.parametrize("name", SCREENED)
def test_a_matrix_that_is_not_finite_fails_alone(client, rng, name, dtype):
    options = {"upper": False} if name == "solve_triangular" else {}
    for n in (3, 34):
        a, b = positive_definite(rng, (2, 2, n, n), dtype) / n, normal(rng, (n, 2), dtype)
        good = getattr(client, name)(*SCREENED[name](a, b), **options)
        a[0, 1, -1, 0], a[1, 0, -1, 0] = np.nan, -np.inf
        with pytest.raises(linalgd.LinAlgError, match=r"matrix \[0, 1\] holds NaN") as caught:
            getattr(client, name)(*SCREENED[name](a, b), **options)
        failed = caught.value.info != 0
        assert caught.value.info.tolist() == [[0, -1], [-1, 0]]
        for ours, alone in zip(outputs_of(caught.value.result), outputs_of(good), strict=True):
            assert_array_equal(ours[failed], 0 if ours.dtype.kind == "i" else np.nan)
            assert_allclose(ours[~failed], alone[~failed], rtol=1e-5)


@pytest.fixture
def mixed():
    """Good, singular, good and not finite."""
    return np.array([[[2, 0], [0, 4]], [[1, 2], [2, 4]], [[0, 1], [1, 0]], [[1, np.inf], [0, 1]]])


def test_the_error_names_each_failure_and_carries_the_rest(client, mixed):
    with pytest.raises(np.linalg.LinAlgError) as caught:
        client.inv(mixed)
    for error in (caught.value, pickle.loads(pickle.dumps(caught.value))):
        assert str(error) == (
            "inv: 2 of 4 matrices failed: matrix [1] is singular (info 2); "
            "matrix [3] holds NaN or Inf (info -1)"
        )
        assert_array_equal(error.info, np.array([0, 2, 0, -1], np.int32), strict=True)
        assert error.failures == (((1,), "singular", 2), ((3,), "not_finite", -1))
        assert_array_equal(error.result[::2], np.linalg.inv(mixed[::2]))


def test_without_check_the_result_has_nan_and_the_report_has_info(client, mixed):
    inverse = client.inv(mixed, check=False)
    assert_array_equal(inverse[::2], np.linalg.inv(mixed[::2]))
    assert np.isnan(inverse[1::2]).all()
    assert client.last_call.info.tolist() == [0, 2, 0, -1]
    client.inv(mixed[0])
    assert client.last_call.info is None


def test_info_has_the_shape_of_the_broadcast_batch(client, mixed):
    b = np.ones((3, 2))
    b[2, 1] = np.nan
    client.solve(mixed[:2, None], b, vector=True, check=False)
    assert client.last_call.info.tolist() == [[0, 0, -1], [2, 2, -1]]


@pytest.mark.parametrize(
    ("call", "cause", "info"),
    [
        (lambda c: c.cholesky([[1, 2], [2, 1]]), "not_positive_definite", 2),
        (lambda c: c.eigh(np.eye(3), b=np.diag([1, -1, 1])), "not_positive_definite", 3 + 2),
        (lambda c: c.solve_triangular([[1, 0], [1, 0]], [1, 1], upper=False), "singular", 2),
        (lambda c: c.cholesky_solve(np.diag([0, 1]), [1, 1]), "singular", 1),
        (lambda c: c.cholesky_inverse(np.diag([1, 0])), "singular", 2),
        (lambda c: c.lu_solve(np.diag([1, 0]), [1, 2], [1, 1]), "singular", 2),
        (lambda c: c.lu_solve(np.eye(2), [0, 1], [1, 1]), "invalid_pivots", -2),
        (lambda c: c.lu_solve(np.eye(2), [2, 1], [1, 1]), "invalid_pivots", -2),
        (lambda c: c.lu_solve(np.eye(2), [2**32 + 1, 2], [1, 1]), "invalid_pivots", -2),
    ],
)
def test_causes(client, call, cause, info):
    with pytest.raises(linalgd.LinAlgError, match="the matrix") as caught:
        call(client)
    assert caught.value.failures == (((), cause, info),)


def test_a_singular_matrix_is_no_failure_where_it_has_an_answer(client):
    a = np.ones((2, 2))
    assert client.det(a) == 0
    assert client.slogdet(a) == (0, -np.inf)
    assert_allclose(client.pinv(a, 1e-9), a / 4)
    assert_allclose(client.lstsq(a, [2, 2], 1e-9).x, [1, 1])


def test_arithmetic_propagates_nan(client):
    a = np.array([[1, np.nan], [2, np.inf]])
    assert_array_equal(client.add(a, a), a + a)
    assert_array_equal(client.sum(a, 1), [np.nan, np.inf])
    assert_array_equal(client.matmul(a, [1, 1]), [np.nan, np.inf])
