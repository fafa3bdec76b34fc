"""Linear systems. `x2` is one vector if it has one axis, and otherwise has columns."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import Any, Literal, NamedTuple

from linalgd._program import operations
from linalgd._program.call import Call
from linalgd._program.remote import Remote
from linalgd.array_api import _matrices, _operands, _reductions
from linalgd.array_api._array import Array
from linalgd.array_api._dtypes import FLOAT64
from linalgd.array_api._elementwise import isfinite, where


class LstsqResult(NamedTuple):
    x: Array
    residuals: Array
    rank: Array


def solve(x1: Array, x2: Array, /) -> Array:
    return _solve("solve", lambda a, b: operations.solve(a, b, False), x1, x2)[0]


def solve_triangular(
    x1: Array,
    x2: Array,
    /,
    *,
    upper: bool,
    trans: Literal["N", "T", "C"] = "N",
    unit_diagonal: bool = False,
) -> Array:
    """Solves trans(x1) x = x2, and reads one triangle of `x1`. It is not in the standard."""

    def describe(a: Remote[None], b: Remote[None]) -> Call[Any]:
        return operations.solve_triangular(a, b, upper, trans, unit_diagonal, False)

    return _solve("solve_triangular", describe, x1, x2)[0]


def cholesky_solve(factor: Array, x2: Array, /, *, upper: bool = False) -> Array:
    """Solves a x = x2 from the Cholesky factor of a. It is not in the standard."""

    def describe(a: Remote[None], b: Remote[None]) -> Call[Any]:
        return operations.cholesky_solve(a, b, upper, False)

    return _solve("cholesky_solve", describe, factor, x2)[0]


def lstsq(x1: Array, x2: Array, /, *, rcond: float | None = None) -> LstsqResult:
    """As Client.lstsq, for any shape and rank. It is not in the standard."""
    return LstsqResult(*_solve("lstsq", lambda a, b: operations.lstsq(a, b, rcond, False), x1, x2))


def _solve(label: str, describe: Callable[..., Call[Any]], x1: Array, x2: Array) -> list[Array]:
    """The server fails a whole system for NaN or Inf in `b`, so such columns are solved as 0."""
    a, b = _operands.arrays(label, (x1, x2))
    describe(Remote(None, a.shape, FLOAT64), Remote(None, b.shape, FLOAT64))  # Checks the shapes.
    if b.dtype.kind not in "fc":
        return _matrices.run(label, describe, (a, b))
    rows = -2 if b.ndim > 1 else -1
    is_sound = _reductions.all(isfinite(b), axis=rows, keepdims=True)
    x, *others = _matrices.run(label, describe, (a, where(is_sound, b, 0)))
    if others:
        others[0] = where(is_sound[..., 0, :] if b.ndim > 1 else is_sound[0], others[0], math.nan)
    return [where(is_sound, x, math.nan), *others]
