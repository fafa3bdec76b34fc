"""What a user would do instead: PyTorch in process, or behind a thin gRPC server.

These functions run in one process of their own, so that PyTorch is imported once and the server
does not share an interpreter lock with its callers. NumPy stands in without PyTorch or a GPU.
"""

from __future__ import annotations

import functools
import struct
import warnings
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import grpc
import numpy as np

from bench.kernels.arrays import Array
from bench.service import problems
from bench.service.timing import Work

METHOD = "/thin/Solve"
# A request is this header (the batch and the order), a and b. A reply is x.
HEADER = struct.Struct("<qq")
ANY_SIZE = [("grpc.max_receive_message_length", -1), ("grpc.max_send_message_length", -1)]

_SERVER_THREADS = 16


class _Numpy:
    name = "NumPy"
    version = np.__version__

    def solve(self, a: Array, b: Array) -> Array:
        return np.linalg.solve(a, b)

    def pin(self, array: Array) -> Array:
        return array


class _Torch:
    name = "PyTorch"

    def __init__(self, torch: Any, device: str) -> None:
        # The server's operands are views of a request's bytes, and nothing writes to them.
        warnings.filterwarnings("ignore", "The given NumPy array is not writable")
        self.version = str(torch.__version__)
        self._torch = torch
        self._device = device

    def solve(self, a: Array, b: Array) -> Array:
        a, b = (self._torch.as_tensor(x).to(self._device, non_blocking=True) for x in (a, b))
        return self._torch.linalg.solve(a, b).cpu().numpy()

    def pin(self, array: Array) -> Array:
        return self._torch.from_numpy(array).pin_memory()


@functools.cache
def _library(device: str) -> _Numpy | _Torch:
    if device == "cpu":
        return _Numpy()
    try:
        import torch
    except ImportError:
        return _Numpy()
    return _Torch(torch, device) if torch.cuda.is_available() else _Numpy()


@functools.cache
def _server(device: str) -> tuple[grpc.Server, int]:
    library = _library(device)

    def solve(request: bytes, _context: object) -> bytes:
        batch, n = HEADER.unpack_from(request)
        numbers = np.frombuffer(request, offset=HEADER.size)
        a, b = numbers[: batch * n * n], numbers[batch * n * n :]
        return bytes(library.solve(a.reshape(batch, n, n), b.reshape(batch, n, 1)).tobytes())

    _, service, method = METHOD.split("/")
    handlers: dict[str, Any] = {method: grpc.unary_unary_rpc_method_handler(solve)}
    server = grpc.server(
        ThreadPoolExecutor(_SERVER_THREADS),
        [grpc.method_handlers_generic_handler(service, handlers)],
        options=ANY_SIZE,
    )
    port = server.add_insecure_port("127.0.0.1:0")
    server.start()
    return server, port


def start(device: str) -> tuple[str, str, str]:
    """Returns the library's name and version, and the thin server's address."""
    library, problem = _library(device), problems.single()
    # PyTorch loads its solvers at the first call, which two threads must not make at once.
    problem.check(library.solve(*problem.operands))
    return library.name, library.version, f"127.0.0.1:{_server(device)[1]}"


def time_in_process(device: str, batch: int, pinned: bool, seconds: float) -> float:
    """The median time from the operands to a NumPy array."""
    library, problem = _library(device), problems.bulk(batch)
    a, b = map(library.pin, problem.operands) if pinned else problem.operands
    return Work(lambda: library.solve(a, b), problem.check).median(seconds)
