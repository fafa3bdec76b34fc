"""What the blocking client and the one for asyncio share: settings, and the course of a call."""

from __future__ import annotations

import abc
import os
import re
import sys
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any, TypeVar, overload

import grpc
import numpy as np
from numpy.typing import DTypeLike

from linalgd._carriers.local.memory import Memory
from linalgd._cuda import driver
from linalgd._cuda.memory import DeviceArray, DeviceMemory
from linalgd._link import Link
from linalgd._program import cutting
from linalgd._program.assembly import Assembly
from linalgd._program.mixed import Mixed
from linalgd._program.program import Bindings, Program
from linalgd._rpc import admin
from linalgd._rpc import channel_settings as settings
from linalgd._rpc.addresses import Dial
from linalgd._rpc.retry import RetrySeconds, is_over_a_limit
from linalgd._rpc.scope import Scope
from linalgd._rpc.transport import Connection, Transport
from linalgd.errors import InvalidArgumentError, RpcError
from linalgd.reports import Limits, Progress, ServerInfo, Status
from linalgd.results import Array

if TYPE_CHECKING:
    from typing_extensions import Self

T = TypeVar("T")


def _offer(info: ServerInfo) -> object:
    """All of it that decides how a call is sent."""
    return info.limits, info.array_steps, info.knows_device_memory


def _empty_on(device: object, pattern: Array) -> DeviceArray:
    if not (match := re.fullmatch(r"cuda(?::(\d{1,4}))?", str(device))):
        raise ValueError(f"empty: `device` is {device!r}; expected 'cpu', 'cuda' or 'cuda:N'")
    if not pattern.dtype.isnative or pattern.dtype.char in "gG":
        raise ValueError(f"empty: `dtype` is {pattern.dtype}, which a GPU does not have")
    gpu = driver.gpu(int(match[1]) if match[1] else driver.current_ordinal())
    memory = DeviceMemory(gpu, pattern.nbytes)
    return DeviceArray(gpu, memory.address, pattern.shape, pattern.dtype, memory)


class BaseClient(abc.ABC):
    def __init__(
        self,
        address: str | None = None,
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
                Without one, it is $LINALGD_SERVER or else "localhost:50051", and the default
                of `token` is $LINALGD_TOKEN.
            token: A bearer token. Without TLS it travels in the clear.
            local_socket: The --local-socket of a server on this host. Calls then go to that
                replica, through the socket itself or through shared memory.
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
        if address is None:
            address = os.environ.get("LINALGD_SERVER") or "localhost:50051"
            token = (os.environ.get("LINALGD_TOKEN") or None) if token is None else token
        if not isinstance(address, str) or not address:
            raise ValueError(f"`address` is {address!r}; expected a string such as 'HOST:PORT'")
        if connections < 1:
            raise ValueError(f"`connections` is {connections!r}; expected 1 or more")
        if local_socket is not None and sys.platform != "linux":
            raise ValueError("`local_socket` needs Linux")
        path = None if local_socket is None else os.path.abspath(local_socket)
        metadata = settings.metadata(token)
        seconds = RetrySeconds(unavailable=retry_seconds, busy=busy_seconds)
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

        def open_link() -> Link:
            return Link(Transport(address, open_channel, connections, metadata, seconds), path)

        # Another process may have another environment and working directory.
        files = {"tls_ca": tls_ca, "tls_cert": tls_cert, "tls_key": tls_key}
        self._settings: dict[str, Any] = {
            "address": address,
            "token": token,
            "local_socket": path,
            "tls": tls,
            **{name: file and os.path.abspath(file) for name, file in files.items()},
            "tls_server_name": tls_server_name,
            "timeout": timeout,
            "connections": connections,
            "connect_timeout": connect_timeout,
            "retry_seconds": retry_seconds,
            "busy_seconds": busy_seconds,
        }
        self._open_link = open_link
        self._last_link = open_link()
        self._timeout = timeout
        self._info: ServerInfo | None = None
        self._set_up()

    def __repr__(self) -> str:
        return f"{type(self).__name__}({self._settings['address']!r})"

    def __getstate__(self) -> dict[str, Any]:
        """A pickle has the settings, with the token, and nothing of connections or handles."""
        return self._settings

    def __setstate__(self, state: dict[str, Any]) -> None:
        BaseClient.__init__(self, **state)

    def __copy__(self) -> Self:
        return self

    def __deepcopy__(self, memo: object) -> Self:
        return self

    @overload
    def empty(
        self, shape: int | Sequence[int], dtype: DTypeLike = ..., *, device: None = None
    ) -> Array: ...
    @overload
    def empty(self, shape: int | Sequence[int], dtype: DTypeLike = ..., *, device: str) -> Any: ...
    def empty(
        self,
        shape: int | Sequence[int],
        dtype: DTypeLike = np.float64,
        *,
        device: str | None = None,
    ) -> Any:
        """As numpy.empty, in memory that the server behind `local_socket` reads without a copy.

        That holds for its contiguous views too, if they have the dtype of the call. The array
        outlives the client. Without `local_socket` it is an ordinary array.

        With `device="cuda"` or "cuda:N" it is a DeviceArray on that GPU, for a library's
        from_dlpack(). A plain "cuda" is the GPU that this thread has used last.
        """
        dtype = np.dtype(dtype)
        if dtype.kind not in "biufc":
            raise ValueError(f"empty: `dtype` is {dtype}; expected a type of numbers")
        # Has NumPy check the shape, and allocates nothing.
        pattern = np.broadcast_to(np.empty((), dtype), shape)
        if device not in (None, "cpu"):
            return _empty_on(device, pattern)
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
    def _link(self) -> Link:
        link = self._last_link
        if link.pid != os.getpid():
            self._last_link = self._open_link()
            self._last_link.inherited = link
        return self._last_link

    @property
    def _transport(self) -> Transport:
        return self._link.transport

    def _perform(
        self, program: Program, bindings: Bindings, progress: Progress | None, scope: Scope
    ) -> Assembly:
        if progress is not None and not callable(progress):
            raise ValueError(f"`progress` is {progress!r}; expected a function of (done, total)")
        link = self._link
        return self._with_info(
            lambda info: link.send(program, bindings, info, self._cut, progress, scope),
            link.sharing is not None or program.has_narrow or bindings.on_device,
            scope,
        )

    def _perform_mixed(self, mixed: Mixed, verify: bool, scope: Scope) -> None:
        if mixed.count:
            link = self._link
            self._with_info(
                lambda info: link.send_mixed(mixed, verify, info, self._cut, scope), True, scope
            )

    def _with_info(self, send: Callable[[ServerInfo], T], is_recent: bool, scope: Scope) -> T:
        """A call `is_recent` if it may use what an older server lacks."""
        info = self._info or self._fetch_info(scope)
        try:
            return send(info)
        except RpcError as error:
            # The server may have come back with lower limits, or as an older version.
            is_older = is_recent and isinstance(error, InvalidArgumentError)
            if not (is_over_a_limit(error) or is_older):
                raise
            fresh = self._fetch_info(scope)
            if _offer(fresh) == _offer(info):
                raise
            return send(fresh)

    def _fetch_info(self, scope: Scope) -> ServerInfo:
        route = self._transport.quick
        if sharing := self._link.sharing:
            route = self._transport.send(lambda _: sharing.owner.connection(scope), route, scope)
        info = self._info = self._server_info(scope, route)
        return info

    def _cut(self, program: Program, limits: Limits) -> cutting.Cuts:
        """How a call travels that does not use shared memory."""
        return program.derive(cutting.cut, limits)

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
