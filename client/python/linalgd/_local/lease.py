"""The client's side of proto/linalgd/v1/local.proto."""

from __future__ import annotations

import contextlib
import functools
import os
import select
import socket
import struct
import weakref
from collections.abc import Callable

from google.protobuf.message import DecodeError

from linalgd._local import packets
from linalgd._scope import POLL_SECONDS, Scope
from linalgd.errors import RpcError
from linalgd.v1.local_pb2 import ShareBufferResponse

_ANSWER_BYTES = 4096
_POLL_TIMEVAL = struct.pack("ll", *divmod(round(POLL_SECONDS * 1e6), 10**6))
# The socket's answer has no field for the hint that the same refusal carries in gRPC.
_RETRY_AFTER = {"HOST_MEMORY_BUSY": 0.1, "CALL_TOO_LARGE": -1.0}


class Lease:
    """A connection to the socket. The server keeps the buffer `name` only while it is open."""

    def __init__(self, path: str, ticket: bytes, file: int | None, timeout: float) -> None:
        """Raises RpcError if the server refuses, and OSError if none answers."""
        self._socket = socket.socket(socket.AF_UNIX, socket.SOCK_SEQPACKET)
        self.drop = weakref.finalize(self, self._socket.close)
        _watch_forks().add(self)
        try:
            self.name = self._share(path, ticket, file, timeout)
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

    def call(self, packet: bytes, scope: Scope, meanwhile: Callable[[], None]) -> bytes:
        """The answer to `packet`. `meanwhile` is work to do while the server computes.

        Raises DeclinedError if it could not be sent. After any other error, such as a
        ConnectionError, the server may still have the call.
        """
        try:
            self._socket.send(packet, socket.MSG_NOSIGNAL)
        except OSError:
            raise packets.DeclinedError from None
        meanwhile()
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

    def is_open(self) -> bool:
        """False once either side has let the buffer go."""
        descriptor = self._socket.fileno()
        if descriptor < 0:
            return False
        poll = select.poll()
        poll.register(descriptor, select.POLLIN)
        return not poll.poll(0)

    def _share(self, path: str, ticket: bytes, file: int | None, timeout: float) -> bytes:
        self._socket.settimeout(timeout)
        self._socket.connect(path)
        if file is None:
            self._socket.send(ticket, socket.MSG_NOSIGNAL)
        else:
            socket.send_fds(self._socket, [ticket], [file], socket.MSG_NOSIGNAL)
        try:
            answer = ShareBufferResponse.FromString(self._socket.recv(_ANSWER_BYTES))
        except DecodeError:
            raise ConnectionError("its answer is not that of a linalgd server") from None
        if answer.buffer:
            return answer.buffer
        if not answer.reason:
            raise ConnectionError("it hung up without an answer")
        code = packets.status_code(answer.code)
        raise RpcError(code, answer.message, answer.reason, _RETRY_AFTER.get(answer.reason))


@functools.cache
def _watch_forks() -> weakref.WeakSet[Lease]:
    """The leases that a forked child must not keep open after its parent has closed them."""
    watched: weakref.WeakSet[Lease] = weakref.WeakSet()

    def in_child() -> None:
        for lease in watched:
            lease.drop()

    os.register_at_fork(after_in_child=in_child)
    return watched
