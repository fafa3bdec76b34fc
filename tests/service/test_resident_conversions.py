"""An operand that is a handle or an earlier output may name a wider dtype than its own."""

import itertools

import numpy as np
import pytest
from numpy.testing import assert_array_equal

from support import raw
from support.arrays import DTYPES
from support.raw import download, invalid, pipeline, request, to_array, upload
from support.server import Server

WIDER = {
    "int32": ("float64", "complex128"),
    "float32": ("float64", "complex64", "complex128"),
    "float64": ("complex128",),
    "complex64": ("complex128",),
    "complex128": (),
}
PAIRS = [(own, wanted) for own, wanted in itertools.product(WIDER, DTYPES) if own != wanted]
LU, B = np.diag([2.0, 4.0]), np.array([2.0, 8.0])


@pytest.fixture(scope="module")
def caller():
    """Of a server of its own, since these tests leave their handles behind."""
    with Server() as server, raw.Caller(server.address) as caller:
        yield caller


def sample(dtype):
    """The integers have more digits than float32."""
    factor = {"i": 2**27 + 1, "f": 1 / 3, "c": (1 + 2j) / 3}[np.dtype(dtype).kind]
    return (np.arange(-3, 3).reshape(2, 3) * factor).astype(dtype)


def named(dtype):
    return f"DTYPE_{dtype.upper()}"


@pytest.fixture(params=["handle", "earlier"])
def compute(request, caller):
    """Sends `make(tensor)`, where the tensor refers to `a` as `dtype`, and returns its reply."""

    def compute(make, a, dtype):
        described = {"dtype": named(dtype), "shape": a.shape}
        if request.param == "handle":
            return caller.compute(make({"handle": upload(caller, a), **described}))
        steps = raw.request("upload", a=a), make({"earlier": "0.a", **described})
        return caller.compute(pipeline(*steps)).steps[1]

    return compute


@pytest.mark.parametrize(("own", "wanted"), [p for p in PAIRS if p[1] in WIDER[p[0]]])
def test_widening_is_exact(compute, own, wanted):
    a, zero = sample(own), np.zeros((), wanted)
    reply = compute(lambda tensor: request("add", a=tensor, b=zero), a, wanted)
    assert_array_equal(to_array(reply.outputs["sum"]), a.astype(wanted), strict=True)


@pytest.mark.parametrize(("own", "wanted"), [p for p in PAIRS if p[1] not in WIDER[p[0]]])
def test_narrowing_is_refused(compute, own, wanted):
    with invalid("`a`", own, wanted):
        compute(lambda tensor: request("sum", a=tensor, axis=0), sample(own), wanted)


def test_one_tensor_serves_in_several_types_and_stays_as_it_is(caller):
    a = sample("float32")
    handle, types = upload(caller, a), ("complex128", "float32", "float64", "complex128")
    tensors = [{"handle": handle, "dtype": named(dtype), "shape": a.shape} for dtype in types]
    steps = [request("add", a=tensor, b=tensor) for tensor in tensors]
    reply = caller.compute(pipeline(*steps, fetch=[f"{i}.sum" for i in range(len(steps))]))
    for step, dtype in zip(reply.steps, types, strict=True):
        assert_array_equal(to_array(step.outputs["sum"]), 2 * a.astype(dtype), strict=True)
    assert_array_equal(download(caller, handle), a, strict=True)


@pytest.mark.parametrize("op", ["upload", "download"])
def test_moving_converts_nothing(compute, op):
    with invalid("`a`"):
        compute(lambda tensor: request(op, a=tensor), sample("float32"), "float64")


def solving(pivots):
    return request("lu_solve", lu=LU, pivots=pivots, b=B)


def test_float64_serves_as_pivots_where_it_is_integers(compute):
    wrong = [1.5, 1 + 2**-52, np.nan, np.inf, -np.inf, 2**32 + 1, 0]
    reply = compute(solving, np.array([[1, 2], [2, 2], *([p, 2] for p in wrong)]), "int32")
    assert to_array(reply.info).tolist() == [0, 0] + [-2] * len(wrong)
    assert_array_equal(to_array(reply.outputs["x"])[:3], [[1, 2], [4, 0.5], [np.nan, np.nan]])


@pytest.mark.parametrize("own", ["float32", "complex64", "complex128"])
def test_no_other_type_serves_as_pivots(compute, own):
    with invalid("`pivots`", own):
        compute(solving, np.array([1, 2], own), "int32")


def test_only_pivots_become_int32(compute):
    with invalid("`a`", "int32"):
        compute(lambda tensor: request("inv", a=tensor), LU, "int32")
