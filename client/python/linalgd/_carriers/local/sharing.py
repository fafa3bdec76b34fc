"""Cuts a call into parts that go through shared memory."""

from __future__ import annotations

import contextlib
import math
import threading
from typing import NamedTuple

from linalgd._carriers.carrier import Carrier
from linalgd._carriers.local import cores
from linalgd._carriers.local.memory import Memory, home_of
from linalgd._carriers.local.owner import Owner
from linalgd._carriers.local.pool import MOST_LOANS, Pool, rounded
from linalgd._carriers.local.shared import ALIGNMENT, Layout, SharedCarrier, lay_out
from linalgd._program import cutting
from linalgd._program.cutting import Cuts
from linalgd._program.program import Part, Program
from linalgd._rpc.transport import Transport
from linalgd.reports import Limits

POOL_BYTES = 512 << 20
# What one part copies. A smaller part is not worth an RPC; a larger one overlaps too little.
_LEAST_PART_BYTES = 3 << 20
_MOST_PART_BYTES = 32 << 20
_MOST_LANES = 16
# What all parts of a pipeline that are in flight copy. Its steps take longer than the copying.
_PIPELINE_BYTES = 128 << 20
# If all lanes copied at once, they would finish together, and the server would idle until then.
_COPYING_LANES = 8
# A call that gets this much out is lent its results' buffer, unless it is better cut into parts
# because it copies more than this in.
_LOAN_BYTES = 1 << 20
# A loan holds the call's copies too, for as long as the caller keeps a result.
_MOST_LENT_COPIES_BYTES = 128 << 20
# What the server keeps of its budget for calls that share nothing: an eighth, up to this.
_UNSHARED_BYTES = 64 << 20


class SharedCuts(NamedTuple):
    """If it `lends`, its carriers give the assembly its outputs."""

    cuts: Cuts
    carriers: list[Carrier]
    lends: bool


class Sharing:
    """One client's use of one local socket."""

    def __init__(self, path: str, transport: Transport) -> None:
        self._transport = transport
        self.owner = Owner(path, transport)
        self.pool = Pool(self.owner.unshare)
        self.lanes = min(cores.count() + 2, _MOST_LANES)

    def close(self) -> None:
        self.pool.close()
        self.owner.close()

    def cut(self, whole: Part, limits: Limits, may_lend: bool) -> SharedCuts | None:
        """None for a call that has a part which no buffer may hold."""
        program, budget = whole.program, limits.host_memory_bytes
        self.pool.capacity = min(POOL_BYTES, budget // 2)
        room = budget - min(_UNSHARED_BYTES, budget // 8) - ALIGNMENT
        if program.is_resident:
            room -= limits.resident_memory_bytes
        # A buffer counts in full. If those of the operands do not fit, the largest is copied.
        arrays = [value for value in whole.values if not isinstance(value, str)]
        homes = {home for array in arrays if (home := home_of(array))}
        while True:
            spare, layout = room - sum(home.size for home in homes), lay_out(whole, homes)
            if may_lend and self._is_lent(program, limits, layout, spare):
                return self._with_carriers(Cuts(program), homes, lends=True)
            if spare > 0 and (cuts := self._cut_within(whole, limits, homes, layout, spare)):
                return self._with_carriers(cuts, homes, lends=False)
            if not homes:
                return None
            homes.remove(max(homes, key=lambda home: home.size))

    def _with_carriers(self, cuts: Cuts, homes: set[Memory], *, lends: bool) -> SharedCuts:
        copying: contextlib.AbstractContextManager[object] = contextlib.nullcontext()
        if cuts.in_flight > _COPYING_LANES:
            copying = threading.Semaphore(_COPYING_LANES)
        settings = self._transport, self.owner, self.pool, homes, lends, copying
        return SharedCuts(cuts, [SharedCarrier(*settings, on) for on in (True, False)], lends)

    def _is_lent(self, program: Program, limits: Limits, whole: Layout, spare: int) -> bool:
        """Whether to send one part, since lending the results leaves no copying to overlap."""
        copied_in = sum([len(elements) for elements, _ in whole.copied.values()])
        spare -= _unshared_bytes(program)
        most_in = _LOAN_BYTES if cutting.can_cut(program) else _MOST_LENT_COPIES_BYTES
        return (
            (bool(whole.in_place) or program.is_resident)
            and copied_in <= most_in
            and whole.size - copied_in >= _LOAN_BYTES
            and rounded(whole.size) <= min(spare // MOST_LOANS, self.pool.capacity)
            and program.matrices <= limits.max_matrices
            and self.pool.can_lend()
        )

    def _cut_within(
        self, whole: Part, limits: Limits, homes: set[Memory], layout: Layout, spare: int
    ) -> Cuts | None:
        program, copied = whole.program, max(layout.size, 1)
        share = min(max(copied // self.lanes, _LEAST_PART_BYTES), _MOST_PART_BYTES)
        if program.is_pipeline:
            share = min(share, _PIPELINE_BYTES // self.lanes)
            share = max(share, cutting.STEP_TARGET_BYTES * len(program.steps))
        most = min(spare // 2, limits.host_memory_bytes // 16)
        count = max(copied / share, (copied + _unshared_bytes(program)) / max(most, 1))
        cuts = program.derive(cutting.cut, limits, int(program.held_bytes / count))
        part = next(cuts.parts(whole.values))
        first = lay_out(part, homes)
        size = rounded(first.size)
        held = size + _unshared_bytes(part.program)
        # Without a buffer so large, a stream takes a pipeline or a resident call without a copy.
        is_plain = not (program.is_pipeline or program.is_resident)
        if size > spare if is_plain else held > spare or size > self.pool.capacity:
            return None
        capacity = min(self.pool.capacity, _PIPELINE_BYTES if program.is_pipeline else spare)
        fitting = max(min(capacity // size, spare // held), 1)
        # With nothing to copy in, parts that start together also end together, and the server
        # would be idle while all their results are copied.
        at_once = cuts.part_count if first.copied else math.ceil(cuts.part_count * 3 / 4)
        return cuts._replace(in_flight=min(fitting, self.lanes, at_once, limits.max_calls))


def _unshared_bytes(program: Program) -> int:
    """What the server holds for widened operands, and for the outputs that stay with it."""
    return program.widened_bytes + program.output_bytes - program.fetched_bytes
