"""Callers on threads, which check every answer and count failures."""

from __future__ import annotations

import threading
import time
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import grpc
import numpy as np
from numpy.typing import NDArray

import linalgd
from linalgd.v1 import compute_pb2, service_pb2_grpc
from support.raw import HANG_SECONDS, request, to_array
from support.server import wait_until

# The systems' condition numbers are near 1, so a right answer is within a few epsilons.
_TOLERANCE = 1e-11

Array = NDArray[np.float64]


class Systems(NamedTuple):
    """A batch of systems a x = b, with their solutions."""

    a: Array
    b: Array
    x: Array

    @classmethod
    def random(cls, rng: np.random.Generator, count: int, order: int) -> Systems:
        a = rng.uniform(-1, 1, (count, order, order)) + 2 * order * np.eye(order)
        x = rng.uniform(1, 2, (count, order, 1))
        return cls(a, a @ x, x)

    def scaled(self, factor: float) -> Systems:
        return Systems(self.a, factor * self.b, factor * self.x)

    def request(self) -> compute_pb2.ComputeRequest:
        return request("solve", a=self.a, b=self.b)

    def solved_by(self, x: Array) -> bool:
        return x.shape == self.x.shape and bool(np.all(abs(x - self.x) <= _TOLERANCE * abs(self.x)))


def plain_channel(address: str) -> grpc.Channel:
    """A channel that neither retries nor looks at health, so that every failure shows."""
    options = [
        ("grpc.enable_retries", 0),
        ("grpc.enable_http_proxy", 0),
        ("grpc.max_receive_message_length", -1),
    ]
    return grpc.insecure_channel(address, options)


def make_stub(channel: grpc.Channel) -> Any:
    return service_pb2_grpc.LinearAlgebraServiceStub(channel)  # type: ignore[no-untyped-call]


@dataclass(frozen=True)
class Answer:
    """A right answer. The times are those of time.monotonic()."""

    sent: float
    received: float
    attempts: int
    devices: tuple[str, ...]


class Load:
    """Callers that solve from when it is made until the end of its `with` block, or stop().

    Given an address they use plain_channel(). Given a linalgd.Client they use that, with its
    retries and balancing, and leave it open. Each call has one of `sizes`, which are (count,
    order), and a solution that no other call has. A caller rests for `pause` seconds after each.
    """

    def __init__(
        self,
        target: str | linalgd.Client,
        *,
        callers: int = 4,
        sizes: Sequence[tuple[int, int]] = ((1, 4), (8, 16), (4, 48)),
        pause: float = 0.005,
        seed: int = 0,
    ) -> None:
        self.answers: list[Answer] = []
        self.failures: list[str] = []
        """A line for each call that failed, hung or had a wrong answer."""
        self._channel = None
        if isinstance(target, str):
            self._channel = plain_channel(target)
            self._stub = make_stub(self._channel)
            self._solve = self._solve_plainly
        else:
            self._client = target
            self._solve = self._solve_by_client
        rng = np.random.default_rng(seed)
        self._systems = [Systems.random(rng, count, order) for count, order in sizes]
        self._pause = pause
        self._stopping = threading.Event()
        self._threads = [
            threading.Thread(target=self._call, args=([seed, caller],), daemon=True)
            for caller in range(callers)
        ]
        for thread in self._threads:
            thread.start()

    def __enter__(self) -> Load:
        return self

    def __exit__(self, kind: object, error: object, traceback: object) -> None:
        self.stop()

    def stop(self) -> None:
        """Lets the calls under way end. It may be called again."""
        self._stopping.set()
        for thread in self._threads:
            thread.join()
        if self._channel is not None:
            self._channel.close()

    def wait_for_answers(self, count: int = 20) -> None:
        """Waits for so many more right answers. Any failure so far is an AssertionError."""
        goal = len(self.answers) + count
        wait_until(
            lambda: self.failures or len(self.answers) >= goal, f"{count} answers", HANG_SECONDS
        )
        self.assert_all_right()

    def assert_all_right(self) -> None:
        """Asserts that there were calls, and that none failed. For a verdict, stop() first."""
        failed, right = len(self.failures), len(self.answers)
        assert not failed, f"{failed} of {failed + right} calls failed: {self.failures[:5]}"
        assert right, "no call was made"

    def _call(self, seed: list[int]) -> None:
        rng = np.random.default_rng(seed)
        while not self._stopping.is_set():
            systems = self._systems[rng.integers(len(self._systems))].scaled(rng.uniform(1, 100))
            sent = time.monotonic()
            try:
                x, attempts, devices = self._solve(systems)
            except grpc.RpcError as error:
                self.failures.append(f"{error.code().name}: {error.details()}")
            except Exception as error:  # Or the thread would end unnoticed.
                self.failures.append(f"{type(error).__name__}: {error}")
            else:
                answer = Answer(sent, time.monotonic(), attempts, devices)
                if systems.solved_by(x):
                    self.answers.append(answer)
                else:
                    self.failures.append(f"wrong for {systems.a.shape}: {answer}")
            self._stopping.wait(self._pause)

    def _solve_plainly(self, systems: Systems) -> tuple[Array, int, tuple[str, ...]]:
        reply = self._stub.Compute(systems.request(), timeout=HANG_SECONDS)
        execution = reply.execution
        return to_array(reply.outputs["x"]), execution.attempts, tuple(execution.devices)

    def _solve_by_client(self, systems: Systems) -> tuple[Array, int, tuple[str, ...]]:
        x = self._client.solve(systems.a, systems.b, timeout=HANG_SECONDS)
        report = self._client.last_call
        assert report is not None
        return x, report.attempts, report.devices
