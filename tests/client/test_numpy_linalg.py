"""linalgd.linalg beside numpy.linalg: the same call must give the same outcome."""

import inspect
import itertools
import warnings

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import linalgd
from linalgd import linalg
from linalgd.linalg import _eigen

FUNCTIONS = sorted(set(np.linalg.__all__) - {"LinAlgError"})
AT_HOME = {"cross", "diagonal", "matrix_transpose", "outer", "trace", "vecdot", "vector_norm"}
TYPES = ["float64", "float32", "complex128", "complex64", "int64", "int8", "bool", ">f8", "float16"]
BATCHES = [(), (3,), (2, 1), (0,)]
SQUARE = [(4, 4), (1, 1), (0, 0)]
ANY = [*SQUARE, (5, 3), (3, 5), (0, 3), (3, 0)]
MATRIX_ORDERS = [None, "fro", "nuc", 1, -1, 2, -2, np.inf, -np.inf]


@pytest.fixture(autouse=True)
def default(client):
    linalgd.set_default(client)
    yield
    linalgd.set_default(None)


def draw(rng, shape, dtype="float64"):
    """Matrices among them have a heavy diagonal, which keeps them well conditioned."""
    dtype = np.dtype(dtype)
    a = rng.uniform(-3, 3, shape)
    if dtype.kind == "c":
        a = a + 1j * rng.uniform(-3, 3, shape)
    if len(shape) >= 2:
        if dtype.kind == "b":
            return np.triu(a > 0, 1) | np.eye(*shape[-2:], dtype=bool)
        a = a + np.eye(*shape[-2:]) * (20 + 9 * np.arange(shape[-1]))
    return np.asarray(a > 0 if dtype.kind == "b" else a).astype(dtype)


def stacks(rng, shapes, dtype):
    return [draw(rng, batch + shape, dtype) for batch in BATCHES for shape in shapes]


def outcome(function, *args, **options):
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        try:
            return function(*args, **options)
        except Exception as error:
            return error


def assert_same_form(ours, theirs):
    if isinstance(theirs, Exception):
        # NumPy's private classes, such as UFuncTypeError, count as their public base.
        kind = next(kind for kind in type(theirs).__mro__ if "._" not in kind.__module__)
        assert isinstance(ours, kind), (ours, theirs)
        assert isinstance(ours, linalg.LinAlgError) == isinstance(theirs, linalg.LinAlgError)
    elif isinstance(ours, Exception):
        raise ours
    elif isinstance(theirs, tuple):
        assert type(ours).__name__ == type(theirs).__name__
        assert getattr(ours, "_fields", None) == getattr(theirs, "_fields", None)
        for pair in zip(ours, theirs, strict=True):
            assert_same_form(*pair)
    else:
        assert type(ours) is type(theirs)
        ours, theirs = np.asarray(ours), np.asarray(theirs)
        assert (ours.shape, ours.dtype.type) == (theirs.shape, theirs.dtype.type)


def assert_close(ours, theirs):
    ours, theirs = np.asarray(ours), np.asarray(theirs)
    if theirs.dtype.kind not in "fc":
        assert_array_equal(ours, theirs)
        return
    ulps = 1000 if theirs.dtype.char in "dD" else 20
    largest = float(abs(theirs[np.isfinite(theirs)]).max(initial=0))
    assert_allclose(ours, theirs, rtol=0, atol=ulps * float(np.finfo(theirs.dtype).eps) * largest)


def check(name, *args, unique=lambda result: result, **options):
    """`unique` turns a result with arbitrary signs or order into one that has none."""
    before = [np.copy(arg) if isinstance(arg, np.ndarray) else None for arg in args]
    theirs = outcome(getattr(np.linalg, name), *args, **options)
    ours = outcome(getattr(linalg, name), *args, **options)
    if name == "cond" and str(theirs) == "SVD did not converge":
        return ours  # NumPy 2.5.2 raises for NaN here. 2.5.5 answers, as we do.
    try:
        assert_same_form(ours, theirs)
        if not isinstance(theirs, Exception):
            pair = [unique(result) for result in (ours, theirs)]
            for outputs in zip(*pair, strict=True) if isinstance(pair[0], tuple) else [pair]:
                assert_close(*outputs)
    except Exception as error:
        raise AssertionError(f"{name} of {args} with {options}: {error!r}") from error
    for arg, copy in zip(args, before, strict=True):
        if copy is not None:
            assert_array_equal(np.asarray(arg), copy)
    return ours


def adjoint(a):
    return np.asarray(a).conj().mT


def multiplied_eigh(result):
    values, vectors = map(np.asarray, result)
    return values, (vectors * values[..., None, :]) @ adjoint(vectors), adjoint(vectors) @ vectors


def multiplied_svd(result):
    u, s, vh = map(np.asarray, result)
    k = s.shape[-1]
    return s, (u[..., :k] * s[..., None, :]) @ vh[..., :k, :], adjoint(u) @ u, vh @ adjoint(vh)


def sorted_parts(values):
    return np.sort(values.real + 0.1 * values.imag), np.sort(abs(values))


def multiplied_eig(result):
    values, vectors = map(np.asarray, result)
    matrix = (vectors * values[..., None, :]) @ np.linalg.inv(vectors)
    return *sorted_parts(values), matrix, np.linalg.norm(vectors, axis=-2)


def test_the_names_are_numpys():
    assert sorted(linalg.__all__) == sorted(np.linalg.__all__)
    assert linalg.LinAlgError is np.linalg.LinAlgError


@pytest.mark.parametrize("name", FUNCTIONS)
def test_signature(name):
    ours, theirs = (
        [(p.name, p.kind, p.default) for p in inspect.signature(function).parameters.values()]
        for function in (getattr(linalg, name), getattr(np.linalg, name))
    )
    assert ours == theirs


def plain_arguments(name, a):
    """Arguments with which the function works on the matrix `a`."""
    vector = a[0]
    pairs = {"cross": (vector, vector), "outer": (vector, vector), "tensorsolve": (a, vector)}
    pairs |= dict.fromkeys(["solve", "lstsq", "matmul", "tensordot", "vecdot"], (a, a))
    others = {"matrix_power": (a, 5), "multi_dot": ([a] * 4,), "tensorinv": (a, 1), "norm": (a, 2)}
    return (pairs | others).get(name, (a,))


@pytest.mark.parametrize("name", FUNCTIONS)
def test_a_function_is_one_request_unless_it_runs_at_home(shared_server, rng, name):
    options = {"ord": "nuc"} if name == "matrix_norm" else {}
    before = shared_server.requests()
    getattr(linalg, name)(*plain_arguments(name, draw(rng, (3, 3))), **options)
    assert shared_server.requests() - before == (name not in AT_HOME)


@pytest.mark.parametrize("name", FUNCTIONS)
def test_lists_subclasses_and_odd_operands(rng, name):
    a = draw(rng, (3, 3))
    unique = {"eig": multiplied_eig, "eigh": multiplied_eigh, "svd": multiplied_svd}
    unique |= {"eigvals": sorted_parts}
    options = {"unique": unique[name]} if name in unique else {}
    operands = [a.tolist(), a.view(np.matrix), np.asfortranarray(a), a[::-1].T[:, ::-1]]
    operands += [a.astype(np.longdouble), a.astype(object), a[:2], a[:, :, None], a[:, 0]]
    for operand in operands:
        check(name, *plain_arguments(name, operand), **options)
    check(name, *[2.0] * len(plain_arguments(name, a)))


@pytest.mark.parametrize("dtype", TYPES)
class TestEveryType:
    @pytest.mark.parametrize("name", ["inv", "det", "slogdet"])
    def test_lu(self, rng, name, dtype):
        for a in stacks(rng, [*SQUARE, (2, 3)], dtype):
            check(name, a)

    def test_solve(self, rng, dtype):
        for a in stacks(rng, SQUARE, dtype):
            n = a.shape[-1]
            for shape in [(n,), (n, 2), (n, 0), (3, n, 2), (n + 1,), (2, n + 1), ()]:
                check("solve", a, draw(rng, shape, dtype))

    def test_mixed_types(self, rng, dtype):
        for name, other in itertools.product(["solve", "lstsq", "matmul", "tensordot"], TYPES):
            check(name, draw(rng, (3, 3), dtype), draw(rng, (3, 3), other))

    def test_lstsq(self, rng, dtype):
        for m, n in ANY:
            for shape in [(m,), (m, 2), (m, 0), (m + 1,), (1, m, 2)]:
                check("lstsq", draw(rng, (m, n), dtype), draw(rng, shape, dtype)[::-1])

    def test_cholesky(self, rng, dtype):
        for a, upper in itertools.product(stacks(rng, SQUARE, dtype), [False, True]):
            check("cholesky", a, upper=upper)

    def test_qr(self, rng, dtype):
        for a in stacks(rng, ANY, dtype):
            for mode in ["reduced", "complete", "r", "raw"]:
                check("qr", a, mode)

    def test_eigh(self, rng, dtype):
        for a, triangle in itertools.product(stacks(rng, SQUARE, dtype), "LUux"):
            check("eigh", a, triangle, unique=multiplied_eigh)
            check("eigvalsh", a, UPLO=triangle)

    def test_eig(self, rng, dtype):
        for a in stacks(rng, SQUARE, dtype):
            if dtype == "bool":  # Those of draw() are defective.
                a = a | a.mT
            check("eig", a, unique=multiplied_eig)
            check("eigvals", a, unique=sorted_parts)

    def test_svd(self, rng, dtype):
        for a in stacks(rng, ANY, dtype):
            check("svdvals", a)
            for flag in [False, True]:
                check("svd", a, full_matrices=flag, unique=multiplied_svd)
                check("svd", a, compute_uv=False, hermitian=flag)
            check("svd", a, hermitian=True, unique=multiplied_svd)

    @pytest.mark.parametrize("name", ["pinv", "matrix_rank"])
    def test_cutoffs(self, rng, name, dtype):
        for a in stacks(rng, ANY, dtype):
            for options in [{}, {"hermitian": True}, {"rtol": None}, {"rtol": 0.55}]:
                check(name, a, **options)

    def test_cond_and_matrix_norm(self, rng, dtype):
        for shape in [(4, 4), (2, 3, 3), (3, 5), (0, 2, 2), (2, 0, 0), (0, 3)]:
            a = draw(rng, shape, dtype)
            for order in [*MATRIX_ORDERS, 3]:
                check("cond", a, order)
                check("matrix_norm", a, ord=order, keepdims=shape[0] == 2)

    def test_matmul(self, rng, dtype):
        shapes = [(), (3,), (3, 3), (2, 3), (4, 3, 2), (2, 1, 3, 3), (0, 3), (3, 0)]
        for left, right in itertools.product(shapes, repeat=2):
            check("matmul", draw(rng, left, dtype), draw(rng, right, dtype))

    def test_matrix_power(self, rng, dtype):
        for a in stacks(rng, SQUARE, dtype):
            for n in [0, 1, 2, np.int8(3), 6, -1, -3, 2.0]:
                check("matrix_power", a, n)

    def test_multi_dot(self, rng, dtype):
        for shapes in [
            [(2, 3), (3, 4)],
            [(3,), (3,)],
            [(), (2, 2)],
            [(2, 2, 3), (4, 3, 2)],
            [(2, 3), (3,)],
            [(3,), (3, 4), (4, 2)],
            [(2, 3), (3, 4), (4,)],
            [(3,), (3, 4), (4, 4), (4,)],
            [(2, 9), (9, 1), (1, 7), (7, 2), (2, 5)],
            [(2, 0), (0, 3), (3, 2)],
            [(2, 3), (2, 3), (3, 2)],
            [(3,), (3,), (3,)],
            [(2, 2)],
        ]:
            check("multi_dot", [draw(rng, shape, dtype) for shape in shapes])

    def test_tensordot(self, rng, dtype):
        a, b = draw(rng, (2, 3, 4), dtype), draw(rng, (3, 4, 2), dtype)
        pairs = [(0, 2), ([1, 0], [0, -1]), ([0, 1, 2], [2, 0, 1]), ([], [])]
        for axes in [0, 1, 2, 4, *pairs, ([0, 0], [2, 2]), ([3], [0]), ([1, 2], [0])]:
            check("tensordot", a, b, axes=axes)
        check("tensordot", a[:, :0], b[:0])

    def test_tensorsolve_and_tensorinv(self, rng, dtype):
        a, b = draw(rng, (6, 6), dtype), draw(rng, (2, 3), dtype)
        for shape in [(2, 3, 6), (2, 3, 3, 2), (6, 2, 3), (2, 2, 9)]:
            for axes in [None, (0,), (2, 1), (7,)]:
                check("tensorsolve", a.reshape(shape), b, axes)
            for ind in range(4):
                check("tensorinv", a.reshape(shape), ind)
        check("tensorsolve", a[:0, :0], a[0, :0])
        check("tensorinv", a[:0, :0], 1)

    def test_what_runs_at_home(self, rng, dtype):
        for a, b in zip(*(stacks(rng, [(3, 3), (0, 3)], dtype) for _ in "ab"), strict=True):
            check("cross", a, b, axis=-2)
            check("vecdot", a, b, axis=-2)
            check("outer", a.ravel(), b.ravel()[:2])
            check("diagonal", a, offset=1)
            check("trace", a, offset=-1, dtype=complex)
            check("matrix_transpose", a)
            check("vector_norm", a, axis=(0, -1), keepdims=True, ord=3)


def test_norm_along_axes(rng):
    axes = [None, 0, -1, (1,), (0, 1), (2, 0), (-1, 1), (1, 1), (0, 3), (0, 1, 2), [0, 1]]
    for shape, axis in itertools.product([(4,), (3, 4), (2, 3, 4)], axes):
        for order, keepdims in itertools.product([*MATRIX_ORDERS, 0, 3], [False, True]):
            check("norm", draw(rng, shape), order, axis, keepdims)


@pytest.mark.parametrize("dtype", ["float64", "float32", "complex64"])
def test_matrices_that_lack_rank(rng, dtype):
    """In single precision, NumPy's default cutoffs suit only a factorization in double."""
    a = (rng.integers(-3, 4, (40, 2)) @ rng.integers(-3, 4, (2, 6))).astype(dtype)
    b = draw(rng, (40, 2), dtype)
    assert check("lstsq", a, b)[2] == check("matrix_rank", a) == 2
    check("pinv", a, 1e-12)
    check("pinv", a.T @ a, hermitian=True, rtol=None)
    for name in ["pinv", "matrix_rank", "det", "slogdet", "cond"]:
        check(name, np.zeros((2, 3, 3), dtype))


def test_given_cutoffs(rng):
    graded = np.diag([1, -1e-3, 1e-10, 1e-20])
    for rcond in [None, -1, 0, 1e-5, 0.5, 1, 2]:
        check("lstsq", graded, np.ones(4), rcond)
        check("pinv", graded, rcond)
    stack, cutoffs = np.array([graded] * 3), [1e-12, 1e-5, 0.1]
    for name, hermitian in itertools.product(["pinv", "matrix_rank"], [False, True]):
        check(name, stack, cutoffs, hermitian)
        check(name, stack, hermitian=hermitian, rtol=cutoffs)
        check(name, stack, 0.1, hermitian, rtol=0.1)
    check("svd", np.diag([1.0, -3, 0, 2]), hermitian=True, unique=multiplied_svd)


def test_a_singular_matrix_in_a_stack(rng):
    a = draw(rng, (3, 3, 3))
    a[1, 1] = 0
    for order in MATRIX_ORDERS:
        if order not in (None, 2, -2):
            check("cond", a, order)
    for name, *others in [("inv",), ("solve", a[0]), ("matrix_power", -2), ("cholesky",)]:
        error = check(name, a, *others)
        assert str(error).startswith(str(outcome(getattr(np.linalg, name), a, *others)))
        assert error.info.nonzero()[0].tolist() == [1]
    check("solve", a, np.full(3, np.nan))
    check("solve", a, np.zeros((3, 0)))


@pytest.mark.parametrize("entry", [np.nan, np.inf])
@pytest.mark.parametrize("name", FUNCTIONS)
def test_entries_that_are_not_finite(rng, name, entry):
    options = {"eigh": {"unique": multiplied_eigh}}.get(name, {})
    for place, batch in itertools.product([(0, 0), (2, 0), (0, 2), (2, 2)], [(), (3,)]):
        a = draw(rng, (*batch, 3, 3))
        a[(1,) * len(batch) + place] = entry
        with np.errstate(invalid="ignore"):
            if name == "solve":
                check(name, a, draw(rng, (2, 1, 3, 2)))
            elif name == "lstsq":
                check(name, a, np.ones(3))
            elif name in ("cond", "norm"):
                for order in [None, "fro", "nuc", 1, 2, -2, np.inf]:
                    check(name, a, order)
            elif name == "qr":
                for mode in ["reduced", "r", "raw"]:
                    check(name, a, mode)
            else:
                check(name, *plain_arguments(name, a), **options)


@pytest.mark.parametrize("dtype", ["float64", "complex64"])
def test_nan_stays_in_its_column(shared_server, rng, dtype):
    b = draw(rng, (2, 5, 3), dtype)
    b[0, 2, 1] = np.nan
    answered = shared_server.metric("linalgd_matrices_total", op="solve", outcome="ok")
    x = check("solve", draw(rng, (5, 5), dtype), b)
    assert shared_server.metric("linalgd_matrices_total", op="solve", outcome="ok") == answered + 2
    assert np.isnan(x).any(axis=1).tolist() == [[False, True, False], [False] * 3]
    check("solve", draw(rng, (2, 5, 5), dtype), b[0, :, 1])

    x, residuals, *_ = check("lstsq", draw(rng, (5, 2), dtype), b[0])
    assert np.isnan(x).any(axis=0).tolist() == np.isnan(residuals).tolist() == [False, True, False]
    check("lstsq", draw(rng, (5, 2), dtype), b[0, :, 1])


def test_integer_products_are_exact(shared_server, rng):
    before = shared_server.requests()
    check("matmul", *rng.integers(-(2**25), 2**25, (2, 8, 8)))
    assert shared_server.requests() == before + 1
    check("matmul", *rng.integers(-(2**30), 2**30, (2, 8, 8)))
    check("matmul", *rng.integers(0, 2**64, (2, 3, 3), np.uint64))
    check("matmul", *rng.integers(0, 2**20, (2, 3, 3), np.uint32))
    assert check("matrix_power", [[1, 1], [1, 0]], 90)[0, 1] == 2880067194370816120
    check("matrix_power", [[1, 1], [1, 0]], 200)


def test_multi_dot_takes_the_cheap_order(rng):
    """The wrong order would need a product of 8 TB."""
    column = np.ones((10**6, 1), np.float64)
    assert_array_equal(linalg.multi_dot([column, column.T, column]), 10**6 * column)
    assert_array_equal(linalg.multi_dot([column.T, column, column.T]), 10**6 * column.T)


@pytest.mark.parametrize("count", [2, 3])
def test_multi_dot_fills_out(rng, count):
    chain, out = [draw(rng, (3, 3))] * count, np.empty((3, 3))
    assert linalg.multi_dot(chain, out=out) is out
    assert_close(out, np.linalg.multi_dot(chain))
    for wrong in [np.empty((3, 3), np.float32), np.empty((3, 4)), out.T]:
        assert isinstance(check("multi_dot", chain, out=wrong), ValueError)


@pytest.mark.parametrize("mode", ["f", "full", "e", "economic"])
def test_old_modes_of_qr_warn(rng, mode):
    a = draw(rng, (4, 3))
    check("qr", a, mode)
    with pytest.warns(DeprecationWarning, match=mode):
        linalg.qr(a, mode)
    assert isinstance(check("qr", a, mode + "?"), ValueError)


@pytest.mark.parametrize("order", [3, 40])
def test_eig_is_real_where_an_older_numpys_is(monkeypatch, rng, order):
    monkeypatch.setattr(_eigen, "_numpy_gives_real_eigenvalues", lambda: True)
    a = draw(rng, (2, order, order), "float32")
    values, vectors = linalg.eig(a)
    assert values.dtype == vectors.dtype == linalg.eigvals(a).dtype == np.float32
    assert_close(vectors * values[:, None, :], a @ vectors)
    assert linalg.eigvals(a.astype(np.complex64)).dtype == np.complex64

    a[1, :2, :2] = [[0, -9], [9, 0]]
    assert linalg.eig(a).eigenvectors.dtype == linalg.eigvals(a).dtype == np.complex64
