"""Contenders that need only NumPy and SciPy, some of them faulty on purpose."""

import os
import time

import numpy as np
import scipy.linalg

from bench.kernels.arrays import NumpyArrays, adjoint
from bench.kernels.contenders import Contender, FunctionCall, UnsupportedError


def _lu_factor(a):
    factors, pivots = zip(*map(scipy.linalg.lu_factor, a), strict=True)
    return np.stack(factors), np.stack(pivots) + 1


def _lstsq(a, b):
    x = np.linalg.pinv(a) @ b
    rank = np.linalg.matrix_rank(a).astype(np.int32)
    return x, (abs(b - a @ x) ** 2).sum(-2), rank


REFERENCE = {
    "solve": lambda a, b: (np.linalg.solve(a, b),),
    "inv": lambda a: (np.linalg.inv(a),),
    "cholesky": lambda a: (np.linalg.cholesky(a),),
    "cholesky_solve": lambda factor, b: (np.linalg.solve(factor @ adjoint(factor), b),),
    "lu_factor": _lu_factor,
    "qr": np.linalg.qr,
    "lstsq": _lstsq,
    "eigh": np.linalg.eigh,
    "svd": lambda a: np.linalg.svd(a, full_matrices=False),
    "eig": np.linalg.eig,
}


class Solver(Contender):
    """Right, unless the variant names a way to fail."""

    def __init__(self, *variants):
        self.arrays = NumpyArrays()
        self.version = str(os.getpid())
        self.variants = {"solve": variants or ("right",)}

    def bind(self, op, variant, inputs):
        return FunctionCall(lambda: self.solve(variant, **inputs), lambda output: output)

    def solve(self, variant, a, b):
        if variant == "unsupported":
            raise UnsupportedError
        if variant == "raises" or (variant == "small batches only" and len(a) > 20):
            raise MemoryError("no room\nfor the workspace")
        if variant == "loses its context":
            self.arrays.synchronize = self._lost
            self._lost()
        if variant == "dies":
            os._exit(3)
        if variant == "hangs":
            time.sleep(60)
        return b if variant == "wrong" else np.linalg.solve(a, b)

    def _lost(self):
        raise RuntimeError("an illegal memory access")
