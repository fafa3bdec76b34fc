"""Gives the caller a call's outputs as arrays of its own library, on its GPU."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

import numpy as np

from linalgd._cuda.driver import Copy
from linalgd._cuda.memory import DeviceArray
from linalgd._cuda.operand import Origin
from linalgd._cuda.pool import DevicePool, Loan
from linalgd._program.program import OutputName, Parameter
from linalgd.results import Array

# The server pads each output to this, which suits every library.
_ALIGNMENT = 256
# Smaller results would waste most of their buffer, and cost little to copy.
_LEAST_LENT_BYTES = 1 << 20


def lay_out(sizes: Mapping[Any, int]) -> tuple[dict[Any, int], int]:
    """The offset of each, and the size of all."""
    offsets, end = {}, 0
    for name, size in sizes.items():
        offsets[name] = end
        end += -(-size // _ALIGNMENT) * _ALIGNMENT
    return offsets, end


class Results:
    """A buffer from the pool for a call's outputs, which is the caller's to return until take()."""

    def __init__(
        self, origin: Origin, pool: DevicePool, tensors: Mapping[OutputName, Parameter]
    ) -> None:
        self._origin, self._pool, self._tensors = origin, pool, tensors
        sizes = {name: each.nbytes for name, each in tensors.items()}
        self.offsets, size = lay_out(sizes)
        self.buffer = pool.take(origin.gpu, size, origin.library.free_cache)
        self._is_large = sum(sizes.values()) >= _LEAST_LENT_BYTES
        self._loan = Loan(self.buffer)
        self._arrays: dict[OutputName, Any] = {}

    def prepare(self) -> None:
        """Does what it can of take() while the elements are still being written."""
        if self._origin.library.adopts_unread:
            self._arrays = self._adopt()

    def take(self) -> dict[OutputName, Any]:
        """Large results stay in the buffer, which returns to the pool when they have all died."""
        (gpu, library), arrays = self._origin, self._arrays or self._adopt()
        stay = self._is_large and self._pool.can_lend()
        self._pool.lend(self._loan)
        if stay:
            return arrays
        with library.using(gpu.ordinal):
            copies = {name: library.copy(array) for name, array in arrays.items()}
        gpu.synchronize()  # The caller may go on in another stream than this thread's.
        return copies

    def _adopt(self) -> dict[OutputName, Any]:
        (gpu, library), start = self._origin, self.buffer.address
        with library.using(gpu.ordinal):
            return {
                name: library.adopt(
                    DeviceArray(gpu, start + self.offsets[name], shape, dtype, self._loan)
                )
                for name, (dtype, shape, _) in self._tensors.items()
            }


def from_host(
    origin: Origin, pool: DevicePool, outputs: Mapping[OutputName, Array]
) -> dict[OutputName, Any]:
    dense = {name: np.ascontiguousarray(array) for name, array in outputs.items()}
    tensors = {name: Parameter(a.dtype, a.shape, False) for name, a in outputs.items()}
    results = Results(origin, pool, tensors)
    start, offsets = results.buffer.address, results.offsets
    origin.gpu.copy([Copy(start + offsets[n], a.ctypes.data, a.nbytes) for n, a in dense.items()])
    return results.take()
