"""The row of ten times the batch."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor, wait
from pathlib import Path

import numpy as np

from bench.service import problems
from bench.service.problems import Problem
from bench.service.report import Comparison, Target
from bench.service.testbed import Testbed

_FACTOR = 10
# "About ten times" allows a fifth more.
_LONGEST = 1.2 * _FACTOR
_BATCH_DIVISOR = 4
_SAMPLE_SECONDS = 0.005


def _resident_bytes(pids: Sequence[int]) -> int:
    pages = sum(int(Path(f"/proc/{pid}/statm").read_text().split()[1]) for pid in pids)
    return pages * os.sysconf("SC_PAGE_SIZE")


def peak_growth(pids: Sequence[int], action: Callable[[], object]) -> int:
    """The most that these processes grow by. A page that two of them share counts twice."""
    before = peak = _resident_bytes(pids)
    with ThreadPoolExecutor(1) as pool:
        acting, done = pool.submit(action), False
        while not done:
            done = bool(wait([acting], _SAMPLE_SECONDS).done)
            peak = max(peak, _resident_bytes(pids))
        acting.result()
    return peak - before


def growth(bed: Testbed) -> Iterator[Comparison]:
    """time and server memory for a quarter of the batch and ten times that, from Python by TCP"""
    batch, seconds = max(1, bed.settings.batch // _BATCH_DIVISOR), bed.settings.seconds
    operands = [operand[:batch] for operand in problems.bulk(bed.settings.batch).operands]
    small = Problem("solve", *operands)
    large = Problem("solve", *(np.tile(operand, (_FACTOR, 1, 1)) for operand in operands))

    # A server that other rows have used would already hold the memory.
    with bed.fresh_service(bed.settings.device) as service, service.client() as client:
        service.work(client, problems.single()).warm_up(0)
        pids = [service.server.pid, *(worker.pid for worker in client.status().workers)]
        work = service.work(client, large)
        grown = peak_growth(pids, lambda: work.warm_up(0))
        once = service.time(service.work(client, small), seconds)
        tenfold = service.time(work, seconds)

    name, target = f"{_FACTOR * batch:,} solves", Target("at most", _LONGEST)
    yield Comparison(
        f"{name}, time",
        "s",
        tenfold.seconds,
        f"{batch:,} solves",
        once.seconds,
        target,
        tenfold.stages,
    )
    yield Comparison(
        f"{name}, memory", "bytes", grown, "their bytes", large.bytes, Target("at most", 1), {}
    )
