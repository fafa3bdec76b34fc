"""A bad request is refused with its operand and cause named, before anything is allocated."""

import numpy as np
import pytest

from linalgd.v1.compute_pb2 import ComputeRequest, ComputeStreamRequest
from support import raw
from support.raw import request
from support.server import Server

SQUARE, VECTOR = np.eye(2), np.ones(2)


@pytest.fixture(scope="module")
def server():
    with Server("--host-memory=16MiB", devices="cpu") as server:
        yield server


@pytest.fixture
def caller(server):
    """Checks afterwards that the arena, which starts empty and keeps its slabs, has not grown."""
    with raw.Caller(server.address) as caller:
        yield caller
    assert server.metric("linalgd_host_memory_bytes", kind="mapped") == 0


def shaped(*shape, **fields):
    return {"dtype": "DTYPE_FLOAT64", "shape": shape, **fields}


def ones(*shape, dtype="float64"):
    return np.ones(shape, dtype)


INVALID = {
    "no operation": (ComputeRequest(), "no operation"),
    "missing operand": (request("solve", a=SQUARE), "`b`", "missing"),
    "rank too low": (request("inv", a=VECTOR), "`a`", "2 axes"),
    "scalar b": (request("solve", a=SQUARE, b=ones()), "`b`", "1 axis"),
    "rank too high": (request("inv", a=ones(*[1] * 17)), "`a`", "17 axes", "16"),
    "not square": (request("inv", a=ones(2, 3)), "`a`", "(2, 3)", "square"),
    "unequal sizes": (request("solve", a=SQUARE, b=ones(3)), "`b`", "2 entries", "not 3"),
    "vectors unsaid": (request("solve", a=SQUARE, b=ones(5, 2)), "`b`", "`vector`"),
    "no broadcast": (request("solve", a=ones(3, 1, 1), b=ones(4, 1, 1)), "`b`", "broadcast"),
    "short data": (request("inv", a=shaped(2, 2, data=bytes(31))), "`a`", "31 bytes", "32"),
    "long data": (request("inv", a=shaped(2, 2, data=bytes(40))), "`a`", "40 bytes", "32"),
    "a huge shape and little data": (
        request("inv", a=shaped(10**5, 10**5, data=bytes(8))),
        "`a`",
        "8 bytes",
    ),
    "few values": (request("inv", a=shaped(2, 2, values=[1, 2])), "`a`", "2 `values`", "4"),
    "unpaired complex values": (
        request("inv", a=shaped(1, 1, dtype="DTYPE_COMPLEX64", values=[1])),
        "`a`",
        "two for each",
    ),
    "data and values": (request("inv", a=shaped(1, 1, data=bytes(8), values=[1])), "`a`", "both"),
    "negative axis": (request("inv", a=shaped(-2, -2, data=bytes(32))), "`a`", "negative"),
    "elements overflow": (request("inv", a=shaped(2**32, 2**32)), "`a`", "overflows"),
    "bytes overflow": (request("inv", a=shaped(2**61, 1, 1)), "`a`", "overflows"),
    "rows past int32": (request("qr", a=shaped(2**31, 0)), "`a`", "2147483647"),
    "data without dtype": (request("inv", a={"shape": [1, 1], "data": bytes(8)}), "`a`", "`dtype`"),
    "integer matrix": (request("inv", a=ones(2, 2, dtype="int32")), "`a`", "int32"),
    "mixed dtypes": (request("solve", a=SQUARE, b=ones(2, dtype="float32")), "`b`", "float32"),
    "real pivots": (request("lu_solve", lu=SQUARE, pivots=VECTOR, b=VECTOR), "`pivots`", "int32"),
    "fractional pivots": (
        request("lu_solve", lu=SQUARE, pivots={"shape": [2], "values": [1.5, 2]}, b=VECTOR),
        "`pivots`",
        "1.5",
    ),
    "few pivots": (
        request("lu_solve", lu=SQUARE, pivots=ones(1, dtype="int32"), b=VECTOR),
        "`pivots`",
        "2 entries",
    ),
    "no triangle": (request("solve_triangular", a=SQUARE, b=VECTOR), "`upper`", "must be set"),
    "long tau": (request("ormqr", h=SQUARE, tau=ones(3), c=SQUARE), "`tau`", "at most 2"),
    "wrong side": (request("ormqr", h=SQUARE, tau=VECTOR, c=ones(3, 2)), "`c`", "2 rows"),
    "unequal pencil": (request("eigh", a=SQUARE, b=ones(3, 3)), "`b`", "order 2"),
    "negative rcond": (request("pinv", a=SQUARE, rcond=-1), "`rcond`", "-1"),
    "NaN rcond": (request("lstsq", a=SQUARE, b=VECTOR, rcond=np.nan), "`rcond`", "finite"),
    "no power": (request("powh", a=SQUARE), "`p`", "must be set"),
    "k of 0": (request("svd", a=SQUARE, k=0), "`k` is 0", "<= 2"),
    "k too large": (request("svdvals", a=SQUARE, k=3), "`k` is 3", "`a`"),
    "range outside": (request("eigh", a=SQUARE, subset_by_index=[0, 2]), "(0, 2)", "< 2"),
    "negative range": (request("eigh", a=SQUARE, subset_by_index=[-1, 0]), "`subset_by_index`"),
    "half a range": (request("eigvalsh", a=SQUARE, subset_by_index=[0]), "one item"),
    "long range": (request("eigvalsh", a=SQUARE, subset_by_index=[0, 0, 1]), "3 items"),
    "inner sizes": (request("matmul", a=SQUARE, b=ones(3, 2)), "`b`", "not 3"),
    "wrong addend": (request("matmul", a=SQUARE, b=SQUARE, c=ones(3, 3)), "`c`", "(2, 2)"),
    "complex alpha": (request("add", a=SQUARE, b=SQUARE, alpha_imag=1), "`alpha_imag`", "float64"),
    "no axis": (request("sum", a=SQUARE), "`axis`", "must be set"),
    "axis out of range": (request("sum", a=SQUARE, axis=2), "`axis`", "`a`"),
    "axis that wraps to 0": (request("sum", a=SQUARE, axis=2**32), "`axis`"),
}


@pytest.mark.parametrize("name", INVALID)
def test_invalid_request(caller, name):
    message, *words = INVALID[name]
    with raw.invalid(*words):
        caller.compute(message)
    with raw.invalid(*words):
        caller.stream(ComputeStreamRequest(header=message))


def test_an_operand_without_elements(caller):
    with raw.invalid("`a`", "neither `data` nor `values`"):
        caller.compute(request("inv", a=shaped(2, 2)))


def too_large(*words):
    return raw.refused("RESOURCE_EXHAUSTED", "CALL_TOO_LARGE", *words, pushback="-1")


def test_a_broadcast_past_the_budget(caller):
    with too_large("`x`", "(4000, 4000, 1, 1)", "--host-memory"):
        caller.compute(request("solve", a=ones(4000, 1, 1, 1), b=ones(4000, 1, 1)))


def test_an_empty_operand_with_a_huge_result(caller):
    with too_large("`u`", "--host-memory"):
        caller.compute(request("svd", a=shaped(10**6, 0)))
    with too_large("`info`", "--host-memory"):
        caller.compute(request("inv", a=shaped(10**12, 0, 0)))


def test_a_result_whose_size_overflows(caller):
    with too_large("`product`", "overflows"):
        caller.compute(request("matmul", a=shaped(2**31 - 1, 0), b=shaped(0, 2**31 - 1)))


def test_a_stream_past_the_budget_is_refused_at_its_header(caller):
    start = raw.header("det", a=shaped(10**5, 10**5))
    with too_large("`a`", "16 MiB"), caller.open_stream(start) as call:
        next(call)


def unknown(*words):
    return raw.refused("INVALID_ARGUMENT", "UNKNOWN_FIELD", *words)


@pytest.mark.parametrize("path", [(), ("solve",), ("solve", "b")], ids=str)
def test_an_unknown_field(caller, path):
    message = inner = request("solve", a=SQUARE, b=VECTOR)
    for name in path:
        inner = getattr(inner, name)
    inner.MergeFromString(raw.UNKNOWN_FIELD)
    words = ["99", *(f"`{name}`" for name in path)]
    with unknown(*words):
        caller.compute(message)
    with unknown(*words):
        caller.stream(ComputeStreamRequest(header=message))


@pytest.mark.parametrize(
    ("message", "words"),
    [
        (request("inv", a=shaped(1, 1, dtype=77, data=bytes(8))), ["`a`", "`dtype`"]),
        (request("qr", a=SQUARE, mode=77), ["`mode`"]),
        (request("matmul", a=SQUARE, b=SQUARE, trans_b=77), ["`trans_b`"]),
        (ComputeRequest(det={"a": raw.tensor(SQUARE)}, reply_encoding=77), ["`reply_encoding`"]),
    ],
    ids=["dtype", "mode", "trans", "encoding"],
)
def test_an_unknown_enum_value(caller, message, words):
    with unknown("77", *words):
        caller.compute(message)
