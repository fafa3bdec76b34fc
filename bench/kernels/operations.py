"""The benchmark's grid: for each operation its inputs, its outputs and how they are judged."""

from __future__ import annotations

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field

import numpy as np

from bench.kernels import checks
from bench.kernels.arrays import (
    Array,
    Arrays,
    Tensors,
    adjoint,
    dtype_name,
    identity,
    parts,
    widen,
)

DTYPES = ("float32", "float64", "complex64", "complex128")
ORDERS = (4, 8, 16, 32, 64, 128, 512)

_MATRIX_SEED = 1
_RIGHT_SIDE_SEED = 2


@dataclass(frozen=True)
class Row:
    """One line of the table: an operation on m x n matrices."""

    op: str
    dtype: str
    m: int
    n: int

    @property
    def matrix_bytes(self) -> int:
        return self.m * self.n * np.dtype(self.dtype).itemsize

    @property
    def eps(self) -> float:
        """The unit roundoff, which LAPACK calls eps."""
        return float(np.finfo(self.dtype).eps) / 2


@dataclass(frozen=True)
class Operation:
    inputs: Callable[[Arrays, Row, int], Tensors]
    # Each output's axes after the batch, in the API's order. k is min(m, n).
    outputs: Mapping[str, str]
    check: Callable[..., checks.Ratios]
    # Every ratio must be below it. These are LAPACK's.
    threshold: float = 30
    # Outputs that we return and a peer need not.
    extras: Mapping[str, str] = field(default_factory=dict)
    rectangular: bool = False
    rows_per_column: int = 1
    orders: tuple[int, ...] = ORDERS


@dataclass(frozen=True)
class Verdict:
    """The largest ratio in an answer, and where it is."""

    right: bool
    ratio: float
    where: str


def _general(arrays: Arrays, row: Row, batch: int) -> Tensors:
    return {"a": arrays.normal((batch, row.m, row.n), row.dtype, _MATRIX_SEED)}


def _nonsingular(arrays: Arrays, row: Row, batch: int) -> Tensors:
    """As _general, but shifts the few matrices that are singular to working precision.

    Among millions of single-precision matrices, rounding gives one an exactly zero pivot often
    enough to fail a correct solver.
    """
    xp = arrays.xp
    inputs = _general(arrays, row, batch)
    if row.dtype in ("float32", "complex64"):
        for part in parts(batch):
            a = inputs["a"][part]
            largest = xp.amax(abs(xp.linalg.inv(widen(xp, a))), (-2, -1))
            a[largest * 16 * row.n * row.eps > 1] += identity(xp, row.n, a)
    return inputs


def _positive_definite(arrays: Arrays, row: Row, batch: int) -> Tensors:
    """G G^H / n + I, exactly Hermitian, since peers differ in the triangle that they read."""
    a = _general(arrays, row, batch)["a"]
    for part in parts(batch):
        gram = a[part] @ adjoint(a[part])
        a[part] = (gram + adjoint(gram)) / (2 * row.n) + identity(arrays.xp, row.n, a)
    return {"a": a}


def _factor(arrays: Arrays, row: Row, batch: int) -> Tensors:
    factor = _positive_definite(arrays, row, batch)["a"]
    for part in parts(batch):
        factor[part] = arrays.xp.linalg.cholesky(factor[part])
    return {"factor": factor}


def _with_b(
    matrices: Callable[[Arrays, Row, int], Tensors],
) -> Callable[[Arrays, Row, int], Tensors]:
    def inputs(arrays: Arrays, row: Row, batch: int) -> Tensors:
        b = arrays.normal((batch, row.m, 1), row.dtype, _RIGHT_SIDE_SEED)
        return {**matrices(arrays, row, batch), "b": b}

    return inputs


_EIGENPAIRS = {"eigenvalues": "n", "eigenvectors": "nn"}

OPERATIONS = {
    "solve": Operation(_with_b(_nonsingular), {"x": "n1"}, checks.solve),
    "inv": Operation(_nonsingular, {"inverse": "nn"}, checks.inv),
    "cholesky": Operation(_positive_definite, {"factor": "nn"}, checks.cholesky),
    "cholesky_solve": Operation(_with_b(_factor), {"x": "n1"}, checks.cholesky_solve),
    "lu_factor": Operation(_nonsingular, {"lu": "mn", "pivots": "k"}, checks.lu_factor),
    "qr": Operation(_general, {"q": "mk", "r": "kn"}, checks.qr, rectangular=True),
    "lstsq": Operation(
        _with_b(_general),
        {"x": "n1"},
        checks.lstsq,
        extras={"residuals": "1", "rank": ""},
        rectangular=True,
        rows_per_column=2,
    ),
    "eigh": Operation(_positive_definite, _EIGENPAIRS, checks.eigh, threshold=60),
    "svd": Operation(
        _general, {"u": "mk", "s": "k", "vh": "kn"}, checks.svd, threshold=50, rectangular=True
    ),
    "eig": Operation(_general, _EIGENPAIRS, checks.eig, threshold=20, orders=ORDERS[:-1]),
}


def name_outputs(op: str, outputs: tuple[Array, ...]) -> Tensors:
    """Names outputs that come in the API's order, with or without the extras."""
    operation = OPERATIONS[op]
    extras = operation.extras if len(outputs) > len(operation.outputs) else {}
    return dict(zip([*operation.outputs, *extras], outputs, strict=True))


def judge(arrays: Arrays, row: Row, inputs: Tensors, outputs: Tensors) -> Verdict:
    """Checks every matrix of an answer. NaN is wrong."""
    xp = arrays.xp
    operation = OPERATIONS[row.op]
    batch = len(next(iter(inputs.values())))
    if fault := _fault_in_form(row, batch, outputs):
        return Verdict(False, math.inf, fault)

    worst, where = 0.0, ""
    for part in parts(batch):
        tensors = {name: widen(xp, tensor[part]) for name, tensor in (inputs | outputs).items()}
        for name, ratios in operation.check(xp, row.eps, **tensors).items():
            ratios = xp.where(xp.isnan(ratios), math.inf, ratios)
            index = int(ratios.argmax())
            if (ratio := float(ratios[index])) > worst:
                worst, where = ratio, f"{name}, matrix {part.start + index}"
    return Verdict(worst < operation.threshold, worst, where)


def _fault_in_form(row: Row, batch: int, outputs: Tensors) -> str:
    """Finds an output of the wrong shape or precision, which broadcasting would hide."""
    operation = OPERATIONS[row.op]
    axes = {**operation.outputs, **operation.extras}
    sizes = {"m": row.m, "n": row.n, "k": min(row.m, row.n), "1": 1}
    for name, output in outputs.items():
        expected = (batch, *(sizes[axis] for axis in axes[name]))
        if tuple(output.shape) != expected:
            return f"{name} has the shape {tuple(output.shape)}, not {expected}"
        dtype = np.dtype(dtype_name(output))
        if dtype.kind != "i" and np.finfo(dtype).eps != np.finfo(row.dtype).eps:
            return f"{name} is {dtype}"
    return ""
