"""Sorts and searches. Where the data gives the result's shape, the array is fetched."""

from __future__ import annotations

from typing import Literal, NamedTuple

import numpy as np

from linalgd.array_api import _operands, _shapes, _steps
from linalgd.array_api._array import Array, Operand
from linalgd.array_api._creation import zeros_like
from linalgd.array_api._dtypes import BOOL, INT64, ORDERED
from linalgd.array_api._elementwise import isnan, minimum, where
from linalgd.array_api._indexing import take
from linalgd.array_api._manipulation import flat
from linalgd.array_api._reductions import any as any_of

# isin() compares each element with so many others before it sorts them.
_FEW = 16


class UniqueAllResult(NamedTuple):
    values: Array
    indices: Array
    inverse_indices: Array
    counts: Array


class UniqueCountsResult(NamedTuple):
    values: Array
    counts: Array


class UniqueInverseResult(NamedTuple):
    values: Array
    inverse_indices: Array


def sort(x: Array, /, *, axis: int = -1, descending: bool = False, stable: bool = True) -> Array:
    """It is always stable, and NaN counts as the largest."""
    return _sort("sort", x, axis, descending)[0]


def argsort(x: Array, /, *, axis: int = -1, descending: bool = False, stable: bool = True) -> Array:
    """It is always stable, and NaN counts as the largest."""
    return _sort("argsort", x, axis, descending)[1]


def searchsorted(
    x1: Array,
    x2: Operand,
    /,
    *,
    side: Literal["left", "right"] = "left",
    sorter: Array | None = None,
) -> Array:
    """Bisects for all of `x2` at once, with one gather for each bit of the answer."""
    if _operands.array("searchsorted", x1, ORDERED).ndim != 1:
        raise ValueError(f"searchsorted: `x1` has shape {x1.shape}; expected one axis")
    if side not in ("left", "right"):
        raise ValueError(f"searchsorted: `side` is {side!r}; expected 'left' or 'right'")
    if sorter is not None and sorter.shape != x1.shape:
        raise ValueError(f"searchsorted: `sorter` has shape {sorter.shape}; expected {x1.shape}")
    line, sought = _alike("searchsorted", x1 if sorter is None else take(x1, sorter), x2)
    ORDERED.check("searchsorted", sought.dtype)
    passed = zeros_like(sought, dtype=INT64)
    is_last = isnan(sought) if sought.dtype.kind == "f" else None
    for bit in reversed(range(line.size.bit_length())):
        further = minimum(passed + (1 << bit), line.size)
        element = take(line, further - 1)
        is_before = element < sought if side == "left" else element <= sought
        if is_last is not None:
            is_before |= is_last & ~isnan(element) if side == "left" else is_last
        passed = where(is_before, further, passed)
    return passed


def isin(x1: Operand, x2: Operand, /, *, invert: bool = False) -> Array:
    sought, others = _alike("isin", x1, x2)
    others = flat(others)
    if others.size <= _FEW or others.dtype.kind == "c":
        is_found = any_of(sought[..., None] == others, axis=-1)
    else:
        line = sort(others)
        is_found = take(line, searchsorted(line[:-1], sought)) == sought
    return ~is_found if invert else is_found


def nonzero(x: Array, /) -> tuple[Array, ...]:
    if not _operands.array("nonzero", x).ndim:
        raise ValueError("nonzero: the array has no axes")
    places = np.nonzero(_steps.convert(x, BOOL).__array__())
    return tuple(_operands.from_host("nonzero", each, x.device, INT64) for each in places)


def unique_all(x: Array, /) -> UniqueAllResult:
    """The values ascend, and each NaN is one of its own."""
    elements = _operands.array("unique_all", x).__array__().reshape(-1)
    values, indices, inverse, counts = np.unique(elements, True, True, True, equal_nan=False)
    parts = values, indices, inverse.reshape(x.shape), counts
    return UniqueAllResult(*[_operands.from_host("unique_all", each, x.device) for each in parts])


def unique_counts(x: Array, /) -> UniqueCountsResult:
    values, _, _, counts = unique_all(_operands.array("unique_counts", x))
    return UniqueCountsResult(values, counts)


def unique_inverse(x: Array, /) -> UniqueInverseResult:
    values, _, inverse, _ = unique_all(_operands.array("unique_inverse", x))
    return UniqueInverseResult(values, inverse)


def unique_values(x: Array, /) -> Array:
    values = np.unique(_operands.array("unique_values", x).__array__(), equal_nan=False)
    return _operands.from_host("unique_values", np.sort(values), x.device)


def _sort(name: str, x: Array, axis: int, descending: bool) -> list[Array]:
    x = _operands.array(name, x, ORDERED)
    return _steps.sort(name, x, _shapes.axis(name, axis, x.ndim), bool(descending))


def _alike(name: str, x1: Operand, x2: Operand) -> list[Array]:
    """Both as arrays of one dtype, on one device."""
    items, dtype = _operands.promoted(name, (x1, x2))
    client = next(item for item in items if isinstance(item, Array)).device
    return [
        _steps.convert(item, dtype)
        if isinstance(item, Array)
        else _operands.from_host(name, item, client, dtype)
        for item in items
    ]
