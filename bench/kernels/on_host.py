"""SciPy's way to some results, for one matrix."""

from __future__ import annotations

import functools
from collections.abc import Callable

import scipy.linalg

from bench.kernels.arrays import Array, adjoint


def _inverse_root(a: Array) -> tuple[Array]:
    values, vectors = scipy.linalg.eigh(a, driver="evd", check_finite=False)
    return ((vectors * values**-0.5) @ adjoint(vectors),)


def _ldl_factor(a: Array) -> tuple[Array, Array]:
    factor = scipy.linalg.get_lapack_funcs("hetrf" if a.dtype.kind == "c" else "sytrf", (a,))
    ld, pivots, _ = factor(a, lower=True, lwork=64 * len(a))
    return ld, pivots


FUNCTIONS: dict[str, Callable[[Array], tuple[Array, ...]]] = {
    "powh": _inverse_root,
    "polar": scipy.linalg.polar,
    "ldl_factor": _ldl_factor,
    "pivoted_qr": functools.partial(
        scipy.linalg.qr, mode="economic", pivoting=True, check_finite=False
    ),
}
