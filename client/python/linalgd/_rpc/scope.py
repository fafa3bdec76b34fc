"""The life of one call."""

from __future__ import annotations

import contextlib
import math
import numbers
import threading
import time
from collections.abc import Iterator
from typing import Protocol

import grpc

from linalgd.errors import RpcError

# gRPC's deadlines overflow when they are centuries away.
_LONGEST_TIMEOUT_SECONDS = 1e8
# How often a call that waits outside gRPC looks at its deadline, and whether it is cancelled.
POLL_SECONDS = 0.05
# The last covers the others, but is slow to ask.
_SECONDS = (float, int, numbers.Real)


class Cancellable(Protocol):
    def cancel(self) -> object:
        """Does nothing once the RPC has ended."""


def deadline_exceeded() -> RpcError:
    return RpcError(grpc.StatusCode.DEADLINE_EXCEEDED, "Deadline Exceeded")


class _Pause(threading.Event):
    def cancel(self) -> None:
        self.set()


class Scope:
    """What the RPCs of one call share: a deadline, a count of retries, and being cancelled.

    If another thread `can_abandon` it, each of its RPCs must be watched.
    """

    def __init__(self, timeout: float | None, can_abandon: bool) -> None:
        if timeout is not None and (not isinstance(timeout, _SECONDS) or math.isnan(timeout)):
            raise ValueError(f"`timeout` is {timeout!r}; expected seconds, or None")
        self._start = time.monotonic()
        self.deadline: float | None = None
        if timeout is not None and timeout < _LONGEST_TIMEOUT_SECONDS:
            self.deadline = self._start + float(timeout)
        self.retries = 0
        # The token by which the server knows the parts of a cut call, or "" for any other call.
        self.group = ""
        self.can_abandon = can_abandon
        self.cancelled = False
        self._is_abandoned = False
        self._rpcs: set[Cancellable] = set()
        self._lock = threading.RLock()

    def elapsed(self) -> float:
        return time.monotonic() - self._start

    def remaining(self) -> float | None:
        return None if self.deadline is None else max(self.deadline - time.monotonic(), 0.0)

    def at_most(self, seconds: float) -> float:
        remaining = self.remaining()
        return seconds if remaining is None else min(seconds, remaining)

    def check(self) -> None:
        """For waits outside gRPC: raises what gRPC would, if the call is over."""
        if self.cancelled:
            raise RpcError(grpc.StatusCode.CANCELLED, "the call was cancelled")
        if self.remaining() == 0:
            raise deadline_exceeded()

    @contextlib.contextmanager
    def holding(self, lock: threading.Lock) -> Iterator[None]:
        """As `with lock`, but waits no longer than the call lasts."""
        while not lock.acquire(timeout=POLL_SECONDS):
            self.check()
        try:
            yield
        finally:
            lock.release()

    def wait_to_retry(self, seconds: float) -> bool:
        """False if the call is cancelled first."""
        with self._lock:
            self.retries += 1
        pause = _Pause()
        with self.watching(pause):
            return not pause.wait(seconds)

    @contextlib.contextmanager
    def watching(self, rpc: Cancellable, *, ends: bool = True) -> Iterator[None]:
        """Ends `rpc` if the call is cancelled within the block, and with the block if it `ends`."""
        try:
            with self._lock:
                self._rpcs.add(rpc)
                if self.cancelled:
                    rpc.cancel()
            yield
        finally:
            if ends:
                rpc.cancel()
            with self._lock:
                self._rpcs.discard(rpc)

    def cancel(self) -> None:
        with self._lock:
            self.cancelled = True
            for rpc in self._rpcs:
                rpc.cancel()

    def resume(self) -> None:
        """Undoes cancel(), once none of the call's RPCs is running."""
        with self._lock:
            self.cancelled = self._is_abandoned

    def abandon(self) -> None:
        """Cancels the call for good."""
        with self._lock:
            self._is_abandoned = True
            self.cancel()
