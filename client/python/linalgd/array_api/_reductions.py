"""Sums, extremes and statistics over axes, and their cumulative forms."""

from __future__ import annotations

import builtins
import math
import operator

from linalgd._program.call import DType
from linalgd.array_api import _dtypes, _operands, _shapes, _steps, _unsigned
from linalgd.array_api._array import Array
from linalgd.array_api._creation import full
from linalgd.array_api._dtypes import BOOL, FLOAT64, INT64, ORDERED, UINT64
from linalgd.array_api._elementwise import sqrt
from linalgd.array_api._manipulation import along, expand_dims, join
from linalgd.array_api._shapes import Axes


def sum(
    x: Array, /, *, axis: Axes = None, dtype: DType | None = None, keepdims: bool = False
) -> Array:
    return _reduce("sum", "sum", *_terms("sum", x, dtype), axis, keepdims)


def prod(
    x: Array, /, *, axis: Axes = None, dtype: DType | None = None, keepdims: bool = False
) -> Array:
    return _reduce("prod", "product", *_terms("prod", x, dtype), axis, keepdims)


def max(x: Array, /, *, axis: Axes = None, keepdims: bool = False) -> Array:
    return _extreme("max", x, axis, keepdims)


def min(x: Array, /, *, axis: Axes = None, keepdims: bool = False) -> Array:
    return _extreme("min", x, axis, keepdims)


def argmax(x: Array, /, *, axis: int | None = None, keepdims: bool = False) -> Array:
    return _extreme("argmax", x, axis, keepdims)


def argmin(x: Array, /, *, axis: int | None = None, keepdims: bool = False) -> Array:
    return _extreme("argmin", x, axis, keepdims)


def all(x: Array, /, *, axis: Axes = None, keepdims: bool = False) -> Array:
    return _reduce("all", "min", _truths("all", x), BOOL, axis, keepdims)


def any(x: Array, /, *, axis: Axes = None, keepdims: bool = False) -> Array:
    return _reduce("any", "max", _truths("any", x), BOOL, axis, keepdims)


def count_nonzero(x: Array, /, *, axis: Axes = None, keepdims: bool = False) -> Array:
    return _reduce("count_nonzero", "sum", _truths("count_nonzero", x), INT64, axis, keepdims)


def mean(x: Array, /, *, axis: Axes = None, keepdims: bool = False) -> Array:
    return _reduce("mean", "mean", *_samples(_operands.array("mean", x)), axis, keepdims)


def var(
    x: Array, /, *, axis: Axes = None, correction: float = 0.0, keepdims: bool = False
) -> Array:
    """NaN unless there are more elements than `correction`."""
    return _variance("var", x, axis, correction, keepdims)


def std(
    x: Array, /, *, axis: Axes = None, correction: float = 0.0, keepdims: bool = False
) -> Array:
    """NaN unless there are more elements than `correction`."""
    return sqrt(_variance("std", x, axis, correction, keepdims))


def cumulative_sum(
    x: Array,
    /,
    *,
    axis: int | None = None,
    dtype: DType | None = None,
    include_initial: bool = False,
) -> Array:
    return _scan("cumulative_sum", "sum", x, axis, dtype, 0 if include_initial else None)


def cumulative_prod(
    x: Array,
    /,
    *,
    axis: int | None = None,
    dtype: DType | None = None,
    include_initial: bool = False,
) -> Array:
    return _scan("cumulative_prod", "product", x, axis, dtype, 1 if include_initial else None)


def diff(
    x: Array,
    /,
    *,
    axis: int = -1,
    n: int = 1,
    prepend: Array | None = None,
    append: Array | None = None,
) -> Array:
    axis = _shapes.axis("diff", axis, _operands.array("diff", x).ndim)
    if operator.index(n) < 0:
        raise ValueError(f"diff: `n` is {n}; expected 0 or more")
    parts = _operands.arrays("diff", [part for part in (prepend, x, append) if part is not None])
    x = join("diff", parts if n else [x], axis)
    for _ in range(builtins.min(n, x.shape[axis])):
        later, earlier = along(x, axis, slice(1, None)), along(x, axis, slice(-1))
        x = later != earlier if x.dtype == BOOL else later - earlier
    return x


def _reduce(
    name: str,
    reduction: str,
    x: Array,
    dtype: DType,
    axis: Axes,
    keepdims: bool,
    correction: float = 0.0,
) -> Array:
    axes = _shapes.axes(name, axis, x.ndim)
    reduced = _steps.reduce(name, reduction, x, axes, dtype, correction)
    return expand_dims(reduced, axes) if keepdims else reduced


def _extreme(name: str, x: Array, axis: Axes, keepdims: bool) -> Array:
    x = _operands.array(name, x, ORDERED)
    if not _count(name, x, axis):
        raise ValueError(f"{name}: an axis of shape {x.shape} has no element to choose")
    ordered = _unsigned.in_order(x) if x.dtype == UINT64 else x
    if name.startswith("arg"):
        return _reduce(name, name, ordered, INT64, axis, keepdims)
    extreme = _reduce(name, name, ordered, ordered.dtype, axis, keepdims)
    return _unsigned.restored(extreme) if x.dtype == UINT64 else extreme


def _variance(name: str, x: Array, axis: Axes, correction: float, keepdims: bool) -> Array:
    x, dtype = _samples(_operands.array(name, x, ORDERED))
    variance = _reduce(name, "variance", x, dtype, axis, keepdims, float(correction))
    return variance if _count(name, x, axis) > correction else variance * math.nan


def _scan(
    name: str, reduction: str, x: Array, axis: int | None, dtype: DType | None, first: int | None
) -> Array:
    x, dtype = _terms(name, x, dtype)
    x = x if x.ndim else x[None]
    axis = _shapes.optional_axis(name, axis, x.ndim)
    scanned = _steps.scan(name, reduction, x, axis, dtype)
    if first is None:
        return scanned
    start = full(_shapes.replace(x.shape, axis, 1), first, dtype=dtype, device=x.device)
    return join(name, [start, scanned], axis)


def _terms(name: str, x: Array, dtype: DType | None) -> tuple[Array, DType]:
    """What a sum or a product reads, and the dtype that it gives."""
    x = _operands.array(name, x)
    if dtype is None:
        dtype = _dtypes.of_sum(x.dtype)
    else:
        dtype = _dtypes.checked(name, dtype)
        if x.dtype.kind == "c" and dtype.kind != "c":
            raise TypeError(f"{name}: {x.dtype} cannot become {dtype}")
        x = _steps.convert(x, dtype)
    return _steps.convert(x, INT64) if x.dtype == UINT64 else x, dtype


def _samples(x: Array) -> tuple[Array, DType]:
    return _steps.convert(x, FLOAT64) if x.dtype == UINT64 else x, _dtypes.floating(x.dtype)


def _truths(name: str, x: Array) -> Array:
    return _steps.convert(_operands.array(name, x), BOOL)


def _count(name: str, x: Array, axis: Axes) -> int:
    return math.prod(x.shape[each] for each in _shapes.axes(name, axis, x.ndim))
