"""The least time that one matrix can take."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal

import numpy as np

from bench.kernels.arrays import is_complex
from bench.kernels.machine import Machine
from bench.kernels.operations import Row

# Real operations, from the longer and the shorter side, after LAPACK Working Note 41. Of methods
# that iterate, only the reduction and the product of its reflectors with the vectors are counted.
_FLOPS: dict[str, Callable[[int, int], float]] = {
    "solve": lambda m, n: 2 * n**3 / 3 + 2 * n**2,
    "inv": lambda m, n: 2 * n**3,
    "cholesky": lambda m, n: n**3 / 3,
    "cholesky_solve": lambda m, n: 2 * n**2,
    "lu_factor": lambda m, n: 2 * n**3 / 3,
    "qr": lambda m, n: 4 * m * n**2 - 4 * n**3 / 3,
    "lstsq": lambda m, n: 2 * m * n**2 - 2 * n**3 / 3 + 4 * m * n - n**2,
    "matmul": lambda m, n: 2 * n**3,
    "eigh": lambda m, n: 10 * n**3 / 3,
    "svd": lambda m, n: 8 * m * n**2 - 4 * n**3 / 3,
    "eig": lambda m, n: 16 * n**3 / 3,
}


@dataclass(frozen=True, order=True)
class Floor:
    nanoseconds: float
    bound: Literal["memory", "arithmetic"]


def floor(row: Row, bytes_per_matrix: int, machine: Machine) -> Floor:
    """The higher of the times for the bytes at a copy's speed and the flops at a product's."""
    memory = Floor(bytes_per_matrix / machine.bytes_per_second * 1e9, "memory")
    if row.op not in _FLOPS:
        return memory
    flops = _FLOPS[row.op](max(row.m, row.n), min(row.m, row.n))
    flops *= 4 if is_complex(row.dtype) else 1
    speed = machine.flops_per_second[np.finfo(row.dtype).dtype.name]
    return max(memory, Floor(flops / speed * 1e9, "arithmetic"))
