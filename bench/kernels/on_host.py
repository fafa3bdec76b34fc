"""SciPy's way to the results that it has for one matrix at a time, for a whole stack."""

from __future__ import annotations

import functools
from collections.abc import Callable

import numpy as np
import scipy.linalg

from bench.kernels.arrays import Array, adjoint


def _inverse_root(a: Array) -> tuple[Array]:
    values, vectors = scipy.linalg.eigh(a, driver="evd", check_finite=False)
    return ((vectors * values**-0.5) @ adjoint(vectors),)


def _ldl_factor(a: Array) -> tuple[Array, Array]:
    factor = scipy.linalg.get_lapack_funcs("hetrf" if a.dtype.kind == "c" else "sytrf", (a,))
    ld, pivots, _ = factor(a, lower=True, lwork=64 * len(a))
    return ld, pivots


def _each(function: Callable[[Array], tuple[Array, ...]], a: Array) -> tuple[Array, ...]:
    return tuple(map(np.stack, zip(*map(function, a), strict=True)))


FUNCTIONS = {
    "powh": functools.partial(_each, _inverse_root),
    "polar": functools.partial(_each, scipy.linalg.polar),
    "ldl_factor": functools.partial(_each, _ldl_factor),
    "pivoted_qr": functools.partial(
        _each,
        functools.partial(scipy.linalg.qr, mode="economic", pivoting=True, check_finite=False),
    ),
}
