"""Checks shapes and axes. Each error names the function that was given them."""

from __future__ import annotations

import math
import operator
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np

from linalgd._program.call import Shape

Axes = int | Sequence[int] | None

MOST_AXES = 16
# So many complex128 elements still have a size in bytes of 64 bits.
_MOST_ELEMENTS = 2**59 - 1


def integers(value: Any) -> tuple[int, ...]:
    is_many = isinstance(value, Iterable) and getattr(value, "ndim", None) != 0
    return tuple(map(operator.index, value if is_many else (value,)))


def shape(name: str, value: int | Sequence[int]) -> Shape:
    sizes = integers(value)
    if any(size < 0 for size in sizes):
        raise ValueError(f"{name}: the shape {sizes} has a negative size")
    if math.prod(filter(None, sizes)) > _MOST_ELEMENTS:
        raise ValueError(f"{name}: an array of shape {sizes} is too large")
    return sizes


def axis(name: str, value: int, rank: int) -> int:
    """Counts from 0. As in NumPy, the error is both an IndexError and a ValueError."""
    if not -rank <= (number := operator.index(value)) < rank:
        raise np.exceptions.AxisError(number, rank, name)
    return number % rank


def axes(name: str, value: Axes, rank: int) -> tuple[int, ...]:
    """None means all."""
    if value is None:
        return tuple(range(rank))
    numbers = tuple(axis(name, each, rank) for each in integers(value))
    if len(set(numbers)) < len(numbers):
        raise ValueError(f"{name}: the axes {value} name one twice")
    return numbers


def optional_axis(name: str, value: int | None, rank: int) -> int:
    """For the functions that need none on a vector."""
    if value is None and rank != 1:
        raise ValueError(f"{name}: `axis` must be given for an array of {rank} axes")
    return axis(name, value or 0, rank)


def broadcast(name: str, *shapes: Shape) -> Shape:
    distinct = set(shapes) - {()}
    if len(distinct) < 2:
        return distinct.pop() if distinct else ()
    sizes = [1] * max(map(len, distinct))
    for each in distinct:
        for place, size in enumerate(each, len(sizes) - len(each)):
            if sizes[place] == 1:
                sizes[place] = size
            elif size not in (1, sizes[place]):
                named = " and ".join(map(str, shapes))
                raise ValueError(f"{name}: the shapes {named} do not broadcast")
    return shape(name, sizes)


def check_broadcast(name: str, source: Shape, target: Shape) -> None:
    pairs = zip(reversed(source), reversed(target), strict=False)
    if len(source) > len(target) or any(own not in (1, size) for own, size in pairs):
        raise ValueError(f"{name}: the shape {source} does not broadcast to {target}")


def check_matrices(name: str, sizes: Shape, square: bool = False) -> None:
    if len(sizes) < 2 or (square and sizes[-1] != sizes[-2]):
        expected = "(..., n, n)" if square else "(..., m, n)"
        raise ValueError(f"{name}: the array has shape {sizes}; expected {expected}")


def replace(sizes: Shape, place: int, *new: int) -> Shape:
    return (*sizes[:place], *new, *sizes[place + 1 :])
