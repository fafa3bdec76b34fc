"""Sends one call's parts, several at once, and collects their replies."""

from __future__ import annotations

import threading
from typing import Any

from google.protobuf.message import DecodeError

from linalgd._core import wire
from linalgd._core.assembly import Assembly, Receiver
from linalgd._core.cutting import Part, Plan
from linalgd._transport import Connection, Scope, Transport

# While one part of a connection is on the wire, another is computed and a third is encoded.
_PARTS_PER_CONNECTION = 3
# The largest call that shares the connection of the small ones.
_QUICK_BYTES = 256 << 10


class Exchange:
    """Each lane is a thread that sends one part at a time, which bounds the bytes in flight."""

    def __init__(
        self, transport: Transport, plan: Plan, assembly: Assembly[Any], scope: Scope
    ) -> None:
        self._transport = transport
        self._plan = plan
        self._assembly = assembly
        self._scope = scope
        self._lanes = min(plan.in_flight, _PARTS_PER_CONNECTION * len(transport.bulk))
        self._lock = threading.Lock()
        self._parts = plan.parts()  # Guarded by the lock, like the assembly and the error.
        self._error: BaseException | None = None

    def run(self) -> None:
        """Returns when every part is in the assembly. The first error cancels the rest."""
        if self._lanes == 1:
            is_small = self._plan.part_count * self._plan.part_bytes <= _QUICK_BYTES
            self._send_parts(self._transport.quick if is_small else self._transport.next_bulk())
            return
        threads = []
        try:
            for _ in range(self._lanes):
                thread = threading.Thread(target=self._lane, name="linalgd-lane", daemon=True)
                thread.start()
                threads.append(thread)
            for thread in threads:
                thread.join()
        except BaseException:
            self._scope.cancel()  # After Ctrl-C, the lanes are still at work.
            raise
        if self._error is not None:
            self._scope.resume()  # Every lane has ended, and the call may start over.
            raise self._error

    def _lane(self) -> None:
        try:
            self._send_parts(self._transport.next_bulk())
        except BaseException as error:
            with self._lock:
                self._error = self._error or error
            self._scope.cancel()

    def _send_parts(self, connection: Connection) -> None:
        while not self._scope.cancelled:
            with self._lock:
                part = next(self._parts, None)
            if part is None:
                return
            if self._plan.chunk_bytes is None:
                received = self._send_unary(part, connection)
            else:
                received = self._send_stream(part, connection, self._plan.chunk_bytes)
            with self._lock:
                self._assembly.add(received)

    def _send_unary(self, part: Part, connection: Connection) -> Receiver:
        request = wire.encode_request(self._plan.call, part)

        def rpc(route: Connection) -> Receiver:
            arguments = (request, self._scope.remaining(), self._transport.metadata)
            if self._lanes == 1:
                # Faster than a future, and there is no other lane that could want it cancelled.
                message = route.compute(*arguments)
            else:
                future = route.compute.future(*arguments)
                with self._scope.watching(future):
                    message = future.result()
            reply, pieces = wire.decode_reply(message)
            receiver = self._assembly.receiver(part, reply)
            for piece in pieces:
                receiver.write(piece)
            receiver.close()
            return receiver

        return self._transport.send(rpc, connection, self._scope)

    def _send_stream(self, part: Part, connection: Connection, chunk_bytes: int) -> Receiver:
        def rpc(route: Connection) -> Receiver:
            requests = wire.encode_stream(self._plan.call, part, chunk_bytes)
            stream = route.compute_stream(
                requests, self._scope.remaining(), self._transport.metadata
            )
            with self._scope.watching(stream):
                replies = map(wire.decode_stream_reply, stream)
                header = next(replies, None)
                if header is None or isinstance(header, wire.Piece):
                    raise DecodeError("the stream does not start with a header")
                receiver = self._assembly.receiver(part, header)
                for piece in replies:
                    if not isinstance(piece, wire.Piece):
                        raise DecodeError("the stream has a second header")
                    receiver.write(piece)
            receiver.close()
            return receiver

        return self._transport.send(rpc, connection, self._scope)
