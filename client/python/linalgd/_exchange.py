"""Sends one call's parts, several at once, and collects their replies."""

from __future__ import annotations

import functools
import math
import queue
import secrets
import threading
from typing import Any, Protocol

from linalgd._core.assembly import Assembly, Receiver
from linalgd._core.cutting import Part, Plan
from linalgd._scope import Scope
from linalgd._transport import Connection, Transport
from linalgd.reports import Progress


class Carrier(Protocol):
    """A way for the parts of one call to travel."""

    plan: Plan
    lanes: int
    lends: bool
    """Whether it gives the assembly its outputs."""

    def route(self) -> Connection:
        """The connection for one lane."""

    def carry(
        self, part: Part, route: Connection, assembly: Assembly[Any], scope: Scope, /
    ) -> Receiver:
        """Makes one try, and returns the closed receiver."""


class Exchange:
    """Each lane is a thread that sends one part at a time, which bounds the bytes in flight.

    The caller's own thread is the first lane.
    """

    def __init__(
        self,
        transport: Transport,
        carrier: Carrier,
        assembly: Assembly[Any],
        scope: Scope,
        progress: Progress | None,
    ) -> None:
        self._transport = transport
        self._carrier = carrier
        self._assembly = assembly
        self._scope = scope
        self._progress = progress
        self._done = 0
        self._lock = threading.Lock()
        if carrier.plan.part_count > 1 and not scope.group:
            scope.group = secrets.token_hex(16)
        if not carrier.lends:
            assembly.allocate()
        self._parts = carrier.plan.parts()  # Guarded by the lock, like the assembly and the error.
        self._error: BaseException | None = None

    def run(self) -> None:
        """Returns when every part is in the assembly. The first error cancels the rest."""
        others = self._carrier.lanes - 1
        if others == 0:
            self._send_parts()
            return
        ended: queue.SimpleQueue[None] = queue.SimpleQueue()

        def other_lane() -> None:
            self._lane(BaseException)
            ended.put(None)

        try:
            for _ in range(others):
                self._transport.crew.start(other_lane)
            self._lane(Exception)
            for _ in range(others):
                ended.get()
        except BaseException:
            self._scope.cancel()  # After Ctrl-C, the other lanes are still at work.
            raise
        if self._error is not None:
            self._scope.resume()  # Every lane has ended, and the call may start over.
            raise self._error

    def _lane(self, caught: type[BaseException]) -> None:
        try:
            self._send_parts()
        except caught as error:
            with self._lock:
                self._error = self._error or error
            self._scope.cancel()

    def _send_parts(self) -> None:
        connection = self._carrier.route()
        while not self._scope.cancelled:
            with self._lock:
                part = next(self._parts, None)
            if part is None:
                return
            rpc = functools.partial(self._carry, part)
            received = self._transport.send(rpc, connection, self._scope)
            with self._lock:
                self._assembly.add(received)
                if self._progress is not None and not self._scope.cancelled:
                    self._done += math.prod(part.batch)
                    self._progress(self._done, math.prod(self._carrier.plan.call.batch))

    def _carry(self, part: Part, route: Connection) -> Receiver:
        return self._carrier.carry(part, route, self._assembly, self._scope)
