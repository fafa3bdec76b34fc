"""As measures.py, for the functions of a matrix, LDL, and the variants of other operations."""

from __future__ import annotations

from collections.abc import Callable

import numpy as np
import scipy.linalg

from hunt import lapack, measures
from hunt.measures import Ratios, ldl_product, matrix_of, mirrored, orthonormal, ratio
from hunt.problems import Problem
from hunt.scaling import near_one, times_two_to
from linalgd.results import Array
from support.arrays import adjoint, widen
from support.ratios import EIGH, LINEAR, SVD, eps, norm, ulp


def _as(op: str, problem: Problem, *outputs: Array, **operands: Array) -> Ratios:
    same = problem._replace(op=op, operands=problem.operands | operands)
    return measures.MEASURES[op](same, *outputs)


def _expm(problem: Problem, x: Array) -> Ratios:
    """A backward error moves it by its derivative, which a random direction estimates."""
    a = times_two_to(problem.operands["a"], 0)
    direction = np.random.default_rng(0).standard_normal(a.shape)
    expected, change = scipy.linalg.expm_frechet(a, direction / norm(direction))
    scale = norm(expected) + norm(a) * max(norm(expected), norm(change))
    yield ratio("X - exp(a)", norm(x - expected), len(a) * scale * eps(x), LINEAR)


def _hermitian_function(problem: Problem, x: Array) -> Ratios:
    """Nothing can be said while rounding decides whether an eigenvalue counts as zero."""
    a, exponent = matrix_of(problem)
    w, v = scipy.linalg.eigh(a)
    doubt = len(a) * w[-1] * ulp(x)
    cutoff = lapack.eigenvalue_cutoff(problem.op, problem.options, x) * w[-1]
    if np.any(abs(w - cutoff) <= 2 * doubt):
        return
    w, v = w[w > cutoff], v[:, w > cutoff]
    if problem.op == "logh":
        values, slope = np.log(w) + exponent * np.log(2), 1 / w[0]
    else:
        values = w ** problem.options["p"]
        slope = (values / w).max()
        x = (x * np.longdouble(2) ** (-exponent * problem.options["p"])).astype(a.dtype)
    scale = doubt * (slope + abs(values).max() / w[-1])
    yield ratio("X - f(a)", norm(x - (v * values) @ adjoint(v)), scale, EIGH)


def _polar(problem: Problem, u: Array, p: Array) -> Ratios:
    a, exponent = matrix_of(problem)
    unit, u, p = ulp(u), times_two_to(u, 0), times_two_to(p, -exponent)
    scale = max(a.shape) * max(norm(a), norm(a.T)) * unit
    yield ratio("u p - a", norm(u @ p - a), scale, SVD)
    yield orthonormal("u", adjoint(u) if len(u) < len(p) else u, unit, SVD)
    yield ratio("p - pᴴ", norm(p - adjoint(p)), scale, SVD)
    yield ratio("p is semidefinite", max(-scipy.linalg.eigvalsh(p)[0], 0), scale, SVD)


def _ldl(problem: Problem, ld: Array, pivots: Array) -> Ratios:
    a, exponent = matrix_of(problem)
    product, own = ldl_product(ld, pivots, problem.options["hermitian"])
    error = norm(times_two_to(product, own - exponent) - a)
    yield ratio("L D Lᴴ - a", error, len(a) * norm(a) * eps(ld), LINEAR)


def _pivoted_qr(problem: Problem, *outputs: Array) -> Ratios:
    *factors, permutation = outputs
    yield from _as("qr", problem, *factors, a=problem.operands["a"][:, permutation])
    r, _ = near_one(factors[-1][: min(factors[-1].shape)])
    left = np.sqrt(np.cumsum(abs(r[::-1]) ** 2, axis=0)[::-1]).max(axis=1)
    excess = np.maximum(left - abs(r.diagonal()), 0)
    yield ratio("the longest column", excess, len(r) * left[0] * eps(factors[-1]), LINEAR)


def _eigh_subset(problem: Problem, w: Array, v: Array) -> Ratios:
    a, exponent = matrix_of(problem)
    first, last = problem.options["subset_by_index"]
    unit, w, v = ulp(w), times_two_to(w, -exponent), times_two_to(v, 0)
    scale = len(a) * norm(a) * unit
    yield ratio("eigenvalues", abs(w - scipy.linalg.eigvalsh(a)[first : last + 1]), scale, EIGH)
    yield ratio("a V - V W", norm(a @ v - v * w), scale, EIGH)
    yield orthonormal("V", v, unit, EIGH)


def _truncated_eigh(problem: Problem, w: Array, v: Array, found: Array) -> Ratios:
    (a, of_a), rank, unit = matrix_of(problem), int(found), len(v) * ulp(w)
    b, of_b = near_one(mirrored(problem, problem.operands["b"]))
    b, of_b = b * (1 + of_b % 2), of_b - of_b % 2
    s = np.array([-np.inf, *scipy.linalg.eigvalsh(b), np.inf])
    cutoff = problem.options["rcond"] * s[-2]
    error = max(cutoff - s[-1 - rank], s[-2 - rank] - cutoff, 0)
    yield ratio("rank", error, s[-2] * unit, EIGH)
    w, v = times_two_to(w, of_b - of_a), times_two_to(v, of_b // 2)
    scale = np.linalg.norm(v, 2) ** 2 * unit
    kept = np.diag(np.arange(len(v)) < rank)
    yield ratio("Vᴴ b V - I", norm(adjoint(v) @ b @ v - kept), scale * norm(b), EIGH)
    yield ratio("Vᴴ a V - W", norm(adjoint(v) @ a @ v - np.diag(w)), scale * norm(a), EIGH)


def _largest_svd(problem: Problem, u: Array, s: Array, vh: Array) -> Ratios:
    a, exponent = matrix_of(problem)
    unit, expected = ulp(s), scipy.linalg.svdvals(a)
    u, s, v = times_two_to(u, 0), times_two_to(s, -exponent), adjoint(times_two_to(vh, 0))
    scale = max(a.shape) * max(norm(a), norm(a.T)) * unit
    yield ratio("singular values", abs(s - expected[: len(s)]), scale, SVD)
    yield ratio("a V - U S", norm(a @ v - u * s), scale, SVD)
    yield orthonormal("U", u, unit, SVD)
    yield orthonormal("V", v, unit, SVD)


def _condition(problem: Problem, x: Array, rcond: Array) -> Ratios:
    """Within 10 times, but for what the factorization's own error may move it by."""
    yield from _as("solve" if "b" in problem.operands else "inv", problem, x)
    a, _ = matrix_of(problem)
    truth, doubt = 1 / np.linalg.cond(a, 1).real, len(a) * eps(x)
    yield ratio("rcond is too high", float(rcond), truth + doubt, 10)
    yield ratio("rcond is too low", truth, float(rcond) + doubt, 10)


def _jitter(problem: Problem, factor: Array, added: Array) -> Ratios:
    a = widen(problem.operands["a"])
    yield from _as("cholesky", problem, factor, a=a + float(added) * np.eye(len(a)))
    mean = (a.diagonal().real / len(a)).sum()
    error = min(abs(added - share * mean) for share in (0, *problem.options["jitter"]))
    floor = float(np.finfo(added.dtype).smallest_subnormal)
    yield ratio("added", error, float(added) * eps(added) + floor, LINEAR)


MEASURES: dict[str, Callable[..., Ratios]] = {
    "expm": _expm,
    "powh": _hermitian_function,
    "logh": _hermitian_function,
    "polar": _polar,
    "ldl_factor": _ldl,
    "ldl_solve": measures.MEASURES["solve"],
    "pivoted_qr": _pivoted_qr,
    "eigh_subset": _eigh_subset,
    "truncated_eigh": _truncated_eigh,
    "largest_svd": _largest_svd,
    "solve_with_condition": _condition,
    "inv_with_condition": _condition,
    "cholesky_with_jitter": _jitter,
}
