"""The part of the blocking client that does not depend on the operation."""

from __future__ import annotations

import os
import sys
import threading
import time
from collections.abc import Sequence
from types import TracebackType
from typing import TYPE_CHECKING, TypeVar

import grpc
import numpy as np
from numpy.typing import DTypeLike

from linalgd import _channel_settings as settings
from linalgd._core import admin, cutting
from linalgd._core.assembly import Assembly
from linalgd._core.call import Call
from linalgd._core.retry import Patience, is_over_a_limit
from linalgd._crew import Crew
from linalgd._exchange import Carrier, Exchange
from linalgd._local.memory import Memory
from linalgd._local.sharing import Sharing
from linalgd._messages import MessageCall
from linalgd._scope import Scope
from linalgd._transport import Connection, Transport
from linalgd.errors import RpcError
from linalgd.reports import CallReport, Limits, ServerInfo, Status
from linalgd.results import Array

if TYPE_CHECKING:
    from typing_extensions import Self

T = TypeVar("T")


class _PerThread(threading.local):
    last_call: CallReport | None = None


class _Link:
    """The connections, buffers and threads of a client, which serve one process only."""

    def __init__(self, transport: Transport, local_socket: str | None) -> None:
        self.pid = os.getpid()
        self.transport = transport
        self.sharing = None if local_socket is None else Sharing(local_socket, transport)
        self.crew = Crew()
        # The link of the process that forked this one. Even to drop it could disturb that one.
        self.inherited: _Link | None = None

    def close(self) -> None:
        self.transport.close()
        self.crew.close()
        if self.sharing:
            self.sharing.close()


class BaseClient:
    def __init__(
        self,
        address: str,
        *,
        token: str | None = None,
        local_socket: settings.FilePath | None = None,
        tls: bool = False,
        tls_ca: settings.FilePath | None = None,
        tls_cert: settings.FilePath | None = None,
        tls_key: settings.FilePath | None = None,
        tls_server_name: str | None = None,
        timeout: float | None = None,
        connections: int = 12,
        connect_timeout: float = 3.0,
        retry_seconds: float = 10.0,
        busy_seconds: float = 300.0,
    ) -> None:
        """Makes a client. It connects when it is first used.

        Args:
            address: "HOST:PORT" or any gRPC target, such as "unix:PATH", "dns:///NAME:PORT" or
                "ipv4:IP:PORT,IP:PORT". Calls are spread over all healthy replicas behind it.
            token: A bearer token. Without TLS it travels in the clear.
            local_socket: The --local-socket of a server on this host. Operands and results then
                go to that replica through shared memory, unless they are tiny.
            tls: Use TLS, trusting gRPC's default roots. Each `tls_` argument implies it.
            tls_ca: A PEM file of the authorities to trust instead.
            tls_cert: A PEM file of this client's certificate, for mutual TLS.
            tls_key: A PEM file of its private key.
            tls_server_name: The name in the server's certificate, if it is not the address.
            timeout: Seconds for a call that has no `timeout=` of its own. None is no limit.
            connections: How many connections to each replica carry large calls.
            connect_timeout: Seconds for one attempt to connect.
            retry_seconds: How long to retry while the server is unavailable or out of reach.
            busy_seconds: How long to retry while it has no room for the call.
        """
        if not isinstance(address, str) or not address:
            raise ValueError(f"`address` is {address!r}; expected a string such as 'HOST:PORT'")
        if connections < 1:
            raise ValueError(f"`connections` is {connections!r}; expected 1 or more")
        if local_socket is not None and sys.platform != "linux":
            raise ValueError("`local_socket` needs Linux")
        path = None if local_socket is None else os.path.abspath(local_socket)
        metadata = settings.metadata(token)
        patience = Patience(unavailable=retry_seconds, busy=busy_seconds)
        secure = tls or any(arg is not None for arg in (tls_ca, tls_cert, tls_key, tls_server_name))
        credentials = settings.credentials(tls_ca, tls_cert, tls_key) if secure else None

        def open_channel(replicas: settings.Replicas) -> grpc.Channel:
            options = settings.options(
                replicas, connect_timeout=connect_timeout, server_name=tls_server_name
            )
            if credentials is None:
                return grpc.insecure_channel(address, options)
            return grpc.secure_channel(address, credentials, options)

        def open_link() -> _Link:
            return _Link(Transport(address, open_channel, connections, metadata, patience), path)

        self._address = address
        self._open_link = open_link
        self._last_link = open_link()
        self._timeout = timeout
        self._limits: Limits | None = None
        self._per_thread = _PerThread()

    def __repr__(self) -> str:
        return f"{type(self).__name__}({self._address!r})"

    def __enter__(self) -> Self:
        return self

    def __exit__(
        self,
        kind: type[BaseException] | None,
        error: BaseException | None,
        traceback: TracebackType | None,
    ) -> None:
        self.close()

    def close(self) -> None:
        """Closes the connections. Calls that other threads are making fail with CANCELLED."""
        if self._last_link.pid == os.getpid():
            self._last_link.close()

    def empty(self, shape: int | Sequence[int], dtype: DTypeLike = np.float64) -> Array:
        """As numpy.empty, in memory that the server behind `local_socket` reads without a copy.

        That holds for its contiguous views too, if they have the dtype of the call. The array
        outlives the client. Without `local_socket` it is an ordinary array.
        """
        dtype = np.dtype(dtype)
        if dtype.kind not in "biufc":
            raise ValueError(f"empty: `dtype` is {dtype}; expected a type of numbers")
        # Has NumPy check the shape, and allocates nothing.
        pattern = np.broadcast_to(np.empty((), dtype), shape)
        if self._last_link.sharing is None or pattern.size == 0:
            return np.empty(pattern.shape, dtype)
        return Memory(pattern.nbytes).as_bytes().view(dtype).reshape(pattern.shape)

    @property
    def last_call(self) -> CallReport | None:
        """How this thread's last operation was served, or None if it was sent and not answered."""
        return self._per_thread.last_call

    def status(self, *, timeout: float | None = None) -> Status:
        """The workers of one replica: the first that can be reached, healthy or not."""
        scope = self._scope(timeout)

        def rpc(route: Connection) -> Status:
            metadata = self._transport.metadata
            return admin.decode_status(route.get_status(b"", scope.remaining(), metadata))

        return self._transport.send(rpc, self._transport.direct, scope)

    def server_info(self, *, timeout: float | None = None) -> ServerInfo:
        """The version, limits and operations of the same replica as status()."""
        return self._server_info(self._transport.direct, self._scope(timeout))

    @property
    def _link(self) -> _Link:
        link = self._last_link
        if link.pid != os.getpid():
            self._last_link = self._open_link()
            self._last_link.inherited = link
        return self._last_link

    @property
    def _transport(self) -> Transport:
        return self._link.transport

    def _run(self, call: Call[T], *, timeout: float | None = None, check: bool = True) -> T:
        self._per_thread.last_call = None
        scope = self._scope(timeout)
        limits = self._limits or self._fetch_limits(scope)
        try:
            assembly = self._exchange(call, limits, scope)
        except RpcError as error:
            # The server may have come back with lower limits than those the call was cut to.
            if not is_over_a_limit(error) or (fresh := self._fetch_limits(scope)) == limits:
                raise
            assembly = self._exchange(call, fresh, scope)
        self._per_thread.last_call = assembly.report(scope.retries, time.monotonic() - scope.start)
        return assembly.result(check)

    def _exchange(self, call: Call[T], limits: Limits, scope: Scope) -> Assembly[T]:
        link = self._link
        assembly = Assembly(call)
        shared = link.sharing.plan(call, limits) if link.sharing else None
        carrier: Carrier = shared or MessageCall(link.transport, self._plan(call, limits))
        Exchange(link.transport, carrier, assembly, scope).run(link.crew)
        return assembly

    def _fetch_limits(self, scope: Scope) -> Limits:
        route = self._transport.quick
        if sharing := self._link.sharing:
            route = self._transport.send(lambda _: sharing.owner.connection(scope), route, scope)
        limits = self._limits = self._server_info(route, scope).limits
        return limits

    def _plan(self, call: Call[T], limits: Limits) -> cutting.Plan:
        return cutting.plan(call, limits)

    def _scope(self, timeout: float | None) -> Scope:
        return Scope(self._timeout if timeout is None else timeout)

    def _server_info(self, connection: Connection, scope: Scope) -> ServerInfo:
        def rpc(route: Connection) -> ServerInfo:
            metadata = self._transport.metadata
            return admin.decode_server_info(route.get_server_info(b"", scope.remaining(), metadata))

        return self._transport.send(rpc, connection, scope)
