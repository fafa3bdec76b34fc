"""Turns each operation's Python arguments into a Call."""

from __future__ import annotations

import numbers
import operator
import string
from collections.abc import Mapping
from typing import Any, TypeVar

import numpy as np

from linalgd._program.arrays import Value, as_array, as_operand
from linalgd._program.call import INT32, Call, describe
from linalgd._program.remote import Remote
from linalgd.results import (
    Array,
    EighResult,
    EigResult,
    GeqrfResult,
    LstsqResult,
    LUResult,
    QRResult,
    SlogdetResult,
    SVDResult,
)
from linalgd.v1 import operations_pb2 as pb

T = TypeVar("T")

_TRANSPOSES = {"N": pb.TRANSPOSE_N, "T": pb.TRANSPOSE_T, "C": pb.TRANSPOSE_C}
_IS_UPPER = {"L": False, "U": True}
_QR_MODES = {"reduced": pb.QR_MODE_REDUCED, "complete": pb.QR_MODE_COMPLETE, "r": pb.QR_MODE_R}


def solve(a: Value, b: Value, vector: bool) -> Call[Array]:
    b, r = _right_hand_side(b, vector)
    return describe("solve", f"a:nn b:n{r} -> x:n{r}", (a, b), _only, vector=not r)


def inv(a: Value) -> Call[Array]:
    return describe("inv", "a:nn -> inverse:nn", (a,), _only)


def det(a: Value) -> Call[Array]:
    return describe("det", "a:nn -> det:", (a,), _only)


def slogdet(a: Value) -> Call[SlogdetResult]:
    return describe("slogdet", "a:nn -> sign: logabsdet::real", (a,), SlogdetResult)


def cholesky(a: Value, upper: bool) -> Call[Array]:
    return describe("cholesky", "a:nn -> factor:nn", (a,), _only, upper=flag("upper", upper))


def cholesky_solve(factor: Value, b: Value, upper: bool, vector: bool) -> Call[Array]:
    b, r = _right_hand_side(b, vector)
    return describe(
        "cholesky_solve",
        f"factor:nn b:n{r} -> x:n{r}",
        (factor, b),
        _only,
        upper=flag("upper", upper),
        vector=not r,
    )


def cholesky_inverse(factor: Value, upper: bool) -> Call[Array]:
    signature = "factor:nn -> inverse:nn"
    return describe("cholesky_inverse", signature, (factor,), _only, upper=flag("upper", upper))


def lu_factor(a: Value, pivot: bool) -> Call[LUResult]:
    signature = "a:mn -> lu:mn pivots:k:int"
    return describe("lu_factor", signature, (a,), LUResult, no_pivot=not flag("pivot", pivot))


def lu_solve(lu: Value, pivots: Value, b: Value, trans: str, vector: bool) -> Call[Array]:
    b, r = _right_hand_side(b, vector)
    return describe(
        "lu_solve",
        f"lu:nn pivots:n:int b:n{r} -> x:n{r}",
        (lu, pivots, b),
        _only,
        trans=_choice("trans", trans, _TRANSPOSES),
        vector=not r,
    )


def solve_triangular(
    a: Value, b: Value, upper: bool, trans: str, unit_diagonal: bool, vector: bool
) -> Call[Array]:
    b, r = _right_hand_side(b, vector)
    return describe(
        "solve_triangular",
        f"a:nn b:n{r} -> x:n{r}",
        (a, b),
        _only,
        upper=flag("upper", upper),
        trans=_choice("trans", trans, _TRANSPOSES),
        unit_diagonal=flag("unit_diagonal", unit_diagonal),
        vector=not r,
    )


def qr(a: Value, mode: str) -> Call[QRResult | Array]:
    number = _choice("mode", mode, _QR_MODES)
    if number == pb.QR_MODE_R:
        return describe("qr", "a:mn -> r:kn", (a,), _only, mode=number)
    inner = "m" if number == pb.QR_MODE_COMPLETE else "k"
    return describe("qr", f"a:mn -> q:m{inner} r:{inner}n", (a,), QRResult, mode=number)


def geqrf(a: Value) -> Call[GeqrfResult]:
    return describe("geqrf", "a:mn -> h:mn tau:k", (a,), GeqrfResult)


def orgqr(h: Value, tau: Value) -> Call[Array]:
    return describe("orgqr", "h:mn tau:p -> q:mk", (h, tau), _only)


def ormqr(h: Value, tau: Value, c: Value, left: bool, adjoint: bool) -> Call[Array]:
    axes = "mr" if flag("left", left) else "rm"
    return describe(
        "ormqr",
        f"h:mn tau:p c:{axes} -> product:{axes}",
        (h, tau, c),
        _only,
        right=not left,
        adjoint=flag("adjoint", adjoint),
    )


def eigh(a: Value, uplo: str, b: Value | None) -> Call[EighResult]:
    inputs, values = ("a:nn", [a]) if b is None else ("a:nn b:nn", [a, b])
    signature = f"{inputs} -> eigenvalues:n:real eigenvectors:nn"
    return describe("eigh", signature, values, EighResult, upper=_choice("UPLO", uplo, _IS_UPPER))


def eigvalsh(a: Value, uplo: str, b: Value | None) -> Call[Array]:
    inputs, values = ("a:nn", [a]) if b is None else ("a:nn b:nn", [a, b])
    signature = f"{inputs} -> eigenvalues:n:real"
    return describe("eigvalsh", signature, values, _only, upper=_choice("UPLO", uplo, _IS_UPPER))


def eig(a: Value) -> Call[EigResult]:
    signature = "a:nn -> eigenvalues:n:complex eigenvectors:nn:complex"
    return describe("eig", signature, (a,), EigResult)


def eigvals(a: Value) -> Call[Array]:
    return describe("eigvals", "a:nn -> eigenvalues:n:complex", (a,), _only)


def svd(a: Value, full_matrices: bool, compute_uv: bool) -> Call[SVDResult | Array]:
    if not flag("compute_uv", compute_uv):
        return svdvals(a)
    if flag("full_matrices", full_matrices):
        return describe("svd", "a:mn -> u:mm s:k:real vh:nn", (a,), SVDResult)
    return describe("svd", "a:mn -> u:mk s:k:real vh:kn", (a,), SVDResult, thin=True)


def svdvals(a: Value) -> Call[Array]:
    return describe("svdvals", "a:mn -> s:k:real", (a,), _only)


def pinv(a: Value, rcond: float | None) -> Call[Array]:
    return describe("pinv", "a:mn -> pinv:nm", (a,), _only, rcond=_rcond(rcond))


def lstsq(a: Value, b: Value, rcond: float | None, vector: bool) -> Call[LstsqResult]:
    b, r = _right_hand_side(b, vector)
    signature = f"a:mn b:m{r} -> x:n{r} residuals:{r}:real rank::int"
    return describe("lstsq", signature, (a, b), LstsqResult, rcond=_rcond(rcond), vector=not r)


def matmul(
    a: Value,
    b: Value,
    trans_a: str,
    trans_b: str,
    c: Value | None,
    alpha: complex,
    beta: complex,
) -> Call[Array]:
    a, b = as_operand("a", a), as_operand("b", b)
    m, n = "" if a.ndim == 1 else "m", "" if b.ndim == 1 else "n"
    number_a = _choice("trans_a", trans_a, _TRANSPOSES)
    number_b = _choice("trans_b", trans_b, _TRANSPOSES)
    axes_a = f"{m}p" if number_a == pb.TRANSPOSE_N else f"p{m}"
    axes_b = f"p{n}" if number_b == pb.TRANSPOSE_N else f"{n}p"
    addend, values = ("", [a, b]) if c is None else (f"c:{m}{n}", [a, b, as_operand("c", c)])
    alpha, beta = _scalar("alpha", alpha), _scalar("beta", beta)
    return describe(
        "matmul",
        f"a:{axes_a} b:{axes_b} {addend} -> product:{m}{n}",
        values,
        _only,
        force_complex=bool(alpha.imag or beta.imag),
        trans_a=number_a,
        trans_b=number_b,
        alpha=alpha.real,
        alpha_imag=alpha.imag,
        beta=beta.real,
        beta_imag=beta.imag,
    )


def add(a: Value, b: Value, alpha: complex) -> Call[Array]:
    alpha = _scalar("alpha", alpha)
    array_a, array_b = as_operand("a", a), as_operand("b", b)
    return describe(
        "add",
        "a: b: -> sum:",
        (_weaken(a, array_a, array_b), _weaken(b, array_b, array_a)),
        _only,
        force_complex=bool(alpha.imag),
        alpha=alpha.real,
        alpha_imag=alpha.imag,
    )


def sum_over(a: Value, axis: int) -> Call[Array]:
    """The axes before `axis` are the batch, so that a part is whole rows of `a`."""
    a = as_operand("a", a)
    if not isinstance(axis, numbers.Integral) or not -a.ndim <= axis < a.ndim:
        raise ValueError(f"sum: `axis` is {axis!r}; expected an axis of `a`, of shape {a.shape}")
    axis = operator.index(axis) % a.ndim
    axes = string.ascii_letters[: a.ndim - axis]
    return describe("sum", f"a:{axes} -> sum:{axes[1:]}", (a,), _only, axis=axis)


def upload(a: Value) -> Call[Array]:
    a = as_operand("a", a)
    if isinstance(a, Remote):
        raise ValueError("upload: `a` is on the server already")
    return _move("upload", a)


def download(h: Remote[Any]) -> Call[Array]:
    return _move("download", h)


def _move(op: str, a: Array | Remote[Any]) -> Call[Array]:
    kind = "int" if a.dtype.newbyteorder("<") == INT32 else ""
    return describe(op, f"a::{kind} -> a::{kind}", (a,), _only)


def _only(output: Array) -> Array:
    return output


def _right_hand_side(b: Value, vector: bool) -> tuple[Value, str]:
    """`b`, and the letter of its column axis, which vectors lack."""
    b = as_operand("b", b)
    return b, "" if flag("vector", vector) or b.ndim == 1 else "r"


def _weaken(value: Value, array: Value, other: Array | Remote[Any]) -> Value:
    """As in NumPy, a Python number does not widen a single-precision array beside it."""
    if other.dtype.char in "fF" and type(value) in (bool, int, float, complex):
        return np.asarray(value, np.complex64 if isinstance(value, complex) else np.float32)
    return array


def flag(name: str, value: object) -> bool:
    """Refuses what is merely truthy: upper="L" would mean the opposite of what it says."""
    if isinstance(value, int | np.bool_ | np.integer) and value in (0, 1):
        return bool(value)
    raise ValueError(f"`{name}` is {value!r}; expected True or False")


def _choice(name: str, value: object, choices: Mapping[str, T]) -> T:
    if isinstance(value, str):
        for spelling in (value, value.upper(), value.lower()):
            if spelling in choices:
                return choices[spelling]
    raise ValueError(f"`{name}` is {value!r}; expected one of {', '.join(map(repr, choices))}")


def _scalar(name: str, value: complex) -> complex:
    if type(value) is float or (type(value) is int and value.bit_length() < 64):
        return complex(value)
    array = as_array(name, value)
    if array.ndim != 0 or array.dtype.kind not in "biufc":
        raise ValueError(f"`{name}` is {value!r}; expected a number")
    return complex(array)


def _rcond(value: float | None) -> float | None:
    if value is None:
        return None
    number = _scalar("rcond", value)
    if number.imag:
        raise ValueError(f"`rcond` is {value!r}; expected a real number")
    return number.real
