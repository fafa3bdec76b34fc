"""The solvers beyond the standard, and right-hand sides that are not finite."""

import numpy as np
import pytest

import linalgd.array_api as xp
from arrays.comparing import assert_close
from arrays.drawing import FLOATING, Draw

SOLVERS = {
    "solve": (xp.linalg.solve, lambda a: a),
    "lstsq": (lambda a, b: xp.linalg.lstsq(a, b).x, lambda a: a),
    "cholesky": (lambda a, b: xp.linalg.cholesky_solve(xp.linalg.cholesky(a), b), lambda a: a),
    "lower": (lambda a, b: xp.linalg.solve_triangular(a, b, upper=False), np.tril),
    "adjoint": (
        lambda a, b: xp.linalg.solve_triangular(a, b, upper=True, trans="C"),
        lambda a: np.triu(a).mT.conj(),
    ),
}
# For order 5 and condition number 9.
ULPS = 100


@pytest.mark.parametrize("dtype", FLOATING)
@pytest.mark.parametrize("name", SOLVERS)
def test_a_column_that_is_not_finite_spoils_only_itself(name, dtype, rng, client):
    (solver, matrix), d = SOLVERS[name], Draw(rng, dtype)
    a, b = d.positive((3, 5, 5)), d.array((3, 5, 4), special=False)
    expected = np.linalg.solve(matrix(a), b)
    size = abs(expected).max()
    b[0, 1, 2], b[2, 4, 0] = np.nan, np.inf
    expected[0, :, 2] = expected[2, :, 0] = np.nan
    a, b = d.on_server(a, client), d.on_server(b, client)
    assert_close(np.asarray(solver(a, b)), expected, ULPS, size)
    for column in (1, 2):
        assert_close(np.asarray(solver(a[0], b[0, :, column])), expected[0, :, column], ULPS, size)


def test_lstsq_gives_residuals_and_ranks(rng, put):
    a, b = Draw(rng, "float64").matrices((7, 3)), rng.normal(size=(7, 2))
    x, residuals, rank, _ = np.linalg.lstsq(a, b)
    b[0, 1] = x[:, 1] = residuals[1] = np.nan
    actual = xp.to_numpy(*xp.linalg.lstsq(put(a), put(b)))
    assert_close(actual[0], x, ULPS, 3)
    assert_close(actual[1], residuals, ULPS)
    assert actual[2] == rank


def test_the_generalized_eigenproblem(rng, put):
    a, b = (Draw(rng, "complex128").positive((3, 5, 5)) for _ in range(2))
    values, vectors = xp.to_numpy(*xp.linalg.eigh(put(a), b=put(b)))
    assert_close(a @ vectors, b @ vectors * values[:, None, :], ULPS, 9)
    assert_close(np.asarray(xp.linalg.eigvalsh(put(a), b=put(b))), values, ULPS, 9)
