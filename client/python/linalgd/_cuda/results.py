"""Gives the caller a call's outputs as arrays of its own library, on its GPU."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

import numpy as np

from linalgd._cuda.driver import Copy
from linalgd._cuda.memory import DeviceArray, DeviceMemory
from linalgd._cuda.operand import Origin
from linalgd._cuda.pool import DevicePool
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


def adopt(
    origin: Origin,
    pool: DevicePool,
    buffer: DeviceMemory,
    tensors: Mapping[OutputName, Parameter],
    offsets: Mapping[OutputName, int],
) -> dict[OutputName, Any]:
    """Large results stay in `buffer`, which returns to the pool when they have all died."""
    gpu, library = origin
    stay = pool.can_lend() and sum(each.nbytes for each in tensors.values()) >= _LEAST_LENT_BYTES
    loan, arrays = pool.lend(buffer), {}
    with library.using(gpu.ordinal):
        for name, (dtype, shape, _) in tensors.items():
            array = library.adopt(
                DeviceArray(gpu, buffer.address + offsets[name], shape, dtype, loan)
            )
            arrays[name] = array if stay else library.copy(array)
    if not stay:
        gpu.synchronize()  # The caller may go on in another stream than this thread's.
    return arrays


def from_host(
    origin: Origin, pool: DevicePool, outputs: Mapping[OutputName, Array]
) -> dict[OutputName, Any]:
    offsets, size = lay_out({name: array.nbytes for name, array in outputs.items()})
    buffer = pool.take(origin.gpu, size, origin.library.free_cache)
    dense = {name: np.ascontiguousarray(array) for name, array in outputs.items()}
    origin.gpu.copy(
        [Copy(buffer.address + offsets[name], a.ctypes.data, a.nbytes) for name, a in dense.items()]
    )
    tensors = {name: Parameter(a.dtype, a.shape, False) for name, a in outputs.items()}
    return adopt(origin, pool, buffer, tensors, offsets)
