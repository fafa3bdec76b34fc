"""Batches of mixed sizes, through the generated stubs alone."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

from faults.rig import Rig
from linalgd.v1 import admin_pb2, compute_pb2, tensor_pb2
from support import emulator, raw
from support.arrays import hermitian, normal, positive_definite

MOST_ITEMS = 65536


def packed(items, with_data=True):
    tensor = raw.tensor(np.concatenate(items, axis=None), with_data)
    tensor.items.rows.extend(len(each) for each in items)
    tensor.items.columns.extend(each.shape[1] for each in items if each.ndim == 2)
    return tensor


def unpacked(tensor, shapes):
    flat, ends = raw.to_array(tensor), np.cumsum([np.prod(shape) for shape in shapes])
    assert flat.shape == (ends[-1],)
    return [x.reshape(shape) for x, shape in zip(np.split(flat, ends[:-1]), shapes, strict=True)]


def sized(count, rows, columns=()):
    return {"shape": [count], "values": [1] * count, "items": {"rows": rows, "columns": columns}}


def assert_decomposes(reply, a):
    values = unpacked(reply.outputs["eigenvalues"], [each.shape[:1] for each in a])
    vectors = unpacked(reply.outputs["eigenvectors"], [each.shape for each in a])
    for each, w, v in zip(a, values, vectors, strict=True):
        assert_allclose((v * w) @ v.T, each, rtol=0, atol=1e-12 * abs(each).max(initial=0))


def test_outputs_are_packed_in_the_order_of_the_items(caller, rng):
    a = [normal(rng, shape) for shape in [(5, 3), (0, 4), (2, 7), (5, 3), (1, 1)]]
    reply = caller.compute(raw.request("svd", a=packed(a), thin=True))
    u = unpacked(reply.outputs["u"], [(len(each), min(each.shape)) for each in a])
    s = unpacked(reply.outputs["s"], [(min(each.shape),) for each in a])
    vh = unpacked(reply.outputs["vh"], [(min(each.shape), each.shape[1]) for each in a])
    for i, each in enumerate(a):
        assert_allclose((u[i] * s[i]) @ vh[i], each, atol=1e-13)


def test_each_failure_has_its_item_and_the_cause_for_its_own_order(caller):
    a = [np.eye(n) for n in (9, 2, 0, 3, 4)]
    b = [each.copy() for each in a]
    b[1][1, 1], a[3][2, 0] = -1, np.nan
    reply = caller.compute(raw.request("eigvalsh", a=packed(a), b=packed(b)))
    assert raw.to_array(reply.info).tolist() == [0, 4, 0, -1, 0]
    assert [(each.index, each.cause) for each in reply.failures] == [
        ([1], compute_pb2.FAILURE_CAUSE_NOT_POSITIVE_DEFINITE),
        ([3], compute_pb2.FAILURE_CAUSE_NOT_FINITE),
    ]
    expected = np.repeat([1, np.nan, np.nan, 1], [9, 2, 3, 4])
    assert_allclose(raw.to_array(reply.outputs["eigenvalues"]), expected)


def test_items_that_are_all_empty_need_no_device(caller):
    reply = caller.compute(raw.request("svdvals", a=sized(0, [0, 0], [2**31 - 1, 0])))
    assert (reply.outputs["s"].shape, reply.failure_count, reply.execution.devices) == ([0], 0, [])


def test_the_most_items_are_cut_into_pieces_and_all_checked(caller, rng):
    a = [np.full((1, 1), float(k)) for k in range(MOST_ITEMS)]
    for place, n in [(0, 150), (30_000, 2), (30_001, 0), (40_000, 200), (-1, 3)]:
        a[place] = hermitian(rng, (n, n))
    header = raw.header("eigh", a=packed(a, with_data=False))
    header.header.verify = True
    reply = raw.gather(caller.stream(header, raw.chunk("a", packed(a).data)))
    assert reply.execution.verified
    assert_decomposes(reply, a)


def test_a_pipeline_passes_packed_outputs_on_and_can_be_rerun(caller, rng):
    a = [positive_definite(rng, (n, n)) for n in (4, 2, 7)]
    whole, b = packed(a), packed([each.sum(axis=1) for each in a])
    handle = raw.upload(caller, raw.to_array(whole))
    call = raw.pipeline(
        raw.request("cholesky", a={"handle": handle, "items": whole.items}),
        raw.request("cholesky_solve", factor={"earlier": "0.factor", "items": whole.items}, b=b),
        raw.request("sum", a={"earlier": "1.x"}, axis=0),
    )
    call.remember = True
    reply = caller.compute(call)
    assert_allclose(raw.to_array(reply.steps[2].outputs["sum"]), 13)
    operands = [{"handle": handle}, {"data": (2 * raw.to_array(b)).tobytes()}]
    rerun = compute_pb2.ComputeRequest(rerun={"program": reply.program, "operands": operands})
    assert_allclose(raw.to_array(caller.compute(rerun).steps[2].outputs["sum"]), 26)
    rerun.rerun.operands[1].items.CopyFrom(b.items)
    with raw.invalid("`b` must have no", "`items`"):
        caller.compute(rerun)
    raw.release(caller, handle)


SQUARES = sized(13, [2, 3], [2, 3])
HUGE = 2**29 - 1


@pytest.mark.parametrize(
    ("op", "fields", "words"),
    [
        ("inv", {"a": sized(10, [2, 3], [2, 2])}, ["item 1: inv: `a` of shape (3, 2)", "square"]),
        ("inv", {"a": sized(5, [2, -1], [2, -1])}, ["item 1", "no negative axis"]),
        ("inv", {"a": sized(5, [2, 3])}, ["item 0", "at least 2 axes"]),
        ("inv", {"a": sized(12, [2, 3], [2, 3])}, ["`a` has the shape (12)", "expected (13)"]),
        ("inv", {"a": sized(4, [2, 3], [2])}, ["2 `rows` and 1 `columns`"]),
        ("inv", {"a": sized(0, [], [2])}, ["0 `rows`", "expected 1 to 65536"]),
        ("inv", {"a": sized(0, *[[0] * (MOST_ITEMS + 1)] * 2)}, ["65537 `rows`"]),
        ("inv", {"a": sized(0, [0] * (7 * MOST_ITEMS))}, ["`rows` is too long"]),
        ("inv", {"a": sized(0, *[[2**31 - 1]] * 2)}, ["item 0", "overflows"]),
        ("svdvals", {"a": sized(0, [0] * 16385, range(16385))}, ["16384 distinct shapes"]),
        ("svdvals", {"a": SQUARES, "k": 3}, ["item 0", "`k` is 3"]),
        ("solve", {"a": SQUARES}, ["`b` is missing"]),
        ("solve", {"a": SQUARES, "b": np.ones(5)}, ["`b` must have `items`, since `a` has"]),
        ("solve", {"a": np.eye(2), "b": sized(2, [2])}, ["`a` must have `items`, since `b` has"]),
        ("solve", {"a": SQUARES, "b": sized(2, [2])}, ["`b` has 1 items, but `a` has 2"]),
        ("solve", {"a": SQUARES, "b": sized(4, [2, 2])}, ["item 1", "`b`", "3 entries"]),
        ("solve", {"a": SQUARES, "b": SQUARES, "vector": True}, ["item 0", "no `columns`"]),
        ("sum", {"a": SQUARES, "axis": 0}, ["sum", "takes no `items`"]),
        ("sort", {"a": SQUARES}, ["sort: `a` has `items`"]),
        ("upload", {"a": SQUARES}, ["upload: `a` has `items`"]),
    ],
    ids=lambda value: value[-1] if isinstance(value, list) else "",
)
def test_bad_lists_of_sizes_are_named(caller, op, fields, words):
    with raw.invalid(*words):
        caller.compute(raw.request(op, **fields))


def test_sizes_whose_sum_overflows_are_too_large(caller):
    a = tensor_pb2.Tensor(
        dtype="DTYPE_FLOAT32", items={"rows": [HUGE] * 99, "columns": [HUGE] * 99}
    )
    words = "items of `a`", "overflows"
    with raw.refused("RESOURCE_EXHAUSTED", "CALL_TOO_LARGE", *words, pushback="-1"):
        caller.compute(raw.request("inv", a=a))


def test_the_limit_on_items_is_for_all_steps_together(caller):
    step = raw.request("inv", a=sized(0, *[[0] * 40_000] * 2))
    with raw.invalid("step 1", "80000 items"):
        caller.compute(raw.pipeline(step, step))


@pytest.mark.parametrize("where", ["device", "emulator"])
def test_a_spoilt_item_is_mended_and_a_lost_piece_is_replayed(rng, where):
    a = [hermitian(rng, (n, n)) * 1e30**k for k, n in enumerate((6, 34, 0, 5, 36, 7), -3)]
    call = raw.request("eigh", a=packed(a))
    call.verify = True
    with Rig(**emulator.settings() if where == "emulator" else {}) as rig:
        rig.settle()
        for seed, kind in enumerate(["CORRUPT"] * 3 + ["CRASH"]):
            fault = admin_pb2.InjectFaultRequest(
                kind=f"FAULT_KIND_{kind}", once=True, seed=seed, call=call
            )
            reply = rig.stub.InjectFault(fault, timeout=raw.HANG_SECONDS).reply
            assert reply.execution.verified
            assert reply.execution.attempts == (2 if kind == "CRASH" else 1)
            assert_decomposes(reply, a)
        assert rig.verification_failures().total() == 3
