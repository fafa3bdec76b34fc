"""Cuts a program into parts that travel, and are retried, on their own.

A part is a box in the leading axes that all steps have in common. It takes each array's slice of
that box and leaves its broadcast axes at 1, so the server sees the same ranks and options.
"""

from __future__ import annotations

import itertools
import math
from collections.abc import Iterator
from typing import NamedTuple

from linalgd._program.call import Shape
from linalgd._program.program import Input, Part, Program, Step
from linalgd.reports import Limits
from linalgd.results import Array

# Operands and outputs of one part. Each costs Python a fixed time, so a large batch has large ones.
PART_BYTES = 10 << 20
# A smaller batch still has this many parts, unless halving would leave one under 2 MiB.
_PARTS_WANTED = 12
_LEAST_TARGET_BYTES = 4 << 20
# Every step costs each part a fixed time too, so a long pipeline's parts have this much a step.
STEP_TARGET_BYTES = 256 << 10
# gRPC slows every sender once half of the server's memory for messages is in use.
TRANSPORT_SHARE = 0.45
CHUNK_BYTES = 1 << 20
# Each tensor of a stream takes a message at least, which costs about as much as this many bytes.
_MESSAGE_BYTES = 512 << 10
# Room in a message for all but the elements: names, shapes, options, the first failures.
_FRAMING_BYTES = 4 << 10
_STEP_FRAMING_BYTES = 1 << 10
# A cut across an axis that an operand shares sends that operand again. Unless the server's
# limits force it, cuts may add this share to the bytes of a call, and no more.
_REPEAT_SHARE = 1 / 8

# For each axis that is cut, a tensor's own axis that lies along it, or None if it is broadcast.
_Along = tuple[int | None, ...]


class _Axes(NamedTuple):
    """The leading axes along which a program may be cut, and how each parameter lies there."""

    batch: Shape
    along: list[_Along]


class Cuts(NamedTuple):
    """How a program travels: in boxes of shape `block`, which are smaller at the far edges.

    `in_flight` parts at once fit the server's budget. `chunk_bytes` is None for single messages.
    """

    program: Program
    block: Shape = ()
    part_count: int = 1
    in_flight: int = 1
    chunk_bytes: int | None = None

    def parts(self, values: list[Array | str]) -> Iterator[Part]:
        if self.part_count == 1:
            yield Part(self.program, values)
            return
        axes = self.program.derive(_find_axes)
        spans = [
            [slice(start, min(start + extent, size)) for start in range(0, size, extent)]
            for size, extent in zip(axes.batch, self.block, strict=True)
        ]
        for box in itertools.product(*spans):
            program = self.program.derive(_shrink, tuple(span.stop - span.start for span in box))
            pairs = zip(values, axes.along, strict=True)
            yield Part(program, [_slice(value, along, box) for value, along in pairs], box)


def cut(program: Program, limits: Limits, target: int | None = None) -> Cuts:
    """`target` is the bytes that the server should hold for a part. The default suits gRPC."""
    if target is None:
        target = min(max(program.held_bytes // _PARTS_WANTED, _LEAST_TARGET_BYTES), PART_BYTES)
        if program.is_pipeline:
            moved = max(PART_BYTES, STEP_TARGET_BYTES * len(program.steps))
            target = moved * program.held_bytes // max(program.moved_bytes, 1)
        target = min(target, limits.host_memory_bytes // 8)
    block: Shape = ()
    count, first = 1, program
    if program.matrices and (program.held_bytes > target or program.matrices > limits.max_matrices):
        axes = program.derive(_find_axes)
        block = _choose_block(program, axes, limits, target)
        count, first = _count(axes.batch, block), program.derive(_shrink, block)

    # Half of the budget is left to other callers.
    fitting = min(limits.host_memory_bytes // 2 // max(first.held_bytes, 1), limits.max_calls)
    if (chunk_bytes := _chunk_bytes(first, limits)) is None:
        room = int(limits.transport_memory_bytes * TRANSPORT_SHARE)
        fitting = min(fitting, room // max(first.moved_bytes + first.info_bytes, 1))
    return Cuts(program, block, count, max(min(fitting, count), 1), chunk_bytes)


def can_cut(program: Program) -> bool:
    return bool(program.derive(_find_axes).batch)


def _chunk_bytes(part: Program, limits: Limits) -> int | None:
    """None if the part goes as one message."""
    room = max(limits.max_message_bytes - _FRAMING_BYTES, limits.max_message_bytes // 2)
    framed = part.moved_bytes + part.info_bytes + _STEP_FRAMING_BYTES * (len(part.steps) - 1)
    fits = part.moved_bytes <= PART_BYTES and framed <= room
    # In a stream each chunk is copied while the next one travels, and the server runs steps while
    # later operands do.
    tensors = len(part.fetched) + sum(not each.is_handle for each in part.parameters)
    pays = part.fetched_bytes > CHUNK_BYTES and part.moved_bytes > _MESSAGE_BYTES * tensors
    if fits and not (pays and (part.is_pipeline or part.is_resident)):
        return None
    return min(CHUNK_BYTES, room)


def _find_axes(program: Program) -> _Axes:
    batch = () if program.kept else program.steps[0].batch[: 1 if program.steps[1:] else None]
    while (along := _follow(program, batch)) is None:
        batch = batch[:-1]
    return _Axes(batch, along)


def _follow(program: Program, batch: Shape) -> list[_Along] | None:
    """None unless every step keeps these axes, and no handle lies along them."""
    found: dict[int, _Along] = {}
    for step in program.steps:
        if step.batch[: len(batch)] != batch:
            return None
        for each in step.inputs:
            along = _along(step, each, len(batch))
            if isinstance(each.source, tuple):
                expected: _Along = tuple(range(len(batch)))
            elif program.parameters[each.source].is_handle:
                expected = found[each.source] = (None,) * len(batch)
            else:
                expected = found.setdefault(each.source, along)
            if along != expected:
                return None
    # A step that was refused may have left a parameter that nothing uses.
    return [found.get(number, (None,) * len(batch)) for number in range(len(program.parameters))]


def _along(step: Step, operand: Input, rank: int) -> _Along:
    axes = [axis - len(step.batch) + operand.batch_rank for axis in range(rank)]
    return tuple(axis if axis >= 0 and operand.shape[axis] != 1 else None for axis in axes)


def _choose_block(program: Program, axes: _Axes, limits: Limits, target: int) -> Shape:
    """Halves one axis after another, the leading ones first, which keeps slices contiguous."""
    whole = math.prod(axes.batch)
    tensors = list(zip(program.parameters, axes.along, strict=True))

    def held(block: Shape) -> int:
        sent = [math.prod(_resize(t.shape, along, block)) * t.dtype.itemsize for t, along in arrays]
        return sum(sent) + (program.held_bytes - program.sent_bytes) * math.prod(block) // whole

    def repeated(block: Shape) -> int:
        """A handle counts too, since each part would do the work on it again."""
        total = 0
        for tensor, along in tensors:
            across = [block[i] if own is None else axes.batch[i] for i, own in enumerate(along)]
            total += (_count(axes.batch, tuple(across)) - 1) * tensor.nbytes
        return total

    arrays = [(tensor, along) for tensor, along in tensors if not tensor.is_handle]
    # Midway between one matrix and the budget: a shared operand that fills most of the budget
    # still goes with many right-hand sides at a time.
    ceiling = (held((1,) * len(axes.batch)) + limits.host_memory_bytes) // 2
    block = axes.batch
    while True:
        matrices = program.matrices * math.prod(block) // whole
        must_cut = held(block) > ceiling or matrices > limits.max_matrices
        halves = [
            (*block[:axis], (extent + 1) // 2, *block[axis + 1 :])
            for axis, extent in enumerate(block)
            if extent > 1
        ]
        cheap = [half for half in halves if repeated(half) <= program.held_bytes * _REPEAT_SHARE]
        if cheap and (must_cut or held(block) > target):
            block = cheap[0]
        elif halves and must_cut:
            block = min(halves, key=repeated)
        else:
            return block


def _count(batch: Shape, block: Shape) -> int:
    return math.prod(-(-size // extent) for size, extent in zip(batch, block, strict=True))


def _shrink(program: Program, block: Shape) -> Program:
    """The program of a part of this shape."""
    steps = []
    for step in program.steps:
        inputs = tuple(
            each._replace(shape=_resize(each.shape, _along(step, each, len(block)), block))
            for each in step.inputs
        )
        steps.append(step._replace(inputs=inputs, batch=block + step.batch[len(block) :]))
    parameters = tuple(
        each._replace(shape=_resize(each.shape, along, block))
        for each, along in zip(program.parameters, program.derive(_find_axes).along, strict=True)
    )
    return Program(tuple(steps), parameters, program.is_pipeline)


def _resize(shape: Shape, along: _Along, block: Shape) -> Shape:
    extents = dict(zip(along, block, strict=True))
    return tuple(extents.get(axis, size) for axis, size in enumerate(shape))


def _slice(value: Array | str, along: _Along, box: tuple[slice, ...]) -> Array | str:
    if isinstance(value, str) or not value.ndim:
        return value
    spans = dict(zip(along, box, strict=True))
    return value[tuple(spans.get(axis, slice(None)) for axis in range(value.ndim))]
