"""Contenders that need only NumPy and SciPy, some of them faulty on purpose."""

import functools
import os
import time

import numpy as np
import scipy.linalg

from bench.kernels import on_host
from bench.kernels.arrays import NumpyArrays, adjoint
from bench.kernels.contenders import Contender, FunctionCall, UnsupportedError


def _lu_factor(a):
    factors, pivots = zip(*map(scipy.linalg.lu_factor, a), strict=True)
    return np.stack(factors), np.stack(pivots) + 1


def _lstsq(a, b):
    x = np.linalg.pinv(a) @ b
    rank = np.linalg.matrix_rank(a).astype(np.int32)
    return x, (abs(b - a @ x) ** 2).sum(-2), rank


def _each(function, *stacks):
    return tuple(map(np.stack, zip(*map(function, *stacks), strict=True)))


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
    "generalized_eigh": functools.partial(_each, scipy.linalg.eigh),
    "matmul": lambda a, b: (a @ b,),
    "expm": lambda a: (scipy.linalg.expm(a),),
    "solve_with_condition": lambda a, b: (np.linalg.solve(a, b), 1 / np.linalg.cond(a, 1).real),
    **{op: functools.partial(_each, function) for op, function in on_host.FUNCTIONS.items()},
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


class Reference(Contender):
    """Every operation."""

    def __init__(self):
        self.arrays = NumpyArrays()
        self.version = np.__version__
        self.variants = {op: [op] for op in REFERENCE}

    def bind(self, op, variant, inputs):
        return FunctionCall(lambda: REFERENCE[op](*inputs.values()), lambda output: output)


class Slow(Reference):
    """At least 10 ms a call."""

    def bind(self, op, variant, inputs):
        call = super().bind(op, variant, inputs)
        return FunctionCall(lambda: time.sleep(0.01) or call.run(), lambda output: output)


class Fragile(Reference):
    """Dies in every inv, and gives a wrong cholesky."""

    def bind(self, op, variant, inputs):
        if op == "inv":
            os._exit(3)
        return super().bind("inv" if op == "cholesky" else op, variant, inputs)


class Compiling(Solver):
    """Refuses a call that was not announced, like a check that nothing compiles late."""

    growth = 4

    def __init__(self):
        super().__init__()
        self._compiled = set()

    def compile(self, coming):
        self._compiled |= {(row.n, batch) for row, _, batches in coming for batch in batches}

    def solve(self, variant, a, b):
        if (a.shape[-1], len(a)) not in self._compiled:
            raise LookupError("not compiled")
        return super().solve(variant, a, b)


class BrokenCompiler(Solver):
    def compile(self, coming):
        os._exit(4)
