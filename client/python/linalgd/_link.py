"""The connections, buffers and threads of a client, and its choice of carriers for each call."""

from __future__ import annotations

import dataclasses
import os
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import NamedTuple

from linalgd._carriers.carrier import Carrier
from linalgd._carriers.local import on_gpu
from linalgd._carriers.local.sharing import Sharing
from linalgd._carriers.local.small import PACKET_BYTES, PacketCarrier
from linalgd._carriers.many import ManyCarrier
from linalgd._carriers.messages import RpcCarrier
from linalgd._cuda import results
from linalgd._cuda.operand import Origin
from linalgd._cuda.pool import DevicePool
from linalgd._program import rewriting
from linalgd._program.assembly import Assembly
from linalgd._program.cache import ProgramCache
from linalgd._program.cutting import Cuts
from linalgd._program.mixed import Mixed
from linalgd._program.program import Bindings, Part, Program
from linalgd._resident.store import HandleStore, Placement, replica_of
from linalgd._rpc.lanes import run_lanes
from linalgd._rpc.scope import Scope
from linalgd._rpc.transport import Transport
from linalgd._sender import Sender
from linalgd.reports import Limits, Progress, ServerInfo

# How many calls of an AsyncClient run at once. The others wait their turn.
ASYNC_CALLS = 64
# A call up to this size is quicker inside its message than in shared memory, and is a small call.
TINY_BYTES = 64 << 10
# Each connection has a lane. Even with fewer, one part travels, one is computed and one is encoded.
_LEAST_LANES = 3
# How long CUDA arrays go through the host after the server has said that it lacks their GPU.
_UNSHARED_SECONDS = 5.0


class _Route(NamedTuple):
    """How a call travels. With `sharing`, it goes to the replica that owns the local socket."""

    cuts: Cuts
    carriers: list[Carrier]
    lanes: int
    sharing: Sharing | None


class Link:
    """It serves one process only."""

    def __init__(self, transport: Transport, local_socket: str | None) -> None:
        self.pid = os.getpid()
        self.transport = transport
        self.sharing = None if local_socket is None else Sharing(local_socket, transport)
        self.store = HandleStore(transport)
        self.callers = ThreadPoolExecutor(ASYNC_CALLS, "linalgd-call")
        # The link of the process that forked this one. Even to drop it could disturb that one.
        self.inherited: Link | None = None
        self._cache = ProgramCache()
        self._packets = None if self.sharing is None else PacketCarrier(self.sharing.owner)
        self._many = ManyCarrier(transport.metadata)
        self._device_pool = DevicePool()
        self._unshared_until: dict[str, float] = {}  # By the UUID of a GPU.

    def close(self) -> None:
        self.store.close()
        self._many.close()
        self.transport.close()
        self.callers.shutdown(wait=False)
        if self.sharing and self._packets:
            self.sharing.close()
            self._packets.close()
        self._device_pool.close()

    def send(
        self,
        program: Program,
        bindings: Bindings,
        info: ServerInfo,
        cut_messages: Callable[[Program, Limits], Cuts],
        progress: Progress | None,
        scope: Scope,
    ) -> Assembly:
        if bindings.on_device and not info.knows_device_memory:
            bindings = dataclasses.replace(bindings, on_device=False)
        if (origin := bindings.origin) is None:
            return self._send_from_host(program, bindings, info, cut_messages, progress, scope)
        if assembly := self._send_on_gpu(origin, program, bindings, info, progress, scope):
            return assembly
        values = list(bindings.values)
        for number, operand in bindings.on_gpu.items():
            values[number] = operand.to_host()
        bindings = dataclasses.replace(bindings, values=values, origin=None, on_gpu={})
        assembly = self._send_from_host(program, bindings, info, cut_messages, progress, scope)
        if new := {name: a for name, a in assembly.arrays.items() if name not in bindings.out}:
            assembly.arrays |= results.from_host(origin, self._device_pool, new)
        return assembly

    def send_mixed(
        self,
        mixed: Mixed,
        verify: bool,
        info: ServerInfo,
        cut_messages: Callable[[Program, Limits], Cuts],
        scope: Scope,
    ) -> None:
        """Each part is a call of its own."""
        limits = info.limits
        lanes = self.sharing.lanes if self.sharing else max(len(self.transport.bulk), _LEAST_LANES)
        parts, lanes = mixed.cut(limits, lanes, is_local=self.sharing is not None)
        waiting = iter(parts)

        def lane() -> None:
            while not scope.cancelled and (part := next(waiting, None)) is not None:
                program, bindings = part.bind(verify, mixed.origin)
                mixed.deliver(part, self.send(program, bindings, info, cut_messages, None, scope))

        if len(parts) > 1:
            run_lanes(self.transport.threads, scope, lanes, lane)
        else:
            lane()

    def _send_on_gpu(
        self,
        origin: Origin,
        program: Program,
        bindings: Bindings,
        info: ServerInfo,
        progress: Progress | None,
        scope: Scope,
    ) -> Assembly | None:
        """None if the elements must go through the host."""
        sharing, gpu = self._sharing_for(program, bindings, info), origin.gpu
        if not (sharing and info.knows_device_memory and gpu.can_share) or bindings.out:
            return None
        if time.monotonic() < self._unshared_until.get(gpu.uuid, 0):
            return None
        assembly, owner = Assembly(program), sharing.owner
        try:
            with on_gpu.carriers(
                self.transport, owner, self._device_pool, program, bindings
            ) as ways:
                route = _Route(Cuts(program), ways, 1, sharing)
                self._run(route, bindings, assembly, info.limits, progress, scope)
        except on_gpu.NotSharedError as refusal:
            if refusal.reason == on_gpu.NO_SUCH_GPU:
                self._unshared_until[gpu.uuid] = time.monotonic() + _UNSHARED_SECONDS
            return None
        return assembly

    def _send_from_host(
        self,
        program: Program,
        bindings: Bindings,
        info: ServerInfo,
        cut_messages: Callable[[Program, Limits], Cuts],
        progress: Progress | None,
        scope: Scope,
    ) -> Assembly:
        if program.has_narrow and not info.array_steps:
            program = program.derive(rewriting.widen)
        limits, assembly, shared = info.limits, Assembly(program, bindings.out), None
        # Shared memory is worth more than to send an array once.
        may_merge = limits.max_pipeline_steps > 1 and (info.shares_any_call or not self.sharing)
        if may_merge and (merged := rewriting.merge_repeats(program, bindings.values)):
            program, bindings = merged.program, dataclasses.replace(bindings, values=merged.values)
        sharing = self._sharing_for(program, bindings, info)
        if sharing:
            tiny = PACKET_BYTES if sharing.owner.takes_any_call else TINY_BYTES
            if program.moved_bytes > tiny:
                shared = sharing.cut(Part(program, bindings.values), limits, not bindings.out)
        if shared:
            cuts, carriers, lanes = shared.cuts, shared.carriers, shared.cuts.in_flight
        else:
            cuts = cut_messages(program, limits)
            carriers = self._carriers(cuts, limits, is_local=sharing is not None)
            lanes = min(cuts.in_flight, max(len(self.transport.bulk), _LEAST_LANES))
        if not (shared and shared.lends):
            assembly.allocate()
        route = _Route(cuts, carriers, lanes, sharing)
        self._run(route, bindings, assembly, limits, progress, scope)
        return assembly

    def _run(
        self,
        route: _Route,
        bindings: Bindings,
        assembly: Assembly,
        limits: Limits,
        progress: Progress | None,
        scope: Scope,
    ) -> None:
        cuts, carriers, lanes, sharing = route
        cache = self._cache if cuts.program.is_pipeline and limits.program_cache_bytes else None
        steps = limits.max_pipeline_steps
        sender = Sender(
            self.transport, cuts, carriers, cache, steps, bindings, assembly, scope, progress
        )
        if cuts.program.is_resident:
            owner = sharing.owner if sharing else None
            sender.placement = Placement(self.store, replica_of(bindings), owner, assembly)
            sender.placement.run(lambda: sender.run(lanes), scope)
        else:
            sender.run(lanes)

    def _sharing_for(
        self, program: Program, bindings: Bindings, info: ServerInfo
    ) -> Sharing | None:
        """None unless the replica that owns the local socket can take this call there."""
        if self.sharing is None or not (program.is_pipeline or program.is_resident):
            return self.sharing
        replica = replica_of(bindings)
        is_there = replica is None or replica.local_socket == self.sharing.owner.path
        return self.sharing if info.shares_any_call and is_there else None

    def _carriers(self, cuts: Cuts, limits: Limits, is_local: bool) -> list[Carrier]:
        """Those that put the elements in their messages, in the order in which they try."""
        program, carriers = cuts.program, list[Carrier]()
        if cuts.part_count == 1 and cuts.chunk_bytes is None and program.moved_bytes <= TINY_BYTES:
            if is_local and self._packets and program.moved_bytes <= PACKET_BYTES:
                carriers.append(self._packets)
            if program.moved_bytes + program.info_bytes < limits.max_many_call_bytes:
                carriers.append(self._many)
        return [*carriers, RpcCarrier(self.transport, cuts.chunk_bytes)]
