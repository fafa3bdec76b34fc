"""Carries a small request, with its elements, in one packet on the local socket."""

from __future__ import annotations

import collections
import math
import time
import weakref

import grpc

from linalgd._carriers.carrier import DeclinedError
from linalgd._carriers.local import packets
from linalgd._carriers.local.connection import LocalConnection
from linalgd._carriers.local.owner import Owner
from linalgd._program.assembly import Assembly
from linalgd._program.encoding import Request
from linalgd._rpc.scope import Scope
from linalgd._rpc.transport import Connection
from linalgd.errors import RpcError
from linalgd.v1.compute_pb2 import ComputeResponse

# The elements that leave room in a packet for the rest of a request.
PACKET_BYTES = 14 << 10
_MOST_IDLE_CONNECTIONS = 16
_CONNECT_SECONDS = 1.0
# How long small calls go through gRPC, and so to any replica, after the socket's own has failed.
_REST_SECONDS = 1.0


class PacketCarrier:
    """Each connection has one call at a time."""

    def __init__(self, owner: Owner) -> None:
        self._owner = owner
        self._idle: collections.deque[LocalConnection]
        self._idle = collections.deque(maxlen=_MOST_IDLE_CONNECTIONS)
        self._all: weakref.WeakSet[LocalConnection] = weakref.WeakSet()
        self._resting_until = 0.0

    def close(self) -> None:
        self._resting_until = math.inf
        for connection in list(self._all):
            connection.close()
        self._idle.clear()

    def carry(
        self, request: Request, _: Connection, assembly: Assembly, scope: Scope
    ) -> ComputeResponse:
        if not self._owner.takes_any_call or time.monotonic() < self._resting_until:
            raise DeclinedError
        try:
            ticket = self._owner.ticket_for_calls(scope)
            if ticket is None or not self._owner.takes_any_call:
                raise DeclinedError
            connection = self._take(scope)
        except (OSError, RpcError, grpc.RpcError):
            self._rest()
            raise DeclinedError from None
        try:
            packet = packets.encode_call(ticket, request.message(), scope)
            answer = packets.decode_answer(connection.call(packet, scope))
        except (ConnectionError, DeclinedError):
            connection.close()
            self._owner.doubt()  # The server may be a new one, which knows no such ticket.
            raise DeclinedError from None
        except BaseException:
            connection.close()
            raise
        self._idle.append(connection)
        if isinstance(answer, RpcError):
            if answer.code is grpc.StatusCode.UNAVAILABLE:
                self._rest()
            raise answer
        return assembly.receive(request, answer, ())

    def _take(self, scope: Scope) -> LocalConnection:
        try:
            return self._idle.pop()
        except IndexError:
            connection = LocalConnection(self._owner.path, scope.at_most(_CONNECT_SECONDS))
            self._all.add(connection)
            return connection

    def _rest(self) -> None:
        self._resting_until = max(self._resting_until, time.monotonic() + _REST_SECONDS)
