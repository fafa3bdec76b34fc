"""Blocking RPCs over the client's connections, with their retries."""

from __future__ import annotations

import contextlib
import itertools
import math
import numbers
import threading
import time
import weakref
from collections.abc import Callable, Iterator
from typing import Any, TypeVar, cast

import grpc
from google.protobuf.message import DecodeError

from linalgd._channel_settings import Replicas
from linalgd._core.retry import (
    Backoff,
    Patience,
    is_broken_connection,
    is_turned_away,
    is_watch_lost,
)
from linalgd.errors import InvalidArgumentError, RpcError

T = TypeVar("T")
Metadata = tuple[tuple[str, str], ...]

_SERVICE = "/linalgd.v1.LinearAlgebraService"
# gRPC's deadlines overflow when they are centuries away.
_LONGEST_TIMEOUT_SECONDS = 1e8
# How often a call that waits outside gRPC looks at its deadline, and whether it is cancelled.
POLL_SECONDS = 0.05


class Connection:
    """One gRPC channel, which connects when it is first used. Its methods carry plain bytes."""

    def __init__(self, channel: grpc.Channel) -> None:
        self.close = channel.close
        self.compute: Any = channel.unary_unary(f"{_SERVICE}/Compute")
        self.compute_stream: Any = channel.stream_stream(f"{_SERVICE}/ComputeStream")
        self.get_server_info: Any = channel.unary_unary(f"{_SERVICE}/GetServerInfo")
        self.get_local_ticket: Any = channel.unary_unary(f"{_SERVICE}/GetLocalTicket")
        self.get_status: Any = channel.unary_unary(f"{_SERVICE}/GetStatus")


class Scope:
    """What the RPCs of one call share: a deadline, a count of retries, and being cancelled."""

    def __init__(self, timeout: float | None) -> None:
        if timeout is not None and (not isinstance(timeout, numbers.Real) or math.isnan(timeout)):
            raise ValueError(f"`timeout` is {timeout!r}; expected seconds, or None")
        self.start = time.monotonic()
        self.deadline: float | None = None
        if timeout is not None and timeout < _LONGEST_TIMEOUT_SECONDS:
            self.deadline = self.start + float(timeout)
        self.retries = 0
        self.cancelled = False
        self._rpcs: set[grpc.Future[Any]] = set()
        self._changed = threading.Condition()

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
            raise RpcError(grpc.StatusCode.DEADLINE_EXCEEDED, "Deadline Exceeded")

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
        with self._changed:
            self.retries += 1
            return not self._changed.wait_for(lambda: self.cancelled, seconds)

    @contextlib.contextmanager
    def watching(self, rpc: grpc.Future[Any]) -> Iterator[None]:
        """Ends `rpc`, if it is still running, with the block or when the call is cancelled."""
        try:
            with self._changed:
                self._rpcs.add(rpc)
                if self.cancelled:
                    rpc.cancel()
            yield
        finally:
            rpc.cancel()
            with self._changed:
                self._rpcs.discard(rpc)

    def cancel(self) -> None:
        with self._changed:
            self.cancelled = True
            for rpc in self._rpcs:
                rpc.cancel()
            self._changed.notify_all()

    def resume(self) -> None:
        """Undoes cancel(), once none of the call's RPCs is running."""
        with self._changed:
            self.cancelled = False


class Transport:
    """The connections to one address, which may stand for many replicas.

    Small calls have the `quick` connection to themselves, so that they never wait behind the
    bytes of a large one. The `direct` one ignores health, and so reaches a server that is not
    ready.
    """

    def __init__(
        self,
        address: str,
        open_channel: Callable[[Replicas], grpc.Channel],
        bulk_connections: int,
        metadata: Metadata,
        patience: Patience,
    ) -> None:
        self.address = address
        self.metadata = metadata
        self.quick = Connection(open_channel(Replicas.HEALTHY))
        self.direct = Connection(open_channel(Replicas.FIRST))
        self.bulk = [Connection(open_channel(Replicas.HEALTHY)) for _ in range(bulk_connections)]
        self._open_channel = open_channel
        self._extra: weakref.WeakSet[Connection] = weakref.WeakSet()
        self._turns = itertools.count()
        self._patience = patience
        self._has_answered = False
        self._closed = False

    def next_bulk(self) -> Connection:
        return self.bulk[next(self._turns) % len(self.bulk)]

    def open_to_any(self) -> Connection:
        """A new connection to one replica, chosen at random. It closes when it is dropped."""
        self._check_open()
        connection = Connection(self._open_channel(Replicas.RANDOM))
        weakref.finalize(connection, connection.close).atexit = False
        self._extra.add(connection)
        return connection

    def compute(
        self,
        route: Connection,
        request: bytes,
        scope: Scope,
        lanes: int,
        meanwhile: Callable[[], None] = lambda: None,
    ) -> bytes:
        """One try by one of a call's `lanes`. Only with several is there a `meanwhile`."""
        arguments = (request, scope.remaining(), self.metadata)
        if lanes == 1:
            # Faster than a future, and there is no other lane that could want it cancelled.
            return cast(bytes, route.compute(*arguments))
        future = route.compute.future(*arguments)
        with scope.watching(future):
            meanwhile()
            return cast(bytes, future.result())

    def send(self, rpc: Callable[[Connection], T], connection: Connection, scope: Scope) -> T:
        """Runs `rpc` until it succeeds, or raises an RpcError."""
        backoff = Backoff(self._patience, scope.deadline)
        route = connection
        last_answer = None
        while True:
            self._check_open()
            try:
                result = rpc(route)
            except grpc.RpcError as failure:
                error = _convert(failure)
            except RpcError as failure:
                error = failure
            except DecodeError as failure:
                details = f"{self.address} sent a malformed reply: {failure}"
                raise RpcError(grpc.StatusCode.INTERNAL, details) from None
            else:
                self._has_answered = True
                return result

            self._has_answered |= error.reason is not None
            if self._closed:
                raise RpcError(grpc.StatusCode.CANCELLED, "the client was closed in mid-call")
            if not _is_unhealthy(error):
                last_answer = error
            delay = backoff.delay(error, time.monotonic(), self._has_answered)
            if delay is None or not scope.wait_to_retry(delay):
                raise self._explain(last_answer or error)
            route = self._detour(route, connection, error)

    def close(self) -> None:
        self._closed = True
        for connection in (self.quick, self.direct, *self.bulk, *self._extra):
            connection.close()

    def _detour(self, route: Connection, usual: Connection, error: RpcError) -> Connection:
        """Where the try after one on `route` goes."""
        if route is self.direct:
            return usual
        if _is_unhealthy(error) or is_watch_lost(error):
            return self.direct
        # The quick connection is the first to be made, so it is likely to be open already.
        return self.quick if route is usual and is_turned_away(error) else usual

    def _check_open(self) -> None:
        if self._closed:
            raise ValueError("the client is closed")

    def _explain(self, error: RpcError) -> RpcError:
        if not is_broken_connection(error):
            return error
        cause = error.details.rpartition("last error: ")[2]
        details = f"cannot reach a linalgd server at {self.address}: {cause}"
        if is_turned_away(error):
            details += " (it may expect TLS, be overloaded, or be at its --max-connections)"
        return RpcError(grpc.StatusCode.UNAVAILABLE, details)


def _is_unhealthy(error: RpcError) -> bool:
    """Whether gRPC refused because no replica is ready.

    It cannot say why. So the next try goes directly to a replica, which explains itself, or
    queues the call if its workers are only starting.
    """
    return error.reason is None and "unhealthy" in error.details


def reason_of(failure: grpc.RpcError) -> str | None:
    return _convert(failure).reason


def _convert(failure: grpc.RpcError) -> RpcError:
    trailers: dict[str, Any] = dict(failure.trailing_metadata() or ())  # type: ignore[arg-type]
    try:
        retry_after = int(trailers["grpc-retry-pushback-ms"]) / 1000
    except (KeyError, ValueError):
        retry_after = None
    code = failure.code()
    kind = InvalidArgumentError if code is grpc.StatusCode.INVALID_ARGUMENT else RpcError
    return kind(code, failure.details() or "", trailers.get("linalgd-reason"), retry_after)
