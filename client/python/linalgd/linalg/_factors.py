"""The Cholesky and QR factorizations."""

from __future__ import annotations

import warnings
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from linalgd._default import default_client
from linalgd.linalg import _failures
from linalgd.linalg._operands import matrices, narrowed, squares, widened, wrapped
from linalgd.results import Array, QRResult

_MODES = ("reduced", "complete", "r", "raw")
_OLD_MODES = {"f": "reduced", "full": "reduced", "e": "economic", "economic": "economic"}


def cholesky(a: ArrayLike, /, *, upper: bool = False) -> Any:
    """The L of a = L L^H from the lower triangle, or the U of a = U^H U from the upper."""
    stack = squares(a)
    factor = _failures.run(
        default_client().cholesky,
        np.linalg.cholesky,
        widened(stack),
        heading=_failures.NOT_DEFINITE,
        upper=bool(upper),
    )
    return wrapped(narrowed(factor, stack), a)


def qr(a: ArrayLike, mode: str = "reduced") -> Any:
    """Q and R, "reduced" or "complete"; "r" alone; or "raw": LAPACK's h, transposed, and tau."""
    if mode not in _MODES:
        if mode not in _OLD_MODES:
            raise ValueError(f"qr: `mode` is {mode!r}; expected one of {_MODES}")
        warnings.warn(f"qr: NumPy has deprecated the mode {mode!r}", DeprecationWarning, 2)
        mode = _OLD_MODES[mode]
    stack = matrices(a)
    # Alone among NumPy's factorizations, this one converts Python objects.
    wide = stack.astype(np.float64) if stack.dtype == object else widened(stack)

    def finished(output: Array) -> Any:
        return wrapped(narrowed(output, stack), a)

    if mode in ("raw", "economic"):
        h, tau = _failures.run(default_client().geqrf, _geqrf_at_home, wide)
        return (
            (finished(h.swapaxes(-1, -2)), narrowed(tau, stack)) if mode == "raw" else finished(h)
        )
    factors = _failures.run(default_client().qr, np.linalg.qr, wide, mode=mode)
    return finished(factors) if mode == "r" else QRResult(*map(finished, factors))


def _geqrf_at_home(a: Array) -> tuple[Array, Array]:
    h, tau = np.linalg.qr(a, "raw")
    return h.swapaxes(-1, -2), tau
