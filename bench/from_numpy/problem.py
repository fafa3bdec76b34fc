"""The input of one operation, and the check of every answer."""

from __future__ import annotations

from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor

import numpy as np

from bench.kernels.arrays import Array, NumpyArrays, parts
from bench.kernels.operations import Row, judge, name_outputs
from bench.service.problems import Answers, WrongAnswerError

# Of input checked at a time, which keeps the temporaries in the cache.
_CHECKED_BYTES = 1 << 20
_CHECKING_THREADS = 8


class Problem:
    """Random normal float64 matrices. A smaller batch is the beginning of a larger one."""

    def __init__(self, row: Row, batch: int) -> None:
        self._row = row
        self._answers = Answers()
        self.a = np.random.default_rng(0).standard_normal((batch, row.m, row.n))

    def check(self, outputs: Sequence[Array]) -> None:
        """Raises unless `outputs` are right, and then spoils them."""
        if any(len(output) != len(self.a) for output in outputs):
            raise WrongAnswerError(f"{self._row.op} gave a batch of another size")
        self._answers.check(outputs, self._judge)

    def _judge(self, outputs: Sequence[Array]) -> None:
        shares = parts(len(self.a), max(1, _CHECKED_BYTES // self._row.matrix_bytes))
        with ThreadPoolExecutor(_CHECKING_THREADS) as pool:
            list(pool.map(lambda share: self._judge_share(outputs, share), shares))

    def _judge_share(self, outputs: Sequence[Array], share: slice) -> None:
        named = name_outputs(self._row.op, tuple(output[share] for output in outputs))
        verdict = judge(NumpyArrays(), self._row, {"a": self.a[share]}, named)
        if not verdict.right:
            where = f"{verdict.where}, counting from {share.start}"
            raise WrongAnswerError(f"{self._row.op} has the ratio {verdict.ratio:.3g} ({where})")
