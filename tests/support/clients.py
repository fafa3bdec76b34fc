"""Clients that do not let the server's recovery hide a fault."""

import contextlib
import math
import os
import subprocess
import sys

import pytest

import linalgd
from linalgd._core import cutting
from support import environment

_HANG_SECONDS = 240


class StrictClient(linalgd.Client):
    """Fails the test unless the device under test answered each call, at the first attempt."""

    def __init__(self, address, **settings):
        super().__init__(address, **{"timeout": _HANG_SECONDS, **settings})

    def _run(self, call, **options):
        try:
            return super()._run(call, **options)
        finally:
            if (report := self.last_call) is not None:
                assert report.attempts == 1, report
                assert set(report.devices) <= {environment.device()}, report
                has_work = math.prod(call.batch) and all(o.matrix_bytes for o in call.operands)
                assert report.devices or not has_work, report


class UncutClient(StrictClient):
    """Sends each call as one ComputeStream, so that the server meets the batch at its full size."""

    def _plan(self, call, limits):
        return cutting.Plan(
            call,
            block=call.batch,
            part_count=1,
            part_bytes=call.whole_bytes,
            in_flight=1,
            chunk_bytes=cutting.CHUNK_BYTES,
        )


class SharingClient(StrictClient):
    """Fails the test if a call to this LocalServer does not go through shared memory."""

    def __init__(self, server, **settings):
        super().__init__(server.address, local_socket=server.socket, **settings)

    def _plan(self, call, limits):
        raise AssertionError(f"{call.op} went inside gRPC's messages")


ROUTES = {"in parts": StrictClient, "uncut": UncutClient}


@contextlib.contextmanager
def failing(code, match=None):
    with pytest.raises(linalgd.RpcError, match=match) as caught:
        yield caught
    assert caught.value.code is code


def start_script(source, server):
    """Runs a caller in a process of its own. Its arguments are the address and the socket."""
    return subprocess.Popen(
        [sys.executable, "-c", source, server.address, server.socket],
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        env={**os.environ, "PYTHONPATH": os.pathsep.join(sys.path)},
    )
