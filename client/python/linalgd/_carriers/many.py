"""Carries small requests on streams of ComputeMany, which spares each the cost of an RPC."""

from __future__ import annotations

import collections
import contextlib
import math
import time
import weakref
from dataclasses import dataclass

import grpc

from linalgd._carriers.carrier import DeclinedError
from linalgd._carriers.duplex import Duplex, UnsupportedError
from linalgd._program.assembly import Assembly
from linalgd._program.encoding import Request
from linalgd._rpc.grpc_errors import from_message
from linalgd._rpc.scope import Scope
from linalgd._rpc.transport import SERVICE, Connection, Metadata
from linalgd.v1.compute_pb2 import ComputeResponse
from linalgd.v1.many_pb2 import ComputeManyRequest, ComputeManyResponse, ManyAnswer

# A stream takes calls for this long. The next one goes to the next healthy replica. A stream's own
# deadline is this much after its first call's, and ends a call that a silent server has.
STREAM_SECONDS = 0.1
_MOST_IDLE_STREAMS = 16
# How long calls go without ComputeMany after a replica, or a proxy, has proved to lack it.
_REST_SECONDS = 60.0
# A request that passes the limits of ComputeMany may still fit an RPC of its own.
_TOO_LARGE = ("CALL_TOO_LARGE", "REPLY_TOO_LARGE")


@dataclass(slots=True)
class _Stream:
    duplex: Duplex
    last_call_by: float
    deadline: float
    calls: int = 0


class ManyCarrier:
    """Each stream has one call at a time, whose own thread reads the answer."""

    def __init__(self, metadata: Metadata) -> None:
        self._metadata = metadata
        self._idle: weakref.WeakKeyDictionary[Connection, collections.deque[_Stream]]
        self._idle = weakref.WeakKeyDictionary()
        self._resting_until = 0.0

    def close(self) -> None:
        self._resting_until = math.inf
        self._idle = weakref.WeakKeyDictionary()

    def carry(
        self, request: Request, route: Connection, assembly: Assembly, scope: Scope
    ) -> ComputeResponse:
        # A retry is an RPC of its own, which goes to whichever replica is healthy by then.
        if scope.retries or (now := time.monotonic()) < self._resting_until:
            raise DeclinedError
        try:
            return self._carry(request, route, assembly, scope, now)
        except UnsupportedError:
            self._resting_until = math.inf
            raise DeclinedError from None

    def _carry(
        self, request: Request, route: Connection, assembly: Assembly, scope: Scope, now: float
    ) -> ComputeResponse:
        if (idle := self._idle.get(route)) is None:
            idle = self._idle[route] = collections.deque(maxlen=_MOST_IDLE_STREAMS)
        deadline = math.inf if scope.deadline is None else scope.deadline
        stream = _take(idle, now, deadline) or self._open(route, now, deadline)
        try:
            if scope.can_abandon:
                with scope.watching(stream.duplex, ends=False):
                    answer = _ask(stream, request, scope)
            else:
                answer = _ask(stream, request, scope)
        except BaseException:
            stream.duplex.close()
            raise
        if answer is not None and answer.HasField("reply"):
            idle.append(stream)
            return assembly.receive(request, answer.reply, ())
        if answer is not None and answer.error.reason == "UNKNOWN_PROGRAM":
            idle.appendleft(stream)  # The whole program follows, and this replica needs it.
            raise from_message(answer.error)
        stream.duplex.close()
        if stream.duplex.code is grpc.StatusCode.UNIMPLEMENTED:
            self._resting_until = max(self._resting_until, now + _REST_SECONDS)
        if answer is None or not answer.HasField("error") or answer.error.reason in _TOO_LARGE:
            raise DeclinedError
        raise from_message(answer.error)

    def _open(self, route: Connection, now: float, deadline: float) -> _Stream:
        deadline += STREAM_SECONDS
        timeout = None if deadline == math.inf else deadline - now
        duplex = Duplex(route.channel, f"{SERVICE}/ComputeMany", self._metadata, timeout)
        return _Stream(duplex, now + STREAM_SECONDS, deadline)


def _take(idle: collections.deque[_Stream], now: float, deadline: float) -> _Stream | None:
    """The streams that it passes over are dropped, which closes them."""
    with contextlib.suppress(IndexError):
        while True:
            stream = idle.popleft()
            fits = deadline <= stream.deadline <= deadline + STREAM_SECONDS
            if fits and now < stream.last_call_by:
                return stream
    return None


def _ask(stream: _Stream, request: Request, scope: Scope) -> ManyAnswer | None:
    """None if the stream ends first."""
    stream.calls += 1
    calls = ComputeManyRequest()
    calls.calls.add(id=stream.calls, data=request.message(), timeout_seconds=scope.remaining())
    message = stream.duplex.exchange(calls.SerializeToString())
    while message is not None:
        response = ComputeManyResponse.FromString(message)
        if response.closing:
            stream.last_call_by = 0.0
        for answer in response.answers:
            if answer.id == stream.calls:
                return answer
        message = stream.duplex.exchange(None)
    return None
