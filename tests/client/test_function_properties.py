"""The functions of a matrix, LDL, and the variants against SciPy, in any shape and memory order."""

import numpy as np
import pytest
import scipy.linalg
from numpy.testing import assert_array_equal

import linalgd
from hunt import lapack
from support import emulator
from support.arrays import each_dtype, normal, real_of, widen
from support.cases import assert_matches, cases, each_matrix
from support.server import Server

pytestmark = each_dtype


@pytest.fixture(scope="module")
def gpu_client(client):
    """The CPU's factors come from LAPACK itself, so without a GPU the emulator stands in."""
    if any(worker.device != "cpu" for worker in client.status().workers):
        yield client
        return
    with Server(**emulator.settings()) as server, linalgd.Client(server.address) as emulated:
        yield emulated


def test_expm(client, rng, dtype):
    for case in cases(rng, dtype):
        n = case.size()
        a = case.conditioned(n, n)
        expected = each_matrix(scipy.linalg.expm, (n, n), a)
        assert_matches(case.call(client.expm, a), expected, dtype, n)


def test_powh_and_logh(client, rng, dtype):
    for case in cases(rng, dtype):
        n, upper = case.size(), case.flag()
        a = 8 * case.positive_definite(n)
        w, v = np.linalg.eigh(widen(a))
        given, uplo = case.one_triangle(a, upper), "LU"[upper]
        for x, values in (
            (case.call(client.powh, given, -0.25, UPLO=uplo), w**-0.25),
            (case.call(client.logh, given, UPLO=uplo), np.log(w)),
        ):
            assert_matches(x, (v * values[..., None, :]) @ v.swapaxes(-1, -2).conj(), dtype, n)


def test_polar(client, rng, dtype):
    for case in cases(rng, dtype):
        m, n = case.size(), case.size()
        a = case.conditioned(m, n)
        u, p = case.call(client.polar, a)
        assert_matches(u, each_matrix(lambda x: scipy.linalg.polar(x)[0], (m, n), a), dtype, m + n)
        assert_matches(p, each_matrix(lambda x: scipy.linalg.polar(x)[1], (n, n), a), dtype, m + n)


@pytest.mark.parametrize("hermitian", [True, False])
def test_ldl_factors_are_lapack_s(gpu_client, rng, dtype, hermitian):
    for n in (1, 2, 5, 12):
        # Unlike the largest of many random numbers, a pivot among few is in no doubt.
        a = normal(rng, (n, n), dtype)
        a = a + (a.conj().T if hermitian else a.T)
        ld, pivots, _ = lapack.ldl_factor(a, hermitian)
        ours = gpu_client.ldl_factor(a, hermitian)
        assert gpu_client.last_call.devices == ("cuda:0",)
        assert_array_equal(ours.pivots, pivots, strict=True)
        assert_matches(ours.ld, ld, dtype, n)


def test_ldl_solve(client, rng, dtype):
    for case in cases(rng, dtype):
        n = case.size()
        v = np.linalg.qr(widen(case.normal(n, n)))[0]
        a = ((v * rng.choice([-1, 1.5], n)) @ v.swapaxes(-1, -2).conj()).astype(dtype)
        ld, pivots = case.call(client.ldl_factor, case.one_triangle(a, upper=False))
        b, given, vector, index = case.right_hand_side(n)
        x = case.call(client.ldl_solve, ld, pivots.astype(np.int64), given, vector=vector)
        expected = each_matrix(np.linalg.solve, b.shape[-2:], a, b)
        assert_matches(x, expected[index], dtype, n, axes=1 + (index is ...))


def test_each_matrix_of_a_broadcast_has_a_condition_estimate(client, rng, dtype):
    for case in cases(rng, dtype):
        n = case.size()
        a, b = case.conditioned(n, n), case.normal(n, 2)
        x, rcond = case.call(client.solve, a, b, condition=True)
        assert (rcond.shape, rcond.dtype) == (x.shape[:-2], real_of(dtype))
        truth = 1 / np.linalg.cond(widen(a), 1).real if a.size else 1
        assert np.all((0.99 * truth <= rcond) & (rcond <= 3 * truth))


def test_a_matrix_that_fails_names_its_cause(client, dtype):
    good = np.eye(2, dtype=dtype)
    for call, bad, cause, words in (
        (client.expm, 800 * good, "overflow", "overflows"),
        (lambda a: client.powh(a, 0.5), -good, "not_positive_definite", "negative eigenvalue"),
        (client.logh, good * good[0], "not_positive_definite", "not positive definite"),
        (lambda a: client.ldl_solve(good, a, good), [-1, -1], "invalid_pivots", "invalid pivots"),
    ):
        with pytest.raises(linalgd.LinAlgError, match=rf"1 of 2 .*\[1\] .*{words}") as caught:
            call([[1, 2] if cause == "invalid_pivots" else good, bad])
        assert [failure.cause for failure in caught.value.failures] == [cause]
        assert np.isfinite(caught.value.result[0]).all()
