"""16-bit floats and narrow integers travel as they are, where the server takes them."""

import numpy as np
import pytest
from numpy.testing import assert_array_equal

from support.clients import StrictClient

A = np.diag([2, 4])
NARROW = ["float16", "bfloat16", "int8", "int16", "uint8", "uint16", "uint32", "bool", ">i2"]
HALVES = ["float16", "bfloat16"]


@pytest.fixture
def dtype(name):
    if name == "bfloat16":
        return np.dtype(pytest.importorskip("ml_dtypes", reason="needs ml_dtypes").bfloat16)
    return np.dtype(name)


@pytest.fixture(params=["tcp", "local socket"])
def either(request, shared_server):
    socket = None if request.param == "tcp" else shared_server.socket
    with StrictClient(shared_server.address, local_socket=socket) as client:
        yield client


@pytest.mark.parametrize("name", NARROW)
@pytest.mark.parametrize("other", ["float32", "complex64", "float64", "int32", "float16", "int8"])
def test_promotion(client, name, dtype, other):
    a, b = np.triu(A + 1).astype(dtype), np.array([[1, 2], [3, 4]], other)
    # A 16-bit float counts as float32.
    wide_a = a.astype("f4") if name in HALVES else a
    wide_b = b.astype("f4") if other in HALVES else b
    solved = client.solve(a, b)
    assert_array_equal(solved, client.solve(wide_a, wide_b), strict=True)
    assert solved.dtype == np.linalg.solve(wide_a, wide_b).dtype
    kind = np.result_type(wide_a, wide_b) if other in ("float32", "complex64") else solved.dtype
    assert_array_equal(client.matmul(a, b), (wide_a @ wide_b).astype(kind), strict=True)
    assert_array_equal(client.add(b, a), (wide_a + wide_b).astype(kind), strict=True)


@pytest.mark.parametrize("name", NARROW)
def test_alone_and_with_numbers(client, name, dtype):
    a = A.astype(dtype)
    wide = a.astype("f4" if name in HALVES else "f8")
    assert_array_equal(client.inv(a), np.linalg.inv(wide), strict=True)
    assert_array_equal(client.sum(a, 0), wide.sum(0), strict=True)
    assert_array_equal(client.add(a, 2.5), wide + 2.5, strict=True)
    assert_array_equal(client.matmul(a, a, alpha=1j), 1j * (wide @ wide), strict=True)
    assert_array_equal(client.lu_solve(a, [1, 2], a), np.eye(2, dtype=wide.dtype), strict=True)


@pytest.mark.parametrize("name", ["float16", "bfloat16", "int16", "uint8"])
@pytest.mark.parametrize("count", [2, 5000, 400_000])
def test_they_travel_as_they_are(shared_server, client, rng, dtype, count):
    samples = rng.integers(100, size=(count, 4, 1)).astype(dtype)
    weights, before = np.array([[1j, 2, 3, 4]], "c8"), shared_server.received_bytes()
    assert_array_equal(client.matmul(weights, samples), weights @ samples.astype("f4"), strict=True)
    sent = samples.nbytes + client.last_call.parts * weights.nbytes
    assert shared_server.received_bytes() - before == sent


@pytest.mark.parametrize("name", ["float16", "bfloat16", "int16"])
@pytest.mark.parametrize("copy", [False, True])
def test_a_pipeline_uses_one_array_in_several_types(either, rng, dtype, copy):
    a = either.empty((50_000, 2, 2), "i2").view(dtype)
    a[...] = rng.integers(16, size=a.shape)
    single = A.astype("f4")
    with either.pipeline(copy=copy) as p:
        outputs = p.fetch((p.matmul(a, single), p.matmul(single, a), p.add(a, 1j * A)))
    wide = a.astype("f4")
    for output, right in zip(outputs, (wide @ single, single @ wide, wide + 1j * A), strict=True):
        assert_array_equal(output.array, right, strict=True)


@pytest.mark.parametrize("name", HALVES)
def test_a_handle_of_16_bit_floats(either, dtype):
    a = np.tile(A, (20_000, 1, 1)).astype(dtype)
    with either.upload(a) as h:
        assert h.dtype == dtype
        assert_array_equal(either.download(h).view("u2"), a.view("u2"), strict=True)
        assert_array_equal(either.det(h), np.full(len(a), 8, "f4"), strict=True)
        assert_array_equal(either.add(h, A.astype(float)), 2 * a.astype(float), strict=True)
        assert_array_equal(either.add(h, h, 1j), (1 + 1j) * a.astype("f4"), strict=True)
