"""Puts the replies to a call's parts together."""

from __future__ import annotations

import math
import mmap
from collections.abc import Container, Iterable
from typing import Any, Generic, TypeVar

import numpy as np
from google.protobuf.message import DecodeError
from numpy.typing import NDArray

from linalgd._core.call import INT32, Call
from linalgd._core.cutting import Part, view
from linalgd._core.wire import DTYPES, Piece
from linalgd.errors import LinAlgError
from linalgd.reports import CallReport, Failure
from linalgd.results import Array
from linalgd.v1.compute_pb2 import ComputeResponse, FailureCause
from linalgd.v1.tensor_pb2 import Tensor

T = TypeVar("T")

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
}


class _Sink:
    """Fills an array, which may be a strided view, with bytes that come in row-major order."""

    def __init__(self, name: str, target: Array, tensor: Tensor) -> None:
        if tensor.shape != list(target.shape) or tensor.dtype != DTYPES[target.dtype]:
            raise DecodeError(
                f"`{name}` has shape {tuple(tensor.shape)} and dtype number {tensor.dtype}; "
                f"expected {target.shape} of {target.dtype}"
            )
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


class Receiver:
    """Writes one reply into its part of the outputs. A later one for that part overwrites it.

    Raises DecodeError if the reply is not what the part asked for.
    """

    def __init__(self, part: Part, reply: ComputeResponse, targets: dict[str, Array]) -> None:
        self.part = part
        self.reply = reply
        self.info: NDArray[np.int32] | None = None
        self._sinks = {}
        tensors = reply.outputs
        for name, target in targets.items():
            if name not in tensors:
                raise DecodeError(f"`{name}` is missing")
            self._sinks[name] = _Sink(name, target, tensors[name])
        if reply.failure_count:
            self.info = np.empty(part.batch, INT32)
            self._sinks["info"] = _Sink("info", self.info, reply.info)

    def write(self, piece: Piece) -> None:
        # A newer server may have outputs that this client does not know.
        if sink := self._sinks.get(piece.name):
            sink.write(piece.data)

    def close(self) -> None:
        for sink in self._sinks.values():
            sink.close()


class Assembly(Generic[T]):
    """A call's outputs. Receivers of different parts may work at once; add() needs a lock."""

    def __init__(self, call: Call[T]) -> None:
        self._call = call
        self._outputs: dict[str, Array] = {}
        self.info: NDArray[np.int32] | None = None
        self._failures: list[Failure] = []
        self._devices: set[str] = set()
        self._request_ids: list[str] = []
        self._attempts = 0
        self._verified = True
        self._queue_seconds = 0.0
        self._compute_seconds = 0.0

    def allocate(self, only: Container[str] | None = None) -> None:
        """Makes the outputs ordinary arrays. This or adopt() comes before receive()."""
        call = self._call
        try:
            for name, matrix_shape, dtype in call.outputs:
                if only is None or name in only:
                    self._outputs[name] = np.empty(call.batch + matrix_shape, dtype)
        except (MemoryError, ValueError) as error:
            shapes = " and ".join(f"`{o.name}` {o.array.shape}" for o in call.operands)
            raise MemoryError(f"{call.op}: no room for the result of {shapes}: {error}") from None

    def adopt(self, pieces: Iterable[Piece]) -> None:
        """Makes the outputs views of these whole pieces, which receive() then need not copy."""
        call, content = self._call, dict(pieces)
        for name, matrix_shape, dtype in call.outputs:
            self._outputs[name] = np.ndarray(call.batch + matrix_shape, dtype, content[name])

    def touch(self, part: Part) -> None:
        """Takes the page faults of a part's outputs now, rather than when its reply has come."""
        for target in self._targets(part).values():
            if target.flags.c_contiguous:
                target.reshape(-1)[:: mmap.PAGESIZE // target.itemsize] = 0

    def receiver(self, part: Part, reply: ComputeResponse) -> Receiver:
        return Receiver(part, reply, self._targets(part))

    def receive(self, part: Part, reply: ComputeResponse, pieces: Iterable[Piece]) -> Receiver:
        """Writes a whole reply, and returns its closed receiver."""
        receiver = self.receiver(part, reply)
        for piece in pieces:
            receiver.write(piece)
        receiver.close()
        return receiver

    def add(self, received: Receiver) -> None:
        """Counts a closed receiver's part as done."""
        execution = received.reply.execution
        self._devices.update(execution.devices[:])
        self._request_ids.append(execution.request_id)
        self._attempts = max(self._attempts, execution.attempts)
        self._verified &= execution.verified
        self._queue_seconds += execution.queue_seconds
        self._compute_seconds += execution.compute_seconds
        if received.info is None:
            return
        if self.info is None:
            self.info = np.zeros(self._call.batch, INT32)
        self.info[received.part.box] = received.info
        origin = received.part.origin
        for failure in received.reply.failures:
            position = tuple(i + j for i, j in zip(origin, failure.index, strict=True))
            cause = _CAUSES.get(failure.cause, "unspecified")
            self._failures.append(Failure(position, cause, failure.info))
        self._failures = sorted(self._failures)[:NAMED_FAILURES]

    def report(self, retries: int, wall_seconds: float) -> CallReport:
        return CallReport(
            devices=tuple(sorted(self._devices)),
            attempts=self._attempts,
            retries=retries,
            parts=len(self._request_ids),
            queue_seconds=self._queue_seconds,
            compute_seconds=self._compute_seconds,
            wall_seconds=wall_seconds,
            request_ids=tuple(self._request_ids),
            info=self.info,
            verified=self._verified,
        )

    def result(self, check: bool) -> T:
        result = self._call.pack(*self.values().values())
        if check and self.info is not None:
            raise self.error(result)
        return result

    def values(self) -> dict[str, Any]:
        """The outputs by name. As in NumPy, one without axes is a scalar."""
        return {name: out if out.ndim else out[()] for name, out in self._outputs.items()}

    def error(self, result: object, step: int | None = None) -> LinAlgError:
        """For a call in which matrices failed."""
        assert self.info is not None
        message = ("" if step is None else f"step {step}, ") + self._explain(self.info)
        return LinAlgError(message, self.info, result, tuple(self._failures), step)

    def _targets(self, part: Part) -> dict[str, Array]:
        if part.batch == self._call.batch:
            return self._outputs
        box = part.box
        return {name: view(output, box) for name, output in self._outputs.items()}

    def _explain(self, info: NDArray[np.int32]) -> str:
        named = "; ".join(
            f"{f'matrix {list(position)}' if position else 'the matrix'} "
            f"{_WORDS.get(cause, 'failed')} (info {code})"
            for position, cause, code in self._failures
        )
        if not info.ndim:
            return f"{self._call.op}: {named}"
        count = np.count_nonzero(info)
        more = f"; and {count - len(self._failures)} more" if count > len(self._failures) else ""
        return f"{self._call.op}: {count} of {math.prod(info.shape)} matrices failed: {named}{more}"
