"""JAX under `jit`, with 64-bit types on and TF32 off."""

from __future__ import annotations

import functools
import math
import os
from collections.abc import Callable, Sequence
from typing import Any

import jax
import jax.dlpack
import jax.numpy as jnp
import jax.scipy.linalg
from jax import lax

from bench.kernels.arrays import DEVICE_MEMORY_SHARE, Array, Tensors, TorchArrays, dtype_name
from bench.kernels.contenders import (
    Call,
    Coming,
    Contender,
    FunctionCall,
    on_all_cores,
    pivots_from_one,
)
from bench.kernels.operations import OPERATIONS, Row


def _generalized_eigh(a: Array, b: Array) -> tuple[Array, Array]:
    factor = lax.linalg.cholesky(b, symmetrize_input=False)
    solve = functools.partial(lax.linalg.triangular_solve, factor, lower=True)
    by_adjoint = functools.partial(solve, transpose_a=True, conjugate_a=True)
    reduced = by_adjoint(solve(a, left_side=True), left_side=False)
    vectors, values = lax.linalg.eigh(reduced, symmetrize_input=False)
    return values, by_adjoint(vectors, left_side=True)


def _inverse_root(a: Array) -> Array:
    vectors, values = lax.linalg.eigh(a, symmetrize_input=False)
    return (vectors * values[:, None, :] ** -0.5) @ vectors.mT.conj()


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
    "generalized_eigh": _generalized_eigh,
    "matmul": jnp.matmul,
    "expm": jax.scipy.linalg.expm,
    "powh": _inverse_root,
    "polar": jax.vmap(functools.partial(jax.scipy.linalg.polar, method="svd")),
}


# XLA would try each of their products on the GPU in many ways, for each batch. That takes minutes,
# whereas their time goes to factorizations and to the number of the products.
_UNTUNED = ("expm", "powh", "polar", "lstsq")
_NO_TUNING = {"xla_gpu_autotune_level": 0, "xla_gpu_enable_triton_gemm": False}


@functools.cache
def _executable(op: str, dtype: str, shapes: tuple[tuple[int, ...], ...]) -> Any:
    """It takes flat operands, since DLPack leaves the layout open where an axis has length 1."""

    def function(*flat: Array) -> Any:
        return _FUNCTIONS[op](*map(jnp.reshape, flat, shapes))

    flat = [jax.ShapeDtypeStruct((math.prod(shape),), dtype) for shape in shapes]
    return jax.jit(function).lower(*flat).compile(_NO_TUNING if op in _UNTUNED else None)


def _likely(row: Row, batches: tuple[int, ...]) -> list[int]:
    """The batches that growing will probably visit. A wrong guess costs only time."""
    if row.op == "eig" or (row.op in ("svd", "lstsq", "polar") and row.m > 32):  # These loop.
        return [batch for batch in batches if batch <= max(128, batches[0])]
    least = min(64 * batches[0], batches[-1] // 64)
    return [batches[0], *(batch for batch in batches[1:] if batch >= least)]


class Jax(Contender):
    # Each batch costs a compilation.
    growth = 4
    never_looping = frozenset(
        {"solve", "inv", "cholesky", "cholesky_solve", "lu_factor", "matmul", "expm"}
    )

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
        tensors = list(inputs.values())
        shapes = tuple(tuple(tensor.shape) for tensor in tensors)
        function = _executable(op, dtype_name(tensors[0]), shapes)
        operands = [jax.dlpack.from_dlpack(tensor.view(-1)) for tensor in tensors]
        return FunctionCall(
            lambda: jax.block_until_ready(function(*operands)),
            lambda output: pivots_from_one(self.arrays.xp.from_dlpack(output)),
        )

    def compile(self, coming: Sequence[Coming]) -> None:
        signatures = dict.fromkeys(
            (
                row.op,
                row.dtype,
                tuple(row.shape(o, batch) for o in OPERATIONS[row.op].operands.values()),
            )
            for row, _, batches in coming
            for batch in _likely(row, batches)
        )
        on_all_cores([functools.partial(_executable, *signature) for signature in signatures])
