"""What the client takes, the types that it gives back, and the arguments that it refuses."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import linalgd
from support.arrays import DTYPES, conditioned, normal
from support.clients import outputs_of

SQUARE, VECTOR = np.array([[4, 1], [1, 2]]), np.array([1, 0])


def test_there_is_a_method_for_each_operation(client):
    operations = client.server_info().operations
    assert len(operations) == 31
    assert [name for name in operations if not hasattr(linalgd.Client, name)] == []


def test_mixed_types_are_promoted_as_in_numpy(client):
    types = [*DTYPES, "int8", "uint16", "int64", "bool"]
    for type_a in types:
        for type_b in types:
            a, b = np.triu(SQUARE).astype(type_a), VECTOR.astype(type_b)
            assert_array_equal(client.solve(a, b), np.linalg.solve(a, b), strict=True)


@pytest.mark.parametrize("dtype", [*DTYPES, "int32"])
@pytest.mark.parametrize("name", ["det", "slogdet", "inv", "qr", "eigh", "eigvalsh", "svd", "pinv"])
def test_results_have_numpy_s_types_and_fields(client, name, dtype):
    ours, theirs = (getattr(library, name)(SQUARE.astype(dtype)) for library in (client, np.linalg))
    assert getattr(ours, "_fields", None) == getattr(theirs, "_fields", None)
    for one, other in zip(outputs_of(ours), outputs_of(theirs), strict=True):
        assert (type(one), one.dtype, one.shape) == (type(other), other.dtype, other.shape)


def test_results_are_the_caller_s_own_and_operands_are_untouched(client, rng):
    a = conditioned(rng, (3, 4, 4))
    kept = a.copy()
    inverse = client.inv(a)
    assert (inverse.flags.writeable, inverse.flags.c_contiguous) == (True, True)
    assert not np.shares_memory(inverse, client.inv(a))
    assert_array_equal(a, kept)


def test_python_numbers_do_not_widen_single_precision(client):
    a = np.ones(3, np.float32)
    assert_array_equal(client.add(a, 2), a + 2, strict=True)
    assert_array_equal(client.add(1j, a), 1j + a, strict=True)
    assert_array_equal(client.add(a, a, alpha=2j), a + 2j * a, strict=True)
    assert_array_equal(client.matmul(a, a, alpha=0.5), 0.5 * (a @ a), strict=True)


def test_a_stretched_view_is_sent_once(shared_server, client, rng):
    a, b = conditioned(rng, (8, 8)), normal(rng, (100, 8, 1))
    before = shared_server.metric("linalgd_transferred_bytes_total")
    x = client.solve(np.broadcast_to(a, (100, 8, 8)), b)
    moved = shared_server.metric("linalgd_transferred_bytes_total") - before
    assert moved == a.nbytes + b.nbytes + x.nbytes
    assert_allclose(a @ x, b, atol=1e-13)


def test_stretched_views_keep_their_shapes(client, rng):
    a = np.broadcast_to(conditioned(rng, (3, 1, 2, 2)), (5, 3, 4, 2, 2))
    b = np.broadcast_to(normal(rng, (2, 1)), (4, 2, 6))
    assert_allclose(client.solve(a, b), np.linalg.solve(a, b), atol=1e-13, strict=True)
    assert_allclose(client.det(a), np.linalg.det(a), atol=1e-13, strict=True)
    assert_allclose(client.sum(a, 2), a.sum(2), atol=1e-13, strict=True)
    assert_array_equal(client.add(a, a[0]), 2 * a, strict=True)


REFUSED = {
    "vector for matrix": (lambda c: c.inv(VECTOR), r"`a` has shape \(2,\)"),
    "not square": (lambda c: c.det(np.ones((2, 3))), r"`a`.*square"),
    "unequal sizes": (lambda c: c.solve(SQUARE, np.ones((3, 1))), r"`b`.*\(3, 1\).*n is 2"),
    "scalar b": (lambda c: c.solve(SQUARE, 1), r"`b` has shape \(\)"),
    "no broadcast": (lambda c: c.solve([SQUARE] * 2, [SQUARE] * 3), "do not broadcast"),
    "ragged": (lambda c: c.inv([[1, 2], [3]]), "`a` is not an array"),
    "strings": (lambda c: c.inv([["1"]]), "`a` has dtype"),
    "None": (lambda c: c.solve(SQUARE, None), "`b` has dtype object"),
    "long double": (lambda c: c.inv(SQUARE.astype(np.longdouble)), "`a` has dtype"),
    "real pivots": (lambda c: c.lu_solve(SQUARE, [1.0, 2.0], VECTOR), "`pivots`.*integers"),
    "few pivots": (lambda c: c.lu_solve(SQUARE, [1], VECTOR), "`pivots`"),
    "trans": (lambda c: c.lu_solve(SQUARE, [1, 2], VECTOR, "X"), "`trans` is 'X'"),
    "a letter for a flag": (lambda c: c.cholesky(SQUARE, "L"), "`upper` is 'L'"),
    "no triangle": (lambda c: c.solve_triangular(SQUARE, VECTOR, upper=None), "`upper`"),
    "mode": (lambda c: c.qr(SQUARE, "raw"), "`mode` is 'raw'"),
    "UPLO": (lambda c: c.eigh(SQUARE, "X"), "`UPLO`"),
    "SciPy's pencil": (lambda c: c.eigh(SQUARE, SQUARE), "`UPLO` is an array; .*as `b=`$"),
    "vectors": (lambda c: c.solve([SQUARE] * 5, [VECTOR] * 5), r"\(5, 2\).*`vector=True`$"),
    "square vectors": (lambda c: c.lstsq([[SQUARE] * 2] * 3, [SQUARE] * 3), "`vector=True`$"),
    "no vectors": (lambda c: c.solve([SQUARE] * 5, np.ones((5, 3))), r"\(5, 2, 2\)$"),
    "unequal pencil": (lambda c: c.eigvalsh(SQUARE, b=np.eye(3)), "`b`"),
    "rcond as text": (lambda c: c.pinv(SQUARE, "small"), "`rcond`"),
    "alpha as array": (lambda c: c.add(SQUARE, SQUARE, VECTOR), "`alpha`"),
    "inner sizes": (lambda c: c.matmul(SQUARE, np.ones((3, 3))), "`b`"),
    "axis": (lambda c: c.sum(SQUARE, 2), "`axis` is 2"),
    "no axis": (lambda c: c.sum(SQUARE, None), "`axis` is None"),
    "timeout": (lambda c: c.det(SQUARE, timeout="1s"), "`timeout`"),
    "negative rcond": (lambda c: c.pinv(SQUARE, -1), "`rcond`"),
    "k of 0": (lambda c: c.svd(SQUARE, k=0), "`k` is 0; expected 1 <= k <= 2"),
    "large k": (lambda c: c.svdvals(SQUARE, k=2**40), "`k` is 1099511627776"),
    "range": (lambda c: c.eigh(SQUARE, subset_by_index=(1, 2)), r"`subset_by_index` is \(1, 2\)"),
    "reversed range": (lambda c: c.eigvalsh(SQUARE, subset_by_index=[1, 0]), "first <= last"),
    "half a range": (lambda c: c.eigh(SQUARE, subset_by_index=[1]), "`subset_by_index`"),
    "rcond without b": (lambda c: c.eigh(SQUARE, rcond=0.1), "`rcond` needs `b`"),
    "rcond and range": (
        lambda c: c.eigh(SQUARE, b=SQUARE, rcond=0.1, subset_by_index=(0, 0)),
        "`rcond` and `subset_by_index` exclude each other",
    ),
    "no jitter": (lambda c: c.cholesky(SQUARE, jitter=[]), "`jitter` is .*not empty"),
    "one jitter": (lambda c: c.cholesky(SQUARE, jitter=1e-6), "`jitter` is .*a list"),
    "negative jitter": (lambda c: c.cholesky(SQUARE, jitter=[-1]), "`jitter` has -1"),
    "much jitter": (lambda c: c.cholesky(SQUARE, jitter=range(17)), "`jitter` has 17 items"),
    "no power": (lambda c: c.powh(SQUARE, np.nan), "`p` is nan"),
    "too many axes": (lambda c: c.det(np.ones((1,) * 17)), "`a` has 17 axes"),
}


@pytest.mark.parametrize("name", REFUSED)
def test_a_bad_argument_is_a_value_error(client, name):
    call, message = REFUSED[name]
    with pytest.raises(ValueError, match=message) as caught:
        call(client)
    assert not isinstance(caught.value, np.linalg.LinAlgError)


@pytest.mark.parametrize("keyword", ["lower", "call"])
def test_an_unknown_keyword_is_blamed_on_the_operation(client, keyword):
    with pytest.raises(TypeError, match=rf"^cholesky\(\) got an unexpected .* '{keyword}'$"):
        client.cholesky(SQUARE, **{keyword: True})


def test_the_matrix_of_a_pencil_that_must_be_definite_is_named(client):
    with pytest.raises(linalgd.LinAlgError, match=r"matrix \[1\] of `b` is not positive definite"):
        client.eigh(SQUARE, b=[SQUARE, -SQUARE])


def test_a_result_that_cannot_exist_is_refused_at_once(client):
    a = np.broadcast_to(1.0, (10**9, 1, 1, 1))
    with pytest.raises(MemoryError, match=r"`a`.*`b`"):
        client.solve(a, a[:, 0])


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"address": 50051}, "`address`"),
        ({"connections": 0}, "`connections`"),
        ({"token": "two\nlines"}, "`token`"),
        ({"tls_cert": __file__}, "together"),
        ({"tls_ca": __file__}, "not a PEM file"),
    ],
    ids=["address", "connections", "token", "no key", "no PEM"],
)
def test_a_bad_setting_is_a_value_error(shared_server, settings, message):
    with pytest.raises(ValueError, match=message):
        linalgd.Client(**{"address": shared_server.address, **settings})
