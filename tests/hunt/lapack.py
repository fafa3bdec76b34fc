"""What SciPy's LAPACK answers, in the problem's own precision and in the client's form."""

from __future__ import annotations

import warnings
from typing import Any

import numpy as np
import scipy.linalg

from linalgd.results import Array
from support.arrays import adjoint, complex_of, real_of, transposed, triangle, widen


def answer(op: str, options: dict[str, Any], operands: dict[str, Array]) -> list[Array] | None:
    """None if LAPACK reports a failure."""
    read = {name: np.nan_to_num(operand) for name, operand in operands.items()}
    with warnings.catch_warnings(), np.errstate(all="ignore"):
        warnings.simplefilter("ignore")
        try:
            return [np.asarray(output) for output in _answer(op, options, *read.values())]
        except np.linalg.LinAlgError:
            return None


def routine(name: str, like: Array) -> Any:
    if like.dtype.kind == "c" and name.startswith("or"):
        name = "un" + name.removeprefix("or")
    return scipy.linalg.get_lapack_funcs(name, (like,))


def lu_factor(a: Array) -> tuple[Array, Array]:
    lu, pivots, _ = routine("getrf", a)(a)
    return lu, pivots + 1


def ldl_factor(a: Array, is_hermitian: bool) -> tuple[Array, Array, int]:
    ld, pivots, info = routine(_indefinite("trf", a, is_hermitian), a)(a, lower=True)
    return np.tril(ld), pivots, info


def geqrf(a: Array) -> tuple[Array, Array]:
    h, tau, *_ = routine("geqrf", a)(a, lwork=_workspace(a))
    return h, tau


def orgqr(h: Array, tau: Array) -> Array:
    q: Array = routine("orgqr", h)(h[:, : min(h.shape)], tau, lwork=_workspace(h))[0]
    return q


def ormqr(h: Array, tau: Array, c: Array, left: bool, is_adjoint: bool) -> Array:
    trans = "N" if not is_adjoint else "C" if h.dtype.kind == "c" else "T"
    product: Array = routine("ormqr", h)(
        "L" if left else "R", trans, h[:, : len(tau)], tau, c, _workspace(c)
    )[0]
    return product


def default_rcond(a: Array) -> float:
    """The server's, at the sizes of the hunt."""
    return max(a.shape) * float(np.finfo(a.dtype).eps)


def eigenvalue_cutoff(op: str, options: dict[str, Any], a: Array) -> float:
    """The server's, for `powh` and `logh`."""
    noise = max(8, 2 * len(a) ** 0.5) * float(np.finfo(a.dtype).eps)
    return noise if op == "logh" else options["rcond"] or max(default_rcond(a), noise)


def _indefinite(ending: str, a: Array, is_hermitian: bool) -> str:
    return ("he" if is_hermitian and a.dtype.kind == "c" else "sy") + ending


def _hermitian_function(op: str, options: dict[str, Any], a: Array) -> Array:
    w, v = scipy.linalg.eigh(a, lower=options["UPLO"] == "L", driver="evd")
    cutoff = eigenvalue_cutoff(op, options, a) * abs(w).max()
    # Up to twice the cutoff, rounding decides whether a logarithm is refused.
    if w[0] <= 2 * cutoff if op == "logh" else w[0] < -cutoff:
        raise np.linalg.LinAlgError("it is not positive definite")
    values = np.log(w) if op == "logh" else np.where(w > cutoff, w ** options["p"], 0)
    x: Array = (v * values) @ adjoint(v)
    return x


def _truncated_eigh(options: dict[str, Any], a: Array, b: Array) -> tuple[Array, Array, int]:
    """With zeros in the places after the rank."""
    upper = options["UPLO"] == "U"
    s, u = scipy.linalg.eigh(b, lower=not upper, driver="evd")
    kept = s > options["rcond"] * s[-1]
    x, half = u[:, kept] / np.sqrt(s[kept]), triangle(a, upper)
    h = adjoint(x) @ (half + adjoint(half - np.diag(half.diagonal()))) @ x
    if not np.isfinite(2 * abs(h).sum(axis=0)).all():
        raise np.linalg.LinAlgError("it overflows")
    w, y = np.linalg.eigh(h)
    missing = (0, len(a) - len(w))
    return np.pad(w, missing), np.pad(x @ y, ((0, 0), missing)), len(w)


def _jittered(options: dict[str, Any], a: Array) -> tuple[Array, Array]:
    for share in (0, *options["jitter"]):
        added = (share * widen(a.diagonal().real / len(a)).sum()).astype(real_of(a.dtype))
        tried = a + added * np.eye(len(a), dtype=a.dtype)
        factor, info = routine("potrf", a)(tried, lower=not options["upper"])
        if not info:
            return factor, added
    raise np.linalg.LinAlgError("no jitter is enough")


def _product(a: Array, b: Array) -> Array:
    """Term by term, as a BLAS without vector lanes sums it, with a rounding for each real term."""
    product = np.zeros((len(a), b.shape[1]), a.dtype)
    for column, row in zip(a.T, b, strict=True):
        product += np.outer(column.real, row)
        if a.dtype.kind == "c":
            product += np.outer(1j * column.imag, row)
    return product


def _workspace(a: Array) -> int:
    return 64 * (max(a.shape) + 65)


def _call(name: str, *operands: Array, **options: object) -> Any:
    *outputs, info = routine(name, operands[0])(*operands, **options)
    if info:
        raise np.linalg.LinAlgError(f"{name} has info {info}")
    return outputs


def _answer(op: str, options: dict[str, Any], a: Array, *others: Array) -> Any:
    upper = options.get("upper", False)
    trans = "NTC".index(options.get("trans", "N"))
    match op:
        case "solve":
            return _call("gesv", a, *others)[2:]
        case "inv":
            return _call("getri", *_call("getrf", a), lwork=_workspace(a))
        case "det" | "slogdet":
            lu, pivots = lu_factor(a)
            diagonal = widen(lu.diagonal())
            exchanges = np.count_nonzero(pivots != np.arange(1, len(a) + 1))
            sign = (-1) ** exchanges * np.prod(diagonal / np.where(diagonal, abs(diagonal), 1))
            logarithm = np.log(abs(diagonal)).sum()
            if op == "det":
                return [(sign * np.exp(logarithm)).astype(a.dtype)]
            return sign.astype(a.dtype), logarithm.astype(real_of(a.dtype))
        case "lu_factor":
            lu, pivots = _call("getrf", a)
            return lu, pivots + 1
        case "lu_solve":
            return _call("getrs", a, others[0] - 1, others[1], trans=trans)
        case "solve_triangular":
            is_unit = options["unit_diagonal"]
            return _call("trtrs", a, *others, lower=not upper, trans=trans, unitdiag=is_unit)
        case "cholesky":
            return _call("potrf", a, lower=not upper)
        case "cholesky_solve":
            return _call("potrs", a, *others, lower=not upper)
        case "cholesky_inverse":
            half = triangle(_call("potri", a, lower=not upper)[0], upper)
            return [half + adjoint(half - np.diag(half.diagonal()))]
        case "qr":
            if options["mode"] == "r":
                return [np.triu(geqrf(a)[0])[: min(a.shape)]]
            return scipy.linalg.qr(a, mode="full" if options["mode"] == "complete" else "economic")
        case "geqrf":
            return geqrf(a)
        case "orgqr":
            return [orgqr(a, others[0])]
        case "ormqr":
            return [ormqr(a, others[0], others[1], options["left"], options["adjoint"])]
        case "eigh" | "eigvalsh":
            settings = {"lower": options["UPLO"] == "L", "driver": "gvd" if others else "evd"}
            result = getattr(scipy.linalg, op)(a, *others, **settings)
            return result if op == "eigh" else [result]
        case "eig":
            return [output.astype(complex_of(a.dtype)) for output in scipy.linalg.eig(a)]
        case "eigvals":
            return [scipy.linalg.eigvals(a)]
        case "svd":
            return scipy.linalg.svd(a, options["full_matrices"])
        case "svdvals":
            return [scipy.linalg.svdvals(a)]
        case "pinv":
            return [scipy.linalg.pinv(a, atol=0, rtol=options["rcond"] or default_rcond(a))]
        case "lstsq":
            x, _, rank, _ = scipy.linalg.lstsq(a, others[0], options["rcond"] or default_rcond(a))
            return x, (abs(others[0] - a @ x) ** 2).sum(axis=0), rank
        case "expm":
            return [scipy.linalg.expm(a)]
        case "powh" | "logh":
            return [_hermitian_function(op, options, a)]
        case "polar":
            return scipy.linalg.polar(a)
        case "ldl_factor":
            *factors, info = ldl_factor(a, options["hermitian"])
            if info:
                raise np.linalg.LinAlgError(f"sytrf has info {info}")
            return factors
        case "ldl_solve":
            return _call(_indefinite("trs", a, options["hermitian"]), a, *others, lower=True)
        case "pivoted_qr":
            mode = "full" if options["mode"] == "complete" else "economic"
            return scipy.linalg.qr(a, mode=mode, pivoting=True)[options["mode"] == "r" :]
        case "eigh_subset":
            first, last = options["subset_by_index"]
            return [output[..., first : last + 1] for output in _answer("eigh", options, a)]
        case "truncated_eigh":
            return _truncated_eigh(options, a, others[0])
        case "largest_svd":
            u, s, vh = scipy.linalg.svd(a, False)
            return u[:, : options["k"]], s[: options["k"]], vh[: options["k"]]
        case "solve_with_condition" | "inv_with_condition":
            (rcond,) = _call("gecon", lu_factor(a)[0], abs(a).sum(axis=0).max())
            x = _answer("solve" if others else "inv", options, a, *others)
            return *x, np.array(rcond, real_of(a.dtype))
        case "cholesky_with_jitter":
            return _jittered(options, a)
        case "matmul":
            b = transposed(others[0], options["trans_b"])
            product = options["alpha"] * _product(transposed(a, options["trans_a"]), b)
            return [product + options["beta"] * others[1] if others[1:] else product]
    raise ValueError(f"there is no operation {op}")
