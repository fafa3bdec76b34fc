"""Inputs, and the check of every answer.

A check costs far less than its call, so that callers who loop keep the server busy.
"""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import Any

import numpy as np

from bench.kernels import checks
from bench.kernels.arrays import Array
from bench.service.problems import Answers, WrongAnswerError

_ULP = 2.0**-52
_LARGEST_RATIO = 30  # LAPACK's own threshold.


class Problem(ABC):
    """Random normal float64 matrices, which are the operand of `op`."""

    op: str

    def __init__(self, shape: Sequence[int]) -> None:
        self.a = np.random.default_rng(0).standard_normal(shape)

    @abstractmethod
    def check(self, answer: Any) -> None:
        """Raises unless `answer` is right."""

    def _require_shape(self, output: Array, shape: tuple[int, ...]) -> None:
        if output.shape != shape:
            raise WrongAnswerError(f"{self.op} gave the shape {output.shape}, not {shape}")

    def _require_small(self, what: str, ratios: Array) -> None:
        if not (worst := np.max(ratios)) <= _LARGEST_RATIO:
            raise WrongAnswerError(f"{self.op} is wrong: {what} has the ratio {worst:.3g}")


class Inv(Problem):
    op = "inv"

    def __init__(self, shape: Sequence[int]) -> None:
        super().__init__(shape)
        self._answers = Answers()

    def check(self, answer: Array) -> None:
        self._require_shape(answer, self.a.shape)
        self._answers.check([answer], self._judge)

    def _judge(self, outputs: Sequence[Array]) -> None:
        for what, ratios in checks.inv(np, _ULP / 2, self.a, *outputs).items():
            self._require_small(what, ratios)


class Eigvals(Problem):
    """The k-th powers of the eigenvalues must add up to the trace of A^k, for k up to 4."""

    op = "eigvals"

    def __init__(self, shape: Sequence[int]) -> None:
        super().__init__(shape)
        a, square = self.a, self.a @ self.a
        self._rounding = a.shape[-1] * abs(a).sum(-2).max() * _ULP
        products = ((a, a), (square, a), (square, square))
        self._traces = [
            np.einsum("...ii", a),
            *(np.einsum("...ij,...ji", left, right) for left, right in products),
        ]

    def check(self, answer: Array) -> None:
        self._require_shape(answer, self.a.shape[:-1])
        radius = 2 * self.a.shape[-1] ** 0.5  # The 2-norm of such a matrix.
        for k, trace in enumerate(self._traces, 1):
            error = abs((answer**k).sum(-1) - trace)
            scale = k * radius ** (k - 1) * self._rounding
            self._require_small(f"the trace of A^{k}", error / scale)


class Eig(Eigvals):
    """Besides, A V and V W must agree on a random vector, and V's columns have length 1."""

    op = "eig"

    def check(self, answer: tuple[Array, Array]) -> None:
        values, vectors = answer
        super().check(values)
        self._require_shape(vectors, self.a.shape)
        n = self.a.shape[-1]
        probe = np.random.default_rng(1).uniform(1, 2, (n, 1))
        mixed = vectors @ probe
        residual = self.a @ mixed.real + 1j * (self.a @ mixed.imag)
        residual -= vectors @ (values[..., None] * probe)
        self._require_small("AV - VW", abs(residual) / self._rounding)
        squares = sum(np.einsum("...ij,...ij->...j", x, x) for x in (vectors.real, vectors.imag))
        self._require_small("the length of a vector", abs(squares - 1) / (n * _ULP))


class Svdvals(Problem):
    """LAPACK gives the right answer."""

    op = "svdvals"

    def __init__(self, shape: Sequence[int]) -> None:
        super().__init__(shape)
        self._right = np.linalg.svd(self.a, compute_uv=False)

    def check(self, answer: Array) -> None:
        self._require_shape(answer, self._right.shape)
        scale = self.a.shape[-1] * self._right[..., :1] * _ULP
        self._require_small("the distance from LAPACK's values", abs(answer - self._right) / scale)
