"""PyTorch. The `_ex` forms leave `info` on the device and so skip a wait for it."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import torch
from torch import linalg

from bench.kernels.arrays import Array, Tensors, TorchArrays
from bench.kernels.contenders import Call, Contender, FunctionCall


def _two_triangular_solves(factor: Array, b: Array) -> Array:
    half = linalg.solve_triangular(factor, b, upper=False)
    return linalg.solve_triangular(factor.mH, half, upper=True)


def _generalized_eigh(a: Array, b: Array) -> tuple[Array, Array]:
    factor = linalg.cholesky_ex(b)[0]
    half = linalg.solve_triangular(factor, a, upper=False)
    values, vectors = linalg.eigh(linalg.solve_triangular(factor, half.mH, upper=False))
    return values, linalg.solve_triangular(factor.mH, vectors, upper=True)


def _inverse_root(a: Array) -> Array:
    values, vectors = linalg.eigh(a)
    return (vectors * values[:, None, :] ** -0.5) @ vectors.mH


def _polar(a: Array) -> tuple[Array, Array]:
    u, s, vh = linalg.svd(a, full_matrices=False)
    return u @ vh, (vh.mH * s[:, None, :]) @ vh


_FUNCTIONS: dict[str, dict[str, Callable[..., Any]]] = {
    "solve": {"solve_ex": lambda a, b: linalg.solve_ex(a, b)[0]},
    "inv": {"inv_ex": lambda a: linalg.inv_ex(a)[0]},
    "cholesky": {"cholesky_ex": lambda a: linalg.cholesky_ex(a)[0]},
    "cholesky_solve": {
        "cholesky_solve": lambda factor, b: torch.cholesky_solve(b, factor),
        "solve_triangular twice": _two_triangular_solves,
    },
    "lu_factor": {"lu_factor_ex": lambda a: linalg.lu_factor_ex(a)[:2]},
    "qr": {"qr": linalg.qr},
    "lstsq": {"lstsq": lambda a, b: linalg.lstsq(a, b, driver="gels")[0]},
    "eigh": {"eigh": linalg.eigh},
    "svd": {"svd": lambda a: linalg.svd(a, full_matrices=False)},
    "eig": {"eig": linalg.eig},
    "generalized_eigh": {"cholesky, solve_triangular and eigh": _generalized_eigh},
    "matmul": {"matmul": torch.matmul},
    "expm": {"matrix_exp": linalg.matrix_exp},
    "powh": {"eigh": _inverse_root},
    "polar": {"svd": _polar},
    "ldl_factor": {
        "ldl_factor_ex": lambda a: linalg.ldl_factor_ex(a, hermitian=a.is_complex())[:2]
    },
}


class PyTorch(Contender):
    def __init__(self) -> None:
        self.arrays = TorchArrays()
        self.version = str(torch.__version__)
        self.variants = {op: list(functions) for op, functions in _FUNCTIONS.items()}

    def bind(self, op: str, variant: str, inputs: Tensors) -> Call:
        function = _FUNCTIONS[op][variant]
        operands = tuple(inputs.values())

        def run() -> Any:
            result = function(*operands)
            self.arrays.synchronize()
            return result

        return FunctionCall(run, lambda output: output)
