"""Starts a private server from the package linalgd-server."""

from __future__ import annotations

import atexit
import importlib
import os
import sys
import time
import warnings
import weakref
from collections.abc import Callable, Mapping, Sequence

from linalgd import _serve_watcher as watcher
from linalgd._serve_process import ServerProcess
from linalgd.client import Client
from linalgd.errors import RpcError

# The server itself gives a driver 90 seconds to list its GPUs.
_START_SECONDS = 180.0
_POLL_SECONDS = 0.01
_BAD_FLAG_STATUS = 2
# The second is that of WSL.
_DRIVER_FILES = ("/dev/nvidiactl", "/dev/dxg")

_REFUSED = {
    **dict.fromkeys(
        ("listen", "local_socket", "address_file", "advertise_address"),
        "a private server has its sockets in a folder of its own",
    ),
    **dict.fromkeys(
        ("tls_cert", "tls_key", "tls_client_ca", "auth_token_file"),
        "only this user can reach a private server, and its client has no credentials",
    ),
    **dict.fromkeys(("check", "help", "version"), "the server would not serve"),
}

_OWNERS: weakref.WeakSet[Client] = weakref.WeakSet()


def serve(devices: str | Sequence[str] = "auto", **flags: object) -> Client:
    """Starts a server that only this user can reach, and returns a client that shares its memory.

    The server ends when the client is closed or collected, or when this process ends in any way.

    Args:
        devices: "auto", "cuda", or some of "cpu", "cuda:N" and UUIDs. "auto" takes all GPUs, or
            else the CPU.
        flags: Those of `linalgd --help`, such as `host_memory="4GiB"` or `no_standby=True`. None
            leaves the default. The server reads no LINALGD_ variable.

    Raises:
        ModuleNotFoundError: The package linalgd-server is not installed.
        ValueError: A flag is unknown or refused, or has a bad value.
        RuntimeError: The server did not start. The message has the end of its log.
    """
    arguments = _arguments({"devices": devices, "metrics_listen": "off"}, flags)
    server = _start(arguments)
    try:
        client = _connect(server)
        _warn_of_idle_gpus(server)
    except BaseException:
        server.stop()
        raise
    client._after_close = server.stop
    weakref.finalize(client, server.stop).atexit = False
    _OWNERS.add(client)
    return client


@atexit.register
def _close_all() -> None:
    """To stop only the servers would leave their clients waiting to release handles."""
    for client in list(_OWNERS):
        client.close()


def _arguments(defaults: Mapping[str, object], flags: Mapping[str, object]) -> list[str]:
    chosen = {name.replace("-", "_"): value for name, value in flags.items() if value is not None}
    arguments = []
    for name, value in {**defaults, **chosen}.items():
        if name in _REFUSED:
            raise ValueError(f"serve: `{name}` cannot be set, since {_REFUSED[name]}")
        if isinstance(value, list | tuple):
            text = ",".join(map(str, value))
        else:
            text = str(value).lower() if isinstance(value, bool) else str(value)
        if not text:
            raise ValueError(f"serve: `{name}` is {value!r}; expected a value")
        arguments.append(f"--{name.replace('_', '-')}={text}")
    return arguments


def _start(arguments: list[str]) -> ServerProcess:
    try:
        package = importlib.import_module("linalgd_server")
    except ModuleNotFoundError:
        raise ModuleNotFoundError(
            f"serve: the package linalgd-server is not installed for {sys.executable}. Install the "
            "wheel that linalgd's scripts/package builds, with its `cuda` extra for a GPU. It is "
            "for Linux on x86-64",
            name="linalgd_server",
        ) from None
    # A variable that is meant for another server could open a port in this one.
    environment = {k: v for k, v in package.environment().items() if not k.startswith("LINALGD_")}
    return ServerProcess([str(package.program("linalgd")), *arguments], environment)


def _connect(server: ServerProcess) -> Client:
    deadline = time.monotonic() + _START_SECONDS
    _wait(server, server.path(watcher.ADDRESS_FILE).exists, deadline)
    address = f"unix:{server.path(watcher.GRPC_SOCKET)}"
    with Client(address, retry_seconds=0) as probe:
        _wait(server, lambda: _is_serving(server, probe), deadline)
    return Client(address, local_socket=server.path(watcher.LOCAL_SOCKET))


def _is_serving(server: ServerProcess, probe: Client) -> bool:
    try:
        status = probe.status(timeout=_START_SECONDS)
    except RpcError as error:
        if server.exit_status(1.0) is None:
            raise
        raise _failure(server, "the server ended as it started") from error
    if not status.serving and all(worker.state == "quarantined" for worker in status.workers):
        raise _failure(server, "none of the server's workers can start")
    return status.serving


def _wait(server: ServerProcess, is_done: Callable[[], bool], deadline: float) -> None:
    while not is_done():
        status = server.exit_status(_POLL_SECONDS)
        if status == _BAD_FLAG_STATUS:
            raise ValueError(f"serve: the server refuses its flags:\n{server.last_words()}")
        if status is not None:
            how = f"signal {-status}" if status < 0 else f"exit status {status}"
            raise _failure(server, f"the server ended with {how}")
        if time.monotonic() > deadline:
            raise _failure(server, f"the server was not ready in {_START_SECONDS:g} s")


def _failure(server: ServerProcess, what: str) -> RuntimeError:
    said = server.last_words()
    return RuntimeError(
        f"serve: {what}. It said:\n{said}{_advice(said)}" if said else f"serve: {what}"
    )


def _advice(said: str) -> str:
    if any(f"shared libraries: lib{start}" in said for start in ("cu", "nv")):
        return "\nThe `cuda` extra of the linalgd-server wheel installs NVIDIA's libraries."
    return ""


def _warn_of_idle_gpus(server: ServerProcess) -> None:
    if os.environ.get("CUDA_VISIBLE_DEVICES") == "" or not any(map(os.path.exists, _DRIVER_FILES)):
        return
    for line in server.log():
        if "no GPU, so the CPU serves" in line:
            warnings.warn(f"serve: {line}{_advice(line)}", RuntimeWarning, stacklevel=3)
