"""The table of retry and cutting cases, which tests the C++ client too."""

import contextlib
import functools
from pathlib import Path

import numpy as np
import pytest
from grpc import StatusCode
from numpy.testing import assert_allclose

import linalgd
from support import raw
from support.clients import StrictClient, failing
from support.relay import relayed
from support.sharing import LocalServer

TABLE = Path(__file__).parent / "cases" / "retry_and_cutting.tsv"
NUMPY = {
    "inv": np.linalg.inv,
    "det": np.linalg.det,
    "matmul": np.matmul,
    "add": np.add,
    "sum": np.sum,
}


def cases(kind):
    rows = [line.split("\t") for line in TABLE.read_text().splitlines()]
    return [pytest.param(*row[2:], id=row[1]) for row in rows if row[0] == kind]


@pytest.fixture(scope="module")
def server_with():
    with contextlib.ExitStack() as stack:
        yield functools.cache(lambda *flags: stack.enter_context(LocalServer(*flags)))


@pytest.mark.parametrize(("code", "reason", "pushback", "message", "expected"), cases("retry"))
def test_retrying(shared_server, code, reason, pushback, message, expected):
    def mishap(reply, context):
        trailers = {"linalgd-reason": reason, "grpc-retry-pushback-ms": pushback}
        context.set_trailing_metadata([each for each in trailers.items() if each[1] != "-"])
        context.abort(StatusCode[code], message)

    with relayed(shared_server) as relay:
        for waits_for in ("unavailable", "busy"):
            seconds = (raw.HANG_SECONDS, 0) if waits_for == "unavailable" else (0, raw.HANG_SECONDS)
            relay.mishaps = [mishap]
            with linalgd.Client(
                relay.address, retry_seconds=seconds[0], busy_seconds=seconds[1]
            ) as client:
                if waits_for == expected:
                    assert (client.det([[2]]), client.last_call.retries) == (2, 1)
                else:
                    with pytest.raises(linalgd.RpcError):
                        client.det([[2]])
        if expected == "final":
            relay.mishaps = [mishap]
            with failing(StatusCode[code]):
                relay.client.det([[2]])


def shape_of(text):
    return tuple(map(int, text.split("x")))


def add_step(on, client, words, earlier, rng):
    """Returns what `on` gives for the step, and what NumPy does."""
    op, *operands = (word for word in words if word != "keep")
    ours, theirs = [], []
    for word in operands:
        if word.startswith("@"):
            step, _, shape = word[1:].partition(":")
            pair = [each.reshape(shape_of(shape)) if shape else each for each in earlier[int(step)]]
        else:
            shape = shape_of(word.removeprefix("h:"))
            array = rng.random(shape) + shape[-1] * np.eye(*shape[-2:])
            pair = [client.upload(array) if word.startswith("h:") else array, array]
        ours.append(pair[0])
        theirs.append(pair[1])
    axis = [int(op[3:])] if op.startswith("sum") else []
    op = op.rstrip("01")
    return getattr(on, op)(*ours, *axis, keep="keep" in words), NUMPY[op](*theirs, *axis)


@pytest.mark.parametrize("is_local", [False, True], ids=["tcp", "local socket"])
@pytest.mark.parametrize(("mebibytes", "matrices", "steps", "expected"), cases("cut"))
def test_cutting(server_with, rng, is_local, mebibytes, matrices, steps, expected):
    server = server_with(f"--host-memory={mebibytes}MiB", f"--max-matrices={matrices}")
    steps, outputs = [step.split() for step in steps.split("; ")], []
    with StrictClient(server.address, local_socket=server.socket if is_local else None) as client:
        if len(steps) == 1:
            result, reference = add_step(client, client, steps[0], outputs, rng)
        else:
            with client.pipeline() as p:
                for words in steps:
                    outputs.append(add_step(p, client, words, outputs, rng))
                p.fetch(outputs[-1][0])
            result, reference = outputs[-1][0].array, outputs[-1][1]
        assert ("cut" if client.last_call.parts > 1 else "whole") == expected
        if isinstance(result, linalgd.Handle):
            result = client.download(result)
    assert_allclose(result, reference, rtol=1e-9, atol=1e-12)
