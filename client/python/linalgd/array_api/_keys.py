"""Reads what stands between an array's brackets."""

from __future__ import annotations

import operator
from typing import Any, NamedTuple

import numpy as np

from linalgd.array_api import _operands, _values
from linalgd.array_api._array import Array
from linalgd.array_api._dtypes import BOOL, INT64
from linalgd.array_api._views import Basic


class Key(NamedTuple):
    """An index in two stages: a view, and then arrays that choose along axes of that view."""

    basic: list[Basic]
    arrays: dict[int, Array]
    """By their first axis in the view. A mask spans as many axes as it has."""
    is_split: bool
    """Whether slices part the arrays and integers. NumPy then puts the arrays' axes first."""


def lists_elements(x: Array, key: Any) -> bool:
    """Whether it has an array of integers for each of two or more axes."""
    items = [_item(x, item) for item in (key if isinstance(key, tuple) else (key,))]
    is_list = [isinstance(item, Array) and item.dtype.kind in "iu" for item in items]
    return len(items) == x.ndim > 1 and all(is_list)


def parse(x: Array, key: Any) -> Key:
    items = [_item(x, item) for item in (key if isinstance(key, tuple) else (key,))]
    used = sum(map(_span, items))
    if used > x.ndim:
        raise IndexError(f"the index is for {used} axes, but the array has shape {x.shape}")
    if sum(item is Ellipsis for item in items) > 1:
        raise IndexError("an index may have only one ellipsis")
    basic: list[Basic] = []
    arrays: dict[int, Array] = {}
    axis = rank = 0  # How many axes of `x`, and of the view, the items so far stand for.
    for item in items:
        span = x.ndim - used if item is Ellipsis else _span(item)
        added: list[Basic] = [slice(None)] * span
        if isinstance(item, int):
            _check_place(item, axis, x.shape[axis])
            added = [item % x.shape[axis]]
        elif isinstance(item, Array):
            if item.dtype != BOOL:
                check_known(item, axis, x.shape[axis])
            elif item.shape != x.shape[axis : axis + span]:
                raise IndexError(
                    f"a mask of shape {item.shape} does not fit {x.shape} at axis {axis}"
                )
            arrays[rank] = item if span else item[None]
            added = added or [None]  # A mask without axes stands for a new one.
        elif item is not Ellipsis:
            added = [item]
        basic += added
        axis, rank = axis + span, rank + (0 if isinstance(item, int) else len(added))
    places = [place for place, item in enumerate(items) if isinstance(item, Array | int)]
    return Key(basic, arrays, bool(arrays) and places[-1] - places[0] >= len(places))


def check_known(indices: Array, axis: int, size: int) -> bool:
    """Checks the indices if this process has them, and says whether it had."""
    if (elements := _values.known(indices)) is not None and elements.size:
        _check_place(int(elements.min()), axis, size)
        _check_place(int(elements.max()), axis, size)
    return elements is not None


def _check_place(place: int, axis: int, size: int) -> None:
    if not -size <= place < size:
        raise IndexError(f"index {place} is out of range for axis {axis}, of size {size}")


def _item(x: Array, item: Any) -> Any:
    if item is None or item is Ellipsis or isinstance(item, slice) or type(item) is int:
        return item
    if isinstance(item, list | tuple | range) and not len(item):
        item = np.empty(0, INT64)
    if isinstance(item, Array | np.ndarray | np.bool_ | bool | list | tuple | range):
        array = _operands.beside("an index", item, x._node.client)
        if array.dtype.kind in "biu":
            return array
        raise IndexError(f"an index has dtype {array.dtype}; expected integers or bool")
    try:
        return operator.index(item)
    except TypeError:
        expected = "an integer, a slice, an ellipsis, None or an array"
        raise IndexError(f"an index is {item!r}; expected {expected}") from None


def _span(item: Any) -> int:
    """How many axes it indexes."""
    if isinstance(item, Array) and item.dtype == BOOL:
        return item.ndim
    return 0 if item is None or item is Ellipsis else 1
