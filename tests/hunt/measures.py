"""LAPACK's test ratios for one matrix of any scale, each beside its threshold.

Results for which LAPACK has no test, such as values without vectors, are held to what its ratios
for the whole decomposition imply.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np
import scipy.linalg

from hunt import lapack
from hunt.problems import Problem
from hunt.scaling import near_one, times_two_to
from linalgd.results import Array
from support.arrays import adjoint, transposed, triangle, widen
from support.ratios import EIG, EIGH, LINEAR, MATMUL, SVD, column_norms, eps, norm, ulp

_MOST_RECOUNTED = 10_000
_MOST_RECOUNTED_VECTORS = 8


class Ratio(NamedTuple):
    name: str
    value: float
    threshold: float

    @property
    def passes(self) -> bool:
        return self.value <= self.threshold


Ratios = Iterator[Ratio]


def matrix_of(problem: Problem) -> tuple[Array, int]:
    """As near_one(), of the matrix that the first operand stands for, or is the factors of."""
    options, (first, *_) = problem.options, problem.operands.values()
    match problem.op:
        case "lu_solve":
            upper, exponent = near_one(np.triu(first))
            a = np.empty_like(upper)
            a[_row_order(problem.operands["pivots"], len(a))] = _unit_lower(first) @ upper
            return transposed(a, options["trans"]), exponent
        case "solve_triangular":
            a = triangle(first, options["upper"])
            if options["unit_diagonal"]:
                np.fill_diagonal(a, 1)
            return near_one(transposed(a, options["trans"]))
        case "cholesky_solve" | "cholesky_inverse":
            lower, exponent = near_one(np.tril(adjoint(first) if options["upper"] else first))
            return lower @ adjoint(lower), 2 * exponent
        case "ldl_solve":
            return ldl_product(first, problem.operands["pivots"], options["hermitian"])
        case "ldl_factor" if not options["hermitian"]:
            return near_one(np.tril(first) + np.tril(first, -1).T)
    is_hermitian = "UPLO" in options or problem.op in ("cholesky", "ldl_factor")
    return near_one(mirrored(problem, first) if is_hermitian else first)


def ldl_product(ld: Array, pivots: Array, is_hermitian: bool) -> tuple[Array, int]:
    """As near_one(), of L D Lᴴ or L D Lᵀ."""
    lower, d = np.tril(widen(ld), -1), np.diag(widen(ld.diagonal()))
    order, k = np.arange(len(ld)), 0
    while k < len(ld):
        last = k + (pivots[k] < 0)
        if last > k:
            d[last, k], lower[last, k] = lower[last, k], 0
        rows = [last, abs(pivots[k]) - 1]
        order[rows], lower[rows, :k] = order[rows[::-1]], lower[rows[::-1], :k]
        k = last + 1
    trans = "C" if is_hermitian else "T"
    d, exponent = near_one(d + transposed(np.tril(d, -1), trans))
    lower = (times_two_to(lower, 0) + np.eye(len(ld)))[np.argsort(order)]
    return lower @ d @ transposed(lower, trans), exponent


def ratio(name: str, error: Array | float, scale: Array | float, threshold: float) -> Ratio:
    """The largest quotient. No error passes at any scale, and NaN at none."""
    return Ratio(name, float(np.where(error == 0, 0, np.divide(error, scale)).max()), threshold)


def mirrored(problem: Problem, a: Array) -> Array:
    is_upper = problem.options.get("upper") or problem.options.get("UPLO") == "U"
    below = np.tril(adjoint(a) if is_upper else a, -1)
    whole: Array = below + adjoint(below) + np.diag(a.diagonal().real)
    return whole


def _unit_lower(lu: Array) -> Array:
    k = min(lu.shape)
    return times_two_to(np.tril(lu[:, :k], -1), 0) + np.eye(len(lu), k)


def _row_order(pivots: Array, rows: int) -> list[int]:
    order = list(range(rows))
    for row, other in enumerate((pivots - 1).tolist()):
        order[row], order[other] = order[other], order[row]
    return order


def orthonormal(name: str, q: Array, unit: float, threshold: float) -> Ratio:
    error = norm(np.eye(q.shape[1]) - adjoint(q) @ q)
    return ratio(f"I - {name}ᴴ {name}", error, len(q) * unit, threshold)


def _solve(problem: Problem, x: Array) -> Ratios:
    (a, of_a), (wide, of_x) = matrix_of(problem), near_one(x)
    residual = a @ wide - times_two_to(problem.operands["b"], -of_a - of_x)
    yield ratio("b - a x", column_norms(residual), norm(a) * column_norms(wide) * eps(x), LINEAR)


def _inverse(problem: Problem, inverse: Array) -> Ratios:
    (a, of_a), (x, of_x) = matrix_of(problem), near_one(inverse)
    product = x @ a if problem.op == "inv" else a @ x
    error = norm(product - times_two_to(np.eye(len(a)), -of_a - of_x))
    yield ratio("I - inverse a", error, len(a) * norm(a) * norm(x) * eps(inverse), LINEAR)


def _determinant(problem: Problem, first: Array, logarithm: Array | None = None) -> Ratios:
    """A backward error of n eps moves it by that times the condition, as a share of itself."""
    a, exponent = matrix_of(problem)
    sign, expected = np.linalg.slogdet(a)
    share = len(a) * eps(first) * np.linalg.cond(a, 1).real if sign else math.inf
    if not LINEAR * share < 1:
        return
    expected += len(a) * exponent * math.log(2)
    if logarithm is not None:
        yield ratio("sign", abs(first - sign), share, LINEAR)
    share += (abs(expected) + len(a) * abs(exponent)) * eps(first)  # Logarithms round too.
    if logarithm is not None:
        yield ratio("logabsdet", abs(logarithm - expected), share, LINEAR)
        return
    size = np.exp(expected)
    floor = float(np.finfo(first.dtype).smallest_normal)
    yield ratio("det", abs(first - sign * size), share * size + floor, LINEAR)


def _lu(problem: Problem, lu: Array, pivots: Array) -> Ratios:
    a, exponent = matrix_of(problem)
    upper = times_two_to(np.triu(lu[: min(a.shape)]), -exponent)
    error = norm(_unit_lower(lu) @ upper - a[_row_order(pivots, len(a))])
    yield ratio("L U - P a", error, a.shape[1] * norm(a) * eps(lu), LINEAR)


def _cholesky(problem: Problem, factor: Array) -> Ratios:
    a, exponent = matrix_of(problem)
    lower = times_two_to(adjoint(factor) if problem.options["upper"] else factor, -(exponent // 2))
    a *= 1 + exponent % 2
    error = norm(lower @ adjoint(lower) - a)
    yield ratio("L Lᴴ - a", error, len(a) * norm(a) * eps(factor), LINEAR)


def _qr(problem: Problem, *factors: Array) -> Ratios:
    a, exponent = matrix_of(problem)
    r, unit = times_two_to(factors[-1], -exponent), eps(factors[-1])
    if len(factors) == 1:
        error = norm(adjoint(r) @ r - adjoint(a) @ a)
        yield ratio("Rᴴ R - aᴴ a", error, len(a) * norm(a) * norm(a.T) * unit, LINEAR)
        return
    q = times_two_to(factors[0], 0)
    yield ratio("Q R - a", norm(q @ r - a), len(a) * norm(a) * unit, LINEAR)
    yield orthonormal("Q", q, unit, LINEAR)


def _reflectors(h: Array, tau: Array) -> tuple[Array, Array]:
    return times_two_to(np.nan_to_num(np.tril(h, -1)), 0), widen(tau)


def _geqrf(problem: Problem, h: Array, tau: Array) -> Ratios:
    return _qr(problem, lapack.orgqr(*_reflectors(h, tau)), np.triu(h[: len(tau)]))


def _orgqr(problem: Problem, q: Array) -> Ratios:
    expected = lapack.orgqr(*_reflectors(*problem.operands.values()))
    yield ratio("Q - its reflectors", norm(q - expected), len(q) * eps(q), LINEAR)


def _ormqr(problem: Problem, product: Array) -> Ratios:
    h, tau, c = problem.operands.values()
    c, exponent = near_one(c)
    options = problem.options
    expected = lapack.ormqr(*_reflectors(h, tau), c, options["left"], options["adjoint"])
    error = norm(times_two_to(product, -exponent) - expected)
    yield ratio("product - Q c", error, len(h) * norm(c) * eps(product), LINEAR)


def _eigh(problem: Problem, w: Array, v: Array | None = None) -> Ratios:
    a, of_a = matrix_of(problem)
    b, of_b, unit = None, 0, ulp(w)
    if "b" in problem.operands:
        b, of_b = near_one(mirrored(problem, problem.operands["b"]))
        b, of_b = b * (1 + of_b % 2), of_b - of_b % 2
    w, scale = times_two_to(w, of_b - of_a), len(a) * norm(a) * unit
    if v is None:
        error = abs(w - scipy.linalg.eigvalsh(a, b)).max()
        yield ratio("eigenvalues", error, scale / (1 if b is None else norm(b)), EIGH)
        return
    v = times_two_to(v, of_b // 2)
    if b is None:
        yield ratio("V W Vᴴ - a", norm((v * w) @ adjoint(v) - a), scale, EIGH)
        yield orthonormal("V", v, unit, EIGH)
        return
    bv = b @ v
    yield ratio("a V - b V W", norm(a @ v - bv * w), scale * norm(v), EIGH)
    yield ratio("I - Vᴴ b V", norm(np.eye(len(a)) - adjoint(v) @ bv), len(a) * unit, EIGH)


def _eig(problem: Problem, w: Array, v: Array | None = None) -> Ratios:
    a, exponent = matrix_of(problem)
    n, unit, w = len(a), ulp(w), times_two_to(w, -exponent)
    size = np.linalg.norm(a)
    yield ratio("trace", abs(w.sum() - a.trace()), n * size * unit, EIG)
    yield ratio("trace of a a", abs((w * w).sum() - (a * a.T).sum()), n * size**2 * unit, EIG)
    if v is None:
        error = max(_distance_to_singular(a - w[i] * np.eye(n)) for i in {0, n - 1})
        yield ratio("a - w I", error, n**0.5 * norm(a) * unit, EIG)
        return
    v = times_two_to(v, 0)
    errors, scale = column_norms(a @ v - v * w), norm(a) * norm(v) * unit
    # On equal entries, that product's own error nears the threshold. Long doubles are slow.
    for j in np.flatnonzero(errors > EIG / 2 * scale)[:_MOST_RECOUNTED_VECTORS]:
        vector = v[:, j].astype(np.clongdouble)
        errors[j] = abs(a @ vector - vector * w[j]).sum()
    yield ratio("a V - V W", errors, scale, EIG)
    # Summed down a column in double precision, equal terms would drift by more than the threshold.
    lengths = np.sqrt((abs(v) ** 2).sum(axis=0, dtype=np.longdouble)).astype(np.float64)
    yield ratio("|v| - 1", abs(lengths - 1), unit, EIG)
    largest, largest_real = abs(v).max(axis=0), abs(np.where(v.imag, 0, v.real)).max(axis=0)
    yield ratio("the largest entry is real", largest - largest_real, largest * unit, EIG)


def _distance_to_singular(a: Array) -> float:
    """The least singular value, from above, by one step of inverse iteration."""
    lu, pivots = lapack.lu_factor(a)
    x = np.random.default_rng(0).standard_normal(len(a))
    for trans in (0, 2):
        x = lapack.routine("getrs", a)(lu, pivots - 1, x / np.linalg.norm(x), trans=trans)[0]
        if not np.isfinite(np.linalg.norm(x)):
            return 0.0
    return float(1 / np.linalg.norm(x))


def _svd(problem: Problem, u: Array, s: Array, vh: Array) -> Ratios:
    a, exponent = matrix_of(problem)
    k, unit = len(s), ulp(s)
    u, s, vh = times_two_to(u, 0), times_two_to(s, -exponent), times_two_to(vh, 0)
    error = norm((u[:, :k] * s) @ vh[:k] - a)
    yield ratio("U S Vh - a", error, max(a.shape) * norm(a) * unit, SVD)
    yield orthonormal("U", u, unit, SVD)
    yield orthonormal("V", adjoint(vh), unit, SVD)


def _svdvals(problem: Problem, s: Array) -> Ratios:
    a, exponent = matrix_of(problem)
    expected = scipy.linalg.svdvals(a)
    error = abs(times_two_to(s, -exponent) - expected).max()
    yield ratio("singular values", error, max(a.shape) * expected[0] * ulp(s), SVD)


def _cutoff(problem: Problem, s: Array) -> float:
    return float(s[0] * (problem.options["rcond"] or lapack.default_rcond(problem.operands["a"])))


def _pinv(problem: Problem, inverse: Array) -> Ratios:
    """Penrose's conditions, in Frobenius norms. Values near the cutoff may go either way."""
    a, exponent = matrix_of(problem)
    x, s, size = times_two_to(inverse, exponent), scipy.linalg.svdvals(a), np.linalg.norm
    cutoff, doubt = _cutoff(problem, s), SVD * ulp(inverse) * s[0]
    ax, xa = a @ x, x @ a
    unit = max(a.shape) * eps(inverse) * s[0] * size(x)
    error = max(size(ax @ a - a) - size(s[s <= cutoff + doubt]), 0)
    yield ratio("a X a - a", error, unit * s[0], LINEAR)
    yield ratio("X a X - X", size(xa @ x - x), unit * size(x), LINEAR)
    yield ratio("a X - (a X)ᴴ", size(ax - adjoint(ax)), unit, LINEAR)
    yield ratio("X a - (X a)ᴴ", size(xa - adjoint(xa)), unit, LINEAR)
    kept = np.maximum(s[s > cutoff - doubt] - doubt, cutoff)
    yield ratio("the norm of X", size(x), size(1 / kept), 2)


def _lstsq(problem: Problem, solution: Array, residuals: Array, found: Array) -> Ratios:
    """In 2-norms. LAPACK's test of optimality is for well-conditioned matrices, where a x is about
    as large as b; the backward error of any other is relative to both.
    """
    a, exponent = matrix_of(problem)
    x, b, rank = times_two_to(solution, exponent), widen(problem.operands["b"]), int(found)
    if rank == a.shape[1]:
        s, rows = scipy.linalg.svdvals(a), None
    else:
        _, s, rows = scipy.linalg.svd(a, full_matrices=False)
    kept, dropped = s[rank - 1] if rank else math.inf, s[rank] if rank < len(s) else 0
    cutoff, unit = _cutoff(problem, s), max(a.shape) * eps(solution)
    yield ratio("rank", max(cutoff - kept, dropped - cutoff, 0), s[0] * ulp(solution), SVD)

    def lengths(columns: Array) -> Array:
        result: Array = np.linalg.norm(columns, axis=0)
        return result

    r = b - a @ x
    scale = unit * (lengths(b) + s[0] * lengths(x))
    error = np.maximum(lengths(adjoint(a) @ r) - dropped * lengths(b), 0)
    yield ratio("aᴴ (b - a x)", error, s[0] * scale, LINEAR)
    yield ratio("residuals", abs(np.sqrt(widen(residuals)) - lengths(r)), scale, LINEAR)
    if rank == len(a):
        yield ratio("b - a x", lengths(r), scale, LINEAR)
    if rows is not None and rank:
        outside = lengths(x - adjoint(rows[:rank]) @ (rows[:rank] @ x))
        yield ratio("least norm", outside * (kept - dropped), unit * s[0] * lengths(x), LINEAR)


def _matmul(problem: Problem, product: Array) -> Ratios:
    """Entry by entry, so no dust is dropped. Each term may also underflow."""
    operands, options = problem.operands, problem.options
    a = options["alpha"] * widen(transposed(operands["a"], options["trans_a"]))
    b = widen(transposed(operands["b"], options["trans_b"]))
    c = options["beta"] * widen(operands["c"]) if "c" in operands else 0
    floor = len(b) * float(np.finfo(product.dtype).smallest_subnormal)
    scale = (abs(a) @ abs(b) + abs(c)) * eps(product) + floor
    errors = abs(a @ b + c - product)
    # In double precision, that has as large an error of its own. Long doubles are slow.
    for i, j in np.argwhere(errors > MATMUL / 2 * scale)[:_MOST_RECOUNTED]:
        term = c[i, j] if "c" in operands else 0
        errors[i, j] = abs(a[i].astype(np.clongdouble) @ b[:, j] + term - product[i, j])
    yield ratio("a b", errors, scale, MATMUL)


MEASURES: dict[str, Callable[..., Ratios]] = {
    "solve": _solve,
    "inv": _inverse,
    "det": _determinant,
    "slogdet": _determinant,
    "lu_factor": _lu,
    "lu_solve": _solve,
    "solve_triangular": _solve,
    "cholesky": _cholesky,
    "cholesky_solve": _solve,
    "cholesky_inverse": _inverse,
    "qr": _qr,
    "geqrf": _geqrf,
    "orgqr": _orgqr,
    "ormqr": _ormqr,
    "eigh": _eigh,
    "eigvalsh": _eigh,
    "eig": _eig,
    "eigvals": _eig,
    "svd": _svd,
    "svdvals": _svdvals,
    "pinv": _pinv,
    "lstsq": _lstsq,
    "matmul": _matmul,
}
