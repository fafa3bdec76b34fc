"""Records a pipeline's steps, turns them into one call, and hands out its reply. It does no I/O."""

from __future__ import annotations

import collections
import contextlib
import dataclasses
import re
from collections.abc import Hashable, Iterator
from typing import Any, NamedTuple

from linalgd._core import operations
from linalgd._core.call import Call, Operand
from linalgd._core.outcome import Outcome
from linalgd._core.remote import Remote
from linalgd._core.whole import Reference, Step, Whole, kept_names
from linalgd.errors import LinAlgError, RpcError
from linalgd.handle import Handle, refer_to
from linalgd.placeholder import Fate, Placeholder, Slot, slot_of

# How many failed steps one error spells out.
_NAMED_STEPS = 3
# A step's number in a server's message: "step 2: ..." or "`2.x`".
_STEP_NUMBER = re.compile(r"(?<=step )\d+(?=:)|(?<=`)\d+(?=\.\w+`)")


class _Line(NamedTuple):
    call: Call[Any]
    slots: list[Slot]
    result: Any
    check: bool


class Script:
    def __init__(self) -> None:
        self.fate = Fate()
        self.errors: list[LinAlgError] = []
        self._lines: list[_Line] = []

    def add(self, call: Call[Any], keep: object, check: bool) -> Any:
        """Returns what the operation does, with placeholders for arrays."""
        for name, remote in call.remotes:
            if isinstance(remote, Placeholder):
                self.own_slot(remote, f"{call.op}: `{name}`")
        kept, step = kept_names(call, keep), len(self._lines)
        slots = [
            Slot(self.fate, step, call.op, output.name, is_kept=output.name in kept)
            for output in call.outputs
        ]
        pairs = zip(slots, call.outputs, strict=True)
        result = call.pack(
            *[Placeholder(s, call.batch + o.matrix_shape, o.dtype) for s, o in pairs]
        )
        self._lines.append(_Line(call, slots, result, check))
        return result

    def own_slot(self, placeholder: Placeholder, what: str) -> Slot:
        slot = slot_of(placeholder)
        if slot.fate is not self.fate:
            raise ValueError(
                f"{what} is a placeholder of another pipeline; keep it there and pass its "
                "`.handle`, or fetch it and pass its `.array`"
            )
        return slot

    def compile(self, ttl: float | None) -> Whole | None:
        """None without steps. Upload steps come first, for the arrays that are used repeatedly."""
        if not self._lines:
            return None
        if not any(slot.is_fetched or slot.is_kept for line in self._lines for slot in line.slots):
            raise ValueError("the pipeline has no use: fetch() or keep at least one output")
        identities = [[_identity(each) for each in line.call.operands] for line in self._lines]
        uses = collections.Counter(identity for own in identities for identity in own)
        uploads: dict[Hashable, int] = {}
        steps: list[Step] = []
        for line, own in zip(self._lines, identities, strict=True):
            for operand, identity in zip(line.call.operands, own, strict=True):
                if uses[identity] > 1 and identity not in uploads:
                    uploads[identity] = len(steps)
                    steps.append(Step(operations.upload_operand(operand), (), (), ()))

        handles: list[Remote[Any]] = []
        for (call, slots, _, _), own in zip(self._lines, identities, strict=True):
            references, sent = [], []
            for name, remote in call.remotes:
                if isinstance(remote, Handle):
                    handles.append(remote)
                    references.append(refer_to(call.op, name, remote))
                elif isinstance(remote, Placeholder):
                    slot = slot_of(remote)
                    earlier = f"{len(uploads) + slot.step}.{slot.name}"
                    references.append(Reference(name, remote.dtype, remote.shape, earlier=earlier))
            for operand, identity in zip(call.operands, own, strict=True):
                if identity in uploads:
                    described = operand.name, operand.dtype, operand.array.shape
                    references.append(Reference(*described, earlier=f"{uploads[identity]}.a"))
                else:
                    sent.append(operand)
            fetch = [slot.name for slot in slots if slot.is_fetched]
            keep = [slot.name for slot in slots if slot.is_kept]
            steps.append(Step(dataclasses.replace(call, operands=sent), references, fetch, keep))
        return Whole(steps, handles, ttl, is_pipeline=True)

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
        self._lines = []


def _identity(operand: Operand) -> Hashable:
    """Equal for operands that send the same bytes from the same memory."""
    array = operand.array
    layout = array.size if array.flags.c_contiguous else (array.shape, array.strides)
    return array.ctypes.data, layout, array.dtype, operand.dtype
