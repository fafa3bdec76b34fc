"""JAX under `jit`, with 64-bit types on and TF32 off."""

from __future__ import annotations

import os
from collections.abc import Callable
from typing import Any

import jax
import jax.dlpack
import jax.numpy as jnp
import jax.scipy.linalg
from jax import lax

from bench.kernels.arrays import DEVICE_MEMORY_SHARE, Tensors, TorchArrays
from bench.kernels.contenders import Call, Contender, FunctionCall, pivots_from_one

# The `lax` forms are used where `jax.numpy` would first symmetrize the input.
_FUNCTIONS: dict[str, Callable[..., Any]] = {
    "solve": jnp.linalg.solve,
    "inv": jnp.linalg.inv,
    "cholesky": lambda a: lax.linalg.cholesky(a, symmetrize_input=False),
    "cholesky_solve": lambda factor, b: jax.scipy.linalg.cho_solve((factor, True), b),
    "lu_factor": lambda a: lax.linalg.lu(a)[:2],
    "qr": jnp.linalg.qr,
    "lstsq": lambda a, b: jax.vmap(jnp.linalg.lstsq)(a, b)[0],
    "eigh": lambda a: lax.linalg.eigh(a, symmetrize_input=False)[::-1],
    "svd": lambda a: jnp.linalg.svd(a, full_matrices=False),
    "eig": jnp.linalg.eig,
}


class Jax(Contender):
    def __init__(self) -> None:
        # Both are read when JAX first touches the GPU. By default it would take 75% of it.
        os.environ["XLA_PYTHON_CLIENT_PREALLOCATE"] = "false"
        os.environ["XLA_PYTHON_CLIENT_MEM_FRACTION"] = str(DEVICE_MEMORY_SHARE)
        os.environ.pop("XLA_CLIENT_MEM_FRACTION", None)  # JAX refuses the two names together.
        jax.config.update("jax_enable_x64", True)
        jax.config.update("jax_default_matmul_precision", "highest")
        self.arrays = TorchArrays()
        if (platform := jax.default_backend()) != "gpu":
            raise RuntimeError(f"JAX runs on {platform}, not on the GPU")
        self.version = jax.__version__
        self.variants = {op: [op] for op in _FUNCTIONS}

    def bind(self, op: str, variant: str, inputs: Tensors) -> Call:
        operands = [jax.dlpack.from_dlpack(tensor) for tensor in inputs.values()]
        function = jax.jit(_FUNCTIONS[op])
        return FunctionCall(
            lambda: jax.block_until_ready(function(*operands)),
            lambda output: pivots_from_one(self.arrays.xp.from_dlpack(output)),
        )
