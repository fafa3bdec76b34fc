"""`remember` and `rerun`, long pipelines, and the step of an error."""

import grpc
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from linalgd.v1 import compute_pb2
from support import raw
from support.raw import request, to_array
from support.server import Server
from support.tenants import TenantServer

A = np.diag([2.0, 4.0])


def remember(caller, message):
    message.remember = True
    return caller.compute(message).program


def rerun(program, *operands, **fields):
    tensors = [
        {"data": each.tobytes()} if isinstance(each, np.ndarray) else each for each in operands
    ]
    return compute_pb2.ComputeRequest(rerun={"program": program, "operands": tensors}, **fields)


def chain(steps):
    later = (request("inv", a={"earlier": f"{k}.inverse"}) for k in range(steps - 1))
    return raw.pipeline(request("inv", a=A), *later)


def test_a_program_runs_on_new_elements_however_they_come(caller):
    steps = request("inv", a=A), request("add", a={"earlier": "0.inverse"}, b=A, alpha=8)
    program = remember(caller, raw.pipeline(*steps))
    want = np.linalg.inv(2 * A) + 8 * np.eye(2)
    reply = caller.compute(rerun(program, 2 * A, np.eye(2), verify=True))
    assert_array_equal(to_array(reply.steps[1].outputs["sum"]), want)
    assert reply.execution.verified

    header = compute_pb2.ComputeStreamRequest(header=rerun(program, {}, {"values": [1, 0, 0, 1]}))
    (reply,) = caller.stream(header, raw.chunk("0.a", (2 * A).tobytes()))
    assert reply.header.steps[1].outputs["sum"].values == list(want.flat)


def test_the_digest_is_of_all_but_the_elements(caller):
    same = {remember(caller, request("add", a=a, b=A)) for a in (A, 3 * A)}
    assert len(same) == 1
    handles = [{"handle": raw.upload(caller, a)} for a in (A, np.ones((1, 2)))]
    others = [
        request("add", a=A, b=A, alpha=2),
        request("add", a=A[0], b=A),
        request("add", a=A.astype(np.float32), b=A.astype(np.float32)),
        request("matmul", a=A, b=A),
        raw.keeping(request("add", a=A, b=A)),
        raw.pipeline(request("add", a=A, b=A)),
        *(request("add", a=handle, b=A) for handle in handles),
    ]
    assert len(same | {remember(caller, message) for message in others}) == 1 + len(others)


def test_a_program_takes_another_handle_and_keeps_anew(caller):
    first, second = (raw.upload(caller, a) for a in (A, 2 * A))
    program = remember(caller, raw.keeping(request("inv", a={"handle": first})))
    kept = caller.compute(rerun(program, {"handle": second})).outputs["inverse"].handle
    assert_array_equal(raw.download(caller, kept), np.linalg.inv(2 * A))
    with raw.invalid("the program expects float64 (2, 2)"):
        caller.compute(rerun(program, {"handle": raw.upload(caller, np.eye(3))}))
    with raw.invalid("must have a `handle`"):
        caller.compute(rerun(program, A))


@pytest.mark.parametrize(
    ("operands", "words"),
    [
        ((), "0 `operands`; expected 1"),
        ((np.ones(3),), "24 bytes of `data`; expected 32"),
        ((raw.tensor(A),), "no `dtype`"),
        (({"handle": "h"},), "must have no `handle`"),
    ],
)
def test_operands_that_do_not_fit_the_program(caller, operands, words):
    program = remember(caller, request("inv", a=A))
    with raw.invalid(words):
        caller.compute(rerun(program, *operands))


def test_the_longest_pipeline_is_cached_at_the_cost_of_the_least_recently_used():
    with Server(devices="cpu") as server, raw.Caller(server.address) as caller:
        old, used = (remember(caller, chain(steps)) for steps in (1500, 3))
        longest = remember(caller, chain(16384))
        reply = caller.compute(rerun(longest, 3 * A))
        assert_allclose(to_array(reply.steps[-1].outputs["inverse"]), 3 * A)
        assert server.metric("linalgd_jobs_total") < 16384 / 10
        caller.compute(rerun(used, A))
        with raw.refused("NOT_FOUND", "UNKNOWN_PROGRAM"):
            caller.compute(rerun(old, A))
        with raw.invalid("16384"):
            caller.compute(chain(16385))


def test_a_tenant_has_its_own_programs():
    with TenantServer({"red": {}, "blue": {}}) as server:
        program = remember(server.caller("red"), request("inv", a=A))
        with raw.refused("NOT_FOUND", "UNKNOWN_PROGRAM"):
            server.caller("blue").compute(rerun(program, A))


@pytest.mark.parametrize(
    "bad",
    [
        request("inv", a=np.ones((2, 3))),
        request("inv", a={"shape": [2, 2], "values": [1]}),
        request("inv", a={"handle": "gone"}),
        rerun(b"x"),
    ],
)
def test_an_error_has_its_step_in_a_trailer(caller, bad):
    for message, step in ((raw.pipeline(request("inv", a=A), bad), "1"), (bad, None)):
        with pytest.raises(grpc.RpcError) as caught:
            caller.compute(message)
        assert dict(caught.value.trailing_metadata()).get("linalgd-step") == step


def test_a_failed_matrix_is_reported_by_its_step_within_a_job(caller):
    steps = [request("inv", a=A), request("inv", a=np.zeros((2, 2))), request("inv", a=A)]
    reply = caller.compute(raw.pipeline(*steps))
    assert [step.failure_count for step in reply.steps] == [0, 1, 0]


def test_a_long_list_of_outputs_may_come_before_its_steps(shared_server):
    steps = chain(3000)
    names = raw.request("pipeline", fetch=[f"{step}.inverse" for step in range(3000)])
    with raw.Caller(shared_server.address) as caller:
        reply = caller.compute_bytes(names.SerializeToString() + steps.SerializeToString())
    assert [len(step.outputs) for step in compute_pb2.ComputeResponse.FromString(reply).steps] == [
        1
    ] * 3000
