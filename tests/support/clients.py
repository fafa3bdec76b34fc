"""The tests' clients. The strict ones do not let the server's recovery hide a fault."""

import contextlib
import math
import os
import subprocess
import sys

import pytest

import linalgd
from linalgd._program import cutting
from support import environment, raw

_HANG_SECONDS = 240


def _has_work(step):
    return (
        step.op not in ("upload", "download")
        and math.prod(step.batch)
        and all(math.prod(operand.shape) for operand in step.inputs)
    )


class StrictClient(linalgd.Client):
    """Fails the test unless the device under test answered each call, at the first attempt."""

    def __init__(self, address, **settings):
        super().__init__(address, **{"timeout": _HANG_SECONDS, **settings})

    def _run_program(self, program, *args, **options):
        assembly = super()._run_program(program, *args, **options)
        report = self.last_call
        assert report.attempts == 1, report
        assert set(report.devices) <= {environment.device()}, report
        assert report.devices or not any(map(_has_work, program.steps)), report
        return assembly


class Uncut(linalgd.Client):
    """Sends each call as one ComputeStream, so that the server meets the batch at its full size."""

    def _cut(self, program, limits):
        return cutting.Cuts(program, chunk_bytes=cutting.CHUNK_BYTES)


class UncutClient(StrictClient, Uncut):
    pass


class SharingClient(StrictClient):
    """Fails the test if a call to this LocalServer does not go through shared memory."""

    def __init__(self, server, **settings):
        super().__init__(server.address, local_socket=server.socket, **settings)

    def _cut(self, program, limits):
        raise AssertionError(f"{program.steps[0].op} went inside gRPC's messages")


ROUTES = {"in parts": StrictClient, "uncut": UncutClient}


def connect(server, address=None, kind=linalgd.Client, **settings):
    """An ordinary client of a LocalServer's socket."""
    settings = {"local_socket": server.socket, "timeout": raw.HANG_SECONDS, **settings}
    return kind(address or server.address, **settings)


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


def outputs_of(result):
    return result if isinstance(result, tuple) else (result,)
