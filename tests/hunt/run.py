"""Deals cases out to several processes, and watches the server meanwhile."""

from __future__ import annotations

import contextlib
import math
import multiprocessing
import os
import time
from collections.abc import Iterator, Sequence
from multiprocessing.connection import Connection, wait
from unittest import mock

import linalgd
from hunt import hunter
from hunt.report import Report
from support.server import Server

# Real faults wear on a GPU that others share.
MOST_LOST_WORKERS = 3
_LOOK_SECONDS = 0.05
# How long cases that have begun may take once the time is up.
_GRACE_SECONDS = 10.0
_ONE_THREAD = dict.fromkeys(("OPENBLAS_NUM_THREADS", "OMP_NUM_THREADS", "MKL_NUM_THREADS"), "1")


def hunt(
    server: Server,
    seed: int,
    numbers: Sequence[int],
    *,
    sizes: str = "full",
    processes: int = 2,
    seconds: float = math.inf,
) -> Report:
    """Prints each failure as it is found."""
    report, start = Report(seed, sizes, len(numbers)), time.monotonic()
    waiting = iter(numbers)
    busy: dict[Connection, int] = {}

    def deal(pipe: Connection) -> None:
        if time.monotonic() - start < seconds and (number := next(waiting, None)) is not None:
            pipe.send(number)
            busy[pipe] = number

    with (
        linalgd.Client(server.address) as watcher,
        _hunters(min(processes, len(numbers)), server.address, seed, sizes) as pipes,
    ):
        for pipe in pipes:
            deal(pipe)
        next_look = 0.0
        while busy and time.monotonic() - start < seconds + _GRACE_SECONDS:
            ready = wait(list(busy), _LOOK_SECONDS)
            done = [pipe for pipe in busy if pipe in ready]
            for pipe in done:
                try:
                    outcome = pipe.recv()
                except EOFError:
                    print(report.table())
                    raise RuntimeError(f"the hunt itself failed on case {busy[pipe]}") from None
                del busy[pipe]
                report.outcomes.append(outcome)
                if outcome.findings:
                    print(report.describe(outcome), flush=True)
                    next_look = 0.0
            if time.monotonic() >= next_look:
                next_look = time.monotonic() + _LOOK_SECONDS
                if _lost_workers(watcher) >= MOST_LOST_WORKERS:
                    break
            for pipe in done:
                deal(pipe)

    report.seconds = time.monotonic() - start
    report.unfinished = sorted(busy.values())
    report.lost_workers = int(server.metric("linalgd_worker_restarts_total"))
    report.missed = server.verification_failures()
    report.faults = [line for line in server.log().splitlines() if " error " in line]
    return report


def _lost_workers(watcher: linalgd.Client) -> int:
    return sum(worker.restarts for worker in watcher.status().workers)


@contextlib.contextmanager
def _hunters(count: int, address: str, seed: int, sizes: str) -> Iterator[list[Connection]]:
    """The end of the block kills them, which cancels their calls."""
    context = multiprocessing.get_context("spawn")  # gRPC does not survive a fork.
    with contextlib.ExitStack() as stack:
        pipes = []
        for _ in range(count):
            ours, theirs = context.Pipe()
            process = context.Process(target=hunter.serve, args=(theirs, address, seed, sizes))
            with theirs, mock.patch.dict(os.environ, _ONE_THREAD):
                process.start()
            pipes.append(stack.enter_context(ours))
            stack.callback(process.join)
            stack.callback(process.kill)
        yield pipes
