"""Turns a structure into the options and operands of one operation on one matrix."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from hunt import lapack
from hunt.structures import STRUCTURES, Dice, scale_of
from linalgd.results import Array
from support.arrays import adjoint, transposed, triangle

# What an operation becomes when an option is set, and the method that is called for it.
VARIANTS = {
    "solve_with_condition": "solve",
    "inv_with_condition": "inv",
    "cholesky_with_jitter": "cholesky",
    "eigh_subset": "eigh",
    "truncated_eigh": "eigh",
    "pivoted_qr": "qr",
    "largest_svd": "svd",
}
SQUARE = (
    *("solve", "inv", "det", "slogdet", "lu_solve", "solve_triangular"),
    *("cholesky", "cholesky_solve", "cholesky_inverse", "eigh", "eigvalsh", "eig", "eigvals"),
    *("expm", "powh", "logh", "ldl_factor", "ldl_solve", "eigh_subset", "truncated_eigh"),
    *("solve_with_condition", "inv_with_condition", "cholesky_with_jitter"),
)
OBLONG = (
    *("lu_factor", "qr", "geqrf", "orgqr", "ormqr"),
    *("svd", "svdvals", "pinv", "lstsq", "matmul", "polar", "pivoted_qr", "largest_svd"),
)
OPERATIONS = SQUARE + OBLONG


class Problem(NamedTuple):
    """One matrix of a call. Operands and options have the names of the Python client."""

    op: str
    options: dict[str, Any]
    operands: dict[str, Array]


@dataclass(frozen=True)
class Form:
    """What all matrices of a call have in common. The first operand is `m` by `n`."""

    op: str
    options: dict[str, Any]
    m: int
    n: int
    columns: int
    """Of a right-hand side, or of a product."""
    reflectors: int
    has_optional: bool
    """Whether eigh has its `b`, and matmul its `c`."""


def draw_form(dice: Dice, op: str, m: int, n: int) -> Form:
    def flag() -> bool:
        return dice.chance(0.5)

    def trans() -> str:
        return dice.pick("N", "T", "C")

    def scalar() -> complex:
        return dice.pick(1, 1, -2.5, 0.5 - 1.5j if dice.dtype.kind == "c" else 0.5)

    options: dict[str, Any] = {}
    match VARIANTS.get(op, op):
        case "ldl_factor" | "ldl_solve":
            options = {"hermitian": flag()}
        case "powh":
            options = {"p": dice.pick(0.5, -0.5, -0.25, 1), "rcond": dice.pick(None, 3e-3)}
            options["UPLO"] = dice.pick("L", "U")
        case "lu_factor":
            options = {"pivot": dice.chance(0.85)}
        case "lu_solve":
            options = {"trans": trans()}
        case "solve_triangular":
            options = {"upper": flag(), "trans": trans(), "unit_diagonal": dice.chance(0.3)}
        case "cholesky" | "cholesky_solve" | "cholesky_inverse":
            options = {"upper": flag()}
        case "qr":
            options = {"mode": dice.pick("reduced", "reduced", "complete", "r")}
        case "ormqr":
            options = {"left": flag(), "adjoint": flag()}
        case "eigh" | "eigvalsh" | "logh":
            options = {"UPLO": dice.pick("L", "U")}
        case "svd":
            options = {"full_matrices": flag()}
        case "pinv" | "lstsq":
            options = {"rcond": dice.pick(None, None, None, 3e-3)}
        case "matmul":
            options = {"trans_a": trans(), "trans_b": trans(), "alpha": scalar(), "beta": scalar()}
    k = min(m, n)
    match op:
        case "solve_with_condition" | "inv_with_condition":
            options["condition"] = True
        case "cholesky_with_jitter":
            options["jitter"] = (1e-4, 0.1)
        case "eigh_subset":
            options["subset_by_index"] = tuple(sorted(dice.between(0, n - 1) for _ in range(2)))
        case "truncated_eigh":
            options["rcond"] = dice.pick(3e-3, 0.2)
        case "pivoted_qr":
            options["pivoting"] = True
        case "largest_svd":
            options["k"] = dice.between(1, k)
    columns = dice.pick(1, 1, 2, 3, 7, min(2 * k, 40), k)
    return Form(op, options, m, n, columns, dice.pick(k, k, dice.between(1, k)), dice.chance(0.3))


def draw_problem(dice: Dice, form: Form, structure: str) -> Problem:
    with np.errstate(under="ignore"):
        a = STRUCTURES[structure](dice, form.m, form.n)
        return make_problem(dice, form, a, scale_of(dice, structure))


def make_problem(dice: Dice, form: Form, a: Array, scale: float = 1.0) -> Problem:
    """The problem that is nearest to `a`, such as its Hermitian part. Unread entries are NaN."""
    operands = {
        name: np.ascontiguousarray(operand, np.int32 if name == "pivots" else dice.dtype)
        for name, operand in _operands(dice, form, a, scale).items()
    }
    return Problem(form.op, form.options, operands)


def _operands(dice: Dice, form: Form, a: Array, scale: float) -> dict[str, Array]:
    options, m, n = form.options, form.m, form.n

    def scaled(matrix: Array) -> Array:
        return matrix if scale == 1 else matrix / (abs(matrix).max() or 1) * scale

    def right_hand_side() -> Array:
        return dice.normal(m, form.columns) * dice.pick(1, scale)

    match form.op:
        case "expm":
            size = dice.pick(1e-3, 1, 1, 10, 60) * min(scale, 1)
            return {"a": a / max(abs(a).sum(axis=0).max(), 1e-3) * size}
        case "powh" | "logh":
            return {"a": _one_triangle(scaled(_positive_definite(dice, a)), options["UPLO"] == "U")}
        case "ldl_factor" | "ldl_solve":
            a = _often_regular(dice, a)
            a = scaled(_hermitian(a) if options["hermitian"] else (a + a.T) / 2)
            if form.op == "ldl_factor":
                return {"a": _one_triangle(a, upper=False)}
            ld, pivots, _ = lapack.ldl_factor(a.astype(dice.dtype), options["hermitian"])
            ld = _one_triangle(np.nan_to_num(ld, posinf=0, neginf=0), upper=False)
            return {"ld": ld, "pivots": pivots, "b": right_hand_side()}
        case "cholesky_with_jitter":
            a = _positive_definite(dice, a)
            a = a - dice.pick(0, 1e-2) * a.diagonal().mean() * np.eye(n)
            return {"a": _one_triangle(scaled(a), options["upper"])}
        case "eigh_subset":
            return {"a": _one_triangle(scaled(_hermitian(a)), options["UPLO"] == "U")}
        case "truncated_eigh":
            root = dice.pick(*STRUCTURES.values())(dice, n, dice.between(1, n))
            b = _hermitian(root @ adjoint(root))
            pencil = {
                "a": scaled(_hermitian(a)),
                "b": b / (abs(b).max() or 1) * dice.pick(1, scale),
            }
            return {name: _one_triangle(x, options["UPLO"] == "U") for name, x in pencil.items()}
        case "solve" | "solve_with_condition":
            return {"a": scaled(_often_regular(dice, a)), "b": right_hand_side()}
        case "inv" | "slogdet" | "inv_with_condition":
            return {"a": scaled(_often_regular(dice, a))}
        case "det":
            return {"a": scaled(_determinant_in_range(dice, _often_regular(dice, a)))}
        case "lu_factor":
            return {"a": scaled(a if options["pivot"] else _dominant(a))}
        case "lu_solve":
            lu, pivots = lapack.lu_factor(_often_regular(dice, a).astype(dice.dtype))
            lu = np.nan_to_num(lu, posinf=0, neginf=0)  # A subnormal pivot has no reciprocal.
            lu = np.tril(lu, -1) + scaled(np.triu(lu).astype(dice.wide))
            return {"lu": lu, "pivots": pivots, "b": right_hand_side()}
        case "solve_triangular":
            a = triangle(a, options["upper"])
            if dice.chance(0.6):
                a = _dominant(a)
                a /= abs(a).max()
            a = _one_triangle(scaled(a), options["upper"])
            if options["unit_diagonal"]:
                np.fill_diagonal(a, np.nan)
            return {"a": a, "b": right_hand_side()}
        case "cholesky":
            return {"a": _one_triangle(scaled(_positive_definite(dice, a)), options["upper"])}
        case "cholesky_solve" | "cholesky_inverse":
            a = _positive_definite(dice, a)
            lower = np.linalg.cholesky(a) * (scale / abs(a).max()) ** 0.5
            factor = _one_triangle(adjoint(lower) if options["upper"] else lower, options["upper"])
            if form.op == "cholesky_inverse":
                return {"factor": factor}
            return {"factor": factor, "b": right_hand_side()}
        case "orgqr" | "ormqr":
            h, tau = lapack.geqrf(a.astype(dice.dtype))
            is_read = np.tri(m, n, -1, bool) & (np.arange(n) < form.reflectors)
            reflectors = {"h": np.where(is_read, h, np.nan), "tau": tau[: form.reflectors]}
            if form.op == "orgqr":
                return reflectors
            c = scaled(dice.normal(m, form.columns))
            return reflectors | {"c": c if options["left"] else c.T}
        case "eigh" | "eigvalsh":
            pencil = {"a": scaled(_hermitian(a))}
            if form.has_optional:
                b = _dominant(_hermitian(dice.pick(*STRUCTURES.values())(dice, n, n)))
                pencil["b"] = b / abs(b).max() * dice.pick(1, scale)
            return {name: _one_triangle(x, options["UPLO"] == "U") for name, x in pencil.items()}
        case "lstsq":
            # The squared residuals of a scaled `b` would be out of range.
            b = a @ dice.normal(n, form.columns)
            is_consistent = dice.chance(0.3) and abs(b).max() > dice.ulp
            b = b / abs(b).max() if is_consistent else dice.normal(m, form.columns)
            return {"a": scaled(a), "b": b}
        case "matmul":
            b = dice.pick(*STRUCTURES.values())(dice, n, form.columns)
            factors = {
                "a": transposed(scaled(a), options["trans_a"]),
                "b": transposed(b / max(abs(b).max(), 1), options["trans_b"]),
            }
            return factors | {"c": right_hand_side()} if form.has_optional else factors
    return {"a": scaled(a)}


def _hermitian(a: Array) -> Array:
    half: Array = (a + adjoint(a)) / 2
    return half


def _dominant(a: Array) -> Array:
    """With so much added to the diagonal that no row is exchanged, and the condition is small."""
    return a + 3 * max(abs(a).sum(axis=0).max(), 1e-3) * np.eye(*a.shape)


def _often_regular(dice: Dice, a: Array) -> Array:
    """Many structures are singular, which leaves a solver nothing to get wrong."""
    return _dominant(a) if dice.chance(0.3) else a


def _determinant_in_range(dice: Dice, a: Array) -> Array:
    sign, logarithm = np.linalg.slogdet(a)
    mean = logarithm / len(a)
    return a * np.exp(-mean) if sign and abs(mean) < 10 and dice.chance(0.8) else a


def _positive_definite(dice: Dice, a: Array) -> Array:
    # The product of a matrix with dust would take the processor a hundred times as long.
    if dice.chance(0.4) or np.any((abs(a) < 1e-150) & (a != 0)):
        return _dominant(_hermitian(a))
    gram = _hermitian(a @ adjoint(a))
    diagonal = gram.diagonal().real * (1 + dice.pick(1, 1e-2, dice.ulp**0.5))
    np.fill_diagonal(gram, np.where(diagonal > 0, diagonal, 1))
    return gram / max(diagonal.max(), 1) if diagonal.max() > 2.0**100 else gram


def _one_triangle(a: Array, upper: bool) -> Array:
    is_read = np.tri(len(a), dtype=bool)
    return np.where(is_read.T if upper else is_read, a, np.nan)
