"""A client that dies, or rewrites its buffer in mid-call, harms nobody else."""

import contextlib
import itertools
import os
import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from support import environment, holds, ratios, raw
from support.arrays import conditioned, normal, positive_definite
from support.clients import SharingClient, StrictClient, start_script
from support.server import wait_until
from support.sharing import Buffer, LocalServer

pytestmark = pytest.mark.alone

MIB = 2**20

CALLER_TO_KILL = """
import sys, linalgd, numpy as np
client = linalgd.Client(sys.argv[1], local_socket=sys.argv[2])
a = client.empty((1000, 16, 16))
a[...] = np.eye(16)
client.inv(a[:100])
print(flush=True)
if sys.stdin.readline():
    client.inv(a)
"""


@pytest.fixture(scope="module")
def server():
    with LocalServer("--host-memory=256MiB", holds.PATIENT) as server:
        yield server


@pytest.fixture(autouse=True)
def no_harm(server):
    yield
    holds.wait_until_idle(server)
    holds.wait_until_unshared(server)
    assert server.metric("linalgd_worker_restarts_total") == 0, server.log()
    assert server.metric("linalgd_device_faults_total") == 0, server.log()


@contextlib.contextmanager
def repeating(*steps):
    """Runs each of `steps` again and again on a thread of its own, and at least once."""
    done = threading.Event()

    def repeat(step):
        step()
        while not done.is_set():
            step()

    with ThreadPoolExecutor(len(steps)) as threads:
        futures = [threads.submit(repeat, step) for step in steps]
        try:
            yield
        finally:
            done.set()
    for future in futures:
        future.result()


@pytest.mark.parametrize("in_mid_call", [False, True], ids=["idle", "in mid-call"])
def test_a_killed_client_s_buffers_are_freed(server, rng, in_mid_call):
    a = normal(rng, (500, 16, 16))
    with (
        start_script(CALLER_TO_KILL, server) as doomed,
        SharingClient(server) as client,
        ThreadPoolExecutor(1) as threads,
    ):
        assert doomed.stdout.readline()
        assert holds.shared_memory(server) >= 1000 * 16 * 16 * 8
        with holds.paused_workers(server):
            if in_mid_call:
                os.write(doomed.stdin.fileno(), b"\n")
                wait_until(lambda: holds.used_memory(server) > 0, "the call's admission")
            other = threads.submit(client.inv, a)
            holds.wait_for_calls(server, 1 + in_mid_call)
            doomed.kill()
            holds.wait_for_calls(server, 1)
        ratios.check_inverse(a, other.result())


def operands_of(op, rng, count, n):
    a, b = conditioned(rng, (count, n, n)), normal(rng, (count, n, 2))
    if op in ("lu_solve", "ldl_solve"):
        pivots = np.tile(np.arange(1, n + 1, dtype=np.int32), (count, 1))
        return {"lu" if op == "lu_solve" else "ld": a + 4 * np.eye(n), "pivots": pivots, "b": b}
    if op in ("solve", "lstsq"):
        return {"a": a, "b": b}
    return {"a": positive_definite(rng, a.shape)}


def spoilt(array):
    """What is written over an operand, in turn."""
    if array.dtype == np.int32:
        return [2**31 - 1, array, -(2**31), array, 0, array]
    return [np.nan, array, np.inf, array, 0, array]


# Few small matrices are read straight from the buffer, and may share a job with other callers'.
@pytest.mark.parametrize(("count", "n"), [(4, 8), (200, 24), (6, 70)])
@pytest.mark.parametrize(
    "op",
    [
        "solve",
        "lu_solve",
        "lu_factor",
        "cholesky",
        "eigh",
        "svd",
        "lstsq",
        "eig",
        "ldl_solve",
        "expm",
    ],
)
def test_a_buffer_that_is_rewritten_in_mid_call(server, rng, op, count, n):
    if environment.on_gpu() and op in ("eig", "svd"):
        count = min(count, 4)
    operands = operands_of(op, rng, count, n)
    a, b = normal(rng, (count, n, n)), normal(rng, (count, n, 2))
    with (
        raw.Caller(server.address) as caller,
        Buffer(server, caller, 8 * MIB) as buffer,
        StrictClient(server.address) as client,
    ):
        places = {name: i * MIB for i, name in enumerate(operands)}
        tensors = {name: buffer.put(places[name], array) for name, array in operands.items()}
        message = buffer.request(op, 4 * MIB, **tensors)
        target = "pivots" if "pivots" in operands else "a"
        contents = itertools.cycle(spoilt(operands[target]))

        def rewrite():
            buffer.view(places[target], operands[target])[...] = next(contents)
            buffer.bytes[4 * MIB : 5 * MIB] = 0x7F

        def bystander():
            ratios.check_solve(a, client.solve(a, b), b)

        with repeating(rewrite, bystander):
            for _ in range(8):
                execution = caller.compute(message).execution
                assert (execution.attempts, execution.devices) == (1, [environment.device()])


# From this order on, LAPACK's sytrf works in blocks, and reads its pivots back.
@pytest.mark.parametrize(("op", "options"), [("ldl_factor", {}), ("qr", {"pivoting": True})])
def test_indices_that_are_rewritten_as_they_come_out(server, rng, op, options):
    with raw.Caller(server.address) as caller, Buffer(server, caller, 8 * MIB) as buffer:
        a = buffer.put(0, normal(rng, (2, 200, 200)))
        message = buffer.request(op, 4 * MIB, a=a, **options)
        with repeating(lambda: buffer.bytes[4 * MIB : 6 * MIB].fill(0x7F)):
            for _ in range(60):
                assert caller.compute(message).execution.attempts == 1
