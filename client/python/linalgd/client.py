"""The blocking client."""

from __future__ import annotations

import functools

from numpy.typing import ArrayLike

from linalgd import handle
from linalgd._blocking import BlockingClient
from linalgd._core import operations
from linalgd._methods import CallOptions, Operations
from linalgd.handle import Handle
from linalgd.pipeline import Pipeline
from linalgd.results import Array

__all__ = ["CallOptions", "Client"]


class Client(BlockingClient, Operations[Array]):
    """numpy.linalg on a linalgd server. Any number of threads may share one client.

    The last two axes of an operand are a matrix. The axes before them, `...` in the shapes
    below, are the batch, and broadcast as in NumPy; k is min(m, n). A right-hand side `b` is
    (..., n, r); it is one vector if it has one axis, and vectors (..., n) with `vector=True`.

    An operand is anything that NumPy takes for an array, a CPU tensor of PyTorch or JAX, or a
    Handle. With `keep=True`, or a list of their names, outputs stay on the server and come as
    handles, which last `ttl=` seconds unused. Every operation also takes the keywords of
    CallOptions. It raises LinAlgError if a matrix fails, ValueError for a bad argument, and
    RpcError if the call fails as a whole.
    """

    def upload(
        self, a: ArrayLike, ttl: float | None = None, *, timeout: float | None = None
    ) -> Handle:
        """Puts `a` on the server, where it lasts until it has gone unused for `ttl` seconds.

        int32 stays int32. Other integers become float64, and still serve as pivots.
        """
        kept: Handle = self._run(operations.upload(a), keep=True, ttl=ttl, timeout=timeout)
        return kept

    def download(self, h: Handle, *, timeout: float | None = None) -> Array:
        """The elements of `h`, which stays on the server."""
        call = operations.download(handle.checked("download", h))
        elements: Array = self._run(call, timeout=timeout)
        return elements

    def release(self, h: Handle, *, timeout: float | None = None) -> None:
        """Frees the tensor of `h` and of its views. To release it again does nothing."""
        self._link.keeper.release(handle.checked("release", h), self._scope(timeout))

    def pipeline(
        self,
        *,
        timeout: float | None = None,
        check: bool = True,
        ttl: float | None = None,
        verify: bool = False,
    ) -> Pipeline:
        """Collects the operations of its block, and runs them as one call when that ends.

        `timeout` starts then. `check` is the default of its steps, and `ttl` is for all they keep.
        `verify` is as in CallOptions, for all steps.
        """
        return Pipeline(functools.partial(self._run_whole, timeout=timeout), check, ttl, verify)
