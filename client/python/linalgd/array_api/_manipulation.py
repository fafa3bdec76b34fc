"""Rearranges elements. Most of these give views, and record no step."""

from __future__ import annotations

import math
from collections.abc import Sequence

import numpy as np

from linalgd._program.call import Shape
from linalgd.array_api import _dtypes, _operands, _shapes, _steps, _views
from linalgd.array_api._array import Array
from linalgd.array_api._shapes import Axes


def broadcast_shapes(*shapes: Shape) -> Shape:
    name = "broadcast_shapes"
    return _shapes.broadcast(name, *[_shapes.shape(name, shape) for shape in shapes])


def broadcast_to(x: Array, /, shape: Sequence[int]) -> Array:
    x, sizes = _operands.array("broadcast_to", x), _shapes.shape("broadcast_to", shape)
    _shapes.check_broadcast("broadcast_to", x.shape, sizes)
    return x._viewed(_views.broadcast(x._view, sizes))


def broadcast_arrays(*arrays: Array) -> tuple[Array, ...]:
    name = "broadcast_arrays"
    shape = _shapes.broadcast(name, *[_operands.array(name, x).shape for x in arrays])
    return tuple(broadcast_to(x, shape) for x in arrays)


def reshape(x: Array, /, shape: Sequence[int], *, copy: bool | None = None) -> Array:
    x, asked = _operands.array("reshape", x), _shapes.integers(shape)
    sizes = asked
    if asked.count(-1) == 1 and (rest := -math.prod(asked)) > 0:
        sizes = _shapes.replace(asked, asked.index(-1), x.size // rest)
    if math.prod(sizes) != x.size or any(size < 0 for size in sizes):
        raise ValueError(f"reshape: an array of shape {x.shape} cannot have the shape {asked}")
    if copy is False and _views.reshape(x._view, sizes) is None:
        raise ValueError(f"reshape: `copy` is False, but only a copy can have the shape {asked}")
    return _steps.reshape(x, sizes)


def expand_dims(x: Array, /, axis: int | Sequence[int] = 0) -> Array:
    rank = _operands.array("expand_dims", x).ndim + len(_shapes.integers(axis))
    new = _shapes.axes("expand_dims", axis, rank)
    return x._viewed(_views.pick(x._view, [None if a in new else slice(None) for a in range(rank)]))


def squeeze(x: Array, /, axis: int | Sequence[int]) -> Array:
    gone = _shapes.axes("squeeze", _shapes.integers(axis), _operands.array("squeeze", x).ndim)
    if any(x.shape[a] != 1 for a in gone):
        raise ValueError(f"squeeze: axis {axis} of shape {x.shape} does not have size 1")
    return x._viewed(_views.permute(x._view, [a for a in range(x.ndim) if a not in gone]))


def permute_dims(x: Array, /, axes: Sequence[int]) -> Array:
    order = _shapes.axes("permute_dims", tuple(axes), _operands.array("permute_dims", x).ndim)
    if len(order) != x.ndim:
        raise ValueError(f"permute_dims: `axes` is {axes}; expected each of the {x.ndim} axes")
    return x._viewed(_views.permute(x._view, order))


def matrix_transpose(x: Array, /) -> Array:
    _shapes.check_matrices("matrix_transpose", _operands.array("matrix_transpose", x).shape)
    return x._viewed(_views.transpose(x._view))


def moveaxis(x: Array, source: int | Sequence[int], destination: int | Sequence[int], /) -> Array:
    rank = _operands.array("moveaxis", x).ndim
    old, new = (_shapes.axes("moveaxis", each, rank) for each in (source, destination))
    if len(old) != len(new):
        raise ValueError(f"moveaxis: {source} and {destination} do not name as many axes")
    moved, others = dict(zip(new, old, strict=True)), (a for a in range(rank) if a not in old)
    return permute_dims(x, [moved[a] if a in moved else next(others) for a in range(rank)])


def flip(x: Array, /, *, axis: Axes = None) -> Array:
    flipped = _shapes.axes("flip", axis, _operands.array("flip", x).ndim)
    items = [slice(None, None, -1 if a in flipped else 1) for a in range(x.ndim)]
    return x._viewed(_views.pick(x._view, items))


def unstack(x: Array, /, *, axis: int = 0) -> tuple[Array, ...]:
    axis = _shapes.axis("unstack", axis, _operands.array("unstack", x).ndim)
    return tuple(along(x, axis, place) for place in range(x.shape[axis]))


def concat(arrays: Sequence[Array], /, *, axis: int | None = 0) -> Array:
    parts = _parts("concat", arrays)
    return join("concat", [flat(x) for x in parts] if axis is None else parts, axis or 0)


def stack(arrays: Sequence[Array], /, *, axis: int = 0) -> Array:
    parts = _parts("stack", arrays)
    if len(shapes := {x.shape for x in parts}) > 1:
        raise ValueError(f"stack: the arrays have the shapes {sorted(shapes)}; expected only one")
    axis = _shapes.axis("stack", axis, parts[0].ndim + 1)
    return join("stack", [expand_dims(x, axis) for x in parts], axis)


def roll(x: Array, /, shift: int | Sequence[int], *, axis: Axes = None) -> Array:
    x = _operands.array("roll", x)
    if axis is None:
        return _steps.reshape(roll(flat(x), shift, axis=0), x.shape)
    rolled = x.__copy__()
    for distance, each in np.broadcast(_shapes.integers(shift), _shapes.integers(axis)):
        each = _shapes.axis("roll", each, x.ndim)
        if x.size and (cut := -int(distance) % x.shape[each]):
            halves = [along(rolled, each, slice(cut, None)), along(rolled, each, slice(cut))]
            rolled = _steps.join("roll", halves, each, x.dtype)
    return rolled


def tile(x: Array, repetitions: Sequence[int], /) -> Array:
    x, counts = _operands.array("tile", x), _shapes.shape("tile", repetitions)
    rank = max(x.ndim, len(counts))
    counts, sizes = ((1,) * (rank - len(each)) + each for each in (counts, x.shape))
    pairs = list(zip(counts, sizes, strict=True))
    spread = _steps.reshape(x, tuple(n for size in sizes for n in (1, size)))
    repeated = broadcast_to(spread, [n for pair in pairs for n in pair])
    return _steps.reshape(repeated, tuple(count * size for count, size in pairs))


def repeat(x: Array, repeats: int | Array, /, *, axis: int | None = None) -> Array:
    """An array of `repeats` is fetched, since it gives the result's shape."""
    x = _operands.array("repeat", x)
    x = flat(x) if axis is None else x
    axis = _shapes.axis("repeat", axis or 0, x.ndim)
    counts, size = np.asarray(repeats), x.shape[axis]
    _dtypes.INTEGERS.check("repeat", counts.dtype)
    _shapes.check_broadcast("repeat", counts.shape, (size,))
    if (counts < 0).any():
        raise ValueError("repeat: `repeats` is negative")
    if counts.size != 1:
        places = _operands.from_host("repeat", np.arange(size).repeat(counts.astype(int)), x.device)
        return x[(slice(None),) * axis + (places,)]
    count = counts.item()
    spread = broadcast_to(expand_dims(x, axis + 1), _shapes.replace(x.shape, axis, size, count))
    return _steps.reshape(spread, _shapes.replace(x.shape, axis, size * count))


def flat(x: Array) -> Array:
    return _steps.reshape(x, (x.size,))


def along(x: Array, axis: int, item: int | slice) -> Array:
    return x._viewed(_views.pick(x._view, (slice(None),) * axis + (item,)))


def join(name: str, parts: Sequence[Array], axis: int) -> Array:
    axis = _shapes.axis(name, axis, parts[0].ndim)
    if len({(x.ndim, _shapes.replace(x.shape, axis)) for x in parts}) > 1:
        shapes = list(dict.fromkeys(x.shape for x in parts))
        raise ValueError(f"{name}: the shapes {shapes} differ on other axes than {axis}")
    return _steps.join(name, parts, axis, _dtypes.promote([x.dtype for x in parts], ()))


def _parts(name: str, arrays: Sequence[Array]) -> list[Array]:
    if not (parts := list(arrays)):
        raise ValueError(f"{name}: there are no arrays")
    return _operands.arrays(name, parts)
