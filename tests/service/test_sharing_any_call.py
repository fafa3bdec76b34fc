"""Pipelines and handles in shared memory, and calls on the local socket that need no buffer."""

import numpy as np
import pytest
from numpy.testing import assert_array_equal

from linalgd.v1 import local_pb2
from support import raw, sharing
from support.raw import request, to_array

A = np.diag([2.0, 4.0])
INVERSE = np.diag([0.5, 0.25])


@pytest.fixture(scope="module")
def server():
    with sharing.LocalServer() as server:
        yield server


@pytest.fixture
def caller(server):
    with raw.Caller(server.address) as caller:
        yield caller


@pytest.fixture
def buffer(server, caller):
    with sharing.Buffer(server, caller, 4096) as buffer:
        yield buffer


def ask(connection, ticket, message):
    connection.send(local_pb2.LocalComputeRequest(ticket=ticket, call=message).SerializeToString())
    return local_pb2.LocalComputeResponse.FromString(connection.recv(2**16))


def test_a_pipeline_writes_what_it_fetches_in_the_order_of_its_steps(caller, buffer):
    message = raw.pipeline(
        request("upload", a=buffer.put(0, A)),
        request("inv", a={"earlier": "0.a"}),
        request("add", a={"earlier": "1.inverse"}, b={"earlier": "0.a"}),
        request("add", a={"earlier": "2.sum"}, b={"earlier": "1.inverse"}),
        fetch=["3.sum", "1.inverse", "0.a"],
    )
    message.reply_to.CopyFrom(buffer.place(256))
    reply = caller.compute(raw.keeping(message, outputs=["3.sum", "2.sum"]))
    wanted = {(0, "a"): A, (1, "inverse"): INVERSE, (3, "sum"): A + 2 * INVERSE}
    for offset, ((step, name), want) in zip((256, 512, 768), wanted.items(), strict=True):
        assert reply.steps[step].outputs[name].shared == buffer.place(offset)
        assert_array_equal(buffer.view(offset, A), want)
    only_kept = reply.steps[2].outputs["sum"]
    assert not only_kept.HasField("shared")
    buffer.bytes[:] = 0
    assert_array_equal(raw.download(caller, only_kept.handle), A + INVERSE)
    assert_array_equal(raw.download(caller, reply.steps[3].outputs["sum"].handle), A + 2 * INVERSE)


def test_an_upload_from_a_buffer_is_a_copy_and_can_be_downloaded_to_one(caller, buffer):
    handle = caller.compute(request("upload", a=buffer.put(0, A))).outputs["a"].handle
    buffer.bytes[:] = 0
    caller.compute(buffer.request("download", 512, a={"handle": handle}))
    assert_array_equal(buffer.view(512, A), A)
    with raw.invalid("ends at byte 4112"):
        caller.compute(buffer.request("download", 4080, a={"handle": handle}))


def test_a_connection_without_a_buffer_carries_calls(server, caller):
    ticket = sharing.ticket(caller)
    with sharing.connected(server) as connection:
        assert ask(connection, b"x" * len(ticket), request("inv", a=A)).declined
        for _ in range(2):
            reply = ask(connection, ticket, request("inv", a=A)).reply
            assert_array_equal(to_array(reply.outputs["inverse"]), INVERSE)
        outer = request("matmul", a=np.ones((100, 1)), b=np.ones((1, 100)))
        assert ask(connection, ticket, outer).declined
        with sharing.memfd(4096) as file:
            assert sharing.offer(connection, ticket, file) is None
