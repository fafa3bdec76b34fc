"""Checks the arrays that a caller gives as `out=`."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np

from linalgd._program.call import Call, DType, Shape
from linalgd._program.program import OutputName
from linalgd.results import Array

Out = Array | tuple[Array | None, ...] | None

# NumPy's exact test for overlap can take exponential time.
_MOST_OVERLAP_WORK = 10_000


def of_call(call: Call[Any], out: object, kept: Sequence[str]) -> dict[OutputName, Array]:
    arrays = {}
    for output, entry in zip(call.outputs, entries(call.op, out, len(call.outputs)), strict=True):
        if entry is not None:
            what = f"{call.op}: `out` for `{output.name}`"
            if output.name in kept:
                raise ValueError(f"{what} is of no use, since that output is kept on the server")
            shape = call.batch + output.matrix_shape
            arrays[0, output.name] = checked(what, entry, shape, output.dtype)
    return arrays


def entries(method: str, out: object, count: int) -> Sequence[object]:
    """One for each of `count` outputs."""
    given = out if isinstance(out, tuple) else (out,)
    if len(given) != count:
        expected = "one array" if count == 1 else f"a tuple of {count}, each an array or None"
        found = f"a tuple of {len(out)}" if given is out else f"of type {type(out).__name__}"
        raise ValueError(f"{method}: `out` is {found}; expected {expected}")
    return given


def checked(what: str, array: object, shape: Shape, dtype: DType) -> Array:
    if not isinstance(array, np.ndarray):
        raise ValueError(f"{what} is of type {type(array).__name__}; expected a NumPy array")
    if array.shape != shape:
        raise ValueError(f"{what} has shape {array.shape}; expected {shape}")
    if array.dtype != dtype:
        raise ValueError(f"{what} has dtype {array.dtype}; expected {dtype}")
    if not array.flags.writeable:
        raise ValueError(f"{what} is read-only")
    if (
        any(size > 1 and not step for size, step in zip(shape, array.strides, strict=True))
        and array.size
    ):
        raise ValueError(f"{what} has a stride of 0, so its entries would overwrite each other")
    return array


def check_apart(method: str, arrays: Iterable[Array], operands: Iterable[object]) -> None:
    """A part that is retried reads its operands again, after results have been written."""
    others = [(each, "an operand") for each in operands if isinstance(each, np.ndarray)]
    for array in arrays:
        for other, kind in others:
            try:
                overlaps = np.shares_memory(array, other, max_work=_MOST_OVERLAP_WORK)
            except np.exceptions.TooHardError:
                overlaps = True
            if overlaps:
                raise ValueError(f"{method}: `out` overlaps {kind}; give it memory of its own")
        others.append((array, "another output"))
