"""Random test matrices. Every matrix of a batch differs, so that a wrong index shows."""

import numpy as np
import pytest

DTYPES = ("float32", "float64", "complex64", "complex128")

each_dtype = pytest.mark.parametrize("dtype", DTYPES)


def real_of(dtype):
    return np.finfo(dtype).dtype


def complex_of(dtype):
    return np.result_type(dtype, np.complex64)


def widen(a):
    """`a` in double precision."""
    return a.astype(np.result_type(a, np.float64), copy=False)


def adjoint(a):
    return a.swapaxes(-1, -2).conj()


def transposed(a, trans):
    return {"N": a, "T": a.swapaxes(-1, -2), "C": adjoint(a)}[trans]


def triangle(a, upper):
    return np.triu(a) if upper else np.tril(a)


def normal(rng, shape, dtype="float64"):
    """Independent normal entries."""
    parts = 2 if np.dtype(dtype).kind == "c" else 1
    return rng.standard_normal((*shape, parts), real_of(dtype)).view(dtype).reshape(shape)


def hermitian(rng, shape, dtype="float64"):
    g = normal(rng, shape, dtype)
    return g + adjoint(g)


def positive_definite(rng, shape, dtype="float64"):
    """G Gᴴ + I, exactly Hermitian."""
    g = normal(rng, shape, dtype)
    product = g @ adjoint(g)
    return (product + adjoint(product)) / 2 + np.eye(shape[-1], dtype=dtype)


def conditioned(rng, shape, dtype="float64", rank=None):
    """Dense matrices with `rank` singular values in [1/2, 2] and the others zero."""
    *batch, m, n = shape
    k = min(m, n) if rank is None else rank
    u, v = (np.linalg.qr(widen(normal(rng, (*batch, rows, k), dtype)))[0] for rows in (m, n))
    return ((u * 2 ** rng.uniform(-1, 1, (*batch, 1, k))) @ adjoint(v)).astype(dtype)


def whole_numbers(rng, shape):
    """In float64, where their sums and products are exact."""
    return rng.integers(-99, 99, shape).astype(np.float64)
