"""The part of the blocking client that does not depend on the operation."""

from __future__ import annotations

import threading
import time
from types import TracebackType
from typing import TYPE_CHECKING, TypeVar

import grpc

from linalgd import _channel_settings as settings
from linalgd._core import admin, cutting
from linalgd._core.assembly import Assembly
from linalgd._core.call import Call
from linalgd._core.retry import Patience, is_over_a_limit
from linalgd._exchange import Exchange
from linalgd._transport import Connection, Scope, Transport
from linalgd.errors import RpcError
from linalgd.reports import CallReport, Limits, ServerInfo, Status

if TYPE_CHECKING:
    from typing_extensions import Self

T = TypeVar("T")


class _PerThread(threading.local):
    last_call: CallReport | None = None


class BaseClient:
    def __init__(
        self,
        address: str,
        *,
        token: str | None = None,
        tls: bool = False,
        tls_ca: settings.FilePath | None = None,
        tls_cert: settings.FilePath | None = None,
        tls_key: settings.FilePath | None = None,
        tls_server_name: str | None = None,
        timeout: float | None = None,
        connections: int = 4,
        connect_timeout: float = 3.0,
        retry_seconds: float = 10.0,
        busy_seconds: float = 300.0,
    ) -> None:
        """Makes a client. It connects when it is first used.

        Args:
            address: "HOST:PORT" or any gRPC target, such as "unix:PATH", "dns:///NAME:PORT" or
                "ipv4:IP:PORT,IP:PORT". Calls are spread over all healthy replicas behind it.
            token: A bearer token. Without TLS it travels in the clear.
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
        secure = tls or any(arg is not None for arg in (tls_ca, tls_cert, tls_key, tls_server_name))
        credentials = settings.credentials(tls_ca, tls_cert, tls_key) if secure else None

        def open_channel(balanced: bool) -> grpc.Channel:
            options = settings.options(
                balanced=balanced, connect_timeout=connect_timeout, server_name=tls_server_name
            )
            if credentials is None:
                return grpc.insecure_channel(address, options)
            return grpc.secure_channel(address, credentials, options)

        self._transport = Transport(
            address,
            open_channel,
            connections,
            settings.metadata(token),
            Patience(unavailable=retry_seconds, busy=busy_seconds),
        )
        self._timeout = timeout
        self._limits: Limits | None = None
        self._per_thread = _PerThread()

    def __repr__(self) -> str:
        return f"{type(self).__name__}({self._transport.address!r})"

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
        self._transport.close()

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
        assembly = Assembly(call)
        Exchange(self._transport, self._plan(call, limits), assembly, scope).run()
        return assembly

    def _fetch_limits(self, scope: Scope) -> Limits:
        limits = self._limits = self._server_info(self._transport.quick, scope).limits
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
