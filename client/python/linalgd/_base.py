"""What the blocking client and the one for asyncio share: settings, and the course of a call."""

from __future__ import annotations

import abc
import math
import os
import sys
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

import grpc
import numpy as np
from numpy.typing import DTypeLike

from linalgd import _channel_settings as settings
from linalgd._addresses import Dial
from linalgd._core import admin, cutting
from linalgd._core.assembly import Assembly
from linalgd._core.call import Call
from linalgd._core.outcome import Outcome
from linalgd._core.retry import Patience, is_over_a_limit
from linalgd._core.whole import Whole
from linalgd._exchange import Carrier, Exchange
from linalgd._keeper import Keeper
from linalgd._local.memory import Memory
from linalgd._local.sharing import Sharing
from linalgd._messages import MessageCall
from linalgd._scope import Scope
from linalgd._transport import Connection, Transport
from linalgd.errors import RpcError
from linalgd.reports import Limits, Progress, ServerInfo, Status
from linalgd.results import Array

T = TypeVar("T")

# How many calls of an AsyncClient run at once. The others wait their turn.
ASYNC_CALLS = 64


class _Link:
    """The connections, buffers and threads of a client, which serve one process only."""

    def __init__(self, transport: Transport, local_socket: str | None) -> None:
        self.pid = os.getpid()
        self.transport = transport
        self.sharing = None if local_socket is None else Sharing(local_socket, transport)
        self.keeper = Keeper(transport)
        self.callers = ThreadPoolExecutor(ASYNC_CALLS, "linalgd-call")
        # The link of the process that forked this one. Even to drop it could disturb that one.
        self.inherited: _Link | None = None

    def close(self) -> None:
        self.keeper.close()
        self.transport.close()
        self.callers.shutdown(wait=False)
        if self.sharing:
            self.sharing.close()


def _check_progress(progress: object) -> None:
    if progress is not None and not callable(progress):
        raise ValueError(f"`progress` is {progress!r}; expected a function of (done, total)")


class BaseClient(abc.ABC):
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

        def open_channel(
            replicas: settings.Replicas, dial: Dial | None, more: settings.Options
        ) -> grpc.Channel:
            target, authority = dial or (address, None)
            options = more + settings.options(
                replicas,
                connect_timeout=connect_timeout,
                server_name=tls_server_name,
                authority=authority,
            )
            if credentials is None:
                return grpc.insecure_channel(target, options)
            return grpc.secure_channel(target, credentials, options)

        def open_link() -> _Link:
            return _Link(Transport(address, open_channel, connections, metadata, patience), path)

        self._address = address
        self._open_link = open_link
        self._last_link = open_link()
        self._timeout = timeout
        self._limits: Limits | None = None
        self._set_up()

    def __repr__(self) -> str:
        return f"{type(self).__name__}({self._address!r})"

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

    @abc.abstractmethod
    def _set_up(self) -> None:
        """In place of an __init__ in a subclass, which would hide the signature of this one."""

    def _close(self) -> None:
        if self._last_link.pid == os.getpid():
            self._last_link.close()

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

    def _perform(self, call: Call[T], scope: Scope, progress: Progress | None) -> Assembly[T]:
        _check_progress(progress)
        limits = self._limits or self._fetch_limits(scope)
        try:
            return self._exchange(call, limits, scope, progress)
        except RpcError as error:
            # The server may have come back with lower limits than those the call was cut to.
            if not is_over_a_limit(error) or (fresh := self._fetch_limits(scope)) == limits:
                raise
            return self._exchange(call, fresh, scope, progress)

    def _perform_whole(self, whole: Whole, scope: Scope, progress: Progress | None) -> Outcome:
        _check_progress(progress)
        limits = self._limits or self._fetch_limits(scope)
        try:
            outcome = self._link.keeper.perform(whole, limits, scope)
        except RpcError as error:
            if not is_over_a_limit(error):
                raise
            fresh = self._fetch_limits(scope)
            if whole.chunk_bytes(fresh) == whole.chunk_bytes(limits):
                raise
            outcome = self._link.keeper.perform(whole, fresh, scope)
        if progress is not None:
            matrices = math.prod(whole.steps[0].call.batch)
            progress(matrices, matrices)
        return outcome

    def _exchange(
        self, call: Call[T], limits: Limits, scope: Scope, progress: Progress | None
    ) -> Assembly[T]:
        link = self._link
        assembly = Assembly(call)
        shared = link.sharing.plan(call, limits) if link.sharing else None
        carrier: Carrier = shared or MessageCall(link.transport, self._plan(call, limits))
        Exchange(link.transport, carrier, assembly, scope, progress).run()
        return assembly

    def _fetch_limits(self, scope: Scope) -> Limits:
        route = self._transport.quick
        if sharing := self._link.sharing:
            route = self._transport.send(lambda _: sharing.owner.connection(scope), route, scope)
        limits = self._limits = self._server_info(scope, route).limits
        return limits

    def _plan(self, call: Call[T], limits: Limits) -> cutting.Plan:
        return cutting.plan(call, limits)

    def _scope(self, timeout: float | None, *, can_abandon: bool = False) -> Scope:
        return Scope(self._timeout if timeout is None else timeout, can_abandon)

    def _status(self, scope: Scope) -> Status:
        def rpc(route: Connection) -> Status:
            return admin.decode_status(self._transport.ask(route.get_status, scope))

        return self._transport.send(rpc, self._transport.direct, scope)

    def _server_info(self, scope: Scope, connection: Connection | None = None) -> ServerInfo:
        def rpc(route: Connection) -> ServerInfo:
            return admin.decode_server_info(self._transport.ask(route.get_server_info, scope))

        return self._transport.send(rpc, connection or self._transport.direct, scope)
