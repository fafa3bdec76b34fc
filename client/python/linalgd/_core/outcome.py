"""Reads the reply to a whole call into arrays, handles and failures."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from typing import Any

from google.protobuf.message import DecodeError

from linalgd._core import cutting
from linalgd._core.assembly import Assembly
from linalgd._core.call import DType, Shape
from linalgd._core.remote import Remote
from linalgd._core.whole import Step, Whole
from linalgd._core.wire import Piece
from linalgd.reports import CallReport
from linalgd.v1.compute_pb2 import ComputeResponse, Execution


class StepOutcome:
    """Its `assembly` has the fetched outputs and the failures."""

    def __init__(self, step: Step) -> None:
        self.step = step
        self.assembly: Assembly[Any] = Assembly(step.call)
        self.assembly.allocate(only=step.fetch)
        self.ids: dict[str, str] = {}
        self.handles: dict[str, Remote[Any]] = {}


class Outcome:
    def __init__(self, whole: Whole) -> None:
        self._whole = whole
        self._execution = Execution()
        self.steps = [StepOutcome(step) for step in whole.steps]

    def receive(self, reply: ComputeResponse, pieces: Iterable[Piece]) -> None:
        """Raises DecodeError if the reply is not what was asked for. A later one overwrites it."""
        replies = list(reply.steps) if self._whole.is_pipeline else [reply]
        if len(replies) != len(self.steps):
            raise DecodeError(f"it has {len(replies)} steps; expected {len(self.steps)}")
        receivers, assemblies = {}, []
        for index, (each, own) in enumerate(zip(self.steps, replies, strict=True)):
            each.ids = {name: own.outputs[name].handle for name in each.step.keep}
            if lacking := [name for name, handle in each.ids.items() if not handle]:
                raise DecodeError(f"`{lacking[0]}` has no handle")
            if each.step.fetch or own.failure_count:
                part = cutting.whole(each.step.call)
                receivers[self._whole.prefix(index)] = each.assembly.receiver(part, own)
                assemblies.append(each.assembly)
        for name, data in pieces:
            step, dot, own_name = name.rpartition(".")
            if receiver := receivers.get(step + dot):
                receiver.write(Piece(own_name, data))
        for receiver in receivers.values():
            receiver.close()
        for assembly, receiver in zip(assemblies, receivers.values(), strict=True):
            assembly.add(receiver)
        self._execution = reply.execution

    def make_handles(self, make: Callable[[str, Shape, DType], Remote[Any]]) -> None:
        for each in self.steps:
            call = each.step.call
            for name, matrix_shape, dtype in call.outputs:
                if name in each.ids:
                    each.handles[name] = make(each.ids[name], call.batch + matrix_shape, dtype)

    def report(self, retries: int, wall_seconds: float) -> CallReport:
        execution = self._execution
        infos = [each.assembly.info for each in self.steps if each.assembly.info is not None]
        return CallReport(
            devices=tuple(sorted(execution.devices)),
            attempts=execution.attempts,
            retries=retries,
            parts=1,
            queue_seconds=execution.queue_seconds,
            compute_seconds=execution.compute_seconds,
            wall_seconds=wall_seconds,
            request_ids=(execution.request_id,),
            info=infos[0] if infos else None,
            verified=execution.verified,
        )

    def result(self, check: bool) -> Any:
        """Of a call that is no pipeline."""
        (only,) = self.steps
        call, values = only.step.call, only.assembly.values() | only.handles
        result = call.pack(*[values[output.name] for output in call.outputs])
        if check and only.assembly.info is not None:
            raise only.assembly.error(result)
        return result
