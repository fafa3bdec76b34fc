"""Plain grpcio: the callers of the thin server, and of a server that does nothing."""

from __future__ import annotations

import contextlib
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import grpc
import numpy as np

from bench.kernels.arrays import Array
from bench.service import peer, problems
from bench.service.problems import Problem, WrongAnswerError
from bench.service.processes import HANG_SECONDS
from bench.service.timing import Work

Method = Callable[[bytes], bytes]

_CALLS_PER_CONNECTION = 3  # In flight.
_DROPPED_BYTES = 3 << 20


@contextlib.contextmanager
def _connect(address: str, method: str, connections: int) -> Iterator[list[Method]]:
    # Channels with equal options would otherwise share one connection.
    options = [*peer.ANY_SIZE, ("grpc.use_local_subchannel_pool", 1), ("grpc.enable_http_proxy", 0)]
    with contextlib.ExitStack() as stack:

        def connect() -> Method:
            channel = stack.enter_context(grpc.insecure_channel(address, options))
            call: Any = channel.unary_unary(method)
            return lambda request: call(request, timeout=HANG_SECONDS)

        yield [connect() for _ in range(connections)]


def _solve(method: Method, a: Array, b: Array) -> Array:
    n = a.shape[-1]
    request = b"".join((peer.HEADER.pack(b.size // n, n), a.data, b.data))
    return np.frombuffer(method(request)).reshape(b.shape)


def time_bulk(
    address: str, problem: Problem, calls: int, connections: int, seconds: float
) -> float:
    """The median time of the thin server for a batch that is cut into `calls`."""
    count = min(calls, len(problem.operands[0]))
    a, b = (np.array_split(operand, count) for operand in problem.operands)
    with (
        _connect(address, peer.METHOD, connections) as methods,
        ThreadPoolExecutor(connections * _CALLS_PER_CONNECTION) as pool,
    ):
        routes = [methods[index % connections] for index in range(count)]
        work = Work(lambda: np.concatenate(list(pool.map(_solve, routes, a, b))), problem.check)
        return work.median(seconds)


@contextlib.contextmanager
def _single_solves(address: str) -> Iterator[Work]:
    problem = problems.single()
    with _connect(address, peer.METHOD, 1) as (method,):
        yield Work(lambda: _solve(method, *problem.operands), problem.check)


def time_single(address: str, seconds: float) -> float:
    """The median time of the thin server for one small system."""
    with _single_solves(address) as work:
        return work.median(seconds)


def count_singles(address: str, seconds: float) -> float:
    """The calls a second that one of several processes gets from the thin server."""
    with _single_solves(address) as work:
        work.warm_up(seconds)
        start = time.perf_counter()
        return len(work.times(seconds)) / (time.perf_counter() - start)


def send_rate(address: str, total: int, connections: int, seconds: float) -> float:
    """The median bytes a second at which about `total` reach linalgd-echo, which drops them.

    The message is made beforehand, so this is gRPC's own cost and nothing else.
    """
    message = np.random.default_rng(0).bytes(min(total, _DROPPED_BYTES))
    count = round(total / len(message))

    def check(replies: list[bytes]) -> None:
        if any(replies):
            raise WrongAnswerError("the server that does nothing answered with bytes")

    with (
        _connect(address, "/echo/Drop", connections) as methods,
        ThreadPoolExecutor(connections * _CALLS_PER_CONNECTION) as pool,
    ):
        routes = [methods[index % connections] for index in range(count)]
        work = Work(lambda: list(pool.map(lambda route: route(message), routes)), check)
        return count * len(message) / work.median(seconds)
