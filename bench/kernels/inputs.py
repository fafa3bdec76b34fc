"""The kinds of operand, each made in place from matrices of standard normal entries."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from bench.kernels.arrays import Array, adjoint, dtype_name, identity, parts, widen


@dataclass(frozen=True)
class Operand:
    seed: int
    # Applied in turn to each part of the batch, with the array library.
    steps: tuple[Callable[[Any, Array], None], ...] = ()
    one_column: bool = False

    def finish(self, xp: Any, drawn: Array) -> None:
        for step in self.steps:
            for part in parts(len(drawn)):
                step(xp, drawn[part])


def _shift_singular(xp: Any, a: Array) -> None:
    """Shifts the few matrices that are singular to working precision.

    Among millions of single-precision matrices, rounding gives one an exactly zero pivot often
    enough to fail a correct solver.
    """
    if dtype_name(a) in ("float32", "complex64"):
        n, eps = a.shape[-1], float(np.finfo(np.float32).eps) / 2
        largest = xp.amax(abs(xp.linalg.inv(widen(xp, a))), (-2, -1))
        a[largest * 16 * n * eps > 1] += identity(xp, n, a)


def _make_definite(xp: Any, a: Array) -> None:
    """G G^H / n + I, exactly Hermitian, since peers differ in the triangle that they read."""
    n, gram = a.shape[-1], a @ adjoint(a)
    a[...] = (gram + adjoint(gram)) / (2 * n) + identity(xp, n, a)


def _make_indefinite(xp: Any, a: Array) -> None:
    a[...] = a + adjoint(a)


def _shrink(xp: Any, a: Array) -> None:
    """To a spectral radius of about 2."""
    a *= 2 / a.shape[-1] ** 0.5


def _factorize(xp: Any, a: Array) -> None:
    a[...] = xp.linalg.cholesky(a)


GENERAL = Operand(1)
NONSINGULAR = Operand(1, (_shift_singular,))
DEFINITE = Operand(1, (_make_definite,))
FACTOR = Operand(1, (_make_definite, _factorize))
INDEFINITE = Operand(1, (_make_indefinite,))
EXPONENT = Operand(1, (_shrink,))
RIGHT_SIDE = Operand(2, one_column=True)
SECOND_GENERAL = Operand(3)
SECOND_DEFINITE = Operand(3, (_make_definite,))
