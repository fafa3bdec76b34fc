"""The functions of numpy.linalg, with NumPy's signatures, results and exceptions.

They take and return NumPy arrays, and run on the default client, which linalgd.set_default chooses.
"""

from numpy.linalg import LinAlgError

from linalgd.linalg._at_home import (
    cross,
    diagonal,
    matrix_transpose,
    outer,
    trace,
    vecdot,
    vector_norm,
)
from linalgd.linalg._eigen import eig, eigh, eigvals, eigvalsh
from linalgd.linalg._factors import cholesky, qr
from linalgd.linalg._norms import cond, matrix_norm, norm
from linalgd.linalg._products import matmul, matrix_power, multi_dot, tensordot
from linalgd.linalg._singular import matrix_rank, pinv, svd, svdvals
from linalgd.linalg._systems import det, inv, lstsq, slogdet, solve, tensorinv, tensorsolve

__all__ = [
    "LinAlgError",
    "cholesky",
    "cond",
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
    "multi_dot",
    "norm",
    "outer",
    "pinv",
    "qr",
    "slogdet",
    "solve",
    "svd",
    "svdvals",
    "tensordot",
    "tensorinv",
    "tensorsolve",
    "trace",
    "vecdot",
    "vector_norm",
]
