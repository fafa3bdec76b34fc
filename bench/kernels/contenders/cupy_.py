"""CuPy, which by default checks no `info`."""

from __future__ import annotations

import functools
from collections.abc import Callable, Sequence
from typing import Any

import cupy
import cupyx.linalg
import cupyx.scipy.linalg

from bench.kernels.arrays import DEVICE_MEMORY_SHARE, KEPT_BYTES, Array, Tensors, TorchArrays
from bench.kernels.contenders import (
    Call,
    Coming,
    Contender,
    FunctionCall,
    UnsupportedError,
    on_all_cores,
    pivots_from_one,
)
from bench.kernels.operations import of_order
from bench.kernels.stacks import Stacks


def _adjoint(a: Array) -> Array:
    return a.conj().swapaxes(-1, -2)


def _eigh_by_solves(a: Array, b: Array) -> tuple[Array, Array]:
    solve, factor = cupyx.scipy.linalg.solve_triangular, cupy.linalg.cholesky(b)
    half = solve(factor, a, lower=True)
    values, vectors = cupy.linalg.eigh(solve(factor, _adjoint(half), lower=True))
    return values, solve(_adjoint(factor), vectors, lower=False)


def _eigh_by_inverse(a: Array, b: Array) -> tuple[Array, Array]:
    inverse = cupy.linalg.inv(cupy.linalg.cholesky(b))
    adjoint = _adjoint(inverse)
    values, vectors = cupy.linalg.eigh(inverse @ a @ adjoint)
    return values, adjoint @ vectors


def _inverse_root(a: Array) -> Array:
    values, vectors = cupy.linalg.eigh(a)
    return (vectors * values[..., None, :] ** -0.5) @ _adjoint(vectors)


def _polar(a: Array) -> tuple[Array, Array]:
    u, s, vh = cupy.linalg.svd(a, full_matrices=False)
    return u @ vh, (_adjoint(vh) * s[..., None, :]) @ vh


_GENERALIZED_EIGH: dict[str, Callable[..., Any]] = {
    "cholesky, solve_triangular and eigh": _eigh_by_solves,
    "cholesky, inv and eigh": _eigh_by_inverse,
}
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
    "matmul": cupy.matmul,
    "powh": _inverse_root,
    "polar": _polar,
}
_UNBATCHED = {"lu_factor", "lstsq"}
# Either side of 32, where CuPy changes its method.
_COMPILED_ORDERS = (8, 40)


class CuPy(Contender):
    def __init__(self) -> None:
        self.arrays = TorchArrays()
        self.version = cupy.__version__
        self.variants = {op: [op] for op in _FUNCTIONS} | {"generalized_eigh": [*_GENERALIZED_EIGH]}
        self._compiled: set[tuple[str, str, str, int]] = set()
        cupy.get_default_memory_pool().set_limit(fraction=DEVICE_MEMORY_SHARE)

    def bind(self, op: str, variant: str, inputs: Tensors) -> Call:
        # A lone matrix goes without its batch axis, or CuPy would use its batched routines.
        lone = len(next(iter(inputs.values()))) == 1
        if op in _UNBATCHED and not lone:
            raise UnsupportedError
        function = (_FUNCTIONS | _GENERALIZED_EIGH)[variant]
        operands = [cupy.from_dlpack(tensor[0] if lone else tensor) for tensor in inputs.values()]

        def run() -> Any:
            result = function(*operands)
            cupy.cuda.runtime.deviceSynchronize()
            return result

        def convert(output: Any) -> Array:
            tensor = pivots_from_one(self.arrays.xp.from_dlpack(output))
            return tensor[None] if lone else tensor

        return FunctionCall(run, convert)

    def compile(self, coming: Sequence[Coming]) -> None:
        """CuPy's kernels depend on types and ranks but not on sizes, so tiny calls compile them."""
        kinds = {(row.op, row.dtype, variant, min(sizes[0], 3)) for row, variant, sizes in coming}
        new, self._compiled = kinds - self._compiled, kinds | self._compiled
        jobs = []
        for order in _COMPILED_ORDERS:
            for op, dtype, variant, batch in sorted(new):
                inputs = Stacks(self.arrays).first(of_order(op, dtype, order), batch, batch)
                jobs.append(functools.partial(self._call_once, op, variant, inputs))
        self.arrays.synchronize()
        on_all_cores(jobs)

    def release(self) -> None:
        pool = cupy.get_default_memory_pool()
        if pool.total_bytes() > KEPT_BYTES:
            pool.free_all_blocks()
        super().release()

    def _call_once(self, op: str, variant: str, inputs: Tensors) -> None:
        cupy.cuda.runtime.setDevice(0)  # A new thread has no current context.
        self.bind(op, variant, inputs).run()
