"""A stream in both directions that the calling thread drives by itself.

grpcio's public streams pass each message through two more threads, which makes an exchange slower
than a unary RPC. So this uses the layer beneath them, as grpcio's own blocking calls do.

That layer is private. It is the same from grpcio 1.62 to 1.86, and whatever is missing from it in
another version raises UnsupportedError, upon which calls go as RPCs of their own.
"""

from __future__ import annotations

import contextlib
import os
import time
import weakref
from typing import Any

import grpc

from linalgd._rpc.grpc_errors import CODES
from linalgd._rpc.transport import Metadata

_END, _MESSAGE = "end", "message"
# What a layer that has changed would raise.
_CHANGED = (AttributeError, TypeError, LookupError)


class UnsupportedError(Exception):
    """This version of grpcio, or this channel, lacks the layer that a Duplex needs."""


class _Call:
    """gRPC frees a call once all its events are taken, and no more may be asked for then."""

    def __init__(self, call: Any) -> None:
        self.call = call
        self.events_due = 1
        self.code: grpc.StatusCode | None = None
        self._pid = os.getpid()

    def next_event(self) -> Any:
        # A wait that is interrupted, as by Ctrl-C, frees the call too.
        due, self.events_due = self.events_due, 0
        event = self.call.next_event()
        self.events_due = due - 1
        if event.tag == _END:
            self.code = CODES.get(event.batch_operations[-1].code())
        return event

    def cancel(self) -> None:
        self.call.cancel(grpc.StatusCode.CANCELLED.value[0], "the stream is wanted no more")

    def close(self) -> None:
        if self._pid == os.getpid():
            with contextlib.suppress(*_CHANGED):
                self.cancel()
                while self.events_due:
                    self.next_event()


class Duplex:
    """One thread at a time may use it, but any may cancel() it. It closes when it is dropped."""

    def __init__(
        self, channel: grpc.Channel, method: str, metadata: Metadata, timeout: float | None
    ) -> None:
        try:
            core = self._core = grpc._cython.cygrpc  # type: ignore[attr-defined]
            operations = (
                core.SendInitialMetadataOperation(metadata, 0),
                core.ReceiveInitialMetadataOperation(0),
                core.ReceiveStatusOnClientOperation(0),
            )
            call = channel._channel.segregated_call(  # type: ignore[attr-defined]
                core.PropagationConstants.GRPC_PROPAGATE_DEFAULTS,
                method.encode(),
                None,
                None if timeout is None else time.time() + timeout,
                metadata,
                None,
                ((operations, _END),),
            )
        except _CHANGED as error:
            raise UnsupportedError from error
        self._call = _Call(call)
        self.cancel = self._call.cancel
        self.close = weakref.finalize(self, self._call.close)
        self.close.atexit = False

    @property
    def code(self) -> grpc.StatusCode | None:
        """How it ended, once it is closed."""
        return self._call.code

    def exchange(self, message: bytes | None) -> bytes | None:
        """Sends `message`, if any, and waits for the next one. None if the stream has ended."""
        try:
            return self._exchange(message)
        except _CHANGED as error:
            raise UnsupportedError from error

    def _exchange(self, message: bytes | None) -> bytes | None:
        call, operations = self._call, [self._core.ReceiveMessageOperation(0)]
        if message is not None:
            operations.append(self._core.SendMessageOperation(message, 0))
        if not (call.events_due and call.call.operate(tuple(operations), _MESSAGE)):
            return None
        call.events_due += 1
        while (event := call.next_event()).tag != _MESSAGE:
            pass
        received: bytes | None = event.batch_operations[0].message()
        return received
