"""The benchmark's grid: for each operation its inputs, its outputs and how they are judged."""

from __future__ import annotations

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field

import numpy as np

from bench.kernels import checks
from bench.kernels.arrays import Array, Arrays, Tensors, dtype_name, parts, widen
from bench.kernels.inputs import (
    DEFINITE,
    EXPONENT,
    FACTOR,
    GENERAL,
    INDEFINITE,
    NONSINGULAR,
    RIGHT_SIDE,
    SECOND_DEFINITE,
    SECOND_GENERAL,
    Operand,
)

DTYPES = ("float32", "float64", "complex64", "complex128")
ORDERS = (4, 8, 16, 32, 64, 128, 256, 512, 1024)

# The checks use only products and elementwise calls, which take a batch of any size.
_JUDGED_AT_ONCE = 1 << 18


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

    def shape(self, operand: Operand, batch: int) -> tuple[int, int, int]:
        return batch, self.m, 1 if operand.one_column else self.n


@dataclass(frozen=True)
class Operation:
    # In the API's order.
    operands: Mapping[str, Operand]
    # Each output's axes after the batch, in the API's order. k is min(m, n).
    outputs: Mapping[str, str]
    check: Callable[..., checks.Ratios]
    # Every ratio must be below it. These are LAPACK's.
    threshold: float = 30
    # Outputs that we return and a peer need not.
    extras: Mapping[str, str] = field(default_factory=dict)
    rectangular: bool = False
    rows_per_column: int = 1
    # Those of the grid. An operation with none is timed only by a suite or on request.
    orders: tuple[int, ...] = ORDERS
    # The operation that this one is without its option.
    plain: str = ""


@dataclass(frozen=True)
class Verdict:
    """The largest ratio in an answer, and where it is."""

    right: bool
    ratio: float
    where: str


_EIGENPAIRS = {"eigenvalues": "n", "eigenvectors": "nn"}

OPERATIONS = {
    "solve": Operation({"a": NONSINGULAR, "b": RIGHT_SIDE}, {"x": "n1"}, checks.solve),
    "inv": Operation({"a": NONSINGULAR}, {"inverse": "nn"}, checks.inv),
    "cholesky": Operation({"a": DEFINITE}, {"factor": "nn"}, checks.cholesky),
    "cholesky_solve": Operation(
        {"factor": FACTOR, "b": RIGHT_SIDE}, {"x": "n1"}, checks.cholesky_solve
    ),
    "lu_factor": Operation({"a": NONSINGULAR}, {"lu": "mn", "pivots": "k"}, checks.lu_factor),
    "qr": Operation({"a": GENERAL}, {"q": "mk", "r": "kn"}, checks.qr, rectangular=True),
    "lstsq": Operation(
        {"a": GENERAL, "b": RIGHT_SIDE},
        {"x": "n1"},
        checks.lstsq,
        extras={"residuals": "1", "rank": ""},
        rectangular=True,
        rows_per_column=2,
    ),
    "eigh": Operation({"a": DEFINITE}, _EIGENPAIRS, checks.eigh, threshold=60),
    "svd": Operation(
        {"a": GENERAL},
        {"u": "mk", "s": "k", "vh": "kn"},
        checks.svd,
        threshold=50,
        rectangular=True,
    ),
    "eig": Operation({"a": GENERAL}, _EIGENPAIRS, checks.eig, threshold=20, orders=ORDERS[:-1]),
    "generalized_eigh": Operation(
        {"a": DEFINITE, "b": SECOND_DEFINITE},
        _EIGENPAIRS,
        checks.generalized_eigh,
        threshold=20,
        orders=(),
    ),
    "matmul": Operation(
        {"a": GENERAL, "b": SECOND_GENERAL},
        {"product": "nn"},
        checks.matmul,
        threshold=16,
        orders=(),
    ),
    "expm": Operation({"a": EXPONENT}, {"exponential": "nn"}, checks.expm, orders=()),
    "powh": Operation({"a": DEFINITE}, {"power": "nn"}, checks.powh, threshold=60, orders=()),
    "polar": Operation(
        {"a": GENERAL}, {"u": "mn", "p": "nn"}, checks.polar, threshold=50, orders=()
    ),
    "ldl_factor": Operation(
        {"a": INDEFINITE}, {"ld": "nn", "pivots": "n"}, checks.ldl_factor, orders=()
    ),
    "pivoted_qr": Operation(
        {"a": GENERAL}, {"q": "mk", "r": "kn", "permutation": "n"}, checks.pivoted_qr, orders=()
    ),
    "solve_with_condition": Operation(
        {"a": NONSINGULAR, "b": RIGHT_SIDE},
        {"x": "n1", "rcond": ""},
        checks.solve_with_condition,
        orders=(),
        plain="solve",
    ),
}


def of_order(op: str, dtype: str, n: int) -> Row:
    return Row(op, dtype, OPERATIONS[op].rows_per_column * n, n)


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
    for part in parts(batch, _JUDGED_AT_ONCE):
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
