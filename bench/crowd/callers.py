"""Threads that loop on one call, in a tenant's own process. They end when it is killed."""

from __future__ import annotations

import os
import threading
import time
from collections.abc import Sequence
from typing import NamedTuple
from unittest import mock

import linalgd
from bench.crowd.problems import Problem
from bench.kernels.isolation import ONE_THREAD
from bench.kernels.measure import describe
from bench.service.ours import check_served_by
from bench.service.problems import WrongAnswerError
from bench.service.processes import Interpreter


class Progress(NamedTuple):
    """One thread's right answers, and the time of the last, or else of its start."""

    answers: int
    seconds: float


class Callers:
    """The process. It makes its problem at once, while the server starts."""

    def __init__(self, kind: type[Problem], shape: Sequence[int]) -> None:
        with mock.patch.dict(os.environ, ONE_THREAD):
            self._process = Interpreter()
        self._process.send(_prepare, kind, shape)

    def close(self) -> None:
        self._process.close()

    def wait_until_prepared(self) -> None:
        self._process.receive()

    def start(
        self, address: str, token: str | None, device: str, threads: int, *, resident: bool = False
    ) -> None:
        """With `resident`, the operand is uploaded once, and the calls name its handle."""
        self._process.send(_start, address, token, device, threads, resident)
        self._process.receive()

    def progress(self) -> list[Progress]:
        """Raises if any call has failed or was wrong."""
        self._process.send(_progress)
        return list(self._process.receive())

    def answers(self) -> int:
        return sum(thread.answers for thread in self.progress())


class _Loops:
    def __init__(self, problem: Problem) -> None:
        self.problem = problem
        self.progress: list[Progress] = []
        self.failures: list[str] = []

    def run(self, thread: int, client: linalgd.Client, operand: object, device: str) -> None:
        method = getattr(client, self.problem.op)
        try:
            while True:
                answer = method(operand)
                assert client.last_call is not None
                check_served_by(device, client.last_call.devices, client.last_call.attempts)
                self.problem.check(answer)
                del answer  # Or the next call could not use its memory.
                self.progress[thread] = Progress(
                    self.progress[thread].answers + 1, time.monotonic()
                )
        except Exception as error:
            self.failures.append(describe(error))


_loops: _Loops


def _prepare(kind: type[Problem], shape: Sequence[int]) -> None:
    global _loops
    _loops = _Loops(kind(shape))


def _start(address: str, token: str | None, device: str, threads: int, resident: bool) -> None:
    client = linalgd.Client(address, token=token)
    operand = client.upload(_loops.problem.a) if resident else _loops.problem.a
    _loops.progress = [Progress(0, time.monotonic())] * threads
    for thread in range(threads):
        arguments = (thread, client, operand, device)
        threading.Thread(target=_loops.run, args=arguments, daemon=True).start()


def _progress() -> list[Progress]:
    if _loops.failures:
        raise WrongAnswerError(_loops.failures[0])
    return list(_loops.progress)
