"""linalgd as a contender of bench.kernels: the Python client, on PyTorch's tensors."""

from __future__ import annotations

import functools
import os

import linalgd
from bench.kernels.arrays import Array, Tensors, TorchArrays
from bench.kernels.contenders import Call, Contender, FunctionCall
from bench.kernels.operations import OPERATIONS
from bench.service.ours import check_served_by
from bench.service.problems import WrongAnswerError

# The contender's process finds the server in these.
ADDRESS, SOCKET = "LINALGD_BENCH_ADDRESS", "LINALGD_BENCH_SOCKET"


class Served(Contender):
    def __init__(self) -> None:
        self.arrays = TorchArrays()
        self.version = linalgd.__version__
        self.variants = {op: [op] for op in OPERATIONS}
        self._client = linalgd.Client(os.environ[ADDRESS], local_socket=os.environ[SOCKET])

    def bind(self, op: str, variant: str, inputs: Tensors) -> Call:
        """The results are complete when the call returns, so it needs no wait."""
        options = {"full_matrices": False} if op == "svd" else {}
        run = functools.partial(getattr(self._client, op), *inputs.values(), **options)
        return FunctionCall(run, self._checked)

    def _checked(self, output: Array) -> Array:
        report = self._client.last_call
        assert report is not None
        check_served_by("cuda:0", report.devices, report.attempts)
        if not output.is_cuda:
            raise WrongAnswerError("a result is not on the GPU")
        return output
