"""Records the server's array steps. Their callers have checked shapes and types."""

from __future__ import annotations

import functools
import math
from collections.abc import Sequence
from typing import Any

from linalgd._program import encoding
from linalgd._program.call import REMEMBERED_SHAPES, DType, Output, Shape
from linalgd._program.program import Input, Step, View
from linalgd.array_api import _devices, _running, _shapes, _views
from linalgd.array_api._array import Array
from linalgd.array_api._dtypes import INT64
from linalgd.array_api._graph import Recipe, Work
from linalgd.client import Client
from linalgd.v1 import tensor_pb2

# A chain is sent once it is this long, or alone keeps this much of its operands alive.
LONGEST_CHAIN = 1000
LARGEST_BACKLOG_BYTES = 512 << 20


def record(recipe: Recipe, operands: Sequence[Array], client: Client | None = None) -> list[Array]:
    """The outputs of a recipe that has one step."""
    (step,), (label,) = recipe.steps, recipe.labels
    inputs = [operand._node for operand in operands]
    client = _devices.shared_by(label, inputs, client)
    work = Work(recipe, inputs)
    nodes = work.make([(step.batch + shape, dtype) for _, shape, dtype in step.outputs], client)
    outputs = [Array(node) for node in nodes]
    is_long = work.depth >= LONGEST_CHAIN or (
        work.backlog > LARGEST_BACKLOG_BYTES and work.count_hoard(nodes) > LARGEST_BACKLOG_BYTES
    )
    if is_long and not (nodes[0].is_traced or _devices.is_tracing()):
        _running.run(keep=nodes)
    return outputs


def map(label: str, function: str, operands: Sequence[Array], dtype: DType) -> Array:
    shape = _shapes.broadcast(label, *[operand.shape for operand in operands])
    named = dict(zip("abc", operands, strict=False))
    options = map_options(function, dtype)
    return _add(label, "map", options, named, Output("result", shape, dtype))[0]


def map_options(function: str, dtype: DType) -> bytes:
    return _options("map", function=f"MAP_FUNCTION_{function.upper()}", dtype=dtype)


def convert(x: Array, dtype: DType) -> Array:
    """Always a new object. What `x` only repeats is converted once."""
    if x.dtype == dtype:
        return x._viewed(x._view)
    converted = map("astype", "copy", [x._viewed(_views.unbroadcast(x._view, x.ndim))], dtype)
    return converted._viewed(_views.broadcast(converted._view, x.shape))


def copy(x: Array, dtype: DType | None = None) -> Array:
    """A dense array."""
    return map("copy", "copy", [x], dtype or x.dtype)


def dense(x: Array) -> Array:
    return x if x._is_dense else copy(x)


def reshape(x: Array, shape: Shape) -> Array:
    if view := _views.reshape(x._view, shape):
        return x._viewed(view)
    long_axes = [axis for axis, size in enumerate(x.shape) if size > 1]
    return copy(x._viewed(_views.permute(x._view, long_axes)))._viewed(_views.whole(shape))


def reduce(
    label: str, reduction: str, x: Array, axes: Shape, dtype: DType, correction: float = 0.0
) -> Array:
    name = f"REDUCTION_{reduction.upper()}"
    axes = tuple(sorted(axes))
    options = _options("reduce", reduction=name, axes=axes, correction=correction, dtype=dtype)
    shape = tuple(size for axis, size in enumerate(x.shape) if axis not in axes)
    return _add(label, "reduce", options, {"a": x}, Output("result", shape, dtype))[0]


def scan(label: str, reduction: str, x: Array, axis: int, dtype: DType) -> Array:
    options = _options("scan", reduction=f"REDUCTION_{reduction.upper()}", axis=axis, dtype=dtype)
    return _add(label, "scan", options, {"a": x}, Output("result", x.shape, dtype))[0]


def sort(label: str, x: Array, axis: int, descending: bool) -> list[Array]:
    """The sorted elements, and the places that they had."""
    outputs = Output("result", x.shape, x.dtype), Output("indices", x.shape, INT64)
    options = _options("sort", axis=axis, descending=descending)
    return _add(label, "sort", options, {"a": x}, *outputs)


def take(label: str, x: Array, indices: Array, axis: int) -> Array:
    others = [_shapes.replace(each.shape, axis, 1) for each in (x, indices)]
    shape = _shapes.replace(_shapes.broadcast(label, *others), axis, indices.shape[axis])
    operands, output = {"a": x, "indices": indices}, Output("result", shape, x.dtype)
    return _add(label, "take", _options("take", axis=axis), operands, output)[0]


def put(label: str, x: Array, indices: Array, values: Array, axis: int) -> Array:
    operands = {"a": x, "indices": indices, "values": values}
    output = Output("result", x.shape, x.dtype)
    return _add(label, "put", _options("put", axis=axis), operands, output)[0]


def assign(label: str, x: Array, into: View, values: Array) -> Array:
    options, output = _options("assign", into=into), Output("result", x.shape, x.dtype)
    return _add(label, "assign", options, {"a": x, "values": values}, output)[0]


def join(label: str, parts: Sequence[Array], axis: int, dtype: DType) -> Array:
    """A tree of steps, since each takes three parts at most."""
    options = _options("join", axis=axis, dtype=dtype)

    def joined(few: Sequence[Array]) -> Array:
        if len(few) == 1:
            return few[0]
        shape = _shapes.replace(few[0].shape, axis, sum(part.shape[axis] for part in few))
        named = dict(zip("abc", few, strict=False))
        return _add(label, "join", options, named, Output("result", shape, dtype))[0]

    while len(parts) > 1:
        parts = [joined(parts[start : start + 3]) for start in range(0, len(parts), 3)]
    return convert(parts[0], dtype)


def arange(label: str, count: int, client: Client | None, dtype: DType = INT64) -> Array:
    output = Output("result", _shapes.shape(label, count), dtype)
    options = _options("arange", count=count, dtype=dtype)
    return record(_recipe(label, "arange", options, (), (output,)), [], client)[0]


def _add(
    label: str, op: str, options: bytes, operands: dict[str, Array], *outputs: Output
) -> list[Array]:
    inputs = tuple([(name, x.dtype, x._node.size, x._view) for name, x in operands.items()])
    return record(_recipe(label, op, options, inputs, outputs), list(operands.values()))


@functools.lru_cache(8 * REMEMBERED_SHAPES)
def _recipe(
    label: str,
    op: str,
    options: bytes,
    operands: tuple[tuple[str, DType, int, View], ...],
    outputs: tuple[Output, ...],
) -> Recipe:
    inputs = []
    for number, (name, dtype, size, view) in enumerate(operands):
        if len(view.shape) > _shapes.MOST_AXES:
            raise ValueError(
                f"{label}: an array has {len(view.shape)} axes, more than {_shapes.MOST_AXES}"
            )
        if view == _views.whole(view.shape) and math.prod(view.shape) == size:
            inputs.append(Input(name, dtype, view.shape, 0, number))
        else:
            inputs.append(Input(name, dtype, (size,), 0, number, view))
    return Recipe.of(Step(op, options, tuple(inputs), (), outputs, (), ()), label)


@functools.lru_cache(REMEMBERED_SHAPES)
def _options(op: str, **fields: Any) -> bytes:
    if "dtype" in fields:
        fields["dtype"] = encoding.dtype_number(fields["dtype"])
    if "into" in fields:
        fields["into"] = tensor_pb2.View(**fields["into"]._asdict())
    options: bytes = encoding.operation(op)[1](**fields).SerializeToString()
    return options
