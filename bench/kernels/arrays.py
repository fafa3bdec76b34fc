"""The array library in which inputs are made and answers are checked.

Inputs and checks use only what NumPy and PyTorch spell alike. So the benchmark runs them on the
GPU, and the tests run the same code on a machine that has neither a GPU nor PyTorch.
"""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any, Protocol, TypeAlias

import numpy as np

Array: TypeAlias = Any
Tensors: TypeAlias = dict[str, Array]

# Batched vendor routines fail, or overflow a workspace size, on more matrices than this.
_MAX_LIBRARY_BATCH = 32768
# Leaves room for the others, whatever workspace a peer asks for.
DEVICE_MEMORY_SHARE = 0.4
# A memory pool may keep this much between tasks, since freeing and allocating outlast most calls.
KEPT_BYTES = 4 << 30


class Arrays(Protocol):
    xp: Any

    def normal(self, shape: tuple[int, ...], dtype: str, seed: int) -> Array:
        """Standard normal entries. Equal arguments give equal entries in every process."""

    def copy(self, array: Array) -> Array: ...

    def equal(self, left: Array, right: Array) -> bool: ...

    def synchronize(self) -> None:
        """Waits for all work on the device. Raises if the device can no longer be used."""

    def release(self) -> None:
        """Gives cached device memory back, if there is much of it."""


class NumpyArrays:
    xp: Any = np

    def normal(self, shape: tuple[int, ...], dtype: str, seed: int) -> Array:
        generator = np.random.default_rng(seed)
        if is_complex(dtype):
            parts = generator.standard_normal((*shape, 2)) / np.sqrt(2)
            return parts.view(np.complex128)[..., 0].astype(dtype)
        return generator.standard_normal(shape).astype(dtype)

    def copy(self, array: Array) -> Array:
        return array.copy()

    def equal(self, left: Array, right: Array) -> bool:
        return np.array_equal(left, right)

    def synchronize(self) -> None:
        """NumPy's calls are over when they return."""

    def release(self) -> None:
        """NumPy caches no device memory."""


class TorchArrays:
    """Tensors on CUDA device 0."""

    device = "cuda:0"

    def __init__(self) -> None:
        import torch

        if not torch.cuda.is_available():
            raise RuntimeError(f"PyTorch {torch.__version__} finds no CUDA device")
        torch.set_float32_matmul_precision("highest")
        torch.cuda.set_per_process_memory_fraction(DEVICE_MEMORY_SHARE, 0)
        self.xp: Any = torch
        self.synchronize()

    def normal(self, shape: tuple[int, ...], dtype: str, seed: int) -> Array:
        generator = self.xp.Generator(device=self.device).manual_seed(seed)
        return self.xp.randn(
            shape, dtype=getattr(self.xp, dtype), device=self.device, generator=generator
        )

    def copy(self, array: Array) -> Array:
        return array.clone()

    def equal(self, left: Array, right: Array) -> bool:
        return bool(self.xp.equal(left, right))

    def synchronize(self) -> None:
        self.xp.cuda.synchronize(self.device)

    def release(self) -> None:
        if self.xp.cuda.memory_reserved(0) > KEPT_BYTES:
            self.xp.cuda.empty_cache()


def is_complex(dtype: str) -> bool:
    return np.dtype(dtype).kind == "c"


def dtype_name(array: Array) -> str:
    return str(array.dtype).removeprefix("torch.")


def adjoint(array: Array) -> Array:
    return array.conj().mT


def identity(xp: Any, order: int, like: Array) -> Array:
    return xp.eye(order, dtype=like.dtype, device=like.device)


def widen(xp: Any, array: Array) -> Array:
    """The same values in double precision. Integers stay as they are."""
    wider = {"float32": xp.float64, "complex64": xp.complex128}.get(dtype_name(array))
    return array if wider is None else xp.asarray(array, dtype=wider)


def parts(batch: int, size: int = _MAX_LIBRARY_BATCH) -> Iterator[slice]:
    """Cuts a batch into parts, by default such as every batched library routine accepts."""
    for start in range(0, batch, size):
        yield slice(start, start + size)
