"""Reads and replaces elements by their indices, as NumPy does."""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from linalgd.array_api import _keys, _operands, _shapes, _steps, _views
from linalgd.array_api._array import Array, Operand
from linalgd.array_api._dtypes import BOOL, INT64, INTEGERS
from linalgd.array_api._elementwise import where
from linalgd.array_api._manipulation import broadcast_to, flat, moveaxis

_READ, _WRITE = "indexing", "assignment"


def take(x: Array, indices: Array, /, *, axis: int | None = None) -> Array:
    x, indices = _operands.arrays("take", (x, indices))
    INTEGERS.check("take", indices.dtype)
    axis = _shapes.optional_axis("take", axis, x.ndim)
    _keys.check_known(indices, axis, x.shape[axis])
    return _gather("take", x, indices, axis)


def take_along_axis(x: Array, indices: Array, /, *, axis: int = -1) -> Array:
    name = "take_along_axis"
    x, indices = _operands.arrays(name, (x, indices))
    INTEGERS.check(name, indices.dtype)
    if indices.ndim != x.ndim:
        raise ValueError(f"{name}: the shapes {x.shape} and {indices.shape} differ in their axes")
    axis = _shapes.axis(name, axis, x.ndim)
    _keys.check_known(indices, axis, x.shape[axis])
    return _steps.take(name, x, indices, axis)


def read(x: Array, index: Any) -> Array:
    key = _keys.parse(x, index)
    part = x._viewed(_views.pick(x._view, key.basic))
    if not key.arrays:
        part._fills = None if x._fills is None else (x, tuple(key.basic))
        return part
    choice = _Choice(_READ, part, key)
    return _gather(_READ, choice.merged, choice.places, choice.axis)


def written(x: Array, index: Any, value: Operand) -> Array:
    """What `x` is after `x[index] = value`."""
    key, values = _keys.parse(x, index), _values_for(x, value)
    whole = _views.whole(x.shape)
    into = _views.pick(whole, key.basic)
    if key.arrays:
        values = _replaced(x._viewed(_views.pick(x._view, key.basic)), key, values)
    values = _fitted(values, into.shape)
    if into == whole and values._node.client is x._node.client:
        return _steps.convert(values, x.dtype)
    return _steps.assign(_WRITE, x, into, values)


class _Choice:
    """Index arrays as one array of `places` along one `axis`, into which theirs are `merged`."""

    def __init__(self, name: str, part: Array, key: _keys.Key) -> None:
        self._axes: list[int] = []
        terms: list[tuple[Array, int]] = []
        for first, array in key.arrays.items():
            if array.dtype == BOOL:
                self._axes += range(first, first + array.ndim)
                places = _operands.from_host(name, np.flatnonzero(array.__array__()), part.device)
                terms.append((places, array.size))
            else:
                self._axes.append(first)
                terms.append((array, part.shape[first]))
        try:
            _shapes.broadcast(name, *[places.shape for places, _ in terms])
        except ValueError as error:
            raise IndexError(str(error)) from None
        self.places = terms[0][0] if len(terms) == 1 else _in_range(name, *terms[0])
        for places, size in terms[1:]:
            self.places = self.places * size + _in_range(name, places, size)
        self.axis = 0 if key.is_split else self._axes[0]
        end = self.axis + len(self._axes)
        self._together = range(self.axis, end)
        moved = moveaxis(part, self._axes, self._together)
        self._moved_shape = shape = moved.shape
        merged = (*shape[: self.axis], math.prod(shape[self.axis : end]), *shape[end:])
        self.merged = _steps.reshape(moved, merged)

    def unmerge(self, merged: Array) -> Array:
        return moveaxis(_steps.reshape(merged, self._moved_shape), self._together, self._axes)


def _replaced(part: Array, key: _keys.Key, values: Array) -> Array:
    (first, mask), *others = key.arrays.items()
    if mask.dtype == BOOL and not others:
        after = part.shape[first + mask.ndim :]
        # Values that are the same at every place of the mask need not know how many it has.
        if values.size == 1 or (
            not key.is_split and all(size == 1 for size in values.shape[: -len(after) or None])
        ):
            fitted = _fitted(_steps.convert(values, part.dtype), after)
            return where(mask[(..., *[None] * len(after))], fitted, part)
    choice = _Choice(_WRITE, part, key)
    merged, places, axis = choice.merged, choice.places, choice.axis
    values = _fitted(values, _shapes.replace(merged.shape, axis, *places.shape))
    values = _steps.reshape(values, _shapes.replace(merged.shape, axis, places.size))
    lined = _lined_up(places, axis, merged.ndim)
    return choice.unmerge(_steps.put(_WRITE, merged, lined, values, axis))


def _gather(name: str, x: Array, places: Array, axis: int) -> Array:
    taken = _steps.take(name, x, _lined_up(places, axis, x.ndim), axis)
    return _steps.reshape(taken, _shapes.replace(x.shape, axis, *places.shape))


def _lined_up(places: Array, axis: int, rank: int) -> Array:
    return _steps.reshape(flat(places), _shapes.replace((1,) * rank, axis, places.size))


def _in_range(name: str, places: Array, size: int) -> Array:
    """Counts them from 0. The server checks each, so that none strays into another axis."""
    return _gather(name, _steps.arange(name, size, places.device, INT64), places, 0)


def _values_for(x: Array, value: Operand) -> Array:
    if not isinstance(value, Array) and np.iscomplexobj(value) <= (x.dtype.kind == "c"):
        return _operands.from_host(_WRITE, value, x._node.client, x.dtype)
    if not isinstance(value, Array) or (value.dtype.kind == "c" and x.dtype.kind != "c"):
        raise TypeError(f"{_WRITE}: an array of {x.dtype} cannot hold complex numbers")
    return value


def _fitted(values: Array, shape: tuple[int, ...]) -> Array:
    """As in NumPy, they may have more axes than their place if those have size 1."""
    while values.ndim > len(shape) and values.shape[0] == 1:
        values = values[0]
    _shapes.check_broadcast(_WRITE, values.shape, shape)
    return broadcast_to(values, shape)
