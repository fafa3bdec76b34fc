"""The row of a pipeline that is larger than the server's memory."""

from __future__ import annotations

import contextlib
import os
from collections.abc import Iterator

import numpy as np

import linalgd
from bench.service.growth import peak_growth
from bench.service.ours import check_served_by
from bench.service.problems import BULK_ORDER, WrongAnswerError
from bench.service.processes import HANG_SECONDS, Interpreter
from bench.service.report import Comparison, Target
from bench.service.testbed import Testbed

# The default batch then makes 1 GiB.
_BATCH_FACTOR = 4
_HOST_MEMORY = "256MiB"
_MOST_BYTES = 192 << 20
_CHECKED_AT_ONCE = 256


def _extra_bytes(address: str, socket: str, device: str, batch: int) -> int:
    """What this process grows by in a @ flip + a, beyond the result. The answer is exact."""
    a = np.arange(batch * BULK_ORDER**2, dtype=float).reshape(batch, BULK_ORDER, BULK_ORDER)
    flip, results = np.eye(BULK_ORDER)[::-1], []
    with linalgd.Client(address, local_socket=socket, timeout=HANG_SECONDS) as client:

        def run() -> None:
            with client.pipeline(copy=False) as p:
                total = p.fetch(p.add(p.matmul(a, flip), a))
            results.append(total.array)
            assert client.last_call is not None
            check_served_by(device, client.last_call.devices, client.last_call.attempts)

        grown = peak_growth([os.getpid()], run)
    for start in range(0, batch, _CHECKED_AT_ONCE):
        share, result = (each[start : start + _CHECKED_AT_ONCE] for each in (a, results[0]))
        if not np.array_equal(result, share[..., ::-1] + share):
            raise WrongAnswerError(f"the pipeline is wrong in the matrices from {start} on")
    return grown - a.nbytes


def pipeline(bed: Testbed) -> Iterator[Comparison]:
    """the client's extra memory for two steps on four times the batch, through the local socket"""
    device, batch = bed.settings.device, _BATCH_FACTOR * bed.settings.batch
    # This process, which other rows have used, would already hold the memory.
    with (
        contextlib.closing(Interpreter()) as caller,
        bed.fresh_service(device, f"--host-memory={_HOST_MEMORY}") as service,
    ):
        caller.send(_extra_bytes, service.server.address, service.socket, device, batch)
        extra = caller.receive()
    work = f"{8 * batch * BULK_ORDER**2 >> 20:,} MiB, copy=False, server of {_HOST_MEMORY}"
    yield Comparison(work, "bytes", extra, "a fixed limit", _MOST_BYTES, Target("at most", 1), {})
