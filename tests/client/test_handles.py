"""What a handle is, and which operands go beside it."""

import copy
import pickle
import tracemalloc

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import linalgd
from support.arrays import DTYPES
from support.clients import StrictClient

pytestmark = pytest.mark.alone

A = np.diag([2.0, 4.0])
INVERSE = np.diag([0.5, 0.25])


@pytest.mark.parametrize(
    ("given", "resident"),
    [
        *((dtype, dtype) for dtype in (*DTYPES, "int32")),
        (">i4", "int32"),
        *((dtype, "float64") for dtype in ("int64", "uint32", "int8", "bool")),
    ],
)
def test_upload_keeps_the_type_that_it_can(client, given, resident):
    a = np.arange(6).reshape(2, 3).astype(given)
    h = client.upload(a)
    assert (h.shape, h.dtype, h.ndim, h.size) == ((2, 3), resident, 2, 6)
    assert h.nbytes == 6 * np.dtype(resident).itemsize
    assert_array_equal(client.download(h), a.astype(resident), strict=True)


def test_reshape_follows_numpy(client):
    a = np.arange(12.0)
    h = client.upload(a)
    for shape in [(3, 4), ((2, -1),), ([-1, 1, 3],), (-1,)]:
        assert_array_equal(client.download(h.reshape(*shape)), a.reshape(*shape), strict=True)
    assert client.download(client.upload([[7]]).reshape(())) == np.float64(7)
    assert client.download(client.upload(7).reshape(1, 1)).shape == (1, 1)
    with pytest.raises(ValueError, match="cannot reshape"):
        h.reshape(5, -1)


def test_a_handle_does_not_follow_its_array(client):
    a = A.copy()
    h = client.upload(a)
    a[...] = 0
    client.download(h)[...] = 0
    assert_array_equal(client.inv(h), INVERSE)


def test_a_handle_is_no_array_and_keeps_its_name_to_itself(client):
    h = client.upload(A)
    assert repr(h) == "Handle(shape=(2, 2), dtype=float64)"
    assert copy.deepcopy([h])[0].id == h.id
    for misuse in (np.asarray, pickle.dumps):
        with pytest.raises(TypeError, match="download"):
            misuse(h)


def test_resident_pivots_leave_the_type_to_the_arrays(client):
    lu, pivots = client.lu_factor(A, keep=["pivots"])
    x = client.lu_solve(lu.astype(np.float32), pivots, np.array([2, 8j], np.complex64))
    assert_array_equal(x, np.array([1, 2j], np.complex64), strict=True)


def test_keep_names_outputs(client):
    u, s, vh = client.svd(A, keep=["U", "vh"])
    assert [type(each) for each in (u, s, vh)] == [linalgd.Handle, np.ndarray, linalgd.Handle]
    assert_allclose(client.matmul(client.download(u) * s, vh), A, rtol=0, atol=1e-14)
    for nothing in (False, None, []):
        assert_array_equal(client.inv(A, keep=nothing), INVERSE, strict=True)


REFUSED = {
    "float32 pivots": (lambda c, h: c.lu_solve(h, h, h), "`pivots` has dtype float32"),
    "text": (lambda c, h: c.solve(h, ["1", "2"]), "`b` has dtype"),
    "a shape": (lambda c, h: c.inv(h.reshape(1, 4)), r"`a` has shape \(1, 4\)"),
    "a list of handles": (lambda c, h: c.inv([h, h]), "download"),
    "an unknown output": (lambda c, h: c.qr(h, keep=["x"]), "`keep` is .*'q', 'r'"),
    "a number to keep": (lambda c, h: c.inv(h, keep=60), "`keep` is 60"),
    "ttl alone": (lambda c, h: c.inv(A, ttl=5), "needs `keep`"),
    "no time": (lambda c, h: c.upload(A, ttl=0), "`ttl` is 0"),
    "ttl as text": (lambda c, h: c.inv(h, keep=True, ttl="1m"), "`ttl`"),
    "too long a time": (lambda c, h: c.upload(A, ttl=1e12), "ttl"),
    "uploading a handle": (lambda c, h: c.upload(h), "on the server already"),
    "long double": (lambda c, h: c.upload(A.astype(np.longdouble)), "`a` has dtype"),
    "downloading an array": (lambda c, h: c.download(A), "expected a Handle"),
    "releasing an array": (lambda c, h: c.release(A), "expected a Handle"),
}


@pytest.mark.parametrize("name", REFUSED)
def test_a_bad_argument_is_a_value_error(client, name):
    call, message = REFUSED[name]
    with pytest.raises(ValueError, match=message):
        call(client, client.upload(A.astype(np.float32)))


@pytest.mark.parametrize("count", [2, 400_000], ids=["one message", "stream"])
def test_failed_matrices_are_kept_as_nan(client, count):
    a = np.tile(A, (count, 1, 1))
    a[-1] = 0
    with pytest.raises(linalgd.LinAlgError, match=rf"matrix \[{count - 1}\] is singular") as caught:
        client.inv(a, keep=True)
    assert np.flatnonzero(caught.value.info).tolist() == [count - 1]
    for h in (caught.value.result, client.inv(client.upload(a), keep=True, check=False)):
        assert_array_equal(client.download(h)[-2:], [INVERSE, np.full((2, 2), np.nan)])


def test_a_large_call_goes_whole_and_copies_nothing(client):
    a = np.ones((12_000, 1000), np.float32).T
    client.upload(A)
    tracemalloc.start()
    try:
        h = client.upload(a)
        assert tracemalloc.get_traced_memory()[1] < a.nbytes / 4
    finally:
        tracemalloc.stop()
    told = []
    assert (client.sum(h, 1, progress=lambda *done: told.append(done)) == 12_000).all()
    assert (client.last_call.parts, told) == (1, [(1000, 1000)])


def test_a_client_with_a_local_socket(shared_server):
    with StrictClient(shared_server.address, local_socket=shared_server.socket) as client:
        a = client.empty((50_000, 2, 2))
        a[...] = A
        assert (client.matmul(client.inv(a, keep=True), a) == np.eye(2)).all()


def test_another_client_may_use_a_handle(shared_server, client):
    h = client.upload(A)
    with StrictClient(shared_server.address) as other:
        assert_array_equal(other.inv(h), INVERSE)
    assert_array_equal(client.inv(h), INVERSE)
