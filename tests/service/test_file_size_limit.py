"""`ulimit -f` bounds the server's memory for tensors and its log, and ends nothing."""

import grpc
import numpy as np
import pytest
from numpy.testing import assert_array_equal

import linalgd
from support import raw
from support.environment import bin_dir
from support.server import Server

KIB = 2**10


def limited(folder, kibibytes, *flags):
    program = folder / "linalgd"
    program.write_text(f'#!/bin/bash\nulimit -f {kibibytes}\nexec "{bin_dir()}/linalgd" "$@"\n')
    program.chmod(0o755)
    return Server(*flags, devices="cpu", program=program)


def test_the_budget_is_lowered_to_it(tmp_path, rng):
    a = rng.integers(0, 1000, (2000, 100)).astype(float)
    with (
        limited(tmp_path, 1024) as server,
        linalgd.Client(server.address, timeout=raw.HANG_SECONDS, retry_seconds=1) as client,
        raw.Caller(server.address) as caller,
    ):
        assert_array_equal(client.sum(a, 1), a.sum(axis=1))
        assert raw.download(caller, raw.upload(caller, a[:100])).shape == (100, 100)
        with raw.refused("RESOURCE_EXHAUSTED", "CALL_TOO_LARGE", pushback="-1"):
            caller.compute(raw.request("sum", a=a, axis=1))
        assert "lowering --host-memory" in server.log()


def test_a_full_log_ends_nothing(tmp_path):
    with limited(tmp_path, 64, "--log-level=debug") as server, raw.Caller(server.address) as caller:
        bad = raw.request("det", a=np.ones((2, 3)))
        while len(server.log()) < 64 * KIB:
            assert caller.start(bad).code() is grpc.StatusCode.INVALID_ARGUMENT
        assert caller.start(bad).code() is grpc.StatusCode.INVALID_ARGUMENT
        assert raw.to_array(caller.compute(raw.request("det", a=np.eye(2))).outputs["det"]) == 1


def test_one_that_leaves_no_room_is_named(tmp_path):
    with pytest.raises(AssertionError, match=r"(?s)exited with 1.*ulimit -f"):
        limited(tmp_path, 8).stop()
