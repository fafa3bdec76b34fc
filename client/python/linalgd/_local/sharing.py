"""Plans a call through shared memory, and sends its parts."""

from __future__ import annotations

import contextlib
import dataclasses
import functools
import math
import os
import threading
from typing import Any

import grpc
from google.protobuf.message import DecodeError

from linalgd._core import cutting, wire
from linalgd._core.assembly import Assembly, Receiver
from linalgd._core.call import Call, Operand
from linalgd._core.cutting import Part, Plan
from linalgd._local import packets
from linalgd._local.lease import Lease
from linalgd._local.memory import Memory, home_of
from linalgd._local.owner import Owner
from linalgd._local.pool import MOST_LOANS, Pool, rounded
from linalgd._scope import Scope
from linalgd._transport import Connection, Transport, reason_of
from linalgd.errors import RpcError
from linalgd.reports import Limits
from linalgd.v1.compute_pb2 import ComputeResponse

# A call up to this size is quicker inside its message.
TINY_BYTES = 64 << 10
POOL_BYTES = 512 << 20
# What one part copies. A smaller part is not worth an RPC; a larger one overlaps too little.
_LEAST_PART_BYTES = 3 << 20
_MOST_PART_BYTES = 32 << 20
_MOST_LANES = 16
# If all lanes copied at once, they would finish together, and the server would idle until then.
_COPYING_LANES = 8
# A call that copies no more than this in, and gets at least this out, is lent its results' buffer.
_LOAN_BYTES = 1 << 20
# The server pads each output to this.
_ALIGNMENT = 256
# What the server keeps of its budget for calls that share nothing: an eighth, up to this.
_UNSHARED_BYTES = 64 << 20
# The server gives these before any worker has heard of the call.
_NOT_ADMITTED = ("UNKNOWN_BUFFER", "HOST_MEMORY_BUSY", "TOO_MANY_CALLS")


@dataclasses.dataclass(slots=True)
class _Layout:
    """Where a part's tensors lie. Its buffer from the pool has the outputs, then the copies."""

    in_place: dict[str, tuple[Memory, int]]
    copied: list[tuple[Operand, int]]
    size: int


class Sharing:
    """One client's use of one local socket."""

    def __init__(self, path: str, transport: Transport) -> None:
        self.transport = transport
        self.owner = Owner(path, transport)
        self.pool = Pool(self.owner.unshare)
        self._lanes = min(len(os.sched_getaffinity(0)) + 2, _MOST_LANES)

    def close(self) -> None:
        self.pool.close()
        self.owner.close()

    def plan(self, call: Call[Any], limits: Limits) -> SharedCall | None:
        """None for a call that is tiny, or that has a part which no buffer may hold."""
        if call.whole_bytes <= TINY_BYTES:
            return None
        budget = limits.host_memory_bytes
        self.pool.capacity = min(POOL_BYTES, budget // 2)
        room = budget - min(_UNSHARED_BYTES, budget // 8) - _ALIGNMENT
        # A buffer counts in full. If those of the operands do not fit, the largest is copied.
        homes = {home for operand in call.operands if (home := home_of(operand.array))}
        while True:
            spare = room - sum(home.size for home in homes)
            layout = _lay_out(call, cutting.whole(call), homes)
            if self._is_lent(call, limits, layout, spare):
                plan = Plan(call, call.batch, 1, layout.size, in_flight=1, chunk_bytes=None)
                return SharedCall(self, plan, homes, layout, lends=True)
            if spare > 0 and (cut := self._cut(call, limits, homes, layout, spare)):
                return SharedCall(self, cut, homes, layout, lends=False)
            if not homes:
                return None
            homes.remove(max(homes, key=lambda home: home.size))

    def _is_lent(self, call: Call[Any], limits: Limits, whole: _Layout, spare: int) -> bool:
        """Whether to send one part, since lending the results leaves no copying to overlap."""
        copied_in = sum([operand.wire_bytes for operand, _ in whole.copied])
        return (
            bool(whole.in_place)
            and copied_in <= _LOAN_BYTES <= whole.size - copied_in
            and rounded(whole.size) <= min(spare // MOST_LOANS, self.pool.capacity)
            and math.prod(call.batch) <= limits.max_matrices
            and self.pool.can_lend()
        )

    def _cut(
        self, call: Call[Any], limits: Limits, homes: set[Memory], whole: _Layout, spare: int
    ) -> Plan | None:
        copied = max(whole.size, 1)
        share = min(max(copied // self._lanes, _LEAST_PART_BYTES), _MOST_PART_BYTES)
        share = min(share, spare // 2, limits.host_memory_bytes // 16)
        plan = cutting.plan(call, limits, call.whole_bytes * share // copied)
        first = _lay_out(call, plan.part_at((0,) * len(call.batch)), homes)
        size = rounded(first.size)
        if size > spare:
            return None
        fitting = max(min(spare, self.pool.capacity) // size, 1)
        # With nothing to copy in, parts that start together also end together, and the server
        # would be idle while all their results are copied.
        at_once = plan.part_count if first.copied else math.ceil(plan.part_count * 3 / 4)
        plan.in_flight = min(fitting, self._lanes, at_once, limits.max_calls)
        return plan


class SharedCall:
    """Carries parts in shared memory. Operands that lie in one of `homes` are not copied.

    If it `lends`, it has one part, whose results may stay in their buffer.
    """

    def __init__(
        self, sharing: Sharing, plan: Plan, homes: set[Memory], whole: _Layout, *, lends: bool
    ) -> None:
        self.lends = lends
        self._whole = whole
        self._copying: contextlib.AbstractContextManager[object] = contextlib.nullcontext()
        if plan.in_flight > _COPYING_LANES:
            self._copying = threading.Semaphore(_COPYING_LANES)
        self.plan = plan
        self.lanes = plan.in_flight
        self._transport = sharing.transport
        self._owner = sharing.owner
        self._pool = sharing.pool
        self._homes = homes

    def route(self) -> Connection:
        return self._transport.direct  # Unused: each try asks for the owner anew.

    def carry(self, part: Part, _: Connection, assembly: Assembly[Any], scope: Scope) -> Receiver:
        if (ticket := self._owner.ticket_for_calls(scope)) is not None:
            with contextlib.suppress(packets.DeclinedError, ConnectionError):
                return self._try(part, ticket, assembly, scope)
            self._transport.check_not_closed_in_mid_call()
        return self._try(part, self._owner.connection(scope), assembly, scope)

    def _try(
        self, part: Part, way: bytes | Connection, assembly: Assembly[Any], scope: Scope
    ) -> Receiver:
        """Sends the part with a ticket on the lease of its outputs' buffer, or on a connection."""
        call = self.plan.call
        layout = self._whole if self.plan.part_count == 1 else _lay_out(call, part, self._homes)
        # The socket declines a call whose buffers were dropped, so they need no look beforehand.
        verify = isinstance(way, Connection)
        places = {
            name: (self._share(home, scope, verify).name, offset)
            for name, (home, offset) in layout.in_place.items()
        }
        buffer = self._pool.take(layout.size, scope)
        is_reusable, lent = False, None
        try:
            lease = self._share(buffer, scope, verify)
            name = lease.name
            content = buffer.as_bytes().data
            with self._copying:
                for operand, offset in layout.copied:
                    wire.copy_elements(operand, content[offset : offset + operand.wire_bytes])
                    places[operand.name] = name, offset
            request = wire.encode_shared(call, part, places, (name, 0))
            touch = functools.partial(assembly.touch, part)
            if isinstance(way, Connection):
                message = self._transport.compute(way, request, scope, self.lanes, touch)
                reply = ComputeResponse.FromString(message)
            else:
                scope.check()
                packet = packets.encode_call(way, request, scope.remaining(), scope.group)
                outcome = packets.decode_answer(lease.call(packet, scope, touch))
                if isinstance(outcome, RpcError):
                    is_reusable = self._note_failure(outcome.reason)
                    raise outcome
                reply = outcome
            if self.lends and (lent := self._pool.lend(buffer)) is not None:
                content = lent.data
            pieces = _pieces(reply, part, call, name, content)
            if lent is not None:
                assembly.adopt(pieces)
            elif self.lends:
                assembly.allocate()  # Other calls have taken the last loan meanwhile.
            receiver = assembly.receive(part, reply, pieces)
            is_reusable = True
            return receiver
        except grpc.RpcError as error:
            is_reusable = self._note_failure(reason_of(error))
            raise
        except ConnectionError:
            is_reusable = self._note_failure(None)
            raise
        except packets.DeclinedError:
            is_reusable = True
            raise
        finally:
            if lent is None:
                (self._pool.put_back if is_reusable else self._pool.discard)(buffer)

    def _note_failure(self, reason: str | None) -> bool:
        """Whether the server has let go of the call's buffers."""
        if reason in (None, "UNKNOWN_BUFFER"):
            self._owner.doubt()
        return reason in _NOT_ADMITTED

    def _share(self, memory: Memory, scope: Scope, verify: bool) -> Lease:
        try:
            return self._owner.share(memory, scope, verify=verify)
        except RpcError as error:
            if error.reason == "HOST_MEMORY_BUSY" and memory in self._homes:
                self._pool.discard_idle()  # They may be what is in the way.
            raise


def _lay_out(call: Call[Any], part: Part, homes: set[Memory]) -> _Layout:
    matrices = math.prod(part.batch)
    layout = _Layout({}, [], sum(_padded(matrices * out.matrix_bytes) for out in call.outputs))
    for operand in part.operands:
        array = operand.array
        home = home_of(array) if homes else None
        if home in homes and home and array.dtype == operand.dtype and array.flags.c_contiguous:
            offset = home.offset_of(array)
            if offset % array.itemsize == 0:
                layout.in_place[operand.name] = home, offset
                continue
        layout.copied.append((operand, layout.size))
        layout.size += _padded(operand.wire_bytes)
    return layout


def _padded(size: int) -> int:
    return -(-size // _ALIGNMENT) * _ALIGNMENT


def _pieces(
    reply: ComputeResponse, part: Part, call: Call[Any], name: bytes, content: memoryview
) -> list[wire.Piece]:
    pieces = [wire.Piece("info", reply.info.data)]
    for output in call.outputs:
        place = reply.outputs[output.name].shared
        end = place.offset + math.prod(part.batch) * output.matrix_bytes
        if place.buffer != name or place.offset < 0 or end > len(content):
            raise DecodeError(f"`{output.name}` is not in the buffer that was named for it")
        pieces.append(wire.Piece(output.name, content[place.offset : end]))
    return pieces
