"""Times float64 svd and eig from NumPy array to NumPy array, and checks every answer.

Ours goes through the Python client over TCP, to a server that this command starts on loopback.
Beside it are PyTorch in process, on the same device, and NumPy with a thread a core. PyTorch
loops over the matrices, so it is timed on a part of the batch and its time is scaled up. The
exit status is 1 if an answer is wrong, came from another device or took a second attempt, or if
the worker restarted. It does not depend on the aims.
"""

from __future__ import annotations

import os
import sys
from collections.abc import Sequence
from contextlib import ExitStack, closing
from dataclasses import dataclass
from unittest import mock

import numpy as np

from bench import flags, markdown
from bench.from_numpy import callers
from bench.kernels.isolation import ONE_THREAD
from bench.kernels.operations import Row
from bench.markdown import number
from bench.service.failures import print_or_explain
from bench.service.ours import Service
from bench.service.processes import Interpreter

_TORCH_AIM, _NUMPY_AIM = 20, 1


@dataclass(frozen=True)
class Job:
    row: Row
    batch: int
    torch_batch: int


@dataclass(frozen=True)
class Times:
    """Seconds for the whole batch."""

    ours: float
    torch: float | None
    numpy: float


JOBS = {
    "svd": Job(Row("svd", "float64", 64, 64), 4096, 128),
    "eig": Job(Row("eig", "float64", 16, 16), 16384, 256),
}


def table_row(job: Job, times: Times) -> list[str]:
    def beside(seconds: float | None, aim: float) -> list[str]:
        if seconds is None:
            return ["-", "-"]
        multiple = seconds / times.ours
        short = f"**{number(multiple)}**, aim {aim:g}"
        return [number(1000 * seconds), short if multiple < aim else number(multiple)]

    return [
        f"`{job.row.op}`",
        f"({job.batch},{job.row.m},{job.row.n})",
        number(1000 * times.ours),
        *beside(times.torch, _TORCH_AIM),
        *beside(times.numpy, _NUMPY_AIM),
    ]


def _time(jobs: Sequence[Job], device: str) -> str:
    threads = len(os.sched_getaffinity(0))
    with ExitStack() as stack:
        torch = stack.enter_context(closing(Interpreter()))
        torch.send(callers.start_torch, device)
        with mock.patch.dict(os.environ, ONE_THREAD):
            numpy = stack.enter_context(closing(Interpreter()))
        service = stack.enter_context(closing(Service(device)))
        model = service.model()
        version = torch.receive()

        rows = []
        for job in jobs:
            ours, scaled = callers.time_service(service, job.row, job.batch), None
            if version:
                torch.send(callers.time_torch, device, job.row, job.torch_batch)
                scaled = torch.receive() * job.batch / job.torch_batch
            numpy.send(callers.time_numpy, threads, job.row, job.batch)
            rows.append(table_row(job, Times(ours, scaled, numpy.receive())))
            print(" ".join(rows[-1]), file=sys.stderr, flush=True)

    shares = " and ".join(f"{job.torch_batch} matrices for {job.row.op}" for job in jobs)
    about_torch = f"PyTorch {version} is scaled up from {shares}" if version else "No PyTorch"
    header = ["Operation", "Shape", "linalgd", "PyTorch", "Multiple", "NumPy", "Multiple"]
    return (
        f"{device} ({model}); every answer was right, in one attempt and with no restart.\n"
        f"{about_torch}. NumPy {np.__version__} has {threads} threads.\n"
        "Times are medians in milliseconds for the whole batch.\n\n"
        f"{markdown.table(header, rows, labels=2)}"
    )


def main(arguments: Sequence[str]) -> int:
    parser = flags.parser_of("numpy", __doc__)
    flags.add_device(parser)
    flags.add_list(parser, "--op", flags.one_of(*JOBS), f"default: {', '.join(JOBS)}")
    parser.add_argument("--batch", type=flags.positive, help="in place of 4096 and 16384")
    options = parser.parse_args(arguments)
    jobs = [JOBS[op] for op in dict.fromkeys(options.op or JOBS)]
    if batch := options.batch:
        jobs = [Job(job.row, batch, min(batch, job.torch_batch)) for job in jobs]
    return print_or_explain(lambda: _time(jobs, options.device))
