"""Makes arrays. One that is filled with a number is only a view of that number."""

from __future__ import annotations

import math
import operator
from collections.abc import Sequence
from typing import Any, Literal

import numpy as np

from linalgd._cuda.operand import CudaOperand
from linalgd._program.call import DType
from linalgd.array_api import _cuda_arrays, _devices, _dtypes, _operands, _shapes, _steps, _views
from linalgd.array_api._array import Array
from linalgd.array_api._dtypes import FLOAT64, INT64
from linalgd.array_api._elementwise import where
from linalgd.array_api._graph import Node
from linalgd.client import Client
from linalgd.handle import Handle

Sizes = int | Sequence[int]


def asarray(
    obj: Any,
    /,
    *,
    dtype: DType | None = None,
    device: Client | None = None,
    copy: bool | None = None,
) -> Array:
    """An array with the elements that `obj` has now. They travel when they are first needed.

    `obj` may also be a Handle that `device` can reach. A large CUDA array travels at once.
    """
    dtype = None if dtype is None else _dtypes.checked("asarray", dtype)
    if isinstance(obj, Handle):
        node = Node(obj.shape, _dtypes.checked("asarray", obj.dtype), _devices.choose(device))
        node.handle, obj = obj, Array(node)
    is_there = isinstance(obj, Array) and (
        device is None or obj._node.client in (None, _devices.choose(device))
    )
    if is_there and not copy and type(obj) is Array and (dtype is None or dtype == obj.dtype):
        return obj
    if copy is False:
        raise ValueError("asarray: `copy` is False, but only a copy can have that device and dtype")
    if is_there:
        return _steps.convert(obj, dtype or obj.dtype)
    client = _devices.choose(device)
    elements = obj.__array__() if isinstance(obj, Array) else _cuda_arrays.read("asarray", obj)
    if not isinstance(elements, CudaOperand):
        return _operands.from_host("asarray", elements, client, dtype)
    assert client  # Only a traced function has none, and it gets the elements.
    _cuda_arrays.upload(elements, node := Node(elements.shape, elements.dtype, client), client)
    return _steps.convert(Array(node), dtype or node.dtype)


def from_dlpack(x: Any, /, *, device: Client | None = None, copy: bool | None = None) -> Array:
    """As asarray(), for an array of any library."""
    if not hasattr(x, "__dlpack__"):
        raise AttributeError(f"from_dlpack: a {type(x).__name__} has no __dlpack__")
    if copy is False and not isinstance(x, Array):
        raise BufferError("from_dlpack: `copy` is False, but the server can only have a copy")
    return asarray(x, device=device, copy=copy)


def full(
    shape: Sizes,
    fill_value: complex | Array,
    *,
    dtype: DType | None = None,
    device: Client | None = None,
) -> Array:
    sizes, value = _shapes.shape("full", shape), asarray(fill_value, dtype=dtype, device=device)
    _shapes.check_broadcast("full", value.shape, sizes)
    return value._viewed(_views.broadcast(value._view, sizes))


def zeros(shape: Sizes, *, dtype: DType | None = None, device: Client | None = None) -> Array:
    return full(shape, 0.0, dtype=dtype, device=device)


def ones(shape: Sizes, *, dtype: DType | None = None, device: Client | None = None) -> Array:
    return full(shape, 1.0, dtype=dtype, device=device)


def empty(shape: Sizes, *, dtype: DType | None = None, device: Client | None = None) -> Array:
    """Zeros that are to be replaced. An assignment to items of a slice of it changes it too."""
    return _to_fill(zeros(shape, dtype=dtype, device=device))


def full_like(
    x: Array,
    /,
    fill_value: complex | Array,
    *,
    dtype: DType | None = None,
    device: Client | None = None,
) -> Array:
    x = _operands.array("full_like", x)
    dtype = x.dtype if dtype is None else dtype
    return full(x.shape, fill_value, dtype=dtype, device=x.device if device is None else device)


def zeros_like(x: Array, /, *, dtype: DType | None = None, device: Client | None = None) -> Array:
    return full_like(x, 0, dtype=dtype, device=device)


def ones_like(x: Array, /, *, dtype: DType | None = None, device: Client | None = None) -> Array:
    return full_like(x, 1, dtype=dtype, device=device)


def empty_like(x: Array, /, *, dtype: DType | None = None, device: Client | None = None) -> Array:
    return _to_fill(zeros_like(x, dtype=dtype, device=device))


def arange(
    start: float,
    /,
    stop: float | None = None,
    step: float = 1,
    *,
    dtype: DType | None = None,
    device: Client | None = None,
) -> Array:
    bounds: Any = (0, start, step) if stop is None else (start, stop, step)
    is_whole = all(np.asarray(bound).dtype.kind in "biu" for bound in bounds)
    first, last, stride = map(int if is_whole else float, bounds)
    if not stride:
        raise ValueError("arange: `step` is 0")
    count = max(
        int(-((first - last) // stride)) if is_whole else math.ceil((last - first) / stride), 0
    )
    own = INT64 if is_whole else FLOAT64
    dtype = own if dtype is None else _dtypes.checked("arange", dtype)
    if (first, stride) == (0, 1):
        return _steps.arange("arange", count, _devices.choose(device), dtype)
    if is_whole:  # Numbers of uint64 wrap into int64 here, and back below.
        first, stride = ((number + 2**63) % 2**64 - 2**63 for number in (first, stride))
    counted = _steps.arange("arange", count, _devices.choose(device), own)
    return _steps.convert(counted * stride + first, dtype)


def linspace(
    start: complex,
    stop: complex,
    /,
    num: int,
    *,
    dtype: DType | None = None,
    device: Client | None = None,
    endpoint: bool = True,
) -> Array:
    counted = _steps.arange("linspace", operator.index(num), _devices.choose(device), FLOAT64)
    spaced = counted * ((stop - start) / max(num - 1 if endpoint else num, 1)) + start
    if endpoint and num > 1:
        spaced[-1] = stop
    return spaced if dtype is None else _steps.convert(spaced, _dtypes.checked("linspace", dtype))


def eye(
    n_rows: int,
    n_cols: int | None = None,
    /,
    *,
    k: int = 0,
    dtype: DType | None = None,
    device: Client | None = None,
) -> Array:
    shape = (n_rows, n_rows if n_cols is None else n_cols)
    rows, columns = _grid("eye", _shapes.shape("eye", shape), k, _devices.choose(device))
    dtype = FLOAT64 if dtype is None else _dtypes.checked("eye", dtype)
    return _steps.map("eye", "equal", [rows, columns], dtype)


def tril(x: Array, /, *, k: int = 0) -> Array:
    rows, columns = _grid("tril", _operands.array("tril", x).shape, k, x.device)
    return where(columns <= rows, x, False)


def triu(x: Array, /, *, k: int = 0) -> Array:
    rows, columns = _grid("triu", _operands.array("triu", x).shape, k, x.device)
    return where(columns >= rows, x, False)


def meshgrid(*arrays: Array, indexing: Literal["xy", "ij"] = "xy") -> tuple[Array, ...]:
    if indexing not in ("xy", "ij"):
        raise ValueError(f"meshgrid: `indexing` is {indexing!r}; expected 'xy' or 'ij'")
    lines = [_steps.reshape(_operands.array("meshgrid", x), (x.size,)) for x in arrays]
    order = list(range(len(lines)))
    if indexing == "xy":
        order[:2] = order[1::-1]
    shape, grids = _shapes.shape("meshgrid", [lines[axis].size for axis in order]), []
    for line, axis in zip(lines, order, strict=True):
        standing = _views.pick(line._view, [slice(None), *[None] * (len(lines) - 1 - axis)])
        grids.append(line._viewed(_views.broadcast(standing, shape)))
    return tuple(grids)


def _to_fill(x: Array) -> Array:
    """scikit-learn's GaussianMixture adds to its covariances through slices of such an array."""
    x._fills = ()
    return x


def _grid(name: str, shape: tuple[int, ...], k: int, client: Client | None) -> tuple[Array, Array]:
    """A column and a row of numbers that are equal on diagonal `k` of the last two axes."""
    _shapes.check_matrices(name, shape)
    rows, columns = (_steps.arange(name, size, client) for size in shape[-2:])
    return (rows + k if operator.index(k) else rows)[:, None], columns
