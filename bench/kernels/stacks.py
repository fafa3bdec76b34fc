"""Makes a row's operands, and keeps them for the next operation on that type and order."""

from __future__ import annotations

from bench.kernels.arrays import Array, Arrays, Tensors
from bench.kernels.inputs import Operand
from bench.kernels.operations import OPERATIONS, Row


class Stacks:
    def __init__(self, arrays: Arrays) -> None:
        self._arrays = arrays
        self._kept_for = ("", 0)
        self._kept: dict[tuple[Operand, int, int], Array] = {}

    def first(self, row: Row, batch: int, stack: int) -> Tensors:
        """The first `batch` of `stack` problems, which the caller must not change."""
        if self._kept_for != (row.dtype, row.n):
            self._kept_for, self._kept = (row.dtype, row.n), {}
        operands = OPERATIONS[row.op].operands
        return {name: self._first(kind, row, batch, stack) for name, kind in operands.items()}

    def _first(self, operand: Operand, row: Row, batch: int, stack: int) -> Array:
        key = (operand, row.m, stack)
        if key not in self._kept or len(self._kept[key]) < batch:
            # PyTorch's numbers depend on how many are drawn, and every contender must get the
            # same. Drawing takes a GPU microseconds; finishing is what costs.
            drawn = self._arrays.normal(row.shape(operand, stack), row.dtype, operand.seed)
            if operand.steps:
                drawn = self._arrays.copy(drawn[:batch])
                operand.finish(self._arrays.xp, drawn)
            self._kept[key] = drawn
        return self._kept[key][:batch]
