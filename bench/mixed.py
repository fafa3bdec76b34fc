"""Times batches of float32 matrices of mixed orders, from 16 to 127.

First comes eigh from a list of NumPy arrays to a list of results: client.map through the local
socket of a server that this command starts, beside NumPy with a thread a core. On a GPU, eigh, svd,
solve and cholesky follow with their data on the device, beside the same batch padded to order 127.
That part needs PyTorch. The exit status is 1 if an answer is wrong, came from another device or
took a second attempt, or if the worker restarted.
"""

from __future__ import annotations

import collections
import os
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing
from unittest import mock

import numpy as np

import linalgd
from bench import flags, markdown, mixed_on_device
from bench.kernels.arrays import Array, NumpyArrays
from bench.kernels.isolation import ONE_THREAD
from bench.kernels.operations import Row, judge, name_outputs
from bench.markdown import number
from bench.service.failures import print_or_explain
from bench.service.ours import Service, check_served_by
from bench.service.problems import WrongAnswerError
from bench.service.processes import HANG_SECONDS, Interpreter
from bench.service.served import check_no_restart
from bench.service.timing import Work

_LEAST_ORDER, _LARGEST_ORDER = 16, 127
_SECONDS = 1


def draw_orders(count: int) -> list[int]:
    orders = np.random.default_rng(0).integers(_LEAST_ORDER, _LARGEST_ORDER + 1, count)
    return [int(n) for n in orders]


def draw(count: int) -> list[Array]:
    rng = np.random.default_rng(1)
    return [g + g.T for g in (rng.standard_normal((n, n), np.float32) for n in draw_orders(count))]


def check(matrices: Sequence[Array], answers: Sequence[Sequence[Array]]) -> None:
    by_order = collections.defaultdict(list)
    for place, (a, _) in enumerate(zip(matrices, answers, strict=True)):
        by_order[len(a)].append(place)

    def check_order(n: int, places: list[int]) -> None:
        a = np.array([matrices[place] for place in places])
        outputs = tuple(map(np.array, zip(*[answers[place] for place in places], strict=True)))
        row = Row("eigh", "float32", n, n)
        verdict = judge(NumpyArrays(), row, {"a": a}, name_outputs("eigh", outputs))
        if not verdict.right:
            raise WrongAnswerError(f"order {n} has the ratio {verdict.ratio:.3g} ({verdict.where})")

    with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
        list(pool.map(check_order, by_order, by_order.values()))


def time_numpy(threads: int, count: int) -> float:
    matrices = draw(count)
    with ThreadPoolExecutor(threads) as pool:
        work = Work(lambda: list(pool.map(np.linalg.eigh, matrices)), lambda x: check(matrices, x))
        return work.median(_SECONDS)


def time_client(device: str, address: str, socket: str, count: int) -> float:
    matrices = draw(count)
    with linalgd.Client(address, timeout=HANG_SECONDS, local_socket=socket) as client:

        def check_all(answers: Sequence[Sequence[Array]]) -> None:
            assert client.last_call is not None
            check_served_by(device, client.last_call.devices, client.last_call.attempts)
            check(matrices, answers)

        return Work(lambda: client.map("eigh", matrices), check_all).median(_SECONDS)


def _time_from_python(python: Interpreter, service: Service, count: int) -> str:
    threads = len(os.sched_getaffinity(0))
    python.send(time_client, service.device, service.server.address, service.socket, count)
    ours = python.receive()
    check_no_restart(service)
    python.send(time_numpy, threads, count)
    theirs = python.receive()
    row = ["eigh", number(1000 * ours), number(1000 * theirs), number(theirs / ours)]
    return (
        f"From Python, beside NumPy {np.__version__} on {threads} threads:\n\n"
        f"{markdown.table(['Operation', 'linalgd', 'NumPy', 'Multiple'], [row], labels=1)}"
    )


def _time_on_device(python: Interpreter, count: int) -> str:
    rows = []
    for op in mixed_on_device.TIMED:
        python.send(mixed_on_device.time_both, op, draw_orders(count), _LARGEST_ORDER)
        mixed, padded = python.receive()
        rows.append([op, number(1000 * mixed), number(1000 * padded), number(mixed / padded)])
    table = markdown.table(["Operation", "Mixed", "Padded", "Share"], rows, labels=1)
    return f"On the device, beside the batch padded to order {_LARGEST_ORDER}:\n\n{table}"


def _time(device: str, count: int) -> str:
    has_gpu = device != "cpu"
    with ExitStack() as stack:
        # Both NumPy and the checks give each thread whole matrices.
        with mock.patch.dict(os.environ, ONE_THREAD):
            python = stack.enter_context(closing(Interpreter()))
        if has_gpu:
            on_device = stack.enter_context(closing(Interpreter()))
            on_device.send(mixed_on_device.prepare)
        service = stack.enter_context(closing(Service(device)))
        if has_gpu:
            on_device.receive()
        sections = [
            f"{count} matrices on {device} ({service.model()}); every answer was right, in one "
            "attempt and with no restart. Times are medians in milliseconds.",
            _time_from_python(python, service, count),
        ]
        if has_gpu:
            sections.append(_time_on_device(on_device, count))
    return "\n\n".join(section.rstrip() for section in sections)


def main(arguments: Sequence[str]) -> int:
    parser = flags.parser_of("mixed", __doc__)
    flags.add_device(parser)
    parser.add_argument("--count", type=flags.positive, default=10_000, help="default: 10000")
    options = parser.parse_args(arguments)
    return print_or_explain(lambda: _time(options.device, options.count))
