"""The standard's `linalg` extension, and a few solvers more."""

from linalgd.array_api._factorizations import cholesky, det, slogdet, inv, eigh, eigvalsh, eig, eigvals, qr, svd, svdvals, matrix_rank, pinv, matrix_power
from linalgd.array_api._manipulation import matrix_transpose
from linalgd.array_api._norms import diagonal, trace, vector_norm, matrix_norm
from linalgd.array_api._products import matmul, tensordot, vecdot, cross, outer
from linalgd.array_api._solvers import solve, solve_triangular, cholesky_solve, lstsq

__all__ = ['cholesky', 'cholesky_solve', 'cross', 'det', 'diagonal', 'eig', 'eigh', 'eigvals', 'eigvalsh', 'inv', 'lstsq', 'matmul', 'matrix_norm', 'matrix_power', 'matrix_rank', 'matrix_transpose', 'outer', 'pinv', 'qr', 'slogdet', 'solve', 'solve_triangular', 'svd', 'svdvals', 'tensordot', 'trace', 'vecdot', 'vector_norm']
