"""The arithmetic of views, which pick elements of a dense tensor and cost nothing."""

from __future__ import annotations

import functools
import math
from collections.abc import Sequence

from linalgd._program.call import REMEMBERED_SHAPES, Shape
from linalgd._program.program import View

# An item of a basic index. None adds an axis.
Basic = int | slice | None


@functools.lru_cache(REMEMBERED_SHAPES)
def whole(shape: Shape) -> View:
    """All of a tensor, in row-major order."""
    return make(shape, [math.prod(shape[axis + 1 :]) for axis in range(len(shape))], 0)


def make(shape: Sequence[int], strides: Sequence[int], offset: int) -> View:
    """Zeroes what has no effect, so that views which pick the same are equal."""
    if 0 in shape:
        return View(tuple(shape), (0,) * len(shape), 0)
    pairs = zip(shape, strides, strict=True)
    return View(tuple(shape), tuple([stride if size > 1 else 0 for size, stride in pairs]), offset)


def permute(view: View, axes: Sequence[int]) -> View:
    """Axes that `axes` leaves out must have size 1."""
    return make([view.shape[a] for a in axes], [view.strides[a] for a in axes], view.offset)


def transpose(view: View) -> View:
    rank = len(view.shape)
    return permute(view, [*range(rank - 2), rank - 1, rank - 2])


def broadcast(view: View, shape: Shape) -> View:
    return make(shape, (0,) * (len(shape) - len(view.shape)) + view.strides, view.offset)


def unbroadcast(view: View, rank: int) -> View:
    """Shrinks to 1 those of the first `rank` axes that only repeat."""
    pairs = enumerate(zip(view.shape, view.strides, strict=True))
    shape = tuple(size if stride or axis >= rank else 1 for axis, (size, stride) in pairs)
    return view if 0 in view.shape else view._replace(shape=shape)


def pick(view: View, items: Sequence[Basic]) -> View:
    """The integers among `items` are in range and not negative. Axes after them stay whole."""
    shape, strides, offset, axis = [], [], view.offset, 0
    for item in items:
        if item is None:
            shape.append(1)
            strides.append(0)
            continue
        if isinstance(item, slice):
            start, stop, step = item.indices(view.shape[axis])
            shape.append(len(range(start, stop, step)))
            strides.append(step * view.strides[axis])
            item = start
        offset += item * view.strides[axis]
        axis += 1
    return make([*shape, *view.shape[axis:]], [*strides, *view.strides[axis:]], offset)


def diagonal(view: View, offset: int) -> View:
    corner = (slice(max(-offset, 0), None), slice(max(offset, 0), None))
    shape, strides, start = pick(view, (slice(None),) * (len(view.shape) - 2) + corner)
    return make([*shape[:-2], min(shape[-2:])], [*strides[:-2], sum(strides[-2:])], start)


def reshape(view: View, shape: Shape) -> View | None:
    """None if no strides give these elements that shape."""
    if 0 in shape:
        return whole(shape)
    # The runs of evenly spaced elements, as their lengths and strides, the innermost last.
    runs: list[tuple[int, int]] = []
    for size, stride in zip(view.shape, view.strides, strict=True):
        if runs and size > 1 and runs[-1][1] == size * stride:
            runs[-1] = runs[-1][0] * size, stride
        elif size > 1:
            runs.append((size, stride))
    strides, left, stride = [], 1, 0
    for size in reversed(shape):
        if left == 1 and size > 1:
            left, stride = runs.pop()
        if left % size:
            return None
        strides.append(stride)
        left, stride = left // size, stride * size
    return make(shape, strides[::-1], view.offset)
