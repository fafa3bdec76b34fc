"""The blocking client."""

from __future__ import annotations

from typing import TYPE_CHECKING, Literal, TypedDict, overload

from numpy.typing import ArrayLike

from linalgd._blocking import BlockingClient
from linalgd._core import operations
from linalgd.reports import Progress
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

if TYPE_CHECKING:
    from typing_extensions import Unpack

Trans = Literal["N", "T", "C"]
Uplo = Literal["L", "U"]


class CallOptions(TypedDict, total=False):
    """The keywords that every operation takes."""

    timeout: float | None
    """Seconds for the whole call, retries included. The default is the client's."""
    check: bool
    """With False, a failed matrix gives NaN and no LinAlgError. The default is True."""
    progress: Progress | None
    """Is called with (done, total), in matrices, as each part of the batch comes back."""


class Client(BlockingClient):
    """numpy.linalg on a linalgd server. Any number of threads may share one client.

    The last two axes of an operand are a matrix. The axes before them, `...` in the shapes
    below, are the batch, and broadcast as in NumPy; k is min(m, n). A right-hand side `b` is
    (..., n, r); it is one vector if it has one axis, and vectors (..., n) with `vector=True`.

    An operand is anything that NumPy takes for an array, or a CPU tensor of PyTorch or JAX.
    Every operation takes the keywords of CallOptions, and raises LinAlgError if a matrix fails,
    ValueError for a bad argument, and RpcError if the call fails as a whole.
    """

    def solve(
        self, a: ArrayLike, b: ArrayLike, *, vector: bool = False, **options: Unpack[CallOptions]
    ) -> Array:
        """The x (..., n, r) with a x = b, for `a` (..., n, n) and `b` (..., n, r).

        A `b` (n,) is one vector, and with `vector=True` it is vectors (..., n); x is then (..., n).
        """
        return self._run(operations.solve(a, b, vector), **options)

    def inv(self, a: ArrayLike, **options: Unpack[CallOptions]) -> Array:
        """The inverse (..., n, n) of `a` (..., n, n)."""
        return self._run(operations.inv(a), **options)

    def det(self, a: ArrayLike, **options: Unpack[CallOptions]) -> Array:
        """The determinant (...) of `a` (..., n, n). A singular matrix gives 0."""
        return self._run(operations.det(a), **options)

    def slogdet(self, a: ArrayLike, **options: Unpack[CallOptions]) -> SlogdetResult:
        """The determinant's sign and log modulus, both (...). A singular matrix gives 0, -inf."""
        return self._run(operations.slogdet(a), **options)

    def cholesky(self, a: ArrayLike, upper: bool = False, **options: Unpack[CallOptions]) -> Array:
        """The L with a = L Lᴴ, or the U with a = Uᴴ U, from that triangle of `a` (..., n, n)."""
        return self._run(operations.cholesky(a, upper), **options)

    def cholesky_solve(
        self,
        factor: ArrayLike,
        b: ArrayLike,
        upper: bool = False,
        *,
        vector: bool = False,
        **options: Unpack[CallOptions],
    ) -> Array:
        """As solve, for `b` (..., n, r), from the Cholesky `factor` (..., n, n) of a."""
        return self._run(operations.cholesky_solve(factor, b, upper, vector), **options)

    def cholesky_inverse(
        self, factor: ArrayLike, upper: bool = False, **options: Unpack[CallOptions]
    ) -> Array:
        """The whole inverse (..., n, n) of a, from its Cholesky `factor` (..., n, n)."""
        return self._run(operations.cholesky_inverse(factor, upper), **options)

    def lu_factor(
        self, a: ArrayLike, pivot: bool = True, **options: Unpack[CallOptions]
    ) -> LUResult:
        """P a = L U for `a` (..., m, n): both factors in `lu` (..., m, n), and `pivots` (..., k).

        Pivots count from 1, as in LAPACK; SciPy's count from 0. A singular matrix counts as
        failed, but its factors are in the result.
        """
        return self._run(operations.lu_factor(a, pivot), **options)

    def lu_solve(
        self,
        lu: ArrayLike,
        pivots: ArrayLike,
        b: ArrayLike,
        trans: Trans = "N",
        *,
        vector: bool = False,
        **options: Unpack[CallOptions],
    ) -> Array:
        """The x with trans(a) x = b, from `lu` (..., n, n) and `pivots` (..., n) of lu_factor.

        `b` and x are (..., n, r), or vectors as in solve.
        """
        return self._run(operations.lu_solve(lu, pivots, b, trans, vector), **options)

    def solve_triangular(
        self,
        a: ArrayLike,
        b: ArrayLike,
        *,
        upper: bool,
        trans: Trans = "N",
        unit_diagonal: bool = False,
        vector: bool = False,
        **options: Unpack[CallOptions],
    ) -> Array:
        """The x with trans(a) x = b, from one triangle of `a` (..., n, n).

        `b` and x are (..., n, r), or vectors as in solve.
        """
        call = operations.solve_triangular(a, b, upper, trans, unit_diagonal, vector)
        return self._run(call, **options)

    @overload
    def qr(
        self,
        a: ArrayLike,
        mode: Literal["reduced", "complete"] = "reduced",
        **options: Unpack[CallOptions],
    ) -> QRResult: ...
    @overload
    def qr(self, a: ArrayLike, mode: Literal["r"], **options: Unpack[CallOptions]) -> Array: ...
    def qr(
        self, a: ArrayLike, mode: str = "reduced", **options: Unpack[CallOptions]
    ) -> QRResult | Array:
        """a = Q R for `a` (..., m, n).

        "reduced" gives (..., m, k) and (..., k, n), "complete" gives (..., m, m) and (..., m, n),
        and "r" gives R (..., k, n) alone.
        """
        return self._run(operations.qr(a, mode), **options)

    def geqrf(self, a: ArrayLike, **options: Unpack[CallOptions]) -> GeqrfResult:
        """LAPACK's compact QR of `a` (..., m, n): `h` (..., m, n) and `tau` (..., k)."""
        return self._run(operations.geqrf(a), **options)

    def orgqr(self, h: ArrayLike, tau: ArrayLike, **options: Unpack[CallOptions]) -> Array:
        """Q (..., m, k), from `h` (..., m, n) and `tau` (..., p) of geqrf, with p <= k."""
        return self._run(operations.orgqr(h, tau), **options)

    def ormqr(
        self,
        h: ArrayLike,
        tau: ArrayLike,
        c: ArrayLike,
        left: bool = True,
        adjoint: bool = False,
        **options: Unpack[CallOptions],
    ) -> Array:
        """Q c for `c` (..., m, r), or c Q for (..., r, m). The product has the shape of `c`.

        Q is m x m, from `h` (..., m, n) and `tau` (..., p) of geqrf. `adjoint` takes Qᴴ instead.
        """
        return self._run(operations.ormqr(h, tau, c, left, adjoint), **options)

    def eigh(
        self,
        a: ArrayLike,
        UPLO: Uplo = "L",
        *,
        b: ArrayLike | None = None,
        **options: Unpack[CallOptions],
    ) -> EighResult:
        """Ascending eigenvalues (..., n), and eigenvectors (..., n, n) as columns.

        `a` (..., n, n) is Hermitian. With a positive definite `b` (..., n, n), solves
        a v = w b v with Vᴴ b V = I. `UPLO` names the triangle that is read of both.
        """
        return self._run(operations.eigh(a, UPLO, b), **options)

    def eigvalsh(
        self,
        a: ArrayLike,
        UPLO: Uplo = "L",
        *,
        b: ArrayLike | None = None,
        **options: Unpack[CallOptions],
    ) -> Array:
        """The eigenvalues (..., n) of eigh alone, for `a` and `b` (..., n, n)."""
        return self._run(operations.eigvalsh(a, UPLO, b), **options)

    def eig(self, a: ArrayLike, **options: Unpack[CallOptions]) -> EigResult:
        """Complex eigenvalues (..., n) and unit eigenvectors (..., n, n) of `a` (..., n, n)."""
        return self._run(operations.eig(a), **options)

    def eigvals(self, a: ArrayLike, **options: Unpack[CallOptions]) -> Array:
        """The eigenvalues (..., n) of `a` (..., n, n), always complex."""
        return self._run(operations.eigvals(a), **options)

    @overload
    def svd(
        self,
        a: ArrayLike,
        full_matrices: bool = True,
        compute_uv: Literal[True] = True,
        **options: Unpack[CallOptions],
    ) -> SVDResult: ...
    @overload
    def svd(
        self,
        a: ArrayLike,
        full_matrices: bool = True,
        *,
        compute_uv: Literal[False],
        **options: Unpack[CallOptions],
    ) -> Array: ...
    @overload
    def svd(
        self, a: ArrayLike, full_matrices: bool, compute_uv: bool, **options: Unpack[CallOptions]
    ) -> SVDResult | Array: ...
    def svd(
        self,
        a: ArrayLike,
        full_matrices: bool = True,
        compute_uv: bool = True,
        **options: Unpack[CallOptions],
    ) -> SVDResult | Array:
        """a = U diag(S) Vh for `a` (..., m, n), with S (..., k) descending.

        U and Vh are square, or (..., m, k) and (..., k, n) without `full_matrices`. Without
        `compute_uv`, the result is S alone.
        """
        return self._run(operations.svd(a, full_matrices, compute_uv), **options)

    def svdvals(self, a: ArrayLike, **options: Unpack[CallOptions]) -> Array:
        """The singular values (..., k) of `a` (..., m, n), descending."""
        return self._run(operations.svdvals(a), **options)

    def pinv(
        self, a: ArrayLike, rcond: float | None = None, **options: Unpack[CallOptions]
    ) -> Array:
        """The pseudoinverse (..., n, m) of `a` (..., m, n).

        Singular values up to `rcond` times the largest count as zero. The default is max(m, n)
        times the dtype's machine epsilon.
        """
        return self._run(operations.pinv(a, rcond), **options)

    def lstsq(
        self,
        a: ArrayLike,
        b: ArrayLike,
        rcond: float | None = None,
        *,
        vector: bool = False,
        **options: Unpack[CallOptions],
    ) -> LstsqResult:
        """The x (..., n, r) of least norm that minimizes |b - a x|, for any `a` (..., m, n).

        Also the squared `residuals` (..., r) and the `rank` (...). `b` is (..., m, r), or vectors
        as in solve. `rcond` is as in pinv.
        """
        return self._run(operations.lstsq(a, b, rcond, vector), **options)

    def matmul(
        self,
        a: ArrayLike,
        b: ArrayLike,
        trans_a: Trans = "N",
        trans_b: Trans = "N",
        c: ArrayLike | None = None,
        alpha: complex = 1,
        beta: complex = 1,
        **options: Unpack[CallOptions],
    ) -> Array:
        """alpha trans_a(a) trans_b(b) + beta c, which is (..., m, n) like `c`.

        After their transposes, `a` is (..., m, p) and `b` is (..., p, n). As in NumPy, an operand
        with one axis is a vector.
        """
        return self._run(operations.matmul(a, b, trans_a, trans_b, c, alpha, beta), **options)

    def add(
        self, a: ArrayLike, b: ArrayLike, alpha: complex = 1, **options: Unpack[CallOptions]
    ) -> Array:
        """a + alpha b (...), for `a` and `b` (...): every axis is a batch axis, and broadcasts."""
        return self._run(operations.add(a, b, alpha), **options)

    def sum(self, a: ArrayLike, axis: int, **options: Unpack[CallOptions]) -> Array:
        """The sum over one axis, in double precision, in the shape of `a` less that axis."""
        return self._run(operations.sum_over(a, axis), **options)
