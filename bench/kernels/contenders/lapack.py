"""LAPACK on all cores, with the data in host memory: the peer for what no GPU library has."""

from __future__ import annotations

import functools
import os
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import numpy as np
import torch

from bench.kernels import on_host
from bench.kernels.arrays import Array, Tensors, TorchArrays
from bench.kernels.contenders import Call, Contender
from bench.kernels.host_pool import HostPool

_CORES = len(os.sched_getaffinity(0))


def _joined(shares: Sequence[Sequence[Array]], device: Any, dtype: Any = None) -> tuple[Array, ...]:
    return tuple(
        torch.cat([torch.as_tensor(share, dtype=dtype, device=device) for share in output])
        for output in zip(*shares, strict=True)
    )


class _Eig(Call):
    def __init__(self, pool: ThreadPoolExecutor, variant: str, a: Array) -> None:
        self._pool = pool
        self._device = a.device
        # NumPy's `eig` gives real arrays where it can.
        self._dtype = torch.promote_types(a.dtype, torch.complex64)
        self._shares = a.cpu().tensor_split(min(_CORES, len(a)))
        self._function: Any = torch.linalg.eig
        if variant != "torch":
            self._shares = [share.numpy() for share in self._shares]
            self._function = np.linalg.eig

    def run(self) -> Any:
        return list(self._pool.map(self._function, self._shares))

    def collect(self, result: Any) -> tuple[Array, ...]:
        return _joined(result, self._device, self._dtype)


class _OfScipy(Call):
    def __init__(self, pool: HostPool, op: str, a: Array) -> None:
        self._pool = pool
        self._op = op
        self._device = a.device
        pool.load(a.cpu().numpy())

    def run(self) -> None:
        self._pool.run(self._op)

    def collect(self, result: None) -> tuple[Array, ...]:
        return _joined(self._pool.outputs(), self._device)


class Lapack(Contender):
    """One thread or process a core, each on a share of the batch.

    NumPy's OpenBLAS computes `eig` of single precision in double, so PyTorch's LAPACK is tried too.
    """

    min_batch = 4 * _CORES

    def __init__(self) -> None:
        self.arrays = TorchArrays()
        self.version = f"through NumPy {np.__version__}, SciPy or PyTorch, on {_CORES} cores"
        self.variants = {"eig": ["numpy", "torch"]} | {op: ["scipy"] for op in on_host.FUNCTIONS}
        self._threads = ThreadPoolExecutor(_CORES)

    def bind(self, op: str, variant: str, inputs: Tensors) -> Call:
        if op == "eig":
            return _Eig(self._threads, variant, inputs["a"])
        return _OfScipy(self._processes, op, inputs["a"])

    @functools.cached_property
    def _processes(self) -> HostPool:
        return HostPool(_CORES)
