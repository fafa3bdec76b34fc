"""LAPACK on all cores, with the data in host memory: the peer to beat for `eig`."""

from __future__ import annotations

import os
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import numpy as np
import torch

from bench.kernels.arrays import Array, Tensors, TorchArrays
from bench.kernels.contenders import Call, Contender

_CORES = len(os.sched_getaffinity(0))


class _ThreadedEig(Call):
    def __init__(self, pool: ThreadPoolExecutor, variant: str, a: Array) -> None:
        self._pool = pool
        self._device = a.device
        self._complex = torch.promote_types(a.dtype, torch.complex64)
        self._shares = a.cpu().tensor_split(min(_CORES, len(a)))
        self._function: Any = torch.linalg.eig
        if variant == "numpy":
            self._shares = [share.numpy() for share in self._shares]
            self._function = np.linalg.eig

    def run(self) -> Any:
        return list(self._pool.map(self._function, self._shares))

    def collect(self, result: Any) -> tuple[Array, ...]:
        return tuple(
            torch.cat([torch.as_tensor(share).to(self._complex) for share in shares]).to(
                self._device
            )
            for shares in zip(*result, strict=True)
        )


class Lapack(Contender):
    """One thread a core, each on a share of the batch.

    NumPy's OpenBLAS computes single precision in double, so PyTorch's LAPACK is tried too.
    """

    min_batch = 4 * _CORES

    def __init__(self) -> None:
        self.arrays = TorchArrays()
        self.version = f"through NumPy {np.__version__} or PyTorch, on {_CORES} cores"
        self.variants = {"eig": ["numpy", "torch"]}
        self._pool = ThreadPoolExecutor(_CORES)

    def bind(self, op: str, variant: str, inputs: Tensors) -> Call:
        return _ThreadedEig(self._pool, variant, inputs["a"])
