"""The suite of LU, Cholesky, QR and least squares, with its aims."""

from __future__ import annotations

from collections.abc import Iterator

from bench.kernels import released
from bench.kernels.cases import LEVEL, REAL, Case, Mean, rows
from bench.kernels.contenders import GPU_PEERS
from bench.kernels.operations import DTYPES, ORDERS, Row, of_order

_GRID_OPS = ("solve", "inv", "cholesky", "cholesky_solve", "lu_factor", "qr", "lstsq")
_FACTORING_OPS = tuple(op for op in _GRID_OPS if op != "cholesky_solve")

# Nanoseconds, in place of the limits that follow from the release.
_LIMITS = {of_order("cholesky", "float64", 32): 6.5, of_order("cholesky", "float64", 64): 36}
# The milliseconds for lu_factor of 1024 matrices of order 512 in PyTorch's pull request 190329.
_RECORD = {"float32": 15.2, "float64": 27.0}


def _grid_cell(row: Row) -> Case:
    aim = mean = None
    if row.n <= 32 and row.op in ("qr", "lstsq"):
        mean = Mean("QR and least squares, orders 4 to 32", 8)
    elif row.n <= 32:
        mean = Mean("LU and Cholesky, orders 4 to 32", 6)
    elif row.op in _FACTORING_OPS:
        aim = 2.5
        mean = Mean("Orders 64 to 1024, beside release 54bda8d", 2.3, of_release=True)
    limit = _LIMITS.get(row, released.limit(row))
    return Case(row, None, "direct", "grid", aim, GPU_PEERS, mean, limit)


def _record_cell(dtype: str) -> Case:
    row, batch = of_order("lu_factor", dtype, 512), 1024
    limit = _RECORD[dtype] * 1e6 / batch / 2
    return Case(row, batch, "direct", "record", peers=("torch",), limit=limit)


def _part(name: str, aim: float, of_part: Iterator[Row], batch: int | None = None) -> list[Case]:
    return [Case(row, batch, "direct", name, aim, GPU_PEERS) for row in of_part]


DIRECT_SUITE = [
    *map(_grid_cell, rows(REAL, ORDERS, _GRID_OPS)),
    *map(_record_cell, REAL),
    *_part("products", LEVEL, rows(REAL, (4, 8, 16, 32, 64), ["matmul"])),
    *_part("odd", 1.5, rows(DTYPES, (17, 33, 65, 100, 129, 300), _FACTORING_OPS)),
    *_part("large", LEVEL, rows(REAL, [4096], ["cholesky_solve"]), batch=1),
    *_part("large", LEVEL, rows(REAL, [2048], _FACTORING_OPS)),
]
