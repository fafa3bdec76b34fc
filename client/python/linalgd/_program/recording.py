"""Turns one operation, or the steps of a pipeline, into a program and its bindings."""

from __future__ import annotations

import math
import numbers
from collections.abc import Hashable
from typing import Any, NamedTuple

import grpc
import numpy as np

from linalgd._cuda.operand import CudaOperand
from linalgd._program import encoding
from linalgd._program import out as outs
from linalgd._program.arguments import flag
from linalgd._program.assembly import Assembly
from linalgd._program.call import Call, Operand
from linalgd._program.elements import Elements, join
from linalgd._program.program import (
    Bindings,
    Input,
    OutputName,
    Parameter,
    Program,
    Step,
    operation_program,
    pipeline_program,
)
from linalgd.errors import LinAlgError, RpcError
from linalgd.handle import Handle, resident_of
from linalgd.placeholder import PipelineState, Placeholder, Slot, slot_of
from linalgd.results import Array

# How many failed steps one error spells out.
_NAMED_STEPS = 3


def one_step(
    call: Call[Any],
    /,
    keep: object = False,
    ttl: object = None,
    verify: bool = False,
    out: object = None,
    on_device: bool = False,
    **unknown: object,
) -> tuple[Program, Bindings]:
    if unknown:
        raise TypeError(f"{call.op}() got an unexpected keyword argument {next(iter(unknown))!r}")
    kept = call.kept_names(keep)
    if ttl is not None and not kept:
        raise ValueError(f"{call.op}: `ttl` is the lifetime of what is kept, and needs `keep`")
    binder = _Binder(ttl, verify, on_device)
    if binder.bindings.on_device and not kept:
        raise ValueError(f"{call.op}: `on_device` says where to keep outputs, and needs `keep`")
    fetch = tuple([output.name for output in call.outputs if output.name not in kept])
    step = binder.step(call, fetch, kept)
    if out is not None:
        binder.bindings.out = outs.of_call(call, out, kept)
        outs.check_apart(call.op, binder.bindings.out.values(), binder.bindings.values)
    return operation_program((step,), tuple(binder.parameters), False), binder.bindings


class _Binder:
    """Makes a parameter of each operand, and binds it."""

    _copy = False

    def __init__(self, ttl: object, verify: bool, on_device: bool) -> None:
        if ttl is not None and not (isinstance(ttl, numbers.Real) and 0 < float(ttl) < math.inf):
            raise ValueError(f"`ttl` is {ttl!r}; expected a positive number of seconds, or None")
        self.parameters: list[Parameter] = []
        verify = verify is not False and flag("verify", verify)
        self.bindings = Bindings(None if ttl is None else float(ttl), verify, [], [])
        self.bindings.on_device = on_device is not False and flag("on_device", on_device)

    def step(self, call: Call[Any], fetch: tuple[str, ...], keep: tuple[str, ...]) -> Step:
        inputs = [
            Input(each.name, each.dtype, each.value.shape, each.batch_rank, self._bind(call, each))
            for each in call.operands
        ]
        options = encoding.operation(call.op)[1](**call.options).SerializeToString()
        return Step(call.op, options, tuple(inputs), call.batch, call.outputs, fetch, keep)

    def _bind(self, call: Call[Any], operand: Operand) -> int | OutputName:
        name, value, dtype, _, narrow = operand
        if isinstance(value, np.ndarray | CudaOperand):
            parameter = Parameter(dtype if narrow is None else narrow, value.shape, False)
            if isinstance(value, CudaOperand):
                return self._add_cuda(f"{call.op}: `{name}`", parameter, value)
            return self._add(parameter, value)
        if not isinstance(value, Handle):
            raise ValueError(
                f"{call.op}: `{name}` is a pipeline's placeholder; call the pipeline's own "
                f"{call.op}(), or after its block pass the placeholder's `.array` or `.handle`"
            )
        # The server may not have heard of the release yet.
        if not (resident := resident_of(value)).is_usable:
            details = f"{call.op}: `{name}` is a handle that was released"
            raise RpcError(grpc.StatusCode.NOT_FOUND, details, "HANDLE_RELEASED")
        self.bindings.handles.append(value)
        return self._add(resident.tensor, value.id)

    def _add_cuda(self, what: str, parameter: Parameter, operand: CudaOperand) -> int:
        """The results are of the first library among the operands that we know."""
        first = self.bindings.origin or operand.origin
        if first.gpu is not operand.origin.gpu:
            raise ValueError(
                f"{what} is on cuda:{operand.origin.gpu.ordinal}, but an earlier operand is on "
                f"cuda:{first.gpu.ordinal}; move them to one GPU"
            )
        self.bindings.origin = first if first.library.can_copy else operand.origin
        dense = operand.dense(parameter.dtype, copy=self._copy)
        if not isinstance(dense, CudaOperand):
            return self._add(parameter, dense)
        self.bindings.on_gpu[len(self.parameters)] = dense
        return self._add(parameter, "")

    def _add(self, parameter: Parameter, value: Array | str) -> int:
        self.parameters.append(parameter)
        self.bindings.values.append(value)
        return len(self.parameters) - 1


class _RecordedStep(NamedTuple):
    step: Step
    slots: list[Slot]
    result: Any
    check: bool


class Recording(_Binder):
    """A pipeline's steps. With `copy`, it takes each array as it is when its step is added."""

    def __init__(self, ttl: object, verify: bool, copy: bool, on_device: bool = False) -> None:
        super().__init__(ttl, verify, on_device)
        self.state = PipelineState()
        self.errors: list[LinAlgError] = []
        self._copy = flag("copy", copy)
        self._steps: list[_RecordedStep] = []
        self._pinned: list[Handle] = []
        # For each stretch of the caller's memory: its latest parameter, and the copy of its bytes.
        self._arrays: dict[Hashable, tuple[int, bytes | None]] = {}

    def add(self, call: Call[Any], keep: object, check: bool) -> Any:
        """Returns what the operation does, with placeholders for arrays."""
        step = self.step(call, (), call.kept_names(keep))
        slots, placeholders = [], []
        for name, matrix_shape, dtype in call.outputs:
            slots.append(Slot(self.state, len(self._steps), call.op, name))
            placeholders.append(Placeholder(slots[-1], call.batch + matrix_shape, dtype))
        self._steps.append(_RecordedStep(step, slots, call.pack(*placeholders), check))
        return self._steps[-1].result

    def own_slot(self, placeholder: Placeholder, what: str) -> Slot:
        slot = slot_of(placeholder)
        if slot.state is not self.state:
            raise ValueError(
                f"{what} is a placeholder of another pipeline; keep it there and pass its "
                "`.handle`, or fetch it and pass its `.array`"
            )
        return slot

    def fetch(self, placeholder: Placeholder, out: object) -> None:
        slot = self.own_slot(placeholder, "fetch: `outputs`")
        if out is not None:
            what, step = f"fetch: `out` for `{slot.name}`", self._steps[slot.step].step
            array = outs.checked(what, out, placeholder.shape, placeholder.dtype)
            (shape,) = (step.batch + each[1] for each in step.outputs if each.name == slot.name)
            if shape != array.shape and not array.flags.c_contiguous:
                raise ValueError(f"{what} must be contiguous, since the placeholder is reshaped")
            if (slot.step, slot.name) in self.bindings.out:
                raise ValueError(f"{what} was given before")
            self.bindings.out[slot.step, slot.name] = np.asarray(array).reshape(shape)
        slot.is_fetched = True

    def program(self) -> Program | None:
        """None without steps."""
        outs.check_apart("fetch", self.bindings.out.values(), self.bindings.values)
        steps = []
        for step, slots, _, _ in self._steps:
            fetch = tuple([slot.name for slot in slots if slot.is_fetched])
            steps.append(step._replace(fetch=fetch) if fetch else step)
        if steps and not any(step.fetch or step.keep for step in steps):
            raise ValueError("the pipeline has no use: fetch() or keep at least one output")
        return pipeline_program(tuple(steps), tuple(self.parameters), True) if steps else None

    def deliver(self, assembly: Assembly) -> None:
        """Fills the placeholders. Then raises LinAlgError if a step that is checked has failed."""
        for output in (*assembly.arrays, *assembly.handles):
            (slot,) = (slot for slot in self._steps[output[0]].slots if slot.name == output[1])
            slot.array, slot.handle = assembly.arrays.get(output), assembly.handles.get(output)
        failed = sorted(assembly.infos)
        self.errors = [assembly.error(step, self._steps[step].result) for step in failed]
        self.state.has_run = True
        pairs = zip(failed, self.errors, strict=True)
        if checked := [error for step, error in pairs if self._steps[step].check]:
            lines = [str(error) for error in checked[:_NAMED_STEPS]]
            if more := len(checked) - len(lines):
                lines.append(f"and {more} more of the steps failed")
            first = checked[0]
            raise LinAlgError(
                "\n".join(lines), first.info, first.result, first.failures, first.step
            )

    def end(self) -> None:
        """Lets go of the operands, and of the outputs that the caller has dropped."""
        self.state.is_open = False
        self._steps, self._arrays, self.bindings = [], {}, Bindings(None, False, [], [])
        while self._pinned:
            resident_of(self._pinned.pop()).unpin()

    def _bind(self, call: Call[Any], operand: Operand) -> int | OutputName:
        value = operand.value
        if isinstance(value, Placeholder):
            slot = self.own_slot(value, f"{call.op}: `{operand.name}`")
            return slot.step, slot.name
        if isinstance(value, np.ndarray):
            return self._bind_array(value, operand)
        if isinstance(value, Handle):
            # Pinned before it is checked, since another thread may release it.
            resident_of(value).pin()
            self._pinned.append(value)
        return super()._bind(call, operand)

    def _bind_array(self, array: Array, operand: Operand) -> int:
        """The same parameter as before, if this memory was bound last with the same bytes."""
        layout = array.size if array.flags.c_contiguous else (array.shape, array.strides)
        dtype = operand.dtype if operand.narrow is None else operand.narrow
        memory = array.ctypes.data, layout, array.dtype, operand.dtype, dtype
        data = join([Elements(array, dtype)], array.size * dtype.itemsize) if self._copy else None
        if (seen := self._arrays.get(memory)) is None or seen[1] != data:
            value = array if data is None else np.ndarray(array.shape, dtype, data)
            number = self._add(Parameter(dtype, array.shape, False), value)
            seen = self._arrays[memory] = number, data
        return seen[0]
