"""The rows of one large batch. Each figure is a call's bytes over its median time."""

from __future__ import annotations

import sys
from collections.abc import Iterator

import numpy as np

from bench.service import peer, plain, problems
from bench.service.ours import Timed
from bench.service.problems import Problem, WrongAnswerError
from bench.service.report import Comparison, Target
from bench.service.testbed import Testbed
from bench.service.timing import Work

# (calls, connections)
_THIN_WAYS = {"one call": (1, 1), "64 calls": (64, 8)}
_GRPCIO_CONNECTIONS = (4, 8)
_CPU_BATCH_DIVISOR = 8


def shape(bed: Testbed) -> tuple[int, ...]:
    return bed.settings.batch, problems.BULK_ORDER, problems.BULK_ORDER


def _compare(
    work: str, size: int, ours: Timed, baselines: dict[str, float], ratio: float
) -> Comparison:
    """Against the best of `baselines`, which are in bytes a second."""
    best = max(baselines, key=baselines.__getitem__)
    return Comparison(
        work,
        "bytes/s",
        size / ours.seconds,
        best,
        baselines[best],
        Target("at least", ratio),
        ours.stages,
        also={name: rate for name, rate in baselines.items() if name != best},
    )


def _in_process(bed: Testbed, *, pinned: bool) -> dict[str, float]:
    settings, process = bed.settings, bed.peer.process
    process.send(peer.time_in_process, settings.device, settings.batch, pinned, settings.seconds)
    name = f"{bed.peer.name} in process"
    if pinned and bed.peer.name == "PyTorch":  # NumPy cannot pin.
        name += ", pinned"
    return {name: problems.bulk(settings.batch).bytes / process.receive(settings.seconds)}


def _time_thin(bed: Testbed, problem: Problem, calls: int, connections: int) -> float:
    """PyTorch on many threads now and then gives a wrong answer. It gets one more try."""
    arguments = (bed.peer.address, problem, calls, connections, bed.settings.seconds)
    try:
        return plain.time_bulk(*arguments)
    except WrongAnswerError as error:
        print(f"the thin server was wrong, and is timed again: {error}", file=sys.stderr)
        return plain.time_bulk(*arguments)


def cpp(bed: Testbed) -> Iterator[Comparison]:
    """a large solve from C++ over TCP"""
    problem, seconds = problems.bulk(bed.settings.batch), bed.settings.seconds
    ours = bed.service().time_cpp(shape(bed), seconds)
    thin = {
        f"thin {bed.peer.name} server, {name}": problem.bytes
        / _time_thin(bed, problem, calls, connections)
        for name, (calls, connections) in _THIN_WAYS.items()
    }
    yield _compare("bulk, C++, TCP", ours.bytes_per_call, ours, thin, 2.5)


def python(bed: Testbed) -> Iterator[Comparison]:
    """the same from Python over TCP"""
    problem, seconds = problems.bulk(bed.settings.batch), bed.settings.seconds
    ours = bed.service().time_python(problem, seconds)
    grpcio = {
        f"grpcio alone, {count} connections": plain.send_rate(
            bed.echo_address, problem.bytes, count, seconds
        )
        for count in _GRPCIO_CONNECTIONS
    }
    yield _compare("bulk, Python, TCP", problem.bytes, ours, grpcio, 0.9)


def local(bed: Testbed) -> Iterator[Comparison]:
    """the same from plain NumPy arrays, through the local socket"""
    problem = problems.bulk(bed.settings.batch)
    ours = bed.service().time_python(problem, bed.settings.seconds, local=True)
    yield _compare("bulk, local socket", problem.bytes, ours, _in_process(bed, pinned=False), 2)


def empty(bed: Testbed) -> Iterator[Comparison]:
    """the same from the arrays of Client.empty()"""
    problem, service = problems.bulk(bed.settings.batch), bed.service()
    with service.client(local=True) as client:
        shared = [client.empty(operand.shape, operand.dtype) for operand in problem.operands]
        for target, operand in zip(shared, problem.operands, strict=True):
            np.copyto(target, operand)
        ours = service.time(service.work(client, problem, shared), bed.settings.seconds)
    yield _compare("bulk, empty()", problem.bytes, ours, _in_process(bed, pinned=True), 1)


def cpu(bed: Testbed) -> Iterator[Comparison]:
    """solve, eigh and svd of an eighth of the batch on the CPU backend, by the local socket"""
    for op in ("solve", "eigh", "svd"):
        yield _on_cpu(bed, op)


def _on_cpu(bed: Testbed, op: str) -> Comparison:
    problem = problems.for_operation(op, max(1, bed.settings.batch // _CPU_BATCH_DIVISOR))
    ours = bed.service("cpu").time_python(problem, bed.settings.seconds, local=True)
    numpy = Work(lambda: getattr(np.linalg, op)(*problem.operands), problem.check)
    baseline = {"NumPy in process": problem.bytes / numpy.median(bed.settings.seconds)}
    return _compare(f"{op}, CPU backend", problem.bytes, ours, baseline, 1)
