"""The factorizations of `linalg`, and what follows directly from one."""

from __future__ import annotations

import operator
from typing import Any, Literal, NamedTuple

import numpy as np

from linalgd._program import operations
from linalgd._program.call import Call
from linalgd._program.remote import Remote
from linalgd.array_api import _matrices, _operands, _shapes, _steps
from linalgd.array_api._array import Array
from linalgd.array_api._creation import eye
from linalgd.array_api._dtypes import NUMBERS
from linalgd.array_api._elementwise import conj, where
from linalgd.array_api._manipulation import broadcast_to
from linalgd.array_api._reductions import count_nonzero


class EighResult(NamedTuple):
    eigenvalues: Array
    eigenvectors: Array


class EigResult(NamedTuple):
    eigenvalues: Array
    eigenvectors: Array


class QRResult(NamedTuple):
    Q: Array
    R: Array


class SlogdetResult(NamedTuple):
    sign: Array
    logabsdet: Array


class SVDResult(NamedTuple):
    U: Array
    S: Array
    Vh: Array


def cholesky(x: Array, /, *, upper: bool = False) -> Array:
    return _matrices.run("cholesky", lambda a: operations.cholesky(a, upper), [x])[0]


def det(x: Array, /) -> Array:
    return _matrices.run("det", operations.det, [x])[0]


def slogdet(x: Array, /) -> SlogdetResult:
    return SlogdetResult(*_matrices.run("slogdet", operations.slogdet, [x]))


def inv(x: Array, /) -> Array:
    return _matrices.run("inv", operations.inv, [x])[0]


def eigh(x: Array, /, *, b: Array | None = None) -> EighResult:
    """It reads lower triangles. With a positive definite `b` it solves x v = w b v."""
    operands = [x] if b is None else [x, b]
    return EighResult(
        *_matrices.run("eigh", lambda a, b=None: operations.eigh(a, "L", b), operands)
    )


def eigvalsh(x: Array, /, *, b: Array | None = None) -> Array:
    """The eigenvalues of eigh() alone."""
    operands = [x] if b is None else [x, b]
    return _matrices.run("eigvalsh", lambda a, b=None: operations.eigvalsh(a, "L", b), operands)[0]


def eig(x: Array, /) -> EigResult:
    return EigResult(*_matrices.run("eig", operations.eig, [x]))


def eigvals(x: Array, /) -> Array:
    return _matrices.run("eigvals", operations.eigvals, [x])[0]


def qr(x: Array, /, *, mode: Literal["reduced", "complete"] = "reduced") -> QRResult:
    if mode not in ("reduced", "complete"):
        raise ValueError(f"qr: `mode` is {mode!r}; expected 'reduced' or 'complete'")
    return QRResult(*_matrices.run("qr", lambda a: operations.qr(a, mode), [x]))


def svd(x: Array, /, *, full_matrices: bool = True) -> SVDResult:
    return _svd("svd", x, full_matrices)


def svdvals(x: Array, /) -> Array:
    return singular_values("svdvals", x)


def matrix_rank(x: Array, /, *, rtol: float | Array | None = None) -> Array:
    values = singular_values("matrix_rank", x)
    return count_nonzero(_is_significant(x, values, rtol), axis=-1)


def pinv(x: Array, /, *, rtol: float | Array | None = None) -> Array:
    _shapes.check_matrices("pinv", _operands.array("pinv", x).shape)
    if isinstance(rtol, Array | np.ndarray):
        u, values, vh = _svd("pinv", x, False)
        inverses = where(_is_significant(x, values, rtol), 1 / values, 0)
        return (conj(vh).mT * inverses[..., None, :]) @ conj(u).mT

    def describe(a: Remote[None]) -> Call[Any]:
        default = max(a.shape[-2:]) * float(np.finfo(a.dtype).eps)
        return operations.pinv(a, default if rtol is None else rtol)

    return _matrices.run("pinv", describe, [x])[0]


def matrix_power(x: Array, n: int, /) -> Array:
    _shapes.check_matrices("matrix_power", _operands.array("matrix_power", x, NUMBERS).shape, True)
    if (n := operator.index(n)) == 0:
        return broadcast_to(eye(x.shape[-1], dtype=x.dtype, device=x.device), x.shape)
    power = base = _matrices.run("matrix_power", operations.inv, [x])[0] if n < 0 else x.__copy__()
    for bit in f"{abs(n):b}"[1:]:
        power = power @ power @ base if bit == "1" else power @ power
    return power


def singular_values(label: str, x: Array) -> Array:
    return _matrices.run(label, operations.svdvals, [x])[0]


def _svd(label: str, x: Array, full_matrices: bool) -> SVDResult:
    return SVDResult(*_matrices.run(label, lambda a: operations.svd(a, full_matrices), [x]))


def _is_significant(x: Array, values: Array, rtol: float | Array | None) -> Array:
    """Which singular values pass `rtol` times the largest."""
    if rtol is None:
        rtol = max(x.shape[-2:]) * float(np.finfo(values.dtype).eps)
    if isinstance(rtol, Array | np.ndarray):
        rtol = _steps.convert(_operands.beside("rtol", rtol, x.device), values.dtype)[..., None]
    return values > values[..., :1] * rtol
