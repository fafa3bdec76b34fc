"""Carries each request in an RPC of its own: Compute, or with `chunk_bytes` ComputeStream."""

from __future__ import annotations

from dataclasses import dataclass

from linalgd._program.assembly import Assembly
from linalgd._program.decoding import decode_reply, decode_stream
from linalgd._program.encoding import Request
from linalgd._rpc.scope import Scope
from linalgd._rpc.transport import Connection, Transport
from linalgd.v1.compute_pb2 import ComputeResponse


@dataclass(slots=True)
class RpcCarrier:
    transport: Transport
    chunk_bytes: int | None

    def carry(
        self, request: Request, route: Connection, assembly: Assembly, scope: Scope
    ) -> ComputeResponse:
        if self.chunk_bytes is None:
            message = self.transport.compute(route, request.message(), scope)
            is_pipeline = request.part.program.is_pipeline
            return assembly.receive(request, *decode_reply(message, is_pipeline))
        with self.transport.stream(route, request.stream(self.chunk_bytes), scope) as replies:
            return assembly.receive(request, *decode_stream(replies))
