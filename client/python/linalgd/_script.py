"""Records a pipeline's steps, turns them into one call, and hands out its reply. It does no I/O."""

from __future__ import annotations

import contextlib
import dataclasses
import re
from collections.abc import Iterator
from typing import Any, NamedTuple

from linalgd._core import operations
from linalgd._core.call import Call
from linalgd._core.outcome import Outcome
from linalgd._core.remote import Remote
from linalgd._core.snapshots import Snapshot, Snapshots
from linalgd._core.whole import Reference, Step, Whole, kept_names
from linalgd.errors import LinAlgError, RpcError
from linalgd.handle import Handle, refer_to, resident_of
from linalgd.placeholder import Fate, Placeholder, Slot, slot_of

# The server's limit, which counts upload steps too.
_MOST_STEPS = 1024
# How many failed steps one error spells out.
_NAMED_STEPS = 3
# A step's number in a server's message: "step 2: ..." or "`2.x`".
_STEP_NUMBER = re.compile(r"(?<=step )\d+(?=:)|(?<=`)\d+(?=\.\w+`)")


class _Line(NamedTuple):
    call: Call[Any]
    """Its operands are views of `snapshots`."""
    snapshots: list[Snapshot]
    handles: list[Reference]
    slots: list[Slot]
    result: Any
    check: bool


class Script:
    def __init__(self) -> None:
        self.fate = Fate()
        self.errors: list[LinAlgError] = []
        self._lines: list[_Line] = []
        self._snapshots = Snapshots()
        self._pinned: list[Remote[Any]] = []

    def add(self, call: Call[Any], keep: object, check: bool) -> Any:
        """Returns what the operation does, with placeholders for arrays."""
        handles = []
        for remote in call.remotes:
            if isinstance(remote.tensor, Placeholder):
                self.own_slot(remote.tensor, f"{call.op}: `{remote.name}`")
            elif isinstance(remote.tensor, Handle):
                # Pinned before it is checked, since another thread may release it.
                resident_of(remote.tensor).pin()
                self._pinned.append(remote.tensor)
                handles.append(refer_to(call.op, remote))
        kept, step = kept_names(call, keep), len(self._lines)
        snapshots = [self._snapshots.take(operand) for operand in call.operands]
        call.operands = list(map(Snapshot.in_place_of, snapshots, call.operands))
        slots = [
            Slot(self.fate, step, call.op, output.name, is_kept=output.name in kept)
            for output in call.outputs
        ]
        pairs = zip(slots, call.outputs, strict=True)
        result = call.pack(
            *[Placeholder(s, call.batch + o.matrix_shape, o.dtype) for s, o in pairs]
        )
        self._lines.append(_Line(call, snapshots, handles, slots, result, check))
        return result

    def own_slot(self, placeholder: Placeholder, what: str) -> Slot:
        slot = slot_of(placeholder)
        if slot.fate is not self.fate:
            raise ValueError(
                f"{what} is a placeholder of another pipeline; keep it there and pass its "
                "`.handle`, or fetch it and pass its `.array`"
            )
        return slot

    def compile(self, ttl: float | None, verify: bool) -> Whole | None:
        """None without steps. Upload steps come first, for the arrays that are used repeatedly."""
        if not self._lines:
            return None
        if not any(slot.is_fetched or slot.is_kept for line in self._lines for slot in line.slots):
            raise ValueError("the pipeline has no use: fetch() or keep at least one output")
        shared = self._snapshots.worth_sharing(_MOST_STEPS - len(self._lines))
        uploads: dict[Snapshot, int] = {}
        steps: list[Step] = []
        for line in self._lines:
            for operand, snapshot in zip(line.call.operands, line.snapshots, strict=True):
                if snapshot in shared and snapshot not in uploads:
                    uploads[snapshot] = len(steps)
                    steps.append(Step(operations.upload_operand(operand), (), (), ()))
        steps += [_step(line, uploads) for line in self._lines]
        return Whole(steps, tuple(self._pinned), ttl, is_pipeline=True, verify=verify)

    @contextlib.contextmanager
    def renumbering(self, whole: Whole) -> Iterator[None]:
        """Has a server's error count steps as the caller does, who knows of no uploads."""
        try:
            yield
        except RpcError as error:
            uploads = len(whole.steps) - len(self._lines)

            def renumber(match: re.Match[str]) -> str:
                return str(int(match[0]) - uploads) if int(match[0]) >= uploads else "shared"

            error.details = _STEP_NUMBER.sub(renumber, error.details)
            error.args = (error.code, error.details, error.reason, error.retry_after)
            raise

    def deliver(self, outcome: Outcome) -> None:
        """Fills the placeholders. Then raises LinAlgError if a step that is checked has failed."""
        checked = []
        for index, (line, step) in enumerate(
            zip(self._lines, outcome.steps[-len(self._lines) :], strict=True)
        ):
            arrays = step.assembly.values()
            for slot in line.slots:
                slot.array, slot.handle = arrays.get(slot.name), step.handles.get(slot.name)
            if step.assembly.info is not None:
                self.errors.append(step.assembly.error(line.result, index))
                if line.check:
                    checked.append(self.errors[-1])
        self.fate.has_run = True
        if checked:
            lines = [str(error) for error in checked[:_NAMED_STEPS]]
            if more := len(checked) - len(lines):
                lines.append(f"and {more} more of the steps failed")
            first = checked[0]
            raise LinAlgError(
                "\n".join(lines), first.info, first.result, first.failures, first.step
            )

    def end(self) -> None:
        """Lets go of the operands, and of the outputs that the caller has dropped."""
        self.fate.is_open = False
        self._lines, self._snapshots = [], Snapshots()
        while self._pinned:
            resident_of(self._pinned.pop()).unpin()


def _step(line: _Line, uploads: dict[Snapshot, int]) -> Step:
    """`uploads` has the numbers of the steps that precede the caller's."""
    call, references, sent = line.call, list(line.handles), []
    for name, tensor, dtype in call.remotes:
        if isinstance(tensor, Placeholder):
            slot = slot_of(tensor)
            earlier = f"{len(uploads) + slot.step}.{slot.name}"
            references.append(Reference(name, dtype, tensor.shape, earlier=earlier))
    for operand, snapshot in zip(call.operands, line.snapshots, strict=True):
        if snapshot in uploads:
            described = operand.name, operand.dtype, operand.array.shape
            references.append(Reference(*described, earlier=f"{uploads[snapshot]}.a"))
        else:
            sent.append(operand)
    if len(sent) < len(call.operands):
        call = dataclasses.replace(call, operands=sent)
    fetch = [slot.name for slot in line.slots if slot.is_fetched]
    keep = [slot.name for slot in line.slots if slot.is_kept]
    return Step(call, references, fetch, keep)
