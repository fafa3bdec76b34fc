"""The suite of matrix functions, LDL, pivoted QR and condition estimates, with its aims."""

from __future__ import annotations

from bench.kernels.cases import LEVEL, REAL, Case, rows
from bench.kernels.contenders import PEERS, PLAIN
from bench.kernels.operations import Row

_OPS = ("expm", "powh", "polar", "pivoted_qr", "ldl_factor", "solve_with_condition")
# What an estimate may add to the time of `solve`, from order 32.
_ESTIMATE_SHARE = 0.6


def _cell(row: Row) -> Case:
    aim: float | None = 2
    peers: tuple[str, ...] = PEERS
    if row.op == "expm":
        aim, peers = 2 if row.n <= 32 else LEVEL, ("torch", "jax")
    elif row.op == "solve_with_condition":
        aim, peers = 1 / (1 + _ESTIMATE_SHARE) if row.n >= 32 else None, (PLAIN,)
    return Case(row, None, "derived", "functions", aim, peers)


DERIVED_SUITE = list(map(_cell, rows(REAL, (8, 32, 128, 512), _OPS)))
