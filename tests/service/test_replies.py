"""Tensors as `data` and as `values`, failures, and the account of how a call was served."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from linalgd.v1 import compute_pb2, tensor_pb2
from support import environment, raw
from support.arrays import conditioned, each_dtype, normal, real_of
from support.raw import request, to_array


def in_values(array):
    message = raw.tensor(array, with_data=False)
    message.values.extend(array.view(real_of(array.dtype)).ravel().tolist())
    return message


@each_dtype
def test_values_give_the_same_answer_as_data(caller, rng, dtype):
    a, b = conditioned(rng, (3, 4, 4), dtype), normal(rng, (4, 2), dtype)
    x = to_array(caller.compute(request("solve", a=a, b=b)).outputs["x"])
    assert_allclose(a @ x, np.broadcast_to(b, x.shape), atol=100 * np.finfo(dtype).eps)
    for operand in (a, in_values(a)):
        reply = caller.compute(request("solve", a=operand, b=in_values(b)))
        assert reply.outputs["x"] == in_values(x)


@pytest.mark.parametrize("sent_as_values", [False, True])
def test_reply_encoding_overrides_the_operands(caller, sent_as_values):
    a = np.diag([2.0, 4.0])
    message = request("inv", a=in_values(a) if sent_as_values else a)
    for encoding, write in (("ENCODING_DATA", raw.tensor), ("ENCODING_VALUES", in_values)):
        message.reply_encoding = compute_pb2.Encoding.Value(encoding)
        assert caller.compute(message).outputs["inverse"] == write(np.diag([0.5, 0.25]))


def test_values_need_no_dtype_even_as_pivots(caller):
    factors = caller.compute(request("lu_factor", a={"shape": [2, 2], "values": [1, 2, 4, 4]}))
    assert factors.outputs["lu"].dtype == tensor_pb2.DTYPE_FLOAT64
    assert factors.outputs["pivots"] == tensor_pb2.Tensor(
        dtype="DTYPE_INT32", shape=[2], values=[2, 2]
    )
    pivots, b = {"shape": [2], "values": [2, 2]}, {"shape": [2], "values": [5, 12]}
    reply = caller.compute(request("lu_solve", lu=factors.outputs["lu"], pivots=pivots, b=b))
    assert reply.outputs["x"].values == [1, 2]


def test_unset_options_are_the_python_defaults(caller, client, rng):
    a, b = conditioned(rng, (4, 3)), normal(rng, (3, 3))
    defaults = [
        (request("qr", a=a), "q", client.qr(a).Q),
        (request("svd", a=a), "u", client.svd(a).U),
        (request("lu_factor", a=a), "lu", client.lu_factor(a).lu),
        (request("eigvalsh", a=b), "eigenvalues", np.linalg.eigvalsh(b, "L")),
        (request("pinv", a=a), "pinv", np.linalg.pinv(a)),
        (request("matmul", a=a, b=b, c=a), "product", a @ b + a),
        (request("add", a=a, b=a), "sum", 2 * a),
    ]
    for message, name, expected in defaults:
        assert_allclose(to_array(caller.compute(message).outputs[name]), expected, atol=1e-13)


def test_a_good_batch_has_no_info(caller):
    reply = caller.compute(request("inv", a=np.eye(3)))
    assert (reply.failure_count, reply.HasField("info"), len(reply.failures)) == (0, False, 0)


def test_failures_are_counted_and_the_first_are_spelt_out(caller):
    a = np.tile(np.eye(2), (4, 5, 1, 1))
    a[0, 3, 0, 1] = np.inf
    a[1:, :, 1, 1] = 0
    reply = caller.compute(request("inv", a=a))
    info = np.zeros((4, 5), np.int32)
    info[0, 3], info[1:] = -1, 2
    assert reply.failure_count == 16
    assert_array_equal(to_array(reply.info), info, strict=True)
    assert [failure.index for failure in reply.failures] == np.argwhere(info)[:8].tolist()
    assert list(reply.failures[:2]) == [
        compute_pb2.Failure(index=[0, 3], cause="FAILURE_CAUSE_NOT_FINITE", info=-1),
        compute_pb2.Failure(index=[1, 0], cause="FAILURE_CAUSE_SINGULAR", info=2),
    ]


def test_a_reply_says_how_it_was_served(caller):
    first, second = (caller.compute(request("det", a=np.eye(2))).execution for _ in range(2))
    assert (first.devices, first.attempts) == ([environment.device()], 1)
    assert first.queue_seconds >= 0
    assert first.compute_seconds > 0
    assert first.request_id != second.request_id


@pytest.mark.parametrize(
    ("given", "is_kept"), [("job-7.a_B", True), ("two words", False), ("x" * 65, False)]
)
def test_a_plain_request_id_is_kept(caller, given, is_kept):
    reply = caller.compute(request("det", a=np.eye(2)), metadata=[("x-request-id", given)])
    assert reply.execution.request_id
    assert (reply.execution.request_id == given) == is_kept
