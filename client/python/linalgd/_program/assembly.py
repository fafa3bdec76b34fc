"""Puts the replies to a call's parts together."""

from __future__ import annotations

import functools
import mmap
import threading
from collections.abc import Callable, Iterable
from typing import Any

import numpy as np
from google.protobuf.message import DecodeError
from numpy.typing import NDArray

from linalgd._program.arrays import as_scalar
from linalgd._program.call import INT32, Call
from linalgd._program.decoding import Chunk
from linalgd._program.encoding import Request, dtype_number
from linalgd._program.program import OutputName, Part, Program
from linalgd._program.remote import Remote
from linalgd.errors import LinAlgError
from linalgd.reports import CallReport, Failure
from linalgd.results import Array
from linalgd.v1.compute_pb2 import ComputeResponse, Execution, FailureCause
from linalgd.v1.tensor_pb2 import Tensor

# No more than the server spells out for one part, so these are the first of the whole batch.
NAMED_FAILURES = 5

_CAUSES = {
    number: name.removeprefix("FAILURE_CAUSE_").lower() for name, number in FailureCause.items()
}
_WORDS = {
    "singular": "is singular",
    "not_positive_definite": "is not positive definite",
    "no_convergence": "did not converge",
    "not_finite": "holds NaN or Inf",
    "invalid_pivots": "has invalid pivots (they count from 1)",
    "overflow": "has a result that overflows",
}


class _Sink:
    """Fills an array, which may be a strided view, with bytes that come in row-major order."""

    def __init__(self, name: str, target: Array) -> None:
        self._name = name
        self._target = target
        self._dense = target if target.flags.c_contiguous else np.empty(target.shape, target.dtype)
        self._bytes = self._dense.reshape(-1).view(np.uint8)
        self._filled = 0

    def write(self, data: bytes | memoryview) -> None:
        end = self._filled + len(data)
        if end > len(self._bytes):
            raise DecodeError(f"`{self._name}` has more than its {len(self._bytes)} bytes")
        # NumPy skips this if both sides are the same memory.
        self._bytes[self._filled : end] = np.frombuffer(data, np.uint8)
        self._filled = end

    def close(self) -> None:
        if self._filled != len(self._bytes):
            raise DecodeError(f"`{self._name}` has {self._filled} of its {len(self._bytes)} bytes")
        if self._dense is not self._target:
            self._target[...] = self._dense


def _fill(name: str, target: Array, tensor: Tensor) -> _Sink | None:
    """Takes the elements that `tensor` has. Returns where the rest go, if any are missing."""
    if tensor.shape != list(target.shape) or tensor.dtype != dtype_number(target.dtype):
        raise DecodeError(
            f"`{name}` has shape {tuple(tensor.shape)} and dtype number {tensor.dtype}; "
            f"expected {target.shape} of {target.dtype}"
        )
    if len(data := tensor.data) == target.nbytes > 0:
        target[...] = np.ndarray(target.shape, target.dtype, data)
        return None
    sink = _Sink(name, target)
    sink.write(data)
    return sink


class Assembly:
    """What a call gives back. The replies to different parts may be received at once."""

    def __init__(self, program: Program, out: dict[OutputName, Array] | None = None) -> None:
        self.program = program
        self._out = out or {}
        self.arrays: dict[OutputName, Array] = {}
        self.handle_ids: dict[OutputName, str] = {}
        self.handles: dict[OutputName, Remote[Any]] = {}
        # By step, for those in which matrices failed.
        self.infos: dict[int, NDArray[np.int32]] = {}
        self._failures: dict[int, list[Failure]] = {}
        self._executions: list[Execution] = []
        self._lock = threading.Lock()

    def allocate(self) -> None:
        """Makes the outputs the caller's arrays, or new ones. This or adopt() comes first."""
        for output, (dtype, shape, _) in self.program.fetched.items():
            try:
                given = self._out.get(output)
                self.arrays[output] = np.empty(shape, dtype) if given is None else np.asarray(given)
            except (MemoryError, ValueError) as error:
                step = self.program.steps[output[0]]
                shapes = " and ".join(f"`{each.name}` {each.shape}" for each in step.inputs)
                message = f"{step.op}: no room for the result of {shapes}: {error}"
                raise MemoryError(message) from None

    def adopt(self, chunks: Iterable[Chunk]) -> None:
        """Makes the outputs views of one whole chunk each, which receive() then need not copy."""
        for (output, tensor), (_, data) in zip(self.program.fetched.items(), chunks, strict=True):
            self.arrays[output] = np.ndarray(tensor.shape, tensor.dtype, data)

    def touch(self, part: Part) -> None:
        """Takes the page faults of a part's outputs now, rather than when its reply has come."""
        for array in self.arrays.values():
            target = array[part.box] if part.box else array
            if target.flags.c_contiguous:
                target.reshape(-1)[:: mmap.PAGESIZE // target.itemsize] = 0

    def receive(
        self, request: Request, reply: ComputeResponse, chunks: Iterable[Chunk]
    ) -> ComputeResponse:
        """Returns `reply`, or raises DecodeError if that is not what was asked for.

        Without `arrays` it takes no outputs, since those lie on a GPU.
        """
        encoding, (program, _, box) = request.encoding, request.part
        steps, sinks, infos = request.steps_of(reply), {}, {}
        fetch = encoding.fetch if self.arrays else ()
        for name, ((step, own), array) in zip(fetch, self.arrays.items(), strict=True):
            if (tensor := steps[step].outputs.get(own)) is None:
                raise DecodeError(f"`{name}` is missing")
            if sink := _fill(name, array[box] if box else array, tensor):
                sinks[name] = sink
        for step, own in program.kept:
            if not (handle := steps[step].outputs[own].handle):
                raise DecodeError(f"`{own}` has no handle")
            self.handle_ids[step, own] = handle
        for step, answer in enumerate(steps if reply.failure_count else ()):
            if answer.failure_count:
                infos[step] = np.empty(program.steps[step].info_shape, INT32)
                if sink := _fill("info", infos[step], answer.info):
                    sinks[encoding.name(step, "info")] = sink
        for name, data in chunks:
            # A newer server may have outputs that this client does not know.
            if sink := sinks.get(name):
                sink.write(data)
        for sink in sinks.values():
            sink.close()
        execution = reply.execution
        if box or program.is_pipeline:  # As a view it would keep all of the reply in memory.
            execution = Execution.FromString(execution.SerializeToString())
        with self._lock:
            self._executions.append(execution)
            for step, info in infos.items():
                self._add_failures(step, box, info, steps[step])
        return reply

    def report(self, retries: int, wall_seconds: float) -> Callable[[], CallReport]:
        """Makes the report when it is asked for, which is seldom. It holds none of the outputs."""
        info = self.infos[min(self.infos)] if self.infos else None
        return functools.partial(_report, self._executions, info, retries, wall_seconds)

    def result(self, call: Call[Any], check: bool) -> Any:
        """Of a program that is no pipeline. As in NumPy, an output without axes is a scalar."""
        values: list[Any] = []
        for output in call.outputs:
            if (array := self.arrays.get((0, output.name))) is None:
                values.append(self.handles[0, output.name])
            else:
                values.append(self._out.get((0, output.name), as_scalar(array)))
        result = call.pack(*values)
        if check and self.infos:
            raise self.error(0, result)
        return result

    def error(self, step: int, result: object) -> LinAlgError:
        """For a step in which matrices failed."""
        info, failures = self.infos[step], tuple(self._failures[step])
        op = self.program.steps[step].op
        message = f"{op}: {explain(op, info, failures)}"
        if self.program.is_pipeline:
            return LinAlgError(f"step {step}, {message}", info, result, failures, step)
        return LinAlgError(message, info, result, failures)

    def _add_failures(
        self, step: int, box: tuple[slice, ...], info: NDArray[np.int32], reply: ComputeResponse
    ) -> None:
        if step not in self.infos:
            self.infos[step] = np.zeros(self.program.steps[step].info_shape, INT32)
        self.infos[step][box] = info
        origin = [cut.start for cut in box] + [0] * (info.ndim - len(box))
        failures = self._failures.get(step, [])
        for failure in reply.failures:
            position = tuple(i + j for i, j in zip(origin, failure.index, strict=True))
            cause = _CAUSES.get(failure.cause, "unspecified")
            failures.append(Failure(position, cause, failure.info))
        self._failures[step] = sorted(failures)[:NAMED_FAILURES]


def joint_report(
    assemblies: list[Assembly], info: NDArray[np.int32] | None, retries: int, wall_seconds: float
) -> Callable[[], CallReport] | None:
    """As Assembly.report(), of several calls that were one to their caller."""
    executions = [each for assembly in assemblies for each in assembly._executions]
    report = functools.partial(_report, executions, info, retries, wall_seconds)
    return report if executions else None


def _report(
    executions: list[Execution], info: NDArray[np.int32] | None, retries: int, wall_seconds: float
) -> CallReport:
    return CallReport(
        devices=tuple(sorted({name for each in executions for name in each.devices})),
        attempts=max(each.attempts for each in executions),
        retries=retries,
        parts=len(executions),
        queue_seconds=sum(each.queue_seconds for each in executions),
        compute_seconds=sum(each.compute_seconds for each in executions),
        wall_seconds=wall_seconds,
        request_ids=tuple(each.request_id for each in executions),
        info=info,
        verified=all(each.verified for each in executions),
    )


def explain(op: str, info: NDArray[np.int32], failures: tuple[Failure, ...]) -> str:
    # Of an eigenproblem's two matrices, only the second has to be positive definite.
    of_b = "not_positive_definite" if op in ("eigh", "eigvalsh") else None
    words = (
        _WORDS | {"not_positive_definite": "has a negative eigenvalue"} if op == "powh" else _WORDS
    )
    named = "; ".join(
        f"{f'matrix {list(position)}' if position else 'the matrix'} "
        f"{'of `b` ' if cause == of_b else ''}{words.get(cause, 'failed')} (info {code})"
        for position, cause, code in failures
    )
    if not info.ndim:
        return named
    count = np.count_nonzero(info)
    more = f"; and {count - len(failures)} more" if count > len(failures) else ""
    return f"{count} of {info.size} matrices failed: {named}{more}"
