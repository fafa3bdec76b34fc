"""Copies of a pipeline's arrays, as they were when each step was added."""

from __future__ import annotations

from collections.abc import Hashable
from dataclasses import dataclass

import numpy as np

from linalgd._core import wire
from linalgd._core.call import Operand


@dataclass(eq=False, slots=True)
class Snapshot:
    """Elements as they travel, and the number of operands that have them."""

    data: bytes
    uses: int = 0

    def in_place_of(self, operand: Operand) -> Operand:
        array = np.ndarray(operand.array.shape, operand.dtype, self.data)
        return Operand(operand.name, array, operand.dtype, operand.batch_rank)


class Snapshots:
    def __init__(self) -> None:
        self._latest: dict[Hashable, Snapshot] = {}
        self._repeated: list[Snapshot] = []

    def take(self, operand: Operand) -> Snapshot:
        """The same one as before, if this memory was taken last with the same bytes."""
        data, place = wire.join([operand], operand.wire_bytes), _place(operand)
        snapshot = self._latest.get(place)
        if snapshot is None or snapshot.data != data:
            snapshot = self._latest[place] = Snapshot(data)
        snapshot.uses += 1
        if snapshot.uses == 2:
            self._repeated.append(snapshot)
        return snapshot

    def worth_sharing(self, most: int) -> set[Snapshot]:
        """Of those that several operands have, the ones that save the most bytes."""
        ranked = sorted(self._repeated, key=lambda each: -len(each.data) * (each.uses - 1))
        return set(ranked[: max(most, 0)])


def _place(operand: Operand) -> Hashable:
    """Picks the one snapshot to compare with, so that no array has to be hashed."""
    array = operand.array
    layout = array.size if array.flags.c_contiguous else (array.shape, array.strides)
    return array.ctypes.data, layout, array.dtype, operand.dtype
