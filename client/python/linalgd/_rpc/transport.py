"""Blocking RPCs over the client's connections, with their retries."""

from __future__ import annotations

import contextlib
import itertools
import threading
import time
import weakref
from collections.abc import Callable, Iterator
from typing import Any, TypeVar, cast

import grpc
from google.protobuf.message import DecodeError

from linalgd._rpc.addresses import Dial
from linalgd._rpc.channel_settings import FIXED_WINDOW, Options, Replicas
from linalgd._rpc.grpc_errors import cause_of, from_rpc, is_turned_away, is_unhealthy, is_watch_lost
from linalgd._rpc.read_ahead import read_ahead
from linalgd._rpc.retry import Backoff, RetrySeconds, is_broken_connection, is_busy
from linalgd._rpc.scope import Scope
from linalgd._rpc.threads import Threads
from linalgd.errors import RpcError

T = TypeVar("T")
Metadata = tuple[tuple[str, str], ...]
Work = Callable[[], None] | None

SERVICE = "/linalgd.v1.LinearAlgebraService"
# For this long after a server had no room, its hanging up on connections means the same.
_BUSY_MEMORY_SECONDS = 60.0


class Connection:
    """One gRPC channel, which connects when it is first used. Its methods carry plain bytes."""

    def __init__(self, channel: grpc.Channel) -> None:
        self.channel = channel
        self.close = channel.close
        self.compute: Any = channel.unary_unary(f"{SERVICE}/Compute")
        self.compute_stream: Any = channel.stream_stream(f"{SERVICE}/ComputeStream")
        self.release: Any = channel.unary_unary(f"{SERVICE}/Release")
        self.get_server_info: Any = channel.unary_unary(f"{SERVICE}/GetServerInfo")
        self.get_local_ticket: Any = channel.unary_unary(f"{SERVICE}/GetLocalTicket")
        self.get_status: Any = channel.unary_unary(f"{SERVICE}/GetStatus")


class ExclusiveChannel:
    """A channel for one blocking Compute at a time.

    That is faster than a future, but only closing its channel can cancel it.
    """

    def __init__(self, open_connection: Callable[[], Connection]) -> None:
        self._open_connection = open_connection
        self._connection: Connection | None = None
        self._in_use = threading.Lock()
        self._is_calling = False

    def compute(self, arguments: tuple[Any, ...], scope: Scope) -> bytes | None:
        """None if another call has the channel."""
        if not self._in_use.acquire(blocking=False):
            return None
        try:
            connection = self._connection = self._connection or self._open_connection()
            self._is_calling = True
            with scope.watching(self):
                try:
                    return cast(bytes, connection.compute(*arguments))
                except ValueError:
                    scope.check()  # A cancellation may have closed the channel first.
                    raise
                finally:
                    self._is_calling = False
        finally:
            self._in_use.release()

    def cancel(self) -> None:
        if self._is_calling and (connection := self._connection):
            self._connection = None
            connection.close()


class Transport:
    """The connections to one address, which may stand for many replicas.

    Small calls have the `quick` connection to themselves, so that they never wait behind the
    bytes of a large one. The `direct` one ignores health, and so reaches a server that is not
    ready.
    """

    def __init__(
        self,
        address: str,
        open_channel: Callable[[Replicas, Dial | None, Options], grpc.Channel],
        bulk_connections: int,
        metadata: Metadata,
        retry_seconds: RetrySeconds,
    ) -> None:
        self.address = address
        self.metadata = metadata
        self.quick = Connection(open_channel(Replicas.HEALTHY, None, []))
        self.direct = Connection(open_channel(Replicas.FIRST, None, []))
        self.bulk = [
            Connection(open_channel(Replicas.HEALTHY, None, [])) for _ in range(bulk_connections)
        ]
        self.threads = Threads()
        self._open_channel = open_channel
        self._extra: weakref.WeakSet[Connection] = weakref.WeakSet()
        self._extra_lock = threading.Lock()
        self._exclusive = {
            each: ExclusiveChannel(lambda: self.open(Replicas.HEALTHY)) for each in self.bulk
        }
        self._turns = itertools.count()
        self._retry_seconds = retry_seconds
        self._has_answered = False
        self._busy_until = 0.0
        self.is_closed = False

    def next_bulk(self) -> Connection:
        return self.bulk[next(self._turns) % len(self.bulk)]

    def open(
        self, replicas: Replicas, dial: Dial | None = None, *, fixed_window: bool = False
    ) -> Connection:
        """One more connection, to the address or else to `dial`. It closes when it is dropped."""
        connection = Connection(
            self._open_channel(replicas, dial, FIXED_WINDOW if fixed_window else [])
        )
        weakref.finalize(connection, connection.close).atexit = False
        with self._extra_lock:
            self.check_open()
            self._extra.add(connection)
        return connection

    def compute(
        self, route: Connection, request: bytes, scope: Scope, meanwhile: Work = None
    ) -> bytes:
        """One try of Compute. `meanwhile` is optional work."""
        if exclusive := self._exclusive.get(route):
            reply = exclusive.compute((request, scope.remaining(), self._headers(scope)), scope)
            if reply is not None:
                return reply
        return self.ask(route.compute, scope, request, meanwhile)

    def ask(self, method: Any, scope: Scope, request: bytes = b"", meanwhile: Work = None) -> bytes:
        """One try of a unary method."""
        arguments = (request, scope.remaining(), self._headers(scope))
        if scope.can_abandon:
            with scope.watching(future := method.future(*arguments)):
                if meanwhile:
                    meanwhile()
                return cast(bytes, future.result())
        # Faster than a future, and there is nobody who could want it cancelled.
        reply: bytes = method(*arguments)
        return reply

    @contextlib.contextmanager
    def stream(
        self, route: Connection, requests: Iterator[bytes], scope: Scope
    ) -> Iterator[Iterator[bytes]]:
        """One try of ComputeStream, whose replies are read within the block."""
        rpc = route.compute_stream(requests, scope.remaining(), self._headers(scope))
        with scope.watching(rpc), contextlib.closing(read_ahead(rpc, self.threads)) as replies:
            yield replies

    def send(
        self,
        rpc: Callable[[Connection], T],
        connection: Connection,
        scope: Scope,
        describe_loss: Callable[[str], str] | None = None,
    ) -> T:
        """Runs `rpc` until it succeeds, or raises an RpcError.

        If `rpc` goes to one replica, `describe_loss` words the cause of not reaching that one.
        """
        route, backoff, last_answer = connection, None, None
        while True:
            self.check_open()
            try:
                result = rpc(route)
            except grpc.RpcError as failure:
                error = from_rpc(failure)
            except RpcError as failure:
                # Its frames would keep the call's arrays and handles until the next collection.
                error, failure.__traceback__, failure.__context__ = failure, None, None
            except DecodeError as failure:
                details = f"{self.address} sent a malformed reply: {failure}"
                raise RpcError(grpc.StatusCode.INTERNAL, details) from None
            else:
                self._has_answered = True
                return result

            self._has_answered |= error.reason is not None
            self.check_not_closed_in_mid_call()
            if not is_unhealthy(error):
                last_answer = error
            now = time.monotonic()
            if is_busy(error) or is_watch_lost(error):
                self._busy_until = now + _BUSY_MEMORY_SECONDS
            backoff = backoff or Backoff(self._retry_seconds, scope.deadline)
            delay = backoff.delay(error, now, self._has_answered, now < self._busy_until)
            if delay is None or not scope.wait_to_retry(delay):
                try:
                    raise _explain(last_answer or error, describe_loss or self._describe_loss)
                finally:
                    del error, last_answer  # Else they and this frame keep each other alive.
            route = self._detour(route, connection, error)

    def check_open(self) -> None:
        if self.is_closed:
            raise ValueError("the client is closed")

    def check_not_closed_in_mid_call(self) -> None:
        if self.is_closed:
            raise RpcError(grpc.StatusCode.CANCELLED, "the client was closed in mid-call")

    def close(self) -> None:
        with self._extra_lock:
            self.is_closed = True
        for connection in (self.quick, self.direct, *self.bulk, *self._extra):
            connection.close()
        self.threads.close()

    def _headers(self, scope: Scope) -> Metadata:
        return (*self.metadata, ("x-call-group", scope.group)) if scope.group else self.metadata

    def _detour(self, route: Connection, usual: Connection, error: RpcError) -> Connection:
        """Where the try after one on `route` goes."""
        if route is self.direct:
            return usual
        # A replica that is not ready explains itself, or queues the call if it is only starting.
        if is_unhealthy(error) or is_watch_lost(error):
            return self.direct
        # The quick connection is the first to be made, so it is likely to be open already.
        return self.quick if route is usual and is_turned_away(error) else usual

    def _describe_loss(self, cause: str) -> str:
        return f"cannot reach a linalgd server at {self.address}: {cause}"


def _explain(error: RpcError, describe_loss: Callable[[str], str]) -> RpcError:
    if not is_broken_connection(error):
        return error
    cause = cause_of(error)
    if is_turned_away(error):
        cause += " (it may expect TLS, be overloaded, or be at its --max-connections)"
    return RpcError(grpc.StatusCode.UNAVAILABLE, describe_loss(cause))
