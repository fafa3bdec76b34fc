"""Array steps through generated stubs: views, conversions, and all that is refused."""

import grpc
import numpy as np
import pytest
from numpy.testing import assert_array_equal

from support import raw

A = np.arange(6.0).reshape(2, 3)
ONE = np.ones(())
COPY = "MAP_FUNCTION_COPY"


def viewed(array, shape, strides, offset=0):
    tensor = raw.tensor(array)
    tensor.view.MergeFrom(type(tensor.view)(shape=shape, strides=strides, offset=offset))
    return tensor


@pytest.fixture(scope="module")
def caller(shared_server):
    with raw.Caller(shared_server.address) as caller:
        yield caller


def result(caller, op, output="result", **fields):
    return raw.to_array(caller.compute(raw.request(op, **fields)).outputs[output])


def test_an_operation_on_matrices_takes_a_view_and_a_narrow_type(caller):
    block = viewed(A, [2, 2], [-3, 1], 4)
    assert result(caller, "det", "det", a=block) == pytest.approx(3)
    halves = result(caller, "inv", "inverse", a=np.diag([2, 4]).astype(np.float16))
    assert_array_equal(halves, np.diag([0.5, 0.25]).astype(np.float32), strict=True)
    mixed = result(caller, "matmul", "product", a=np.eye(2, dtype=np.int16), b=np.ones(2, "c8"))
    assert_array_equal(mixed, np.ones(2, "c8"), strict=True)


def test_every_half_widens_and_narrows_as_in_numpy(caller):
    halves = np.arange(2**16, dtype=np.uint16).view(np.float16)
    wide = result(caller, "map", function=COPY, a=halves, dtype="DTYPE_FLOAT64")
    with np.errstate(all="ignore"):
        assert_array_equal(wide, halves.astype(float))
        ties = (wide[:-1] + wide[1:]) / 2
        near = np.r_[wide, ties, np.nextafter(ties, 0), np.nextafter(ties, 1e9), 65520, 1e300]
        expected = near.astype(np.float16)
    assert_array_equal(
        result(caller, "map", function=COPY, a=near, dtype="DTYPE_FLOAT16"), expected
    )


def test_bfloat16_is_the_rounded_top_of_a_float32(caller, rng):
    bits = rng.integers(0, 0x7F800000, 5000, np.uint32)
    bits[:100] = bits[:100] & 0xFFFF0000 | 0x8000
    request = raw.request("map", function=COPY, a=bits.view("f4"), dtype="DTYPE_BFLOAT16")
    narrow = caller.compute(request).outputs["result"]
    expected = (bits + 0x7FFF + (bits >> 16 & 1)) >> 16
    assert_array_equal(np.frombuffer(narrow.data, np.uint16), expected)
    back = result(caller, "map", function=COPY, a=narrow, dtype="DTYPE_FLOAT32")
    assert_array_equal(back.view(np.uint32), expected << 16)


def test_a_conversion_to_integers_is_defined_for_every_number(caller):
    numbers = np.array([np.nan, -np.inf, -1.9, 1.9, 300, 2.0**63, np.inf])
    expected = {
        "INT8": [0, -128, -1, 1, 127, 127, 127],
        "INT64": [0, -(2**63), -1, 1, 300, 2**63 - 1, 2**63 - 1],
        "UINT64": [0, 0, 0, 1, 300, 2**63, 2**64 - 1],
    }
    for name, values in expected.items():
        got = result(caller, "map", function=COPY, a=numbers, dtype=f"DTYPE_{name}")
        assert got.tolist() == values


@pytest.mark.parametrize("dtype", [np.int32, np.int64])
def test_integer_division_never_traps(caller, dtype):
    least = np.iinfo(dtype).min
    operands = {"a": np.array([7, -7, least, least], dtype), "b": np.array([0, 2, -1, 0], dtype)}
    quotients = result(caller, "map", function="MAP_FUNCTION_FLOOR_DIVIDE", **operands)
    assert quotients.tolist() == [0, -4, least, 0]
    rests = result(caller, "map", function="MAP_FUNCTION_REMAINDER", **operands)
    assert rests.tolist() == [0, 1, 0, 0]


def test_any_byte_that_is_not_zero_is_true(caller):
    odd = {"dtype": "DTYPE_BOOL", "shape": [3], "data": bytes([0, 2, 255])}
    assert result(caller, "reduce", reduction="REDUCTION_SUM", a=odd, axes=[0]) == 2


def test_a_variance_survives_a_large_mean_and_a_far_first_term(caller, rng):
    for a in (1e12 + rng.standard_normal(100_000), np.r_[1e4, rng.standard_normal(100_000)]):
        variance = result(caller, "reduce", reduction="REDUCTION_VARIANCE", a=a, axes=[0])
        assert variance == pytest.approx(float((a.astype(np.longdouble) - a[1]).var()), rel=1e-12)


def test_results_in_range_come_of_terms_whose_squares_are_not(caller):
    for a in (np.r_[1e153, np.zeros(255)], np.array([9e153, -9e153])):
        variance = result(caller, "reduce", reduction="REDUCTION_VARIANCE", a=a, axes=[0])
        assert variance == pytest.approx(a.var(), rel=1e-12)
    z = np.array([complex(np.inf, 1), complex(2, -np.inf), 1.5e308 + 1.5e308j, 0])
    signs = result(caller, "map", function="MAP_FUNCTION_SIGN", a=z)
    assert signs == pytest.approx([1, -1j, (1 + 1j) / 2**0.5, 0], abs=1e-15)


def test_numbers_travel_as_values(caller):
    a = {"dtype": "DTYPE_INT16", "shape": [2], "values": [-3, 4]}
    reply = caller.compute(raw.request("map", function="MAP_FUNCTION_SQUARE", a=a))
    assert list(reply.outputs["result"].values) == [9, 16]
    assert not reply.execution.verified


def copy(a, **fields):
    return raw.request("map", function=COPY, a=a, **fields)


def total(a, axes, reduction="SUM"):
    return raw.request("reduce", reduction=f"REDUCTION_{reduction}", a=a, axes=axes)


def add(**operands):
    return raw.request("map", function="MAP_FUNCTION_ADD", **operands)


def take(indices):
    return raw.request("take", a=A, indices=indices, axis=1)


def assign(**fields):
    return raw.request("assign", a=A, values=ONE, **fields)


INVALID = "INVALID_ARGUMENT"
REFUSALS = [
    (copy(viewed(A, [7], [1])), INVALID, "leaves the 6 elements"),
    (copy(viewed(A, [2], [-1])), INVALID, "leaves the 6 elements"),
    (copy(viewed(A, [5], [2**62], 1)), INVALID, "leaves the 6 elements"),
    (copy(viewed(A[:0], [], [])), INVALID, "leaves the 0 elements"),
    (copy(viewed(A, [2, 2], [1])), INVALID, "has 1 `strides`"),
    (copy(viewed(A, [-1], [1])), INVALID, "negative axis"),
    (copy(viewed(A, [1] * 17, [0] * 17)), INVALID, "17 axes"),
    (copy(viewed(ONE, [2**45], [0])), "CALL_TOO_LARGE", "--host-memory"),
    (copy(viewed(ONE, [2**40, 2**40], [0, 0])), "CALL_TOO_LARGE", "overflows"),
    (raw.request("arange", count=2**50), "CALL_TOO_LARGE", "--host-memory"),
    (raw.request("arange", count=-1), INVALID, "`count` is -1"),
    (total(viewed(ONE, [2**45], [0]), [0]), "TOO_MUCH_WORK", "35184372088832 elements"),
    (total(A, [2]), INVALID, "the axis 2 is out of range"),
    (total(A, [1, -1]), INVALID, "the axis 1 twice"),
    (total(A[:0], [0], "MAX"), INVALID, "have an element"),
    (total(A + 0j, [0], "MIN"), INVALID, "dtype complex128"),
    (raw.request("map", a=A), INVALID, "`function`"),
    (add(a=A), INVALID, "add takes `a` and `b`"),
    (add(a=A, b=A.T), INVALID, r"`b` of shape \(3, 2\) must broadcast with \(2, 3\)"),
    (add(a=A > 1, b=A > 2), INVALID, "add does not take bool"),
    (add(a=A, b=A.astype(np.uint64)), INVALID, "uint64 has no arithmetic"),
    (take(A), INVALID, "`indices` has dtype float64"),
    (take(np.array([0])), INVALID, "the 2 axes of `a`"),
    (take(np.array([[0, 3, 9]])), "INDEX_OUT_OF_RANGE", "the index 3 is out of range"),
    (take(np.array([[-4]], np.int8)), "INDEX_OUT_OF_RANGE", "the index -4 is"),
    (take(np.array([[2**64 - 1]], np.uint64)), "INDEX_OUT_OF_RANGE", f"the index {2**64 - 1} is"),
    (raw.request("put", a=A[:0], indices=np.array([[0]]), values=ONE), "INDEX_OUT_OF_RANGE", "0"),
    (assign(), INVALID, "`into` is missing"),
    (assign(into={"shape": [2, 2], "strides": [1, 1]}), INVALID, "an element twice"),
    (assign(into={"shape": [2], "strides": [6]}), INVALID, "leaves the 6 elements"),
    (raw.request("join", a=A, b=A.T), INVALID, "on all axes but 0"),
    (copy({"dtype": "DTYPE_UINT8", "values": [256]}), INVALID, "8-bit integers"),
    (copy({"dtype": "DTYPE_FLOAT16", "values": [1]}), INVALID, "expected `data`"),
    (copy({"values": [1]}, dtype="DTYPE_FLOAT16"), INVALID, "needs ENCODING_DATA"),
    (add(a=np.array(2**53), b={"dtype": "DTYPE_INT8", "values": [1]}), INVALID, f"{2**53 + 1}, "),
]


@pytest.mark.parametrize(("message", "reason", "words"), REFUSALS, ids=range(len(REFUSALS)))
def test_a_bad_step_is_refused_with_its_cause(caller, message, reason, words):
    with pytest.raises(grpc.RpcError, match=words) as caught:
        caller.compute(message)
    assert dict(caught.value.trailing_metadata())["linalgd-reason"] == reason


def test_a_bad_index_names_its_step_and_costs_no_worker(caller, client):
    pids = [worker.pid for worker in client.status().workers]
    steps = [raw.request("arange", count=4), copy({"earlier": "0.result"})]
    steps += [raw.request("take", a=A[0], indices={"earlier": "1.result"}), steps[0]]
    with pytest.raises(grpc.RpcError, match="the index 3 is") as caught:
        caller.compute(raw.request("pipeline", steps=steps, fetch=["2.result"]))
    assert caught.value.code() == grpc.StatusCode.INVALID_ARGUMENT
    assert dict(caught.value.trailing_metadata())["linalgd-step"] == "2"
    assert [worker.pid for worker in client.status().workers] == pids
