"""The servers and processes that the rows share. Each starts when a row first needs it."""

from __future__ import annotations

import contextlib
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from bench.service import peer
from bench.service.ours import Service
from bench.service.processes import Interpreter, program

_LOG_TAIL = 2000


@dataclass(frozen=True)
class Settings:
    device: str
    seconds: float
    batch: int
    callers: int


@dataclass(frozen=True)
class Peer:
    process: Interpreter
    name: str
    address: str


class Testbed:
    def __init__(self, settings: Settings) -> None:
        self.settings = settings
        # What the rows have used: each device's model, and the peer's version.
        self.used: dict[str, str] = {}
        self._services: dict[str, Service] = {}
        self._stack = contextlib.ExitStack()

    def close(self) -> None:
        """Ends all processes. A later row starts its own."""
        self._services.clear()
        for name in ("peer", "echo_address"):
            vars(self).pop(name, None)
        self._stack.close()

    def logs(self) -> str:
        """The end of what each server has printed."""
        return "".join(service.server.log()[-_LOG_TAIL:] for service in self._services.values())

    def service(self, device: str | None = None) -> Service:
        device = device or self.settings.device
        if device not in self._services:
            self._services[device] = self._stack.enter_context(self.fresh_service(device))
        return self._services[device]

    def fresh_service(self, device: str, *flags: str) -> contextlib.closing[Service]:
        service = Service(device, *flags)
        self._stack.callback(service.close)
        self.used[device] = service.model()
        return contextlib.closing(service)

    @cached_property
    def peer(self) -> Peer:
        process = self._stack.enter_context(contextlib.closing(Interpreter()))
        process.send(peer.start, self.settings.device)
        name, version, address = process.receive()
        self.used[name] = version
        return Peer(process, name, address)

    @cached_property
    def echo_address(self) -> str:
        return self._stack.enter_context(program("linalgd-echo", "serve")).first_line()

    def echo_load(self, connections: int) -> dict[str, Any]:
        callers, seconds = self.settings.callers, self.settings.seconds
        arguments = (self.echo_address, callers, connections, f"{seconds:g}")
        with program("linalgd-echo", "load", *arguments) as load:
            return load.result(seconds)
