"""Results go into the caller's own arrays."""

import asyncio
import tracemalloc

import numpy as np
import pytest
from numpy.lib.stride_tricks import as_strided
from numpy.testing import assert_array_equal

import linalgd
from support.clients import StrictClient

A = np.diag([2.0, 4.0])
INVERSE = np.diag([0.5, 0.25])


@pytest.fixture(params=["tcp", "local socket"])
def either(request, shared_server):
    socket = None if request.param == "tcp" else shared_server.socket
    with StrictClient(shared_server.address, local_socket=socket, connections=2) as client:
        yield client


@pytest.mark.parametrize("count", [1, 3000, 200_000])
@pytest.mark.parametrize("order", ["C", "F"])
def test_the_result_is_the_array_that_was_given(either, count, order):
    a = either.empty((count, 2, 2))
    a[...] = A
    out = np.full((2 * count, 2, 2), 7.0, order=order)
    given = out[:count]
    assert either.inv(a, out=given) is given
    assert (given == INVERSE).all()
    assert (out[count:] == 7).all()


def test_a_cut_call_fills_a_memory_map_and_holds_little_of_it(either, tmp_path):
    column, row = np.arange(4096.0).reshape(-1, 1, 1), np.arange(4096.0).reshape(1, -1)
    out = np.lib.format.open_memmap(tmp_path / "out.npy", "w+", float, (4096, 1, 4096))
    tracemalloc.start()
    try:
        assert either.matmul(column, row, out=out) is out
        assert tracemalloc.get_traced_memory()[1] < out.nbytes / 2
    finally:
        tracemalloc.stop()
    out.flush()
    assert_array_equal(np.load(tmp_path / "out.npy"), column * row)


def test_some_of_several_outputs_and_one_without_axes(client):
    s, det = np.empty(2), np.empty(())
    u, given, vh = client.svd(A, out=(None, s, None), keep=["vh"])
    assert given is s
    assert_array_equal(u * s @ client.download(vh), A)
    assert client.det(A, out=det) is det
    assert det == 8


def test_failed_matrices_leave_the_others_there(client):
    out = np.zeros((2, 2, 2))
    with pytest.raises(linalgd.LinAlgError) as caught:
        client.inv([A, 0 * A], out=out)
    assert caught.value.result is out
    assert_array_equal(out, [INVERSE, np.full((2, 2), np.nan)])


def test_a_download(either):
    a = np.arange(300_000.0)
    out = np.empty_like(a)
    with either.upload(a) as h:
        assert either.download(h, out=out) is out
    assert_array_equal(out, a)


def test_a_pipeline(either):
    a = np.tile(A, (400_000, 1, 1))
    flat, sign = np.empty((len(a), 4)), np.empty(len(a))
    with either.pipeline(copy=False) as p:
        inverse = p.fetch(p.inv(a).reshape(-1, 4), out=flat)
        logs = p.fetch(p.slogdet(a), out=(sign, None))
        with pytest.raises(ValueError, match="given before"):
            p.fetch(inverse, out=flat)
        with pytest.raises(ValueError, match="must be contiguous"):
            p.fetch(inverse, out=np.empty(flat.shape, order="F"))
    assert either.last_call.parts > 1
    assert np.shares_memory(inverse.array, flat)
    assert (flat == INVERSE.ravel()).all()
    assert (sign == 1).all()
    assert logs.logabsdet.array == pytest.approx(np.log(8))


def test_asyncio(shared_server):
    async def scenario(out):
        async with linalgd.AsyncClient(shared_server.address) as client:
            return await client.download(await client.upload(await client.inv(A, out=out)), out=out)

    assert_array_equal(asyncio.run(scenario(np.empty((2, 2)))), INVERSE)


def test_an_array_between_an_operand_s_elements_does_not_overlap_it(client):
    both = np.stack([A, 0 * A], axis=-1)
    client.inv(both[..., 0], out=both[..., 1])
    assert_array_equal(both, np.stack([A, INVERSE], axis=-1))


def fetch_over_the_operand(client, a):
    with client.pipeline(copy=False) as p:
        p.fetch(p.inv(a), out=a)


REFUSED = {
    "list": (lambda c, o: c.inv(A, out=o.tolist()), "`out` for `inverse` is of type list"),
    "shape": (lambda c, o: c.inv([A], out=o), r"has shape \(2, 2\); expected \(1, 2, 2\)"),
    "dtype": (lambda c, o: c.inv(A, out=o.astype("f4")), "has dtype float32; expected float64"),
    "read-only": (lambda c, o: c.inv(A, out=np.broadcast_to(o, o.shape)), "is read-only"),
    "stride 0": (lambda c, o: c.inv(A, out=as_strided(o, strides=[0] * o.ndim)), "stride of 0"),
    "too few": (lambda c, o: c.qr(A, out=o), "expected a tuple of 2"),
    "too many": (lambda c, o: c.inv(A, out=(o, o)), "is a tuple of 2; expected one array"),
    "kept": (lambda c, o: c.inv(A, out=o, keep=True), "kept on the server"),
    "operand": (lambda c, o: c.inv(o, out=o.T), "overlaps an operand"),
    "output": (lambda c, o: c.qr(A, out=(o, o)), "overlaps another output"),
    "pipeline's operand": (fetch_over_the_operand, "overlaps an operand"),
}


@pytest.mark.parametrize("name", REFUSED)
def test_a_bad_array_is_refused_untouched(client, name):
    (call, message), out = REFUSED[name], A.copy()
    with pytest.raises(ValueError, match=message):
        call(client, out)
    assert_array_equal(out, A)
