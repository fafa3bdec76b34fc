"""Sends one call's parts, several at once, each through the first carrier that takes it."""

from __future__ import annotations

import functools
import math
import threading
from collections.abc import Sequence
from dataclasses import dataclass

import grpc

from linalgd._carriers.carrier import Carrier, DeclinedError
from linalgd._program.assembly import Assembly
from linalgd._program.cache import ProgramCache
from linalgd._program.cutting import Cuts
from linalgd._program.encoding import Encoding, Request
from linalgd._program.program import Bindings, Part
from linalgd._resident.store import Placement
from linalgd._rpc.grpc_errors import from_rpc
from linalgd._rpc.lanes import run_lanes
from linalgd._rpc.scope import Scope
from linalgd._rpc.transport import Connection, Transport
from linalgd.errors import RpcError
from linalgd.reports import Progress
from linalgd.v1.compute_pb2 import ComputeResponse

# The largest call that shares the connection of the small ones.
_QUICK_BYTES = 256 << 10


@dataclass(slots=True)
class Sender:
    """A lane is a thread that sends one part at a time, which bounds the bytes in flight.

    The caller's own thread is the first lane. A call without a `placement` may go to any replica.
    """

    transport: Transport
    cuts: Cuts
    carriers: Sequence[Carrier]
    cache: ProgramCache | None
    most_steps: int
    bindings: Bindings
    assembly: Assembly
    scope: Scope
    progress: Progress | None
    placement: Placement | None = None

    def run(self, lanes: int) -> None:
        """Returns when every part is in the assembly. The first error cancels the rest."""
        if self.cuts.part_count > 1:
            self._run_lanes(lanes)
            return
        self._send(Part(self.cuts.program, self.bindings.values), self._route())
        if self.progress is not None:
            matrices = math.prod(self.cuts.program.steps[0].batch)
            self.progress(matrices, matrices)

    def _run_lanes(self, lanes: int) -> None:
        scope, total = self.scope, math.prod(self.cuts.program.steps[0].batch)
        lock = threading.Lock()  # Guards `parts` and `done`.
        parts, done = self.cuts.parts(self.bindings.values), 0

        def lane() -> None:
            nonlocal done
            route = self._route()
            while not scope.cancelled:
                with lock:
                    if (part := next(parts, None)) is None:
                        break
                self._send(part, route)
                with lock:
                    done += math.prod(part.program.steps[0].batch)
                    if self.progress is not None and not scope.cancelled:
                        self.progress(done, total)

        run_lanes(self.transport.threads, scope, lanes, lane)

    def _route(self) -> Connection:
        return self.transport.quick if self._is_small() else self.transport.next_bulk()

    def _is_small(self) -> bool:
        return self.cuts.program.moved_bytes <= _QUICK_BYTES

    def _send(self, part: Part, route: Connection) -> None:
        encoding = part.program.derive(Encoding, self.most_steps)
        rpc = functools.partial(self._try, Request(encoding, part, self.bindings))
        describe = (
            self.placement.describe_loss if self.placement and self.bindings.handles else None
        )
        try:
            self.transport.send(rpc, route, self.scope, describe)
        except RpcError as error:
            encoding.renumber(error)
            if not self.assembly.program.is_pipeline:
                error.step = None  # The caller made none, whatever was sent.
            raise

    def _try(self, request: Request, route: Connection) -> None:
        if self.placement:
            replica, request.key = self.placement.locate(route, self.scope)
            route = replica.quick if self._is_small() else replica.bulk
        try:
            if self.cache:
                self.cache.send(request, functools.partial(self._carry, route=route))
            else:
                self._carry(request, route)
        except RpcError as error:
            if self.placement:
                self.placement.note_failure(error)
            raise

    def _carry(self, request: Request, route: Connection) -> ComputeResponse:
        try:
            for carrier in self.carriers[:-1]:
                try:
                    return carrier.carry(request, route, self.assembly, self.scope)
                except DeclinedError:
                    pass
                self.transport.check_not_closed_in_mid_call()
                self.scope.check()
            return self.carriers[-1].carry(request, route, self.assembly, self.scope)
        except grpc.RpcError as failure:
            raise from_rpc(failure) from None
