"""The operations, as the methods of clients and pipelines."""

# What `_run` returns depends on who runs the call.
# mypy: disable-error-code="no-any-return"

from __future__ import annotations

import abc
from typing import TYPE_CHECKING, Any, Generic, Literal, TypedDict, TypeVar, overload

from linalgd._keepable import keepable
from linalgd._program import operations
from linalgd._program.arrays import Value
from linalgd._program.call import Call, Keep
from linalgd.reports import Progress
from linalgd.results import (
    EighResult,
    EigResult,
    GeqrfResult,
    LstsqResult,
    LUResult,
    QRResult,
    SlogdetResult,
    SVDResult,
)

if TYPE_CHECKING:
    from typing_extensions import Unpack

T = TypeVar("T")
Trans = Literal["N", "T", "C"]
Uplo = Literal["L", "U"]


class CallOptions(TypedDict, total=False):
    """The keywords that every operation takes, besides `keep` and `ttl`."""

    timeout: float | None
    """Seconds for the whole call, retries included. The default is the client's."""
    check: bool
    """With False, a failed matrix gives NaN and no LinAlgError. The default is True."""
    progress: Progress | None
    """Is called with (done, total), in matrices, as each part of the batch comes back."""
    verify: bool
    """With True, the server checks every matrix of the answer. See `last_call.verified`."""


class KeepOptions(CallOptions, total=False):
    ttl: float | None
    """Seconds that kept outputs last without being used. The default is the server's."""


class Operations(abc.ABC, Generic[T]):
    """Each output is a T."""

    @abc.abstractmethod
    def _run(self, call: Call[Any], *args: Any, **options: Any) -> Any: ...

    @keepable
    def solve(
        self, a: Value, b: Value, *, vector: bool = False, **options: Unpack[CallOptions]
    ) -> T:
        """The x (..., n, r) with a x = b, for `a` (..., n, n) and `b` (..., n, r).

        A `b` (n,) is one vector, and with `vector=True` it is vectors (..., n); x is then (..., n).
        """
        return self._run(operations.solve(a, b, vector), **options)

    @keepable
    def inv(self, a: Value, **options: Unpack[CallOptions]) -> T:
        """The inverse (..., n, n) of `a` (..., n, n)."""
        return self._run(operations.inv(a), **options)

    @keepable
    def det(self, a: Value, **options: Unpack[CallOptions]) -> T:
        """The determinant (...) of `a` (..., n, n). A singular matrix gives 0."""
        return self._run(operations.det(a), **options)

    @keepable
    def slogdet(self, a: Value, **options: Unpack[CallOptions]) -> SlogdetResult[T]:
        """The determinant's sign and log modulus, both (...). A singular matrix gives 0, -inf."""
        return self._run(operations.slogdet(a), **options)

    @keepable
    def cholesky(self, a: Value, upper: bool = False, **options: Unpack[CallOptions]) -> T:
        """The L with a = L Lᴴ, or the U with a = Uᴴ U, from that triangle of `a` (..., n, n)."""
        return self._run(operations.cholesky(a, upper), **options)

    @keepable
    def cholesky_solve(
        self,
        factor: Value,
        b: Value,
        upper: bool = False,
        *,
        vector: bool = False,
        **options: Unpack[CallOptions],
    ) -> T:
        """As solve, for `b` (..., n, r), from the Cholesky `factor` (..., n, n) of a."""
        return self._run(operations.cholesky_solve(factor, b, upper, vector), **options)

    @keepable
    def cholesky_inverse(
        self, factor: Value, upper: bool = False, **options: Unpack[CallOptions]
    ) -> T:
        """The whole inverse (..., n, n) of a, from its Cholesky `factor` (..., n, n)."""
        return self._run(operations.cholesky_inverse(factor, upper), **options)

    @keepable
    def lu_factor(
        self, a: Value, pivot: bool = True, **options: Unpack[CallOptions]
    ) -> LUResult[T]:
        """P a = L U for `a` (..., m, n): both factors in `lu` (..., m, n), and `pivots` (..., k).

        Pivots count from 1, as in LAPACK; SciPy's count from 0. A singular matrix counts as
        failed, but its factors are in the result.
        """
        return self._run(operations.lu_factor(a, pivot), **options)

    @keepable
    def lu_solve(
        self,
        lu: Value,
        pivots: Value,
        b: Value,
        trans: Trans = "N",
        *,
        vector: bool = False,
        **options: Unpack[CallOptions],
    ) -> T:
        """The x with trans(a) x = b, from `lu` (..., n, n) and `pivots` (..., n) of lu_factor.

        `b` and x are (..., n, r), or vectors as in solve.
        """
        return self._run(operations.lu_solve(lu, pivots, b, trans, vector), **options)

    @keepable
    def solve_triangular(
        self,
        a: Value,
        b: Value,
        *,
        upper: bool,
        trans: Trans = "N",
        unit_diagonal: bool = False,
        vector: bool = False,
        **options: Unpack[CallOptions],
    ) -> T:
        """The x with trans(a) x = b, from one triangle of `a` (..., n, n).

        `b` and x are (..., n, r), or vectors as in solve.
        """
        call = operations.solve_triangular(a, b, upper, trans, unit_diagonal, vector)
        return self._run(call, **options)

    @overload
    def qr(
        self,
        a: Value,
        mode: Literal["reduced", "complete"] = "reduced",
        **options: Unpack[CallOptions],
    ) -> QRResult[T]: ...
    @overload
    def qr(self, a: Value, mode: Literal["r"], **options: Unpack[CallOptions]) -> T: ...
    @overload
    def qr(
        self, a: Value, mode: str = "reduced", *, keep: Keep, **options: Unpack[KeepOptions]
    ) -> Any: ...
    def qr(self, a: Value, mode: str = "reduced", **options: Any) -> Any:
        """a = Q R for `a` (..., m, n).

        "reduced" gives (..., m, k) and (..., k, n), "complete" gives (..., m, m) and (..., m, n),
        and "r" gives R (..., k, n) alone.
        """
        return self._run(operations.qr(a, mode), **options)

    @keepable
    def geqrf(self, a: Value, **options: Unpack[CallOptions]) -> GeqrfResult[T]:
        """LAPACK's compact QR of `a` (..., m, n): `h` (..., m, n) and `tau` (..., k)."""
        return self._run(operations.geqrf(a), **options)

    @keepable
    def orgqr(self, h: Value, tau: Value, **options: Unpack[CallOptions]) -> T:
        """Q (..., m, k), from `h` (..., m, n) and `tau` (..., p) of geqrf, with p <= k."""
        return self._run(operations.orgqr(h, tau), **options)

    @keepable
    def ormqr(
        self,
        h: Value,
        tau: Value,
        c: Value,
        left: bool = True,
        adjoint: bool = False,
        **options: Unpack[CallOptions],
    ) -> T:
        """Q c for `c` (..., m, r), or c Q for (..., r, m). The product has the shape of `c`.

        Q is m x m, from `h` (..., m, n) and `tau` (..., p) of geqrf. `adjoint` takes Qᴴ instead.
        """
        return self._run(operations.ormqr(h, tau, c, left, adjoint), **options)

    @keepable
    def eigh(
        self,
        a: Value,
        UPLO: Uplo = "L",
        *,
        b: Value | None = None,
        **options: Unpack[CallOptions],
    ) -> EighResult[T]:
        """Ascending eigenvalues (..., n), and eigenvectors (..., n, n) as columns.

        `a` (..., n, n) is Hermitian. With a positive definite `b` (..., n, n), solves
        a v = w b v with Vᴴ b V = I. `UPLO` names the triangle that is read of both.
        """
        return self._run(operations.eigh(a, UPLO, b), **options)

    @keepable
    def eigvalsh(
        self,
        a: Value,
        UPLO: Uplo = "L",
        *,
        b: Value | None = None,
        **options: Unpack[CallOptions],
    ) -> T:
        """The eigenvalues (..., n) of eigh alone, for `a` and `b` (..., n, n)."""
        return self._run(operations.eigvalsh(a, UPLO, b), **options)

    @keepable
    def eig(self, a: Value, **options: Unpack[CallOptions]) -> EigResult[T]:
        """Complex eigenvalues (..., n) and unit eigenvectors (..., n, n) of `a` (..., n, n)."""
        return self._run(operations.eig(a), **options)

    @keepable
    def eigvals(self, a: Value, **options: Unpack[CallOptions]) -> T:
        """The eigenvalues (..., n) of `a` (..., n, n), always complex."""
        return self._run(operations.eigvals(a), **options)

    @overload
    def svd(
        self,
        a: Value,
        full_matrices: bool = True,
        compute_uv: Literal[True] = True,
        **options: Unpack[CallOptions],
    ) -> SVDResult[T]: ...
    @overload
    def svd(
        self,
        a: Value,
        full_matrices: bool = True,
        *,
        compute_uv: Literal[False],
        **options: Unpack[CallOptions],
    ) -> T: ...
    @overload
    def svd(
        self, a: Value, full_matrices: bool, compute_uv: bool, **options: Unpack[CallOptions]
    ) -> SVDResult[T] | T: ...
    @overload
    def svd(
        self,
        a: Value,
        full_matrices: bool = True,
        compute_uv: bool = True,
        *,
        keep: Keep,
        **options: Unpack[KeepOptions],
    ) -> Any: ...
    def svd(
        self, a: Value, full_matrices: bool = True, compute_uv: bool = True, **options: Any
    ) -> Any:
        """a = U diag(S) Vh for `a` (..., m, n), with S (..., k) descending.

        U and Vh are square, or (..., m, k) and (..., k, n) without `full_matrices`. Without
        `compute_uv`, the result is S alone.
        """
        return self._run(operations.svd(a, full_matrices, compute_uv), **options)

    @keepable
    def svdvals(self, a: Value, **options: Unpack[CallOptions]) -> T:
        """The singular values (..., k) of `a` (..., m, n), descending."""
        return self._run(operations.svdvals(a), **options)

    @keepable
    def pinv(self, a: Value, rcond: float | None = None, **options: Unpack[CallOptions]) -> T:
        """The pseudoinverse (..., n, m) of `a` (..., m, n).

        Singular values up to `rcond` times the largest count as zero. The default is the dtype's
        machine epsilon times max(m, n), or times 2048 if that is less.
        """
        return self._run(operations.pinv(a, rcond), **options)

    @keepable
    def lstsq(
        self,
        a: Value,
        b: Value,
        rcond: float | None = None,
        *,
        vector: bool = False,
        **options: Unpack[CallOptions],
    ) -> LstsqResult[T]:
        """The x (..., n, r) of least norm that minimizes |b - a x|, for any `a` (..., m, n).

        Also the squared `residuals` (..., r) and the `rank` (...). `b` is (..., m, r), or vectors
        as in solve. `rcond` is as in pinv.
        """
        return self._run(operations.lstsq(a, b, rcond, vector), **options)

    @keepable
    def matmul(
        self,
        a: Value,
        b: Value,
        trans_a: Trans = "N",
        trans_b: Trans = "N",
        c: Value | None = None,
        alpha: complex = 1,
        beta: complex = 1,
        **options: Unpack[CallOptions],
    ) -> T:
        """alpha trans_a(a) trans_b(b) + beta c, which is (..., m, n) like `c`.

        After their transposes, `a` is (..., m, p) and `b` is (..., p, n). As in NumPy, an operand
        with one axis is a vector.
        """
        return self._run(operations.matmul(a, b, trans_a, trans_b, c, alpha, beta), **options)

    @keepable
    def add(self, a: Value, b: Value, alpha: complex = 1, **options: Unpack[CallOptions]) -> T:
        """a + alpha b (...), for `a` and `b` (...): every axis is a batch axis, and broadcasts."""
        return self._run(operations.add(a, b, alpha), **options)

    @keepable
    def sum(self, a: Value, axis: int, **options: Unpack[CallOptions]) -> T:
        """The sum over one axis, in double precision, in the shape of `a` less that axis."""
        return self._run(operations.sum_over(a, axis), **options)
