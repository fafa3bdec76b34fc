"""The standard's `linalg` extension, and a few solvers more."""

from linalgd.array_api._factorizations import (
    cholesky,
    det,
    eig,
    eigh,
    eigvals,
    eigvalsh,
    inv,
    matrix_power,
    matrix_rank,
    pinv,
    qr,
    slogdet,
    svd,
    svdvals,
)
from linalgd.array_api._manipulation import matrix_transpose
from linalgd.array_api._norms import diagonal, matrix_norm, trace, vector_norm
from linalgd.array_api._products import cross, matmul, outer, tensordot, vecdot
from linalgd.array_api._solvers import cholesky_solve, lstsq, solve, solve_triangular

__all__ = [
    "cholesky",
    "cholesky_solve",
    "cross",
    "det",
    "diagonal",
    "eig",
    "eigh",
    "eigvals",
    "eigvalsh",
    "inv",
    "lstsq",
    "matmul",
    "matrix_norm",
    "matrix_power",
    "matrix_rank",
    "matrix_transpose",
    "outer",
    "pinv",
    "qr",
    "slogdet",
    "solve",
    "solve_triangular",
    "svd",
    "svdvals",
    "tensordot",
    "trace",
    "vecdot",
    "vector_norm",
]
