"""Cuts a call's batch into parts that travel, and are retried, on their own.

A part is a box in the batch. It takes each operand's slice of that box and leaves the operand's
broadcast axes at 1, so the server sees the same ranks and options as for the whole call.
"""

from __future__ import annotations

import itertools
import math
from collections.abc import Iterator
from dataclasses import dataclass
from types import EllipsisType
from typing import Any

from linalgd._core.call import Call, Operand, Shape, reply_bytes
from linalgd.reports import Limits
from linalgd.results import Array

# Operands and outputs of one part. Each costs Python a fixed time, so a large batch has large ones.
PART_BYTES = 10 << 20
# A smaller batch still has this many parts, unless halving would leave one under 2 MiB.
_PARTS_WANTED = 12
_LEAST_TARGET_BYTES = 4 << 20
# gRPC slows every sender once half of the server's memory for messages is in use.
_TRANSPORT_SHARE = 0.45
# A part that cannot be cut to this size goes by stream.
UNARY_BYTES = PART_BYTES
CHUNK_BYTES = 1 << 20
# Room in a message for all but the elements: names, shapes, options, the first failures.
_FRAMING_BYTES = 4 << 10
# A cut across an axis that an operand shares sends that operand again. Unless the server's
# limits force it, cuts may add this share to the bytes that a call moves, and no more.
_REPEAT_SHARE = 1 / 8


@dataclass(slots=True)
class Part:
    origin: Shape
    batch: Shape
    operands: list[Operand]

    @property
    def box(self) -> tuple[slice, ...]:
        """Its place in the whole batch, as an index."""
        return tuple(slice(i, i + n) for i, n in zip(self.origin, self.batch, strict=True))


@dataclass(slots=True)
class Plan:
    """How a call travels: in boxes of shape `block`, which are smaller at the batch's far edges.

    `in_flight` parts at once fit the server's budget. `chunk_bytes` is None for unary calls.
    """

    call: Call[Any]
    block: Shape
    part_count: int
    part_bytes: int
    in_flight: int
    chunk_bytes: int | None

    def parts(self) -> Iterator[Part]:
        if self.part_count == 1:
            return iter([whole(self.call)])
        axes = zip(self.call.batch, self.block, strict=True)
        return map(self.part_at, itertools.product(*(range(0, size, step) for size, step in axes)))

    def part_at(self, origin: Shape) -> Part:
        axes = zip(origin, self.call.batch, self.block, strict=True)
        part = Part(origin, tuple(min(step, size - i) for i, size, step in axes), [])
        box = part.box
        part.operands.extend(_slice(operand, box) for operand in self.call.operands)
        return part


def whole(call: Call[Any]) -> Part:
    return Part((0,) * len(call.batch), call.batch, call.operands)


def plan(call: Call[Any], limits: Limits, target: int | None = None) -> Plan:
    """`target` is the bytes that a part should have at most. The default suits gRPC's messages."""
    block, part_count = call.batch, 1
    size = call.whole_bytes
    if target is None:
        target = min(max(size // _PARTS_WANTED, _LEAST_TARGET_BYTES), PART_BYTES)
        target = min(target, limits.host_memory_bytes // 8)
    matrices = math.prod(block)
    if matrices > 1 and (size > target or matrices > limits.max_matrices):
        block = _choose_block(call, limits, target)
        part_count, size = _count(call.batch, block), _block_bytes(call, block)

    room = message_room(limits)
    # Half of the budget is left to other callers.
    fitting = min(limits.host_memory_bytes // 2 // max(size, 1), limits.max_calls, part_count)
    chunk_bytes = min(CHUNK_BYTES, room) if size > min(UNARY_BYTES, room) else None
    if chunk_bytes is None:
        fitting = min(
            fitting, int(limits.transport_memory_bytes * _TRANSPORT_SHARE) // max(size, 1)
        )
    return Plan(call, block, part_count, size, max(fitting, 1), chunk_bytes)


def message_room(limits: Limits) -> int:
    """The bytes of elements that one message may have."""
    return max(limits.max_message_bytes - _FRAMING_BYTES, limits.max_message_bytes // 2)


def view(array: Array, box: tuple[slice, ...]) -> Array:
    """The box of the leading axes. The ellipsis keeps an array without axes a view."""
    index: tuple[slice | EllipsisType, ...] = (*box, ...)
    return array[index]


def _choose_block(call: Call[Any], limits: Limits, target: int) -> Shape:
    """Halves one axis after another, the leading ones first, which keeps slices contiguous."""

    def traffic(block: Shape) -> int:
        return call.whole_bytes + _repeated_bytes(call, block)

    allowed_traffic = call.whole_bytes * (1 + _REPEAT_SHARE)
    # Midway between one matrix and the budget: a shared operand that fills most of the budget
    # still goes with many right-hand sides at a time.
    ceiling = (_block_bytes(call, (1,) * len(call.batch)) + limits.host_memory_bytes) // 2

    block = call.batch
    while True:
        size = _block_bytes(call, block)
        must_cut = size > ceiling or math.prod(block) > limits.max_matrices
        halves = [
            (*block[:axis], (extent + 1) // 2, *block[axis + 1 :])
            for axis, extent in enumerate(block)
            if extent > 1
        ]
        cheap = [half for half in halves if traffic(half) <= allowed_traffic]
        if cheap and (must_cut or size > target):
            block = cheap[0]
        elif halves and must_cut:
            block = min(halves, key=traffic)
        else:
            return block


def _count(batch: Shape, block: Shape) -> int:
    return math.prod(-(-size // extent) for size, extent in zip(batch, block, strict=True))


def _varies(operand: Operand, rank: int) -> list[bool]:
    """For each axis of the whole batch, whether the operand has its own matrices along it."""
    return [False] * (rank - operand.batch_rank) + [size != 1 for size in operand.batch]


def _block_bytes(call: Call[Any], block: Shape) -> int:
    """What the server must hold for one part."""
    sent = sum(
        operand.matrix_bytes * math.prod(itertools.compress(block, _varies(operand, len(block))))
        for operand in call.operands
    )
    return sent + reply_bytes(call.outputs, block)


def _repeated_bytes(call: Call[Any], block: Shape) -> int:
    """What all parts together send more than once."""
    repeated = 0
    for operand in call.operands:
        shared = [not varies for varies in _varies(operand, len(block))]
        batch, extents = (tuple(itertools.compress(shape, shared)) for shape in (call.batch, block))
        repeated += (_count(batch, extents) - 1) * operand.wire_bytes
    return repeated


def _slice(operand: Operand, box: tuple[slice, ...]) -> Operand:
    own = zip(box[len(box) - operand.batch_rank :], operand.batch, strict=True)
    index = tuple(slice(None) if size == 1 else cut for cut, size in own)
    return operand._replace(array=view(operand.array, index))
