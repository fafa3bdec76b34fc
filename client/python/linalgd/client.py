"""The blocking client."""

from __future__ import annotations

import functools
import threading
from collections.abc import Callable, Iterable
from typing import TYPE_CHECKING, Any

from numpy.typing import ArrayLike

from linalgd import handle
from linalgd._base import BaseClient
from linalgd._methods import Operations
from linalgd._options import CallOptions
from linalgd._program import irregular
from linalgd._program.assembly import Assembly
from linalgd._program.call import Call
from linalgd._program.mixed import Mixed
from linalgd._program.program import Bindings, Program
from linalgd._program.recording import one_step
from linalgd.handle import Handle
from linalgd.pipeline import Pipeline
from linalgd.reports import CallReport, Progress, ServerInfo, Status
from linalgd.results import Array

if TYPE_CHECKING:
    from typing_extensions import Self

__all__ = ["CallOptions", "Client"]


class _PerThread(threading.local):
    last_call: Callable[[], CallReport] | None = None


class Client(BaseClient, Operations[Array]):
    """numpy.linalg on a linalgd server. Any number of threads may share one client.

    The last two axes of an operand are a matrix. The axes before them, `...` in the shapes
    below, are the batch, and broadcast as in NumPy; k is min(m, n). A right-hand side `b` is
    (..., n, r); it is one vector if it has one axis, and vectors (..., n) with `vector=True`.

    An operand is anything that NumPy takes for an array, a tensor of PyTorch, CuPy or JAX, or a
    Handle. If one is on a GPU, the results are that library's arrays on that GPU.

    With `keep=True`, or a list of their names, outputs stay on the server and come as handles,
    which last `ttl=` seconds unused. With `on_device=True` they need have no copy on the host.
    Every operation also takes the keywords of CallOptions. It raises LinAlgError if a matrix fails,
    ValueError for a bad argument, and RpcError if the call fails as a whole.
    """

    # Ends the server of a client from serve(). A pickle does not have it.
    _after_close: Callable[[], None] | None = None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        self.close()

    def close(self) -> None:
        """Releases its handles and hangs up. Calls of other threads fail with CANCELLED."""
        try:
            self._close()
        finally:
            if self._after_close:
                self._after_close()

    @property
    def last_call(self) -> CallReport | None:
        """How this thread's last operation was served, or None if it was sent and not answered."""
        report = self._per_thread.last_call
        return None if report is None else report()

    def status(self, *, timeout: float | None = None) -> Status:
        """The workers of one replica: the first that can be reached, healthy or not."""
        return self._status(self._scope(timeout))

    def server_info(self, *, timeout: float | None = None) -> ServerInfo:
        """The version, limits and operations of the same replica as status()."""
        return self._server_info(self._scope(timeout))

    def upload(
        self,
        a: ArrayLike,
        ttl: float | None = None,
        *,
        on_device: bool = False,
        timeout: float | None = None,
    ) -> Handle:
        """Puts `a` on the server, where it lasts until it has gone unused for `ttl` seconds.

        int32 stays int32. Other integers become float64, and still serve as pivots. float16 and
        bfloat16 stay as they are, or become float32 on a server that lacks them. With
        `on_device`, it need have no copy on the host.
        """
        kept: Handle = self._run(
            irregular.upload(a), keep=True, ttl=ttl, on_device=on_device, timeout=timeout
        )
        return kept

    def download(
        self, h: Handle, *, timeout: float | None = None, out: Array | None = None
    ) -> Array:
        """The elements of `h`, which stays on the server. `out` is as in CallOptions."""
        call = irregular.download(handle.checked("download", h))
        elements: Array = self._run(call, timeout=timeout, out=out)
        return elements

    def release(self, h: Handle, *, timeout: float | None = None) -> None:
        """Frees the tensor of `h` and of its views. To release it again does nothing."""
        self._link.store.release(handle.checked("release", h), self._scope(timeout))

    def pipeline(
        self,
        *,
        timeout: float | None = None,
        check: bool = True,
        ttl: float | None = None,
        verify: bool = False,
        copy: bool = True,
        on_device: bool = False,
    ) -> Pipeline:
        """Collects the operations of its block, and runs them as one call when that ends.

        `timeout` starts then. `check` is the default of its steps. `ttl` and `on_device` are for
        all they keep. `verify` is as in CallOptions, for all steps. With `copy=False`, arrays are
        read when the block ends, so they must not change until then.
        """
        send = functools.partial(self._run_program, timeout=timeout)
        return Pipeline(send, check, ttl, verify, copy, on_device)

    def map(
        self,
        op: str,
        /,
        *lists: Iterable[ArrayLike],
        timeout: float | None = None,
        check: bool = True,
        verify: bool = False,
        **options: Any,
    ) -> list[Any]:
        """Runs the operation named `op` on matrices of mixed sizes, and returns a list of results.

        There is one list for each operand, and all are equally long. `options` are the operation's
        own, and hold for every item. A LinAlgError counts its matrices as the lists do.
        """
        mixed = Mixed(op, lists, options)
        self._per_thread.last_call = None
        scope = self._scope(timeout)
        self._perform_mixed(mixed, verify, scope)
        self._per_thread.last_call = mixed.report(scope.retries, scope.elapsed())
        return mixed.result(check)

    def _set_up(self) -> None:
        self._per_thread = _PerThread()

    def _run(
        self,
        call: Call[Any],
        /,
        *,
        timeout: float | None = None,
        check: bool = True,
        progress: Progress | None = None,
        **options: Any,
    ) -> Any:
        program, bindings = one_step(call, **options)
        return self._run_program(program, bindings, timeout, progress).result(call, check)

    def _run_program(
        self,
        program: Program,
        bindings: Bindings,
        timeout: float | None,
        progress: Progress | None = None,
    ) -> Assembly:
        self._per_thread.last_call = None
        scope = self._scope(timeout)
        assembly = self._perform(program, bindings, progress, scope)
        self._per_thread.last_call = assembly.report(scope.retries, scope.elapsed())
        return assembly
