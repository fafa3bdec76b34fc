"""Inputs, and the check of every answer."""

from __future__ import annotations

import functools
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import numpy as np

from bench.kernels import checks
from bench.kernels.arrays import Array

BULK_ORDER = 32
SINGLE_ORDER = 8

_ROUNDOFF = 2.0**-53
_LARGEST_RATIO = 30  # LAPACK's own threshold.
# Matrices checked at a time, which keeps the temporaries in the cache.
_CHECKED_AT_ONCE = 256
_CHECKING_THREADS = 8


class WrongAnswerError(Exception):
    """An answer is wrong, or did not come from the device at the first attempt."""


class Answers:
    """The answers to one problem. A repeat of the last right one is only compared with it."""

    def __init__(self) -> None:
        self._right: list[Array] = []

    def check(self, outputs: Sequence[Array], judge: Callable[[Sequence[Array]], None]) -> None:
        """`judge` raises for wrong ones. Spoils the others, so that a reused buffer cannot pass."""
        if not self._right or not all(map(np.array_equal, outputs, self._right)):
            judge(outputs)
            self._right = [output.copy() for output in outputs]
        for output in outputs:
            if output.flags.writeable:
                output.fill(np.nan)


class Problem:
    """The float64 operands of `op`, which is solve, eigh or svd."""

    def __init__(self, op: str, *operands: Array) -> None:
        self.op = op
        self.operands = operands
        self._answers = Answers()
        *batch, n, _ = operands[0].shape
        vectors, matrices = (*batch, n), (*batch, n, n)
        self._shapes = {
            "solve": [(*batch, n, 1)],
            "eigh": [vectors, matrices],
            "svd": [matrices, vectors, matrices],
        }[op]

    @property
    def bytes(self) -> int:
        """Of the operands and the outputs."""
        outputs = sum(8 * int(np.prod(shape)) for shape in self._shapes)
        return outputs + sum(int(operand.nbytes) for operand in self.operands)

    def check(self, answer: Any) -> None:
        """Raises unless `answer` is right, and then spoils it."""
        outputs = list(answer) if isinstance(answer, tuple) else [answer]
        if (shapes := [output.shape for output in outputs]) != self._shapes:
            raise WrongAnswerError(f"{self.op} gave the shapes {shapes}, not {self._shapes}")
        self._answers.check(outputs, self._check_residuals)

    def _check_residuals(self, outputs: Sequence[Array]) -> None:
        arrays = [*self.operands, *outputs]
        if self.operands[0].ndim == 2:
            arrays = [array[None] for array in arrays]

        def check_from(start: int) -> None:
            share = (array[start : start + _CHECKED_AT_ONCE] for array in arrays)
            for name, ratios in getattr(checks, self.op)(np, _ROUNDOFF, *share).items():
                if (bad := np.flatnonzero(~(ratios <= _LARGEST_RATIO))).size:
                    where = f"{self.op} is wrong for matrix {start + bad[0]}"
                    raise WrongAnswerError(f"{where}: {name} has the ratio {ratios[bad[0]]:.3g}")

        with ThreadPoolExecutor(_CHECKING_THREADS) as pool:
            list(pool.map(check_from, range(0, len(arrays[0]), _CHECKED_AT_ONCE)))


@functools.cache
def systems(*shape: int) -> Problem:
    """Random normal matrices with one right-hand side each, the same in every process."""
    generator = np.random.default_rng(0)
    a = generator.standard_normal(shape)
    return Problem("solve", a, generator.standard_normal((*shape[:-1], 1)))


def bulk(batch: int) -> Problem:
    return systems(batch, BULK_ORDER, BULK_ORDER)


def single() -> Problem:
    return systems(SINGLE_ORDER, SINGLE_ORDER)


def for_operation(op: str, batch: int) -> Problem:
    a, b = bulk(batch).operands
    if op == "solve":
        return Problem(op, a, b)
    return Problem(op, a + a.swapaxes(-1, -2) if op == "eigh" else a)
