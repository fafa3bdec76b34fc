"""The named sets of cases, with the project's aims for speed."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from itertools import product

from bench.kernels.cases import Case
from bench.kernels.contenders import GPU_PEERS
from bench.kernels.direct_suite import DIRECT_SUITE
from bench.kernels.operations import DTYPES, OPERATIONS, ORDERS, Row, of_order

PARTS = ("grid", "odd", "few", "large", "shapes", "record", "products")

_REAL = DTYPES[:2]
_LEVEL = 0.95
_ODD_ORDERS = (3, 5, 17, 33, 65, 100)
_FEW_ORDERS, _FEW_BATCHES = (16, 64), (1, 256)
_LARGE_ORDER = 4096

# By order, as in ORDERS.
_SPECTRAL_AIMS = {
    "svd": (50, 50, 12, 4, 800, 240, 75, 30, 10),
    "eigh": (4, 4, 2, 2, 6, 3, 3, 3, 2),
    "eig": (20, 20, 20, 20, 15, 9, 4, 1.5),
}


def _spectral_cell(row: Row) -> Case:
    peers = ("lapack",) if row.op == "eig" else GPU_PEERS
    return Case(row, aim=_SPECTRAL_AIMS[row.op][ORDERS.index(row.n)], peers=peers)


def _shapes(
    aim: float, dtypes: Sequence[str], *shapes: tuple[str, int, int, int]
) -> Iterator[Case]:
    for dtype, (op, batch, m, n) in product(dtypes, shapes):
        yield Case(Row(op, dtype, m, n), batch, part="shapes", aim=aim, peers=GPU_PEERS)


def _suite(
    name: str, ops: Sequence[str], cell: Callable[[Row], Case], shapes: Sequence[Case]
) -> list[Case]:
    """The operation varies fastest, so that neighbours share their inputs."""
    grid = [
        replace(cell(of_order(op, dtype, n)), part="grid")
        for dtype, n, op in product(_REAL, ORDERS, ops)
        if n in OPERATIONS[op].orders
    ]
    level = [
        Case(of_order(op, dtype, n), batch, part=part, aim=_LEVEL, peers=GPU_PEERS)
        for part, dtypes, orders, batches in (
            ("odd", DTYPES, _ODD_ORDERS, (None,)),
            ("few", DTYPES, _FEW_ORDERS, _FEW_BATCHES),
            ("large", _REAL, (_LARGE_ORDER,), (1,)),
        )
        for dtype, n, batch, op in product(dtypes, orders, batches, ops)
    ]
    # The large matrices come last, since they take longest.
    cases = sorted([*grid, *level, *shapes], key=lambda case: case.part == "large")
    return [replace(case, suite=name) for case in cases]


SUITES = {
    "spectral": _suite(
        "spectral",
        list(_SPECTRAL_AIMS),
        _spectral_cell,
        [
            *_shapes(5, _REAL, ("svd", 8716, 3, 2), ("svd", 1000, 60, 3), ("eig", 512, 3, 3)),
            *_shapes(5, ["complex128"], ("generalized_eigh", 216, 36, 36)),
            *_shapes(2, ["complex128"], ("generalized_eigh", 216, 200, 200)),
        ],
    ),
    "direct": DIRECT_SUITE,
}
