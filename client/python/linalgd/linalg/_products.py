"""Products of matrices. Unlike factorizations, they keep the type of their operands."""

from __future__ import annotations

import functools
import itertools
import math
import operator
from collections.abc import Callable, Sequence
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import ArrayLike

from linalgd._default import default_client
from linalgd.linalg._operands import SERVED_TYPES, one_matrix, squares, wrapped
from linalgd.linalg._systems import inv
from linalgd.results import Array

_Multiply: TypeAlias = Callable[[Any, Any], Any]

# float64 holds every integer up to this.
_LARGEST_EXACT = 2**53


def matmul(x1: ArrayLike, x2: ArrayLike, /) -> Any:
    """The product `x1 @ x2`."""
    return _subclassed(_multiply(np.asarray(x1), np.asarray(x2)), (x1, x2))


def tensordot(x1: ArrayLike, x2: ArrayLike, /, *, axes: Any = 2) -> Any:
    """Sums products over a pair of lists of axes, or over x1's last and x2's first `axes`."""
    a, b = np.asarray(x1), np.asarray(x2)
    of_a, of_b = axes if np.iterable(axes) else (range(-axes, 0), range(axes))
    (summed_a, free_a), (summed_b, free_b) = _split_axes(a, of_a), _split_axes(b, of_b)
    inner_a, inner_b = [a.shape[i] for i in summed_a], [b.shape[i] for i in summed_b]
    if inner_a != inner_b:
        raise ValueError(f"tensordot: the summed axes differ in length: {inner_a} and {inner_b}")

    rows, columns = [a.shape[i] for i in free_a], [b.shape[i] for i in free_b]
    left = a.transpose(free_a + summed_a).reshape(math.prod(rows), math.prod(inner_a))
    right = b.transpose(summed_b + free_b).reshape(math.prod(inner_b), math.prod(columns))
    return _multiply(left, right).reshape(rows + columns)


def matrix_power(a: ArrayLike, n: int) -> Any:
    """Each matrix to the power of the integer `n`."""
    stack, exponent = squares(a), operator.index(n)
    if exponent == 0:
        identity = np.eye(stack.shape[-1], dtype=stack.dtype)
        return wrapped(np.broadcast_to(identity, stack.shape).copy(), a)
    base = inv(stack) if exponent < 0 else stack

    def power(multiply: _Multiply, factors: Sequence[Array]) -> Any:
        bits, doublings = f"{abs(exponent):b}"[::-1], list(factors)
        while len(doublings) < len(bits):
            doublings.append(multiply(doublings[-1], doublings[-1]))
        return functools.reduce(multiply, itertools.compress(doublings, map(int, bits)))

    return wrapped(base if abs(exponent) == 1 else _in_one_call(power, [base]), a)


def multi_dot(arrays: Sequence[ArrayLike], *, out: Array | None = None) -> Any:
    """The product of two or more matrices, in the cheapest order. The ends may be vectors."""
    if len(arrays) < 2:
        raise ValueError(f"multi_dot: expected two arrays or more, but there are {len(arrays)}")
    first, *middle, last = map(np.asarray, arrays)
    if not middle:
        if 0 in (first.ndim, last.ndim):
            return np.dot(first, last, out=out)
        product = _stored(tensordot(first, last, axes=(-1, max(last.ndim - 2, 0))), out)
        return _subclassed(product, arrays) if out is None else product

    row = first[None, :] if first.ndim == 1 else first
    column = last[:, None] if last.ndim == 1 else last
    chain = [one_matrix(factor) for factor in (row, *middle, column)]
    product = _stored(_in_one_call(_cheapest_product, chain), out)
    if first.ndim == last.ndim == 1:
        return product[0, 0]
    if 1 in (first.ndim, last.ndim):
        product = product.ravel()
    return _subclassed(product, arrays) if out is None else product


def _multiply(a: Array, b: Array) -> Any:
    dtype = np.result_type(a.dtype, b.dtype)
    if dtype.type in SERVED_TYPES:
        return default_client().matmul(a.astype(dtype, copy=False), b.astype(dtype, copy=False))
    if dtype.kind in "biu" and a.ndim and a.shape[-1] * _largest(a) * _largest(b) <= _LARGEST_EXACT:
        product = default_client().matmul(a.astype(np.float64), b.astype(np.float64))
        # By way of int64, a narrower type overflows as it does in NumPy.
        return product.astype(np.int64).astype(dtype, copy=False)
    return np.matmul(a, b)


def _largest(integers: Array) -> int:
    return max(int(integers.max(initial=0)), -int(integers.min(initial=0)))


def _in_one_call(
    formula: Callable[[_Multiply, Sequence[Array]], Any], factors: Sequence[Array]
) -> Any:
    """Evaluates a formula of products. Integers go one product at a time, since they may grow."""
    dtype = np.result_type(*(factor.dtype for factor in factors))
    if dtype.type not in SERVED_TYPES:
        return formula(_multiply, factors)
    with default_client().pipeline(copy=False) as p:
        product = p.fetch(formula(p.matmul, [a.astype(dtype, copy=False) for a in factors]))
    return product.array


def _cheapest_product(multiply: _Multiply, chain: Sequence[Array]) -> Any:
    sides = [chain[0].shape[0], *(factor.shape[1] for factor in chain)]
    # For each chain[start:stop], the fewest multiplications, and where its last product splits it.
    best = {(start, start + 1): (0, start) for start in range(len(chain))}
    for length in range(2, len(chain) + 1):
        for start in range(len(chain) - length + 1):
            stop = start + length
            ends = sides[start] * sides[stop]
            best[start, stop] = min(
                (best[start, split][0] + best[split, stop][0] + ends * sides[split], split)
                for split in range(start + 1, stop)
            )

    def product(start: int, stop: int) -> Any:
        if stop == start + 1:
            return chain[start]
        _, split = best[start, stop]
        return multiply(product(start, split), product(split, stop))

    return product(0, len(chain))


def _split_axes(a: Array, summed: Any) -> tuple[list[int], list[int]]:
    """The summed axes of `a`, counted from 0, and its others."""
    named = list(summed) if np.iterable(summed) else [summed]
    if not all(-a.ndim <= axis < a.ndim for axis in named):
        raise IndexError(f"tensordot: an array of shape {a.shape} lacks one of the axes {named}")
    axes = [axis % a.ndim for axis in named]
    if len(set(axes)) < len(axes):
        raise ValueError(f"tensordot: the axes {named} name one twice")
    return axes, [axis for axis in range(a.ndim) if axis not in axes]


def _subclassed(product: Any, factors: Sequence[ArrayLike]) -> Any:
    """`product` in the first subclass of ndarray among the factors, if there is one."""
    for factor in factors:
        if isinstance(factor, np.ndarray) and type(factor) is not np.ndarray and product.ndim:
            return wrapped(product, factor)
    return product


def _stored(product: Array, out: Array | None) -> Any:
    if out is not None:
        if (out.shape, out.dtype) != (product.shape, product.dtype) or not out.flags.carray:
            raise ValueError(
                f"multi_dot: `out` must be writable {product.dtype} of shape {product.shape}, "
                "in C order"
            )
        out[...] = product
        product = out
    return product if product.ndim else product[()]
