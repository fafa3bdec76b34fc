"""The rows of single 8x8 solves."""

from __future__ import annotations

import contextlib
from collections.abc import Iterator

from bench.service import bulk, plain, problems
from bench.service.ours import CONNECTIONS, Loaded
from bench.service.processes import HANG_SECONDS, ChildError, Interpreter
from bench.service.report import Comparison, Target
from bench.service.testbed import Testbed
from support.server import wait_until

_SHAPE = (problems.SINGLE_ORDER, problems.SINGLE_ORDER)
_THIN_CLIENTS = 8
_P99_SECONDS = 0.010
_SOCKET_CPP_SECONDS = 120e-6
_SOCKET_PYTHON_SECONDS = 300e-6
# How much longer than the small caller the bulk caller runs: the next, if it ended too soon.
_BULK_MARGIN_SECONDS = (1, 4, 16)


def _thin_rate(bed: Testbed) -> float:
    address, seconds = bed.peer.address, bed.settings.seconds
    with contextlib.ExitStack() as stack:
        clients = [
            stack.enter_context(contextlib.closing(Interpreter())) for _ in range(_THIN_CLIENTS)
        ]

        def rate_of_all(duration: float) -> float:
            for client in clients:
                client.send(plain.count_singles, address, duration)
            return float(sum(client.receive(duration) for client in clients))

        rate_of_all(0)  # Every process has then loaded its modules, and they start together.
        return rate_of_all(seconds)


def rate(bed: Testbed) -> Iterator[Comparison]:
    """single 8x8 solves a second, from many callers in C++"""
    callers = bed.settings.callers
    ours = bed.service().time_cpp(_SHAPE, bed.settings.seconds, callers)

    def compare(name: str, baseline: float, ratio: float) -> Comparison:
        work, target = f"8x8, {callers} callers", Target("at least", ratio)
        return Comparison(
            work, "calls/s", ours.calls_per_second, name, baseline, target, ours.stages
        )

    yield compare("bare gRPC echo", bed.echo_load(CONNECTIONS)["calls_per_second"], 3)
    yield compare(f"thin {bed.peer.name} server, {_THIN_CLIENTS} processes", _thin_rate(bed), 30)


def latency(bed: Testbed) -> Iterator[Comparison]:
    """the median time of one, from C++ and, like the baseline, from Python"""
    service, seconds = bed.service(), bed.settings.seconds
    name, thin = f"thin {bed.peer.name} server", plain.time_single(bed.peer.address, seconds)
    half = Target("at most", 0.5)
    ours = service.time_python(problems.single(), seconds)
    yield Comparison("8x8 median, Python", "s", ours.seconds, name, thin, half, ours.stages)
    ours = service.time_cpp(_SHAPE, seconds)
    yield Comparison("8x8 median, C++", "s", ours.seconds, name, thin, half, ours.stages)


def socket(bed: Testbed) -> Iterator[Comparison]:
    """that time through the local socket"""
    service, seconds = bed.service(), bed.settings.seconds
    name, within = "a fixed limit", Target("at most", 1)
    ours = service.time_python(problems.single(), seconds, local=True)
    work, limit = "8x8 median, local, Python", _SOCKET_PYTHON_SECONDS
    yield Comparison(work, "s", ours.seconds, name, limit, within, ours.stages)
    ours = service.time_cpp(_SHAPE, seconds, local=True)
    work, limit = "8x8 median, local, C++", _SOCKET_CPP_SECONDS
    yield Comparison(work, "s", ours.seconds, name, limit, within, ours.stages)


def _beside_bulk(bed: Testbed, margin: float) -> tuple[Loaded, Loaded] | None:
    """The small caller and the bulk caller, if the second was at work throughout."""
    service, seconds = bed.service(), bed.settings.seconds

    received = service.server.received_bytes

    # The bulk caller first makes its input, and its first call is a warm-up.
    warm = received() + 8 * bed.settings.batch * problems.BULK_ORDER**2
    with service.start_cpp(bulk.shape(bed), seconds + margin) as running:
        wait_until(lambda: received() > warm or not running.running, "bulk calls", HANG_SECONDS)
        small = service.time_cpp(_SHAPE, seconds)
        throughout = running.running
        large = service.finish_cpp(running, seconds + margin)
    return (small, large) if throughout else None


def mixed(bed: Testbed) -> Iterator[Comparison]:
    """the 99th percentile of that time, beside the caller of `cpp`"""
    for margin in _BULK_MARGIN_SECONDS:
        if both := _beside_bulk(bed, margin):
            break
    else:
        raise ChildError("the bulk caller kept ending before the small one")
    small, large = both
    yield Comparison(
        "8x8 p99 beside bulk",
        "s",
        small.p99_seconds,
        "a fixed limit",
        _P99_SECONDS,
        Target("at most", 1),
        small.stages,
        also={"our median": small.seconds, "a bulk call meanwhile": large.seconds},
    )
