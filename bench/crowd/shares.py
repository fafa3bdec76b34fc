"""What each of two tenants gets of a device, when both want all of it."""

from __future__ import annotations

import time
from collections.abc import Sequence
from dataclasses import dataclass

from bench.crowd.callers import Progress
from bench.crowd.problems import Svdvals
from bench.crowd.stage import Stage, staged
from support.server import wait_until

WEIGHTS = {"heavy": 3, "light": 1}
_WARM_UP_SHARE = 0.2


@dataclass(frozen=True)
class Shares:
    """The lists are in the order of WEIGHTS."""

    model: str
    calls_per_second: list[float]
    device_seconds: list[float]


def rate(before: Sequence[Progress], after: Sequence[Progress]) -> float:
    """Calls a second. Each thread is timed from one of its answers to another.

    A tenant's calls advance together and end in bunches, so a plain count between two moments
    could be off by as many calls as it has threads.
    """
    return sum(
        (late.answers - early.answers) / (late.seconds - early.seconds)
        for early, late in zip(before, after, strict=True)
        if late.answers > early.answers
    )


def _totals(stage: Stage) -> tuple[list[list[Progress]], list[float]]:
    samples = stage.service.server.samples("linalgd_tenant_device_seconds_total")
    seconds = {sample.labels["tenant"]: sample.value for sample in samples}
    return [each.progress() for each in stage.callers], [seconds[name] for name in WEIGHTS]


def measure(device: str, seconds: float, shape: Sequence[int], threads: Sequence[int]) -> Shares:
    """Each tenant has its count of `threads`, which loop on svdvals of one resident tensor."""
    with staged(device, WEIGHTS, (Svdvals, shape), (Svdvals, shape)) as stage:
        address = stage.service.server.address
        for name, callers, count in zip(WEIGHTS, stage.callers, threads, strict=True):
            callers.start(address, stage.tokens[name], device, count, resident=True)
        wait_until(lambda: all(each.answers() for each in stage.callers), "each tenant's answer")
        time.sleep(_WARM_UP_SHARE * seconds)

        progress, busy = _totals(stage)
        time.sleep(seconds)
        later_progress, later_busy = _totals(stage)
        return Shares(
            stage.service.model(),
            list(map(rate, progress, later_progress)),
            [late - early for early, late in zip(busy, later_busy, strict=True)],
        )
