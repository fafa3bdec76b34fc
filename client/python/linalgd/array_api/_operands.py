"""Makes arrays of what stands beside one: Python numbers and NumPy arrays."""

from __future__ import annotations

import functools
from collections.abc import Sequence
from typing import Any

import numpy as np

from linalgd._program.arrays import as_array
from linalgd._program.call import BFLOAT16, REMEMBERED_SHAPES, DType
from linalgd.array_api import _devices, _dtypes, _steps
from linalgd.array_api._array import Array, Number
from linalgd.array_api._graph import Node
from linalgd.client import Client


def array(name: str, x: object, takes: _dtypes.Takes = _dtypes.ANY) -> Array:
    if not isinstance(x, Array):
        kind = type(x).__name__
        raise TypeError(f"{name}: expected an array, not a {kind}; make one with asarray()")
    takes.check(name, x.dtype)
    return x


def arrays(name: str, values: Sequence[Any], takes: _dtypes.Takes = _dtypes.ANY) -> list[Array]:
    """One of them must be an array already."""
    client = _leader(name, values)._node.client
    return [array(name, beside(name, value, client), takes) for value in values]


def beside(name: str, value: Any, client: Client | None) -> Array:
    return value if isinstance(value, Array) else from_host(name, value, client)


def from_host(
    name: str, value: Any, client: Client | None, dtype: DType | None = None, copy: bool = True
) -> Array:
    """Without `copy`, the elements must not change until they have been sent."""
    if dtype is not None and not isinstance(value, np.ndarray) and not hasattr(value, "dtype"):
        as_array("obj", value)  # It refuses masked entries.
        return Array(Node.of(np.array(value, dtype), client))
    elements = as_array("obj", value)
    if elements.dtype.name == "bfloat16" or elements.dtype == BFLOAT16:
        bits = Array(Node.of(elements.view(BFLOAT16).copy(), client))
        return _steps.convert(bits, dtype or _dtypes.FLOAT32)
    own = dtype or _dtypes.checked(name, elements.dtype)
    if (
        elements.dtype.isnative
        and elements.dtype.itemsize < own.itemsize
        and _widens(elements, own)
    ):
        return _steps.convert(from_host(name, elements, client, copy=copy), own)
    return Array(Node.of(elements.astype(own, order="C" if copy else "K", copy=copy), client))


def promoted(name: str, values: Sequence[Any]) -> tuple[list[Any], DType]:
    """The values as arrays and Python numbers, and the dtype that they have in common."""
    client = _leader(name, values)._node.client
    items, strong, weak = [], list[DType](), list[DType]()
    for value in values:
        if isinstance(value, np.inexact):
            value = value.item()
        if isinstance(value, int | float | complex):
            weak.append(_dtypes.of_number(value))
        else:
            value = beside(name, value, client)
            (weak if isinstance(value, Number) else strong).append(value.dtype)
        items.append(value)
    return items, _dtypes.promote(strong, weak)


def typed(item: Array | complex, dtype: DType) -> Array:
    """Gives a number this dtype, to be a step's operand. The server promotes arrays itself."""
    if not isinstance(item, Array):
        check_fits(item, dtype)
        return Array(_constant(np.array(item, dtype).tobytes(), dtype))
    if not isinstance(item, Number):
        return item
    if dtype.kind in "iu" and dtype != item.dtype:
        _devices.note_narrowing(item._node, dtype)
    return _steps.convert(item, dtype)


def check_fits(number: complex, dtype: DType) -> None:
    if dtype.kind in "iu" and not np.iinfo(dtype).min <= number.real <= np.iinfo(dtype).max:
        raise OverflowError(f"the Python number {number} does not fit {dtype}")


@functools.lru_cache(REMEMBERED_SHAPES)
def _constant(bits: bytes, dtype: DType) -> Node:
    """Equal numbers share a node, which a program sends once."""
    return Node.of(np.frombuffer(bits, dtype).reshape(()), None)


def _widens(elements: Any, dtype: DType) -> bool:
    """Whether they should travel as they are, for the server to convert."""
    return (
        elements.size > 1 and elements.dtype.kind in "biufc" and np.can_cast(elements.dtype, dtype)
    )


def _leader(name: str, values: Sequence[Any]) -> Array:
    for value in values:
        if isinstance(value, Array):
            return value
    raise TypeError(f"{name}: none of the operands is an array; make one with asarray()")
