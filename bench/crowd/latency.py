"""The time of one tenant's quick call, alone and beside another's long ones."""

from __future__ import annotations

import time
from collections.abc import Sequence
from dataclasses import dataclass

from bench.crowd.problems import Inv, Problem
from bench.crowd.stage import staged
from bench.kernels.arrays import Array
from bench.service.served import check_served
from bench.service.timing import Work
from support.server import wait_until

CROWD = 8
# The crowd's first call loads libraries. The warm-up lasts until its answer, or for this share of
# the measurement.
_LONGEST_WARM_UP = 0.6


@dataclass(frozen=True)
class Latencies:
    model: str
    # Each call's seconds.
    alone: list[float]
    beside: list[float]
    # How many of its calls the crowd finished while `beside` was measured.
    crowd_answers: int


def measure(
    device: str,
    seconds: float,
    quick: Sequence[int],
    long: tuple[type[Problem], Sequence[int]],
    *,
    named: bool,
) -> Latencies:
    """Without `named` the server has no tenants' file, so all callers are one peer."""
    problem = Inv(quick)
    with staged(device, {"quick": 1, "crowd": 1} if named else {}, long) as stage:
        service, (crowd,) = stage.service, stage.callers
        with service.client(token=stage.tokens.get("quick")) as client:

            def check(inverse: Array) -> None:
                check_served(service, client)
                problem.check(inverse)

            work = Work(lambda: client.inv(problem.a), check)
            work.warm_up(seconds / 2)
            alone = work.times(seconds / 2)

            crowd.start(service.server.address, stage.tokens.get("crowd"), device, CROWD)
            wait_until(
                lambda: (
                    crowd.answers() or service.server.metric("linalgd_calls_in_flight") >= CROWD
                ),
                "the crowd's calls",
            )
            end = time.monotonic() + _LONGEST_WARM_UP * seconds
            while not crowd.answers() and time.monotonic() < end:
                work.times(0, fewest=1)
            before = crowd.answers()
            beside = work.times(seconds)
            return Latencies(service.model(), alone, beside, crowd.answers() - before)
