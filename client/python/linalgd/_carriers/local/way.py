"""The two ways for a request whose elements lie in shared buffers."""

from __future__ import annotations

from collections.abc import Callable
from typing import NamedTuple

import grpc

from linalgd._carriers.carrier import DeclinedError
from linalgd._carriers.local import packets
from linalgd._carriers.local.connection import Lease
from linalgd._carriers.local.owner import Buffer, Owner
from linalgd._rpc.grpc_errors import from_rpc
from linalgd._rpc.scope import Scope
from linalgd._rpc.transport import Connection, Transport
from linalgd.errors import RpcError
from linalgd.v1.compute_pb2 import ComputeResponse


class HungUpError(DeclinedError):
    """As after any DeclinedError the next carrier tries, but the server may still have the call."""


class Way(NamedTuple):
    """With a ticket, a request goes on the lease of one of its buffers, and else through gRPC."""

    transport: Transport
    owner: Owner
    by: bytes | Connection
    scope: Scope

    @classmethod
    def choose(cls, transport: Transport, owner: Owner, on_socket: bool, scope: Scope) -> Way:
        by = owner.ticket_for_calls(scope) if on_socket else owner.connection(scope)
        if by is None:
            raise DeclinedError
        return cls(transport, owner, by, scope)

    def share(self, memory: Buffer) -> Lease:
        # The socket declines a call whose buffers were dropped, so they need no look first.
        return self.owner.share(memory, self.scope, verify=isinstance(self.by, Connection))

    def send(self, message: bytes, lease: Lease, meanwhile: Callable[[], None]) -> ComputeResponse:
        """Raises RpcError or DeclinedError. `meanwhile` is optional work."""
        try:
            return self._send(message, lease, meanwhile)
        except ConnectionError:
            self.owner.doubt()
            raise HungUpError from None
        except RpcError as error:
            if error.reason in (None, "UNKNOWN_BUFFER"):
                self.owner.doubt()
            raise

    def _send(self, message: bytes, lease: Lease, meanwhile: Callable[[], None]) -> ComputeResponse:
        transport, owner, by, scope = self
        if isinstance(by, Connection):
            try:
                return ComputeResponse.FromString(transport.compute(by, message, scope, meanwhile))
            except grpc.RpcError as failure:
                raise from_rpc(failure) from None
        scope.check()
        # An older socket declines a packet that names its group.
        packet = packets.encode_call(
            by, message, scope, scope.group if owner.takes_any_call else ""
        )
        answer = packets.decode_answer(lease.call(packet, scope, meanwhile))
        if isinstance(answer, RpcError):
            raise answer
        return answer
