"""The programs on PyTorch, CuPy and JAX, and on NumPy with threads. Each has its own process."""

from __future__ import annotations

import contextlib
import copy
import functools
import os
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from bench.workloads.steps import Script, Steps, take_steps
from workloads.problem import Array, Arrays, Namespace, NumPyArrays
from workloads.running import Run, on_numpy

# cuSOLVER's batched eigensolvers refuse many more matrices than this.
_MOST_EIGENPROBLEMS = 16384
# The axis along which the threads' shares of each output join, if not the first. None adds them.
_JOINS: dict[str, tuple[int | None, ...]] = {"bands": (None, 0), "shampoo": (1,)}


class _Completed:
    """A module, with the functions of the Array API that it lacks."""

    def __init__(self, module: Any, **added: object) -> None:
        self._module = module
        vars(self).update(added)

    def __getattr__(self, name: str) -> Any:
        return getattr(self._module, name)


class _Peer(NamedTuple):
    version: str
    xp: Namespace
    put: Callable[[Any], Array]
    fetch: Callable[[Array], Any]
    compile: Callable[[Any], Any] = lambda step: step


def _linalg(module: Any, **added: object) -> _Completed:
    def eigvalsh(a: Array) -> Array:
        starts = range(0, len(a), _MOST_EIGENPROBLEMS)
        parts = [module.linalg.eigvalsh(a[k : k + _MOST_EIGENPROBLEMS]) for k in starts]
        return module.concatenate(parts)

    return _Completed(
        module.linalg,
        eigvalsh=eigvalsh,
        diagonal=lambda a: a.diagonal(0, -2, -1),
        trace=lambda a: a.diagonal(0, -2, -1).sum(-1),
        **added,
    )


def _torch() -> _Peer:
    import torch

    torch.set_float32_matmul_precision("highest")
    xp = _Completed(torch, linalg=_linalg(torch))
    return _Peer(
        torch.__version__,
        xp,
        lambda a: torch.from_numpy(a).cuda(),
        lambda a: a.cpu().numpy(),
    )


def _cupy() -> _Peer:
    import cupy

    linalg = _linalg(
        cupy,
        matrix_norm=lambda a: cupy.linalg.norm(a, axis=(-2, -1)),
        vector_norm=lambda a, axis: cupy.linalg.norm(a, axis=axis),
    )
    xp = _Completed(cupy, linalg=linalg, eye=lambda n, dtype, device: cupy.eye(n, dtype=dtype))
    return _Peer(cupy.__version__, xp, cupy.asarray, cupy.asnumpy)


def _jax() -> _Peer:
    os.environ["XLA_PYTHON_CLIENT_PREALLOCATE"] = "false"
    import jax

    jax.config.update("jax_enable_x64", True)
    jax.config.update("jax_default_matmul_precision", "highest")
    if (platform := jax.default_backend()) != "gpu":
        raise RuntimeError(f"JAX runs on {platform}, not on the GPU")
    xp = _Completed(jax.numpy, linalg=_linalg(jax.numpy))
    return _Peer(jax.__version__, xp, jax.device_put, np.asarray, jax.jit)


@functools.cache
def _peer(name: str) -> _Peer:
    peer = {"torch": _torch, "cupy": _cupy, "jax": _jax}[name]()
    peer.fetch(peer.put(np.zeros(1)))
    return peer


def start(name: str) -> str:
    """Returns the library's version."""
    return str(_peer(name).version)


@functools.cache
def _placed(name: str, path: Path) -> tuple[Run, NumPyArrays]:
    """A run that has taken no step, with its data on the GPU. And its inputs."""
    peer, script = _peer(name), Script.load(path)
    compiled = peer.compile(functools.partial(script.step, peer.xp))

    def step(fixed: Arrays, state: Arrays, inputs: NumPyArrays) -> tuple[Arrays, NumPyArrays]:
        state, outputs = compiled(fixed, state, tuple(map(peer.put, inputs)))
        return state, tuple(map(peer.fetch, outputs))

    fixed, state = (tuple(map(peer.put, arrays)) for arrays in (script.fixed, script.state))
    return Run(step, fixed, state), script.inputs


def prepare(name: str, paths: Sequence[Path]) -> None:
    """Compiles, and loads kernels. It drops errors, since on_gpu() will meet them again."""
    # One at a time, since JAX times its choices of kernels as it compiles.
    for path in paths:
        with contextlib.suppress(Exception):
            run, inputs = _placed(name, path)
            copy.copy(run)(inputs)


def on_gpu(name: str, path: Path) -> Steps:
    run, inputs = _placed(name, path)
    return take_steps(copy.copy(run), inputs, all_of_them=False)


def on_threads(name: str, path: Path, threads: int) -> Steps:
    """Each thread takes a share of the batch, which is the first axis of the largest array."""
    script = Script.load(path)
    batch = len(max(script.fixed + script.state + script.inputs, key=lambda a: a.size))
    bounds = np.linspace(0, batch, min(threads, batch) + 1, dtype=int)

    def share(of: NumPyArrays, number: int) -> NumPyArrays:
        span = slice(bounds[number], bounds[number + 1])
        return tuple(a[span] if a.shape[:1] == (batch,) else a for a in of)

    shares = [
        Script(script.step, share(script.fixed, k), share(script.state, k), share(script.inputs, k))
        for k in range(len(bounds) - 1)
    ]
    runs = [functools.partial(on_numpy(each.problem()), each.inputs) for each in shares]

    def step(_: NumPyArrays) -> NumPyArrays:
        outputs = list(zip(*pool.map(lambda run: run(), runs), strict=True))
        axes = _JOINS.get(name.partition("-")[0], (0,) * len(outputs))
        return tuple(
            np.sum(parts, 0) if axis is None else np.concatenate(parts, axis)
            for parts, axis in zip(outputs, axes, strict=True)
        )

    with ThreadPoolExecutor(threads) as pool:
        return take_steps(step, script.inputs, all_of_them=bool(script.state))
