"""LAPACK on all cores, with the data in host memory: the peer for what no GPU library has."""

from __future__ import annotations

import os
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import numpy as np
import torch

from bench.kernels import on_host
from bench.kernels.arrays import Array, Tensors, TorchArrays
from bench.kernels.contenders import Call, Contender

_CORES = len(os.sched_getaffinity(0))


class _Threaded(Call):
    def __init__(self, pool: ThreadPoolExecutor, op: str, variant: str, a: Array) -> None:
        self._pool = pool
        self._device = a.device
        # NumPy's `eig` gives real arrays where it can.
        self._dtype = torch.promote_types(a.dtype, torch.complex64) if op == "eig" else None
        self._shares = a.cpu().tensor_split(min(_CORES, len(a)))
        self._function: Any = torch.linalg.eig
        if variant != "torch":
            self._shares = [share.numpy() for share in self._shares]
            self._function = on_host.FUNCTIONS.get(op, np.linalg.eig)

    def run(self) -> Any:
        return list(self._pool.map(self._function, self._shares))

    def collect(self, result: Any) -> tuple[Array, ...]:
        return tuple(
            torch.cat([torch.as_tensor(share, dtype=self._dtype) for share in shares]).to(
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
        self.version = f"through NumPy {np.__version__}, SciPy or PyTorch, on {_CORES} cores"
        self.variants = {"eig": ["numpy", "torch"]} | {op: ["scipy"] for op in on_host.FUNCTIONS}
        self._pool = ThreadPoolExecutor(_CORES)

    def bind(self, op: str, variant: str, inputs: Tensors) -> Call:
        return _Threaded(self._pool, op, variant, inputs["a"])
