"""Says what is wrong with an answer, unless LAPACK does no better on the same input."""

from __future__ import annotations

import functools
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
import scipy.linalg

from hunt import derived, lapack, measures
from hunt.cases import Case
from hunt.measures import Ratio, matrix_of
from hunt.problems import VARIANTS, Problem
from linalgd.results import Array
from support.arrays import triangle
from support.ratios import ulp

# Rounding decides whether these meet a zero pivot in a matrix that is singular to their precision.
_NEED_FULL_RANK = (
    *("solve", "inv", "det", "slogdet", "lu_factor", "lu_solve", "solve_triangular"),
    *("cholesky", "cholesky_solve", "cholesky_inverse", "powh", "logh"),
    *("ldl_factor", "ldl_solve", "solve_with_condition", "inv_with_condition"),
)
_NUMBERINGS = 100


class Finding(NamedTuple):
    structure: str
    text: str


def measure(problem: Problem, outputs: Sequence[Array]) -> list[Ratio]:
    """The outputs must be finite."""
    with np.errstate(all="ignore"):
        return list((measures.MEASURES | derived.MEASURES)[problem.op](problem, *outputs))


def judge(case: Case, outputs: Sequence[Sequence[Array]], info: Array | None) -> list[Finding]:
    """Copies of a matrix whose answers have the same bits are judged once."""
    judges = [_Judge(problem) for problem in case.problems]
    seen, findings = set(), []
    for index, place in enumerate(case.places.tolist()):
        answer = [output[index] for output in outputs]
        code = 0 if info is None else int(info[index])
        key = place, code, *(output.tobytes() for output in answer)
        if key not in seen:
            seen.add(key)
            if complaints := "; ".join(judges[place].complaints(answer, code)):
                structure = case.structures[place]
                findings.append(Finding(structure, f"matrix {index} ({structure}): {complaints}"))
    return findings


def _is_finite(outputs: Sequence[Array]) -> bool:
    return all(np.isfinite(output).all() for output in outputs)


def _renumbered(problem: Problem) -> Iterator[Problem]:
    """The same problem with its rows and columns, or the terms of its sums, in other orders.

    The ratios of `eig` and `matmul` have no factor for the order, so at these orders LAPACK's own
    straddle their thresholds. It passes such a ratio only if that does not hang on the numbering.
    """
    rng, operands, options = np.random.default_rng(0), problem.operands, problem.options
    for _ in range(_NUMBERINGS if problem.op in ("eig", "matmul") else 0):
        if problem.op == "eig":
            order = rng.permutation(len(operands["a"]))
            yield problem._replace(operands={"a": operands["a"][np.ix_(order, order)]})
        else:
            axes = {"a": int(options["trans_a"] == "N"), "b": int(options["trans_b"] != "N")}
            order = rng.permutation(operands["a"].shape[axes["a"]])
            factors = {name: operands[name].take(order, axis) for name, axis in axes.items()}
            yield problem._replace(operands=operands | factors)


class _Judge:
    def __init__(self, problem: Problem) -> None:
        self._problem = problem

    def complaints(self, outputs: Sequence[Array], info: int) -> Iterator[str]:
        is_finite = _is_finite(outputs)
        if (info or not is_finite) and self._reference is not None and not self._is_singular:
            what = f"info is {info}" if info else "an output is not finite"
            yield f"{what}, and LAPACK has an answer"
        if not is_finite:
            return
        if broken := _broken_promise(self._problem, outputs):
            yield broken
            return
        for ratio in measure(self._problem, outputs):
            if ratio.passes or (theirs := self._passed.get(ratio.name)) is None:
                continue
            if self._passes_however_numbered(ratio.name):
                yield (
                    f"the ratio of {ratio.name} is {ratio.value:.3g}, over {ratio.threshold}, "
                    f"and LAPACK's is {theirs:.3g}"
                )

    @functools.cached_property
    def _reference(self) -> list[Array] | None:
        outputs = lapack.answer(*self._problem)
        return outputs if outputs is not None and _is_finite(outputs) else None

    @functools.cached_property
    def _passed(self) -> dict[str, float]:
        """The ratios that LAPACK passes."""
        outputs = self._reference
        if outputs is None and self._problem.op == "lu_factor":
            outputs = list(lapack.lu_factor(self._problem.operands["a"]))  # It has them anyway.
        ratios = measure(self._problem, outputs) if outputs and _is_finite(outputs) else []
        return {ratio.name: ratio.value for ratio in ratios if ratio.passes}

    def _passes_however_numbered(self, name: str) -> bool:
        for same in _renumbered(self._problem):
            outputs = lapack.answer(*same)
            ratios = measure(same, outputs) if outputs and _is_finite(outputs) else []
            if any(ratio.name == name and not ratio.passes for ratio in ratios):
                return False
        return True

    @functools.cached_property
    def _is_singular(self) -> bool:
        if self._problem.op not in _NEED_FULL_RANK:
            return False
        a, _ = matrix_of(self._problem)
        s = scipy.linalg.svdvals(a[:, : len(a)])
        first = next(iter(self._problem.operands.values()))
        return bool(s[-1] <= len(s) * ulp(first) * s[0])


def _broken_promise(problem: Problem, outputs: Sequence[Array]) -> str | None:
    """What must hold exactly, whatever the input."""
    if problem.op == "pivoted_qr":
        *outputs, permutation = outputs
        if sorted(permutation) != list(range(len(permutation))):
            return "it is no permutation"
    match VARIANTS.get(problem.op, problem.op):
        case "eigh" | "eigvalsh":
            w = outputs[0][: outputs[2]] if outputs[2:] else outputs[0]
            if np.any(w[1:] < w[:-1]):
                return "the eigenvalues are out of order"
        case "svd" | "svdvals":
            s = outputs[len(outputs) // 2]
            if np.any(s[1:] > s[:-1]) or s[-1] < 0:
                return "the singular values are out of order, or negative"
        case "lu_factor":
            lu, pivots = outputs
            rows = np.arange(1, len(pivots) + 1)
            if np.any((pivots < rows) | (pivots > (len(lu) if problem.options["pivot"] else rows))):
                return "a pivot is out of range"
        case "cholesky":
            if np.any(outputs[0] != triangle(outputs[0], problem.options["upper"])):
                return "the factor is not triangular"
        case "qr":
            if np.tril(outputs[-1], -1).any():
                return "R is not triangular"
        case "lstsq":
            if not 0 <= outputs[2] <= min(problem.operands["a"].shape):
                return "the rank is out of range"
    return None
