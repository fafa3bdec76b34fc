"""Matrices of the SuiteSparse collection, and NIST's regressions with certified coefficients."""

import re

import numpy as np
import pytest
import scipy.io

import linalgd
from support import ratios
from support.arrays import adjoint, each_dtype, normal, widen

# Either type of sparse matrix will do, and older versions of SciPy cannot be told which.
pytestmark = pytest.mark.filterwarnings("ignore:The default value for `spmatrix`")

POSITIVE_DEFINITE = ["LFAT5", "494_bus"]
SQUARE = [*POSITIVE_DEFINITE, "west0067"]


@pytest.fixture
def a(matrices, name, dtype):
    return scipy.io.mmread(matrices / f"{name}.mtx").toarray().astype(dtype)


@each_dtype
@pytest.mark.parametrize("name", SQUARE)
def test_lu_family(client, rng, a):
    b = normal(rng, (len(a), 3), a.dtype)
    ratios.check_solve(a, client.solve(a, b), b)
    ratios.check_inverse(a, client.inv(a))
    lu, pivots = client.lu_factor(a)
    ratios.check_lu(a, lu, pivots)
    ratios.check_solve(a, client.lu_solve(lu, pivots, b), b)
    ratios.check_solve(adjoint(a), client.lu_solve(lu, pivots, b, "C"), b)
    ratios.check_solve(np.triu(lu), client.solve_triangular(lu, b, upper=True), b)


@pytest.mark.parametrize("dtype", ["float64", "complex128"])
@pytest.mark.parametrize("name", SQUARE)
def test_determinant(client, a):
    sign, logabsdet = client.slogdet(a)
    expected = np.linalg.slogdet(a)
    assert sign == pytest.approx(expected[0], abs=1e-12)
    assert logabsdet == pytest.approx(expected[1], rel=1e-12)


@each_dtype
@pytest.mark.parametrize("upper", [False, True])
@pytest.mark.parametrize("name", POSITIVE_DEFINITE)
def test_cholesky_family(client, rng, a, upper):
    b = normal(rng, (len(a), 3), a.dtype)
    factor = client.cholesky(a, upper)
    ratios.check_cholesky(a, factor, upper)
    ratios.check_solve(a, client.cholesky_solve(factor, b, upper), b)
    ratios.check_inverse(a, client.cholesky_inverse(factor, upper))


@each_dtype
@pytest.mark.parametrize("name", POSITIVE_DEFINITE)
def test_eigh(client, a):
    ratios.check_eigh(a, *client.eigh(a))


@each_dtype
@pytest.mark.parametrize("name", ["west0067"])
def test_eig(client, a):
    ratios.check_eig(a, *client.eig(a))


@each_dtype
@pytest.mark.parametrize("name", ["west0067"])
def test_a_zero_diagonal_stops_lu_without_pivoting(client, a):
    with pytest.raises(linalgd.LinAlgError) as caught:
        client.lu_factor(a, pivot=False)
    assert caught.value.info == 1


@each_dtype
@pytest.mark.parametrize("name", ["west0067", "lp_share1b"])
def test_qr_and_svd(client, a):
    for matrix in (a, a.T):
        ratios.check_qr(matrix, *client.qr(matrix, "complete"))
        ratios.check_svd(matrix, *client.svd(matrix))


@each_dtype
@pytest.mark.parametrize("name", ["lp_share1b"])
def test_wide_lstsq(client, rng, a):
    m, n = a.shape
    # In the range of aᴴ, so it is the solution of least norm.
    expected = adjoint(widen(a)) @ normal(rng, (m, 2), a.dtype)
    b = (a @ expected).astype(a.dtype)
    # With a condition number of 1e5, float32's default `rcond` would lower the rank.
    x, _, rank = client.lstsq(a, b, rcond=ratios.ulp(a))
    assert rank == m
    scale = n * ratios.norm(a) * ratios.norm(x) * ratios.eps(a)
    ratios.assert_ratio("b - a x", ratios.norm(widen(a) @ x - b), scale, ratios.LINEAR)
    scale = np.linalg.cond(widen(a)) * ratios.norm(expected) * ratios.eps(a)
    ratios.assert_ratio("x", ratios.norm(x - expected), scale, ratios.LINEAR)


def read_regression(path):
    """The design matrix, the observations and the certified coefficients."""
    certified = np.array(re.findall(r"^\s+B\d+\s+(\S+)", path.read_text(), re.MULTILINE), float)
    table = np.loadtxt(path, skiprows=60)
    y, predictors = table[:, 0], table[:, 1:]
    if predictors.shape[1] == 1:
        return predictors ** np.arange(len(certified)), y, certified
    return np.column_stack([np.ones_like(y), predictors]), y, certified


def correct_digits(x, certified):
    """Of the worst coefficient. NIST certifies 15."""
    return -np.log10(max(np.max(abs(x / certified - 1)), 1e-15))


@pytest.mark.parametrize(
    ("name", "rcond"), [("Longley", None), ("Pontius", 1e-16), ("Wampler1", None)]
)
def test_lstsq_is_within_a_digit_of_numpy(client, matrices, name, rcond):
    design, y, certified = read_regression(matrices / f"{name}.dat")
    x, _, rank = client.lstsq(design, y, rcond)
    assert rank == len(certified)
    reference = correct_digits(np.linalg.lstsq(design, y, rcond)[0], certified)
    assert reference > 5, "the file was misread"
    assert correct_digits(x, certified) >= reference - 1
