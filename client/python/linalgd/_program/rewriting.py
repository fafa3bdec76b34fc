"""Passes that fit a program to what its server offers. They change no result."""

from __future__ import annotations

from collections.abc import Hashable

from linalgd._program.program import Part, Program
from linalgd.results import Array

# A smaller array is sent again sooner than the server runs the step that would spare that.
_LEAST_MERGED_BYTES = 64 << 10


def widen(program: Program) -> Program:
    """For a server without narrow types: the client converts each array as it sends it."""
    parameters, steps = list(program.parameters), []
    for step in program.steps:
        for each in step.inputs:
            if isinstance(each.source, int) and not parameters[each.source].is_handle:
                parameters[each.source] = parameters[each.source]._replace(dtype=each.dtype)
        if step.op == "upload":
            step = step._replace(outputs=(step.outputs[0]._replace(dtype=step.inputs[0].dtype),))
        steps.append(step)
    return Program(tuple(steps), tuple(parameters), program.is_pipeline)


def merge_repeats(program: Program, values: list[Array | str]) -> Part | None:
    """An operation that has one array as two operands becomes a pipeline, which sends it once."""
    if program.is_pipeline or program.sent_bytes < 2 * _LEAST_MERGED_BYTES:
        return None
    first: dict[Hashable, int] = {}
    firsts = []
    for number, (each, value) in enumerate(zip(program.steps[0].inputs, values, strict=True)):
        key: Hashable = number
        is_large = program.parameters[number].nbytes >= _LEAST_MERGED_BYTES
        if is_large and not (isinstance(value, str) or each.items):
            layout = value.shape, value.strides, value.dtype
            key = value.ctypes.data, layout, each.dtype, each.batch_rank
        firsts.append(first.setdefault(key, number))
    if len(first) == len(values):
        return None
    return Part(program.derive(_merge, tuple(firsts)), [values[n] for n in first.values()])


def _merge(program: Program, firsts: tuple[int, ...]) -> Program:
    """`firsts` has, for each operand, the number of the first that is the same array."""
    (step,), distinct = program.steps, sorted(set(firsts))
    pairs = zip(step.inputs, firsts, strict=True)
    inputs = tuple(each._replace(source=distinct.index(first)) for each, first in pairs)
    parameters = tuple(program.parameters[number] for number in distinct)
    return Program((step._replace(inputs=inputs),), parameters, is_pipeline=True)
