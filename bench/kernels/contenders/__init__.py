"""The libraries that are timed, behind one interface."""

from __future__ import annotations

import os
from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor, wait
from typing import Any, NamedTuple

from bench.kernels.arrays import Array, Arrays, Tensors
from bench.kernels.operations import Row

OURS = "linalgd"
GPU_PEERS = ("torch", "cupy", "jax")
PEERS = (*GPU_PEERS, "lapack")
# In the place of a peer: ours without the option whose price is in question.
PLAIN = "plain"

# Where each one's class is. Only its own process imports it.
CLASSES = {
    OURS: "bench.kernels.contenders.ours:Ours",
    "torch": "bench.kernels.contenders.pytorch:PyTorch",
    "cupy": "bench.kernels.contenders.cupy_:CuPy",
    "jax": "bench.kernels.contenders.jax_:Jax",
    "lapack": "bench.kernels.contenders.lapack:Lapack",
}

# What is not compiled ahead within this time is compiled when it is needed.
_COMPILING_SECONDS = 50


class UnsupportedError(Exception):
    """The library has no call for this row."""


class Coming(NamedTuple):
    """A call that will be timed, at some of these batches."""

    row: Row
    variant: str
    batches: tuple[int, ...]


class Call(ABC):
    """One operation, bound to its inputs."""

    @abstractmethod
    def run(self) -> Any:
        """Does the work and waits for its end. This alone is timed."""

    @abstractmethod
    def collect(self, result: Any) -> tuple[Array, ...]:
        """Turns what run() returned into the API's outputs, in order, in the checks' library."""


class Contender(ABC):
    arrays: Arrays
    version: str
    # For each operation, the ways to call it. The fastest right one counts.
    variants: Mapping[str, Sequence[str]]
    # The least batch that gives this library a fair chance.
    min_batch = 1
    # The ratio between one batch and the next larger that may be tried.
    growth = 2
    # Operations whose largest batch is known to be quick, so that no smaller one need be tried.
    never_looping: frozenset[str] = frozenset()

    @abstractmethod
    def bind(self, op: str, variant: str, inputs: Tensors) -> Call:
        """`inputs` are the operands in the API's order, and the call's own to keep."""

    def compile(self, coming: Sequence[Coming]) -> None:  # noqa: B027 (most have no compiler)
        """Compiles ahead, on all cores. Nothing is being timed meanwhile."""

    def release(self) -> None:
        """Gives cached device memory back, for the next contender."""
        self.arrays.release()


class FunctionCall(Call):
    """A library function that returns one array or several."""

    def __init__(self, run: Callable[[], Any], convert: Callable[[Any], Array]) -> None:
        self._run = run
        self._convert = convert

    def run(self) -> Any:
        return self._run()

    def collect(self, result: Any) -> tuple[Array, ...]:
        return tuple(map(self._convert, result if isinstance(result, tuple | list) else [result]))


def on_all_cores(jobs: Sequence[Callable[[], object]]) -> None:
    """Drops errors: the call that is timed will meet them again, and report them."""
    with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
        wait([pool.submit(job) for job in jobs], timeout=_COMPILING_SECONDS)
        pool.shutdown(cancel_futures=True)


def pivots_from_one(array: Array) -> Array:
    """For libraries that count pivots from 0. Pivots are the only integers that peers return."""
    return array if array.is_floating_point() or array.is_complex() else array + 1
