"""Finds the replica that owns the local socket, and shares memory with it."""

from __future__ import annotations

import threading
import time
import weakref

import grpc

from linalgd._carriers.local.connection import Lease
from linalgd._carriers.local.memory import Memory
from linalgd._cuda.memory import DeviceMemory
from linalgd._rpc.channel_settings import Replicas
from linalgd._rpc.scope import Scope
from linalgd._rpc.transport import Connection, Transport
from linalgd.errors import RpcError
from linalgd.v1.local_pb2 import GetLocalTicketResponse, ShareDeviceBufferRequest

# Each new connection reaches some replica at random. This many miss one of 8 once in 5,000 times.
_SEARCHES = 64
# A server honours a ticket for at least 30 seconds.
_TICKET_SECONDS = 15.0
_ANSWER_SECONDS = 10.0

Buffer = Memory | DeviceMemory


class Owner:
    """The socket takes only its own server's tickets, which tells that server from any other.

    Methods raise grpc.RpcError or RpcError, and are meant to run under Transport.send.
    """

    def __init__(self, path: str, transport: Transport) -> None:
        self.path = path
        self._transport = transport
        self._lock = threading.Lock()  # Held to find the owner, and to share.
        self._connection: Connection | None = None
        self._is_certain = False
        self._was_found = False
        self._closed = False
        self._ticket = b""
        self._ticket_expiry = 0.0
        self._takes_calls = False
        self.takes_any_call = False
        self._leases: weakref.WeakKeyDictionary[Buffer, Lease] = weakref.WeakKeyDictionary()

    def connection(self, scope: Scope) -> Connection:
        if self._is_certain and (connection := self._connection):
            return connection
        with scope.holding(self._lock):
            if self._is_certain and self._connection:
                return self._connection
            return self._find(scope)

    def doubt(self) -> None:
        """The connection may have moved to another replica, or the server may be a new one."""
        self._is_certain = False

    def ticket_for_calls(self, scope: Scope) -> bytes | None:
        """One that has not expired, or None if the socket takes no calls."""
        if self._is_certain and not self._takes_calls:
            return None
        if self._needs_ticket():
            with scope.holding(self._lock):
                if self._needs_ticket():
                    self._find(scope)
        return self._ticket if self._takes_calls else None

    def share(self, memory: Buffer, scope: Scope, *, verify: bool) -> Lease:
        """The lease of `memory`, which is shared now unless it still is.

        Without `verify`, which costs a system call, it may be one that the server has ended.
        """
        if (lease := self._leases.get(memory)) and (not verify or lease.is_open()):
            return lease
        with scope.holding(self._lock):
            if (lease := self._leases.get(memory)) and lease.is_open():
                return lease
            if self._needs_ticket():
                self._find(scope)
            lease = self._lease(memory, scope)
            if lease is None:
                self._find(scope)
                lease = self._lease(memory, scope)
            if lease is None:
                raise self._unusable("it refuses the server's tickets")
            self._leases[memory] = lease
            if self._closed:
                self.unshare(memory)
            return lease

    def unshare(self, memory: Buffer) -> None:
        if lease := self._leases.pop(memory, None):
            lease.close()

    def close(self) -> None:
        self._closed = True
        for reference in self._leases.keyrefs():
            if memory := reference():
                self.unshare(memory)

    def _needs_ticket(self) -> bool:
        return not self._is_certain or time.monotonic() > self._ticket_expiry

    def _find(self, scope: Scope) -> Connection:
        """Leaves a fresh ticket, and the connection that gave it."""
        self._is_certain = False
        cause = f"it belongs to another server than the one at {self._transport.address}"
        for _ in range(_SEARCHES):
            connection = self._connection = self._connection or self._transport.open(
                Replicas.RANDOM
            )
            try:
                if self._is_owner(connection, scope):
                    self._is_certain = self._was_found = True
                    return connection
            except grpc.RpcError as error:
                if error.code() is not grpc.StatusCode.FAILED_PRECONDITION:
                    raise
                cause = f"the server at {self._transport.address} runs without --local-socket"
            self._connection = None
        raise self._unusable(cause)

    def _is_owner(self, connection: Connection, scope: Scope) -> bool:
        expiry = time.monotonic() + _TICKET_SECONDS
        message = self._transport.ask(connection.get_local_ticket, scope)
        reply = GetLocalTicketResponse.FromString(message)
        self._ticket, self._ticket_expiry = reply.ticket, expiry
        self._takes_calls, self.takes_any_call = reply.takes_calls, reply.takes_any_call
        try:
            return self._lease(None, scope) is not None
        except RpcError as error:
            # The socket misses the buffer only after it has accepted the ticket.
            if error.code is not grpc.StatusCode.INVALID_ARGUMENT:
                raise
            return True

    def _lease(self, memory: Buffer | None, scope: Scope) -> Lease | None:
        """None if the socket does not know the ticket."""
        packet = self._ticket
        if isinstance(memory, DeviceMemory):
            offer = ShareDeviceBufferRequest(ticket=packet, gpu=memory.gpu.uuid, bytes=memory.size)
            packet = offer.SerializeToString()
        try:
            return Lease(
                self.path, packet, memory.file if memory else None, scope.at_most(_ANSWER_SECONDS)
            )
        except OSError as error:
            scope.check()
            raise self._unusable(error.strerror or str(error)) from None
        except RpcError as error:
            if error.code is not grpc.StatusCode.UNAUTHENTICATED:
                raise
            return None

    def _unusable(self, cause: str) -> RpcError:
        """A socket that has worked may be restarting. One that never has is a mistake."""
        codes = grpc.StatusCode
        code = codes.UNAVAILABLE if self._was_found else codes.FAILED_PRECONDITION
        details = f"cannot share memory through `local_socket` {self.path}: {cause}"
        return RpcError(code, details, "NO_LOCAL_SOCKET")
