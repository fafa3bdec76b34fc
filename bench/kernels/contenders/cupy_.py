"""CuPy, which by default checks no `info`."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import cupy
import cupyx.linalg
import cupyx.scipy.linalg

from bench.kernels.arrays import DEVICE_MEMORY_SHARE, Array, Tensors, TorchArrays
from bench.kernels.contenders import (
    Call,
    Contender,
    FunctionCall,
    UnsupportedError,
    pivots_from_one,
)

_FUNCTIONS: dict[str, Callable[..., Any]] = {
    "solve": cupy.linalg.solve,
    "inv": cupy.linalg.inv,
    "cholesky": cupy.linalg.cholesky,
    "cholesky_solve": lambda factor, b: cupyx.linalg.cho_solve(
        (factor, True), b, check_finite=False
    ),
    "lu_factor": lambda a: cupyx.scipy.linalg.lu_factor(a, check_finite=False),
    "qr": cupy.linalg.qr,
    "lstsq": lambda a, b: cupy.linalg.lstsq(a, b)[0],
    "eigh": cupy.linalg.eigh,
    "svd": lambda a: cupy.linalg.svd(a, full_matrices=False),
    "eig": cupy.linalg.eig,
}
_UNBATCHED = {"lu_factor", "lstsq"}


class CuPy(Contender):
    def __init__(self) -> None:
        self.arrays = TorchArrays()
        self.version = cupy.__version__
        self.variants = {op: [op] for op in _FUNCTIONS}
        cupy.get_default_memory_pool().set_limit(fraction=DEVICE_MEMORY_SHARE)

    def bind(self, op: str, variant: str, inputs: Tensors) -> Call:
        # A lone matrix goes without its batch axis, or CuPy would use its batched routines.
        lone = len(next(iter(inputs.values()))) == 1
        if op in _UNBATCHED and not lone:
            raise UnsupportedError
        function = _FUNCTIONS[op]
        operands = [cupy.from_dlpack(tensor[0] if lone else tensor) for tensor in inputs.values()]

        def run() -> Any:
            result = function(*operands)
            cupy.cuda.runtime.deviceSynchronize()
            return result

        def convert(output: Any) -> Array:
            tensor = pivots_from_one(self.arrays.xp.from_dlpack(output))
            return tensor[None] if lone else tensor

        return FunctionCall(run, convert)

    def release(self) -> None:
        cupy.get_default_memory_pool().free_all_blocks()
        super().release()
