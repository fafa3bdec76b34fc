"""Carries a call's parts inside gRPC's messages."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

from google.protobuf.message import DecodeError

from linalgd._core import wire
from linalgd._core.assembly import Assembly, Receiver
from linalgd._core.cutting import Part, Plan
from linalgd._scope import Scope
from linalgd._transport import Connection, Transport
from linalgd.v1.compute_pb2 import ComputeResponse

# Each connection has a lane. Even with fewer, one part travels, one is computed and one is encoded.
_LEAST_LANES = 3
# The largest call that shares the connection of the small ones.
QUICK_BYTES = 256 << 10


class MessageCall:
    lends = False

    def __init__(self, transport: Transport, plan: Plan) -> None:
        self.plan = plan
        self.lanes = min(plan.in_flight, max(len(transport.bulk), _LEAST_LANES))
        self._transport = transport

    def route(self) -> Connection:
        is_small = self.lanes == 1 and self.plan.part_count * self.plan.part_bytes <= QUICK_BYTES
        return self._transport.quick if is_small else self._transport.next_bulk()

    def carry(
        self, part: Part, route: Connection, assembly: Assembly[Any], scope: Scope
    ) -> Receiver:
        call = self.plan.call
        if self.plan.chunk_bytes is not None:
            requests = wire.encode_stream(call, part, self.plan.chunk_bytes)
            with self._transport.stream(route, requests, scope) as replies:
                return assembly.receive(part, *read_stream(replies))
        message = self._transport.compute(route, wire.encode_request(call, part), scope, self.lanes)
        return assembly.receive(part, *wire.decode_reply(message))


def read_stream(stream: Iterator[bytes]) -> tuple[ComputeResponse, Iterator[wire.Piece]]:
    """Waits for the header. The chunks are read as they are asked for."""
    header = wire.decode_stream_reply(next(stream, b""))
    if isinstance(header, wire.Piece):
        raise DecodeError("the stream does not start with a header")
    return header, _chunks(stream)


def _chunks(stream: Iterator[bytes]) -> Iterator[wire.Piece]:
    for piece in map(wire.decode_stream_reply, stream):
        if not isinstance(piece, wire.Piece):
            raise DecodeError("the stream has a second header")
        yield piece
