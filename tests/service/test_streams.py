"""The protocol of ComputeStream."""

import numpy as np
import pytest
from numpy.testing import assert_array_equal

from linalgd.v1.compute_pb2 import ComputeStreamRequest
from support import holds, ratios, raw
from support.arrays import conditioned, normal
from support.raw import chunk, gather, header, request, to_array

pytestmark = pytest.mark.alone

A, B = np.array([[2.0, 0.0], [1.0, 4.0]]), np.array([4.0, 14.0])
START, ALL_OF_A, ALL_OF_B = (
    header("solve", a=A, b=B),
    chunk("a", A.tobytes()),
    chunk("b", B.tobytes()),
)


def test_chunks_may_alternate_and_split_elements(caller, rng):
    a, b = conditioned(rng, (5, 3, 3), "complex128"), normal(rng, (5, 3, 3), "complex128")
    chunks = [
        chunk(name, operand.tobytes()[start : start + 7])
        for start in range(0, a.nbytes + 7, 7)  # The last chunks are empty.
        for name, operand in (("b", b), ("a", a))
    ]
    reply = gather(caller.stream(header("solve", a=a, b=b), *chunks))
    ratios.check_solve(a, to_array(reply.outputs["x"]), b)


def test_an_operand_may_come_in_the_header(caller):
    start = header("solve", a=A, b=raw.tensor(B))
    assert to_array(gather(caller.stream(start, ALL_OF_A)).outputs["x"]).tolist() == [2, 3]


def test_a_reply_in_values_is_all_header(caller):
    start = header("solve", a=A, b={"shape": [2], "values": B})
    (reply,) = caller.stream(start, ALL_OF_A)
    assert reply.header.outputs["x"].values == [2, 3]


def test_an_empty_batch_needs_no_chunks(caller):
    (reply,) = caller.stream(header("inv", a=np.ones((0, 3, 3))))
    assert reply.header.outputs["inverse"].shape == [0, 3, 3]


def test_outputs_and_info_follow_in_chunks_of_a_mebibyte(caller, rng):
    a = 2.0 ** rng.integers(-9, 9, (300000, 1, 1))
    a[-1] = 0
    replies = caller.stream(header("inv", a=a), chunk("a", a.tobytes()))
    assert not replies[0].header.outputs["inverse"].data
    assert max(len(reply.chunk.data) for reply in replies) == 2**20
    reply = gather(replies)
    assert_array_equal(to_array(reply.outputs["inverse"]), 1 / np.where(a, a, np.nan))
    assert_array_equal(to_array(reply.info), a.ravel() == 0)


BROKEN = {
    "nothing": ([], "`header`"),
    "a chunk first": ([ALL_OF_A, START], "`header`"),
    "two headers": ([START, ALL_OF_A, START], "only chunks"),
    "an empty message": ([START, ComputeStreamRequest()], "only chunks"),
    "an unknown name": ([START, chunk("c", bytes(8))], '"c"', "no operand"),
    "too many bytes": ([START, ALL_OF_B, chunk("b", bytes(1))], "`b`", "17 bytes", "16"),
    "too few bytes": ([START, ALL_OF_A, chunk("b", bytes(15))], "`b`", "15 bytes", "16"),
    "a missing operand": ([START, ALL_OF_B], "`a`", "0 bytes", "32"),
    "an operand twice": (
        [ComputeStreamRequest(header=request("solve", a=A, b=B)), ALL_OF_B],
        "`b`",
        "expected 0",
    ),
    "an operand that the header lacks": ([header("eigh", a=A), ALL_OF_B], '"b"', "no operand"),
    "no dtype": ([header("inv", a={"shape": [2, 2]}), ALL_OF_A], "`a`", "`dtype`"),
}


@pytest.mark.parametrize("name", BROKEN)
def test_a_broken_stream_is_refused_and_gives_its_memory_back(shared_server, caller, name):
    messages, *words = BROKEN[name]
    with raw.invalid(*words):
        caller.stream(*messages)
    holds.wait_until_idle(shared_server)


def test_an_unknown_field_in_a_chunk(caller):
    marked = chunk("b", B.tobytes())
    marked.chunk.MergeFromString(raw.UNKNOWN_FIELD)
    with raw.refused("INVALID_ARGUMENT", "UNKNOWN_FIELD", "`chunk`", "99"):
        caller.stream(START, ALL_OF_A, marked)
