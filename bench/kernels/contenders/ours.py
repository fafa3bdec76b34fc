"""Our CUDA backend, through the C interface of liblinalgd_bench.so."""

from __future__ import annotations

import contextlib
import ctypes
import math
import weakref
from collections.abc import Callable, Iterator, Sequence
from ctypes import POINTER, c_char_p, c_int, c_int64, c_void_p
from pathlib import Path
from typing import Any

from bench.kernels.arrays import Array, Tensors, TorchArrays, dtype_name
from bench.kernels.contenders import Call, Contender
from bench.kernels.operations import OPERATIONS
from support.environment import ROOT, bin_dir

_DTYPE_CODES = {"float32": 1, "float64": 2, "complex64": 3, "complex128": 4, "int32": 5}
_DTYPE_NAMES = {code: name for name, code in _DTYPE_CODES.items()}
_MAX_RANK = 16
_OPTIONS = {
    "svd": "thin",
    "powh": "p=-0.5",
    "pivoted_qr": "pivoting",
    "solve_with_condition": "condition",
}
_API_NAMES = {"generalized_eigh": "eigh", "pivoted_qr": "qr", "solve_with_condition": "solve"}
_ABSENT_OPERANDS = {"eigh": 1, "matmul": 1}

_SIGNATURES: dict[str, tuple[Any, list[Any]]] = {
    "error": (c_char_p, []),
    "plan": (c_void_p, [c_char_p, c_int, c_char_p, c_int, POINTER(c_int), POINTER(c_int64)]),
    "mixed_plan": (c_void_p, [c_char_p, c_int, c_char_p, c_int, c_int, POINTER(c_int)]),
    "array_plan": (c_void_p, [c_int] * 5 + [POINTER(c_int64)]),
    "output_count": (c_int, [c_void_p]),
    "output": (c_int, [c_void_p, c_int, POINTER(c_int), POINTER(c_int64)]),
    "policy": (c_void_p, [c_char_p]),
    "free_policy": (None, [c_void_p]),
    "run": (c_int, [c_void_p, c_void_p, POINTER(c_void_p), POINTER(c_void_p), c_void_p]),
    "free": (None, [c_void_p]),
}


def _load(path: Path) -> ctypes.CDLL:
    library = ctypes.CDLL(str(path))
    for name, (result, arguments) in _SIGNATURES.items():
        function = getattr(library, f"linalgd_bench_{name}")
        function.restype, function.argtypes = result, arguments
    return library


def _c_array(kind: Any, values: list[Any]) -> Any:
    return (kind * len(values))(*values)


def _error(library: ctypes.CDLL) -> RuntimeError:
    return RuntimeError(library.linalgd_bench_error().decode(errors="replace"))


class PlannedCall(Call):
    """With `orders`, the inputs are flat: square matrices of those orders, and then vectors."""

    def __init__(
        self, library: ctypes.CDLL, torch: Any, op: str, inputs: Tensors, orders: Sequence[int] = ()
    ) -> None:
        self._library = library
        self._torch = torch
        self._operands = list(inputs.values())
        first = self._operands[0]
        absent = _ABSENT_OPERANDS.get(op, 0)
        what = (
            _API_NAMES.get(op, op).encode(),
            _DTYPE_CODES[dtype_name(first)],
            _OPTIONS.get(op, "").encode(),
        )
        if orders:
            self._plan = library.linalgd_bench_mixed_plan(
                *what, len(self._operands), len(orders), _c_array(c_int, list(orders))
            )
        else:
            self._plan = library.linalgd_bench_plan(
                *what,
                len(self._operands) + absent,
                _c_array(c_int, [operand.ndim for operand in self._operands] + [-1] * absent),
                _c_array(c_int64, [axis for operand in self._operands for axis in operand.shape]),
            )
        if not self._plan:
            raise _error(library)
        weakref.finalize(self, library.linalgd_bench_free, self._plan)

        self.check_as("standard")

        count = library.linalgd_bench_output_count(self._plan)
        self._outputs = [self._allocate(index) for index in range(count)]
        self._info = torch.empty(len(orders or first), dtype=torch.int32, device=first.device)
        self._arguments = (
            _c_array(c_void_p, [tensor.data_ptr() for tensor in self._operands] + [None] * absent),
            _c_array(c_void_p, [tensor.data_ptr() for tensor in self._outputs]),
            self._info.data_ptr(),
        )
        self._poison()

    def check_as(self, verify: str) -> None:
        """From now on, answers are checked as a server with this --verify checks them."""
        self._policy = self._library.linalgd_bench_policy(verify.encode())
        if not self._policy:
            raise ValueError(f"--verify has no value {verify!r}")
        weakref.finalize(self, self._library.linalgd_bench_free_policy, self._policy)
        self.checked_calls = 0

    def run(self) -> None:
        checked = self._library.linalgd_bench_run(self._plan, self._policy, *self._arguments)
        if checked < 0:
            raise _error(self._library)
        self.checked_calls += checked

    def collect(self, result: None) -> tuple[Array, ...]:
        if failed := int(self._info.count_nonzero()):
            index = int(self._info.nonzero()[0])
            info = int(self._info[index])
            raise RuntimeError(f"{failed} matrices failed, first {index} with info {info}")
        outputs = tuple(output.clone() for output in self._outputs)
        self._poison()
        return outputs

    def _allocate(self, index: int) -> Array:
        code, shape = c_int(), (c_int64 * _MAX_RANK)()
        rank = self._library.linalgd_bench_output(self._plan, index, ctypes.byref(code), shape)
        dtype = getattr(self._torch, _DTYPE_NAMES[code.value])
        return self._torch.empty(shape[:rank], dtype=dtype, device=self._operands[0].device)

    def _poison(self) -> None:
        """So that a run cannot pass on what the one before it wrote."""
        for tensor in (*self._outputs, self._info):
            tensor.fill_(-99 if tensor.dtype == self._torch.int32 else math.nan)


class Ours(Contender):
    def __init__(self) -> None:
        path = bin_dir().parent / "lib" / "liblinalgd_bench.so"
        if not path.exists():
            raise RuntimeError(f"there is no {path}: run scripts/build on a machine with CUDA")
        # PyTorch comes first, so that we and the peers use one cuBLAS and one cuSOLVER.
        self.arrays = TorchArrays()
        self._library = _load(path)
        version_file = ROOT / "VERSION"
        self.version = version_file.read_text().strip() if version_file.exists() else ""
        self.variants = {op: [op] for op in OPERATIONS}

    def bind(self, op: str, variant: str, inputs: Tensors) -> PlannedCall:
        return PlannedCall(self._library, self.arrays.xp, op, inputs)

    def bind_mixed(self, op: str, packed: Tensors, orders: Sequence[int]) -> PlannedCall:
        return PlannedCall(self._library, self.arrays.xp, op, packed, orders)

    @contextlib.contextmanager
    def array_step(
        self, step: str, operands: Sequence[Array], axes: Sequence[int], result: Array
    ) -> Iterator[Callable[[], None]]:
        """A function that runs the MapFunction `step`, or with `axes` the Reduction, and waits."""
        from linalgd.v1 import arrays_pb2, functions_pb2  # The other benchmarks need no gRPC.

        library = self._library
        layout = []
        for each in operands:
            layout += [each.numel(), each.ndim, *each.shape, *each.stride()]
        plan = library.linalgd_bench_array_plan(
            0 if axes else functions_pb2.MapFunction.Value(f"MAP_FUNCTION_{step}"),
            arrays_pb2.Reduction.Value(f"REDUCTION_{step}") if axes else 0,
            _DTYPE_CODES[dtype_name(operands[0])],
            len(operands),
            len(axes),
            _c_array(c_int64, [*layout, *axes]),
        )
        if not plan:
            raise _error(library)
        policy = library.linalgd_bench_policy(b"standard")
        places = _c_array(c_void_p, [*(each.data_ptr() for each in operands), None, None])
        output = _c_array(c_void_p, [result.data_ptr()])

        def run() -> None:
            if library.linalgd_bench_run(plan, policy, places, output, None) < 0:
                raise _error(library)

        try:
            yield run
        finally:
            library.linalgd_bench_free(plan)
            library.linalgd_bench_free_policy(policy)
