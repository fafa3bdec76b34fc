"""A connection to the local socket, as proto/linalgd/v1/local.proto describes it."""

from __future__ import annotations

import contextlib
import functools
import os
import select
import socket
import struct
import time
import weakref
from collections.abc import Callable

import grpc
from google.protobuf.message import DecodeError

from linalgd._carriers.carrier import DeclinedError
from linalgd._carriers.local import cores, packets
from linalgd._rpc.grpc_errors import CODES
from linalgd._rpc.scope import POLL_SECONDS, Scope
from linalgd.errors import RpcError
from linalgd.v1.local_pb2 import ShareBufferResponse

_ANSWER_BYTES = 4096
_POLL_TIMEVAL = struct.pack("ll", *divmod(round(POLL_SECONDS * 1e6), 10**6))
# The socket's answer has no field for the hint that the same refusal carries in gRPC.
_RETRY_AFTER = {"HOST_MEMORY_BUSY": 0.1, "CALL_TOO_LARGE": -1.0}
# Only where cores are plenty, and for as long as the server's threads do.
_CORES_TO_POLL = 8
_POLLING_SECONDS = 0.005

# Those on which a thread of this process waits for an answer.
_waiting: set[LocalConnection] = set()


class LocalConnection:
    """It takes one call at a time."""

    def __init__(self, path: str, timeout: float) -> None:
        """Raises OSError if no server listens."""
        self._socket = socket.socket(socket.AF_UNIX, socket.SOCK_SEQPACKET)
        self.drop = weakref.finalize(self, self._socket.close)
        _watch_forks().add(self)
        try:
            self._socket.settimeout(timeout)
            self._socket.connect(path)
            self._begin()
            # With a timeout of Python's, each send and each receive would poll first.
            self._socket.settimeout(None)
            self._socket.setsockopt(socket.SOL_SOCKET, socket.SO_RCVTIMEO, _POLL_TIMEVAL)
        except BaseException:
            self.drop()
            raise

    def close(self) -> None:
        """Ends the connection and its call. The descriptor stays, as a thread may wait on it."""
        with contextlib.suppress(OSError):
            self._socket.shutdown(socket.SHUT_RDWR)

    def call(
        self, packet: bytes, scope: Scope, meanwhile: Callable[[], None] = lambda: None
    ) -> bytes:
        """The answer to `packet`. `meanwhile` is work to do while the server computes.

        Raises DeclinedError if it could not be sent. After any other error, such as a
        ConnectionError, the server may still have the call.
        """
        try:
            self._socket.send(packet, socket.MSG_NOSIGNAL)
        except OSError:
            raise DeclinedError from None
        meanwhile()
        _waiting.add(self)
        try:
            if cores.count() >= _CORES_TO_POLL and not scope.can_abandon:
                self._poll_briefly()
            return self._receive(scope)
        finally:
            _waiting.discard(self)

    def _poll_briefly(self) -> None:
        """A thread that has slept wakes late. But this one must not keep the GIL from others."""
        poll, end = select.poll(), time.monotonic() + _POLLING_SECONDS
        if (descriptor := self._socket.fileno()) >= 0:
            poll.register(descriptor, select.POLLIN)
            while len(_waiting) == 1 and not poll.poll(0) and time.monotonic() < end:
                pass

    def _receive(self, scope: Scope) -> bytes:
        while True:
            try:
                answer = self._socket.recv(packets.LARGEST_ANSWER_BYTES)
            except BlockingIOError:
                answer = None
            if answer:
                return answer
            scope.check()
            if answer is not None:
                raise ConnectionError("it hung up in mid-call")

    def _begin(self) -> None:
        """What comes before the first call."""


class Lease(LocalConnection):
    """A connection that shares a buffer, which the server keeps as `name` while it is open."""

    def __init__(self, path: str, packet: bytes, file: int | None, timeout: float) -> None:
        """Raises RpcError if the server refuses, and OSError if none answers."""
        self._packet, self._file = packet, file
        super().__init__(path, timeout)

    def is_open(self) -> bool:
        """False once either side has let the buffer go."""
        descriptor = self._socket.fileno()
        if descriptor < 0:
            return False
        poll = select.poll()
        poll.register(descriptor, select.POLLIN)
        return not poll.poll(0)

    def _begin(self) -> None:
        if self._file is None:
            self._socket.send(self._packet, socket.MSG_NOSIGNAL)
        else:
            socket.send_fds(self._socket, [self._packet], [self._file], socket.MSG_NOSIGNAL)
        try:
            answer = ShareBufferResponse.FromString(self._socket.recv(_ANSWER_BYTES))
        except DecodeError:
            raise ConnectionError("its answer is not that of a linalgd server") from None
        self.name = answer.buffer
        if not (answer.buffer or answer.reason):
            raise ConnectionError("it hung up without an answer")
        if not answer.buffer:
            code = CODES.get(answer.code, grpc.StatusCode.UNKNOWN)
            raise RpcError(code, answer.message, answer.reason, _RETRY_AFTER.get(answer.reason))


@functools.cache
def _watch_forks() -> weakref.WeakSet[LocalConnection]:
    """The connections that a forked child must not keep open after its parent has closed them."""
    watched: weakref.WeakSet[LocalConnection] = weakref.WeakSet()

    def in_child() -> None:
        _waiting.clear()
        for connection in watched:
            connection.drop()

    os.register_at_fork(after_in_child=in_child)
    return watched
