"""Times eigh of float32 matrices of mixed orders, from a list of NumPy arrays to a list of results.

Ours is client.map through the local socket of a server that this command starts. Beside it is
NumPy with a thread a core. The exit status is 1 if an answer is wrong, came from another device or
took a second attempt, or if the worker restarted.
"""

from __future__ import annotations

import os
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing
from unittest import mock

import numpy as np

from bench import flags, markdown
from bench.kernels.arrays import Array, NumpyArrays
from bench.kernels.isolation import ONE_THREAD
from bench.kernels.operations import Row, judge, name_outputs
from bench.markdown import number
from bench.service.failures import print_or_explain
from bench.service.ours import Service
from bench.service.problems import WrongAnswerError
from bench.service.processes import Interpreter
from bench.service.served import check_no_restart, check_served
from bench.service.timing import Work

_LEAST_ORDER, _LARGEST_ORDER = 16, 127
_SECONDS = 1


def draw(count: int) -> list[Array]:
    rng = np.random.default_rng(0)
    orders = rng.integers(_LEAST_ORDER, _LARGEST_ORDER + 1, count)
    return [g + g.T for g in (rng.standard_normal((n, n), np.float32) for n in orders)]


def check(matrices: Sequence[Array], answers: Sequence[Sequence[Array]]) -> None:
    for place, (a, answer) in enumerate(zip(matrices, answers, strict=True)):
        outputs = name_outputs("eigh", tuple(output[None] for output in answer))
        verdict = judge(NumpyArrays(), Row("eigh", "float32", *a.shape), {"a": a[None]}, outputs)
        if not verdict.right:
            raise WrongAnswerError(f"item {place} has the ratio {verdict.ratio:.3g}")


def time_numpy(threads: int, count: int) -> float:
    matrices = draw(count)
    with ThreadPoolExecutor(threads) as pool:
        work = Work(lambda: list(pool.map(np.linalg.eigh, matrices)), lambda x: check(matrices, x))
        return work.median(_SECONDS)


def time_service(service: Service, count: int) -> float:
    matrices = draw(count)
    with service.client(local=True) as client:

        def check_all(answers: Sequence[Sequence[Array]]) -> None:
            check_served(service, client)
            check(matrices, answers)

        seconds = Work(lambda: client.map("eigh", matrices), check_all).median(_SECONDS)
    check_no_restart(service)
    return seconds


def _time(device: str, count: int) -> str:
    threads = len(os.sched_getaffinity(0))
    with ExitStack() as stack:
        with mock.patch.dict(os.environ, ONE_THREAD):
            numpy = stack.enter_context(closing(Interpreter()))
        service = stack.enter_context(closing(Service(device)))
        model, ours = service.model(), time_service(service, count)
        numpy.send(time_numpy, threads, count)
        theirs = numpy.receive()
    row = [str(count), number(1000 * ours), number(1000 * theirs), number(theirs / ours)]
    return (
        f"{device} ({model}); every answer was right, in one attempt and with no restart.\n"
        f"NumPy {np.__version__} has {threads} threads. Times are medians in milliseconds.\n\n"
        f"{markdown.table(['Matrices', 'linalgd', 'NumPy', 'Multiple'], [row], labels=0)}"
    )


def main(arguments: Sequence[str]) -> int:
    parser = flags.parser_of("mixed", __doc__)
    flags.add_device(parser)
    parser.add_argument("--count", type=flags.positive, default=10_000, help="default: 10000")
    options = parser.parse_args(arguments)
    return print_or_explain(lambda: _time(options.device, options.count))
