"""The keywords of all operations, and the methods whose result's type depends on an option."""

from __future__ import annotations

import abc
from typing import TYPE_CHECKING, Any, Generic, Literal, TypedDict, TypeVar, overload

from linalgd._program import operations
from linalgd._program.arguments import flag
from linalgd._program.arrays import Value
from linalgd._program.call import Call, Keep
from linalgd._program.out import Out
from linalgd.reports import Progress
from linalgd.results import QRResult, SVDResult

if TYPE_CHECKING:
    from typing_extensions import Unpack

T = TypeVar("T")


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
    out: Out
    """An array to write the result into, such as a memory map. For several outputs it is a tuple,
    with None for any that is to be a new array. Shapes and dtypes must be the result's own."""


class KeepOptions(CallOptions, total=False):
    ttl: float | None
    """Seconds that kept outputs last without being used. The default is the server's."""


class OverloadedOperations(abc.ABC, Generic[T]):
    """Each output is a T."""

    @abc.abstractmethod
    def _run(self, call: Call[Any], /, *args: Any, **options: Any) -> Any: ...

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
        if not flag("compute_uv", compute_uv):
            return self._run(operations.svdvals(a), **options)
        return self._run(operations.svd(a, full_matrices), **options)
