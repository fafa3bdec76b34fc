"""The suite of eigenvalues and singular values, with its aims."""

from __future__ import annotations

from bench.kernels import released
from bench.kernels.cases import LEVEL, REAL, Case, rows
from bench.kernels.contenders import GPU_PEERS
from bench.kernels.operations import DTYPES, OPERATIONS, ORDERS, Row

_STAGED_OPS = ("svd", "eigh")
_STAGED_ORDERS = ORDERS[ORDERS.index(64) :]

# Multiples of the fastest peer, by order as in ORDERS.
_AIMS = {
    "svd": (50, 50, 12, 4, None, None, None, None, None),
    "eigh": (4, 4, 2, 2, 6, 3, 3, 3, 2),
    "eig": (20, 20, 20, 20, 15, 9, 4, 1.5),
}
# The peers loop over larger matrices, so there `svd` aims at a multiple of the release's speed.
_SVD_GAINS = {64: 1.5, 128: 2, 256: 4, 512: 4, 1024: 6}


def _grid_cell(row: Row) -> Case:
    limit = released.limit(row)
    if row.op == "svd" and row.n in _SVD_GAINS:
        limit = released.nanoseconds(row) / _SVD_GAINS[row.n]
    peers = ("lapack",) if row.op == "eig" else GPU_PEERS
    aim = _AIMS[row.op][ORDERS.index(row.n)]
    return Case(row, None, "spectral", "grid", aim, peers, limit=limit)


def _cell(part: str, row: Row, batch: int | None = None, aim: float = LEVEL) -> Case:
    return Case(row, batch, "spectral", part, aim, GPU_PEERS)


SPECTRAL_SUITE = [
    *(
        _grid_cell(row)
        for row in rows(REAL, ORDERS, list(_AIMS))
        if row.n in OPERATIONS[row.op].orders
    ),
    *(
        Case(row, None, "spectral", "beside", peers=())
        for row in (
            *rows(REAL, (96, 129, 200, 300, 700), _STAGED_OPS),
            *rows(DTYPES[2:], _STAGED_ORDERS, _STAGED_OPS),
        )
    ),
    _cell("shapes", Row("generalized_eigh", "complex128", 200, 200), 216, aim=2),
    _cell("shapes", Row("generalized_eigh", "complex128", 36, 36), 216, aim=5),
    *(
        _cell("shapes", Row(op, dtype, m, n), batch, aim=5)
        for dtype in REAL
        for op, batch, m, n in (("svd", 8716, 3, 2), ("svd", 1000, 60, 3), ("eig", 512, 3, 3))
    ),
    *(
        _cell("few", row, batch)
        for row in rows(REAL, _STAGED_ORDERS, _STAGED_OPS)
        for batch in (1, 8)
    ),
    *(_cell("large", row) for row in rows(REAL, [2048], _STAGED_OPS)),
]
