"""Writes the request for a part, in the one way that all carriers use.

Generated messages copy a `bytes` field two or three times, and hold the GIL meanwhile. So they
describe the program, once, and the few bytes of protobuf framing around them are written here.
"""

from __future__ import annotations

import collections
import functools
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import grpc
import numpy as np
from google.protobuf.message import DecodeError
from google.protobuf.message_factory import GetMessageClass

from linalgd._program.call import (
    BFLOAT16,
    DType,
    is_half,
)
from linalgd._program.elements import Elements, join, runs
from linalgd._program.fields import field, prefix
from linalgd._program.program import Bindings, Input, Part, Program
from linalgd.errors import RpcError
from linalgd.results import Array
from linalgd.v1 import tensor_pb2
from linalgd.v1.compute_pb2 import (
    Chunk,
    ComputeRequest,
    ComputeResponse,
    ComputeStreamRequest,
    Pipeline,
    Rerun,
)
from linalgd.v1.resident_pb2 import Keep
from linalgd.v1.tensor_pb2 import SharedPlace, Tensor

# The wire names its types as NumPy does.
DTYPES = {
    dtype: tensor_pb2.DType.Value(f"DTYPE_{dtype.name.upper()}")
    for dtype in (np.dtype(f"<{code}") for code in "?bBhHiIqQefdFD")
} | {BFLOAT16: tensor_pb2.DTYPE_BFLOAT16}

# The server's name for a shared buffer, and an offset in it.
Place = tuple[bytes, int]
# A parameter's elements, its handle, its place in shared memory, or None if it follows in chunks.
Value = Array | str | Place | None
# A field's number, the dtype and shape of its tensor, and the number of its parameter.
_Slot = tuple[int, bytes, int]

# These are left out unless they are true, since a server refuses the fields that it does not know.
_VERIFY = ComputeRequest(verify=True).SerializeToString()
_REMEMBER = ComputeRequest(remember=True).SerializeToString()


class Encoding:
    """All of a program's request that is the same in every call.

    An array that a pipeline uses repeatedly travels once, in an upload step. These `uploads` come
    before the program's own steps, as far as the server's `most_steps` leave room for them.
    """

    def __init__(self, program: Program, most_steps: int) -> None:
        uploaded = _worth_uploading(program, most_steps - len(program.steps))
        self.program = program
        self.uploads = len(uploaded)
        # For each step: its operation's field, all that is fixed in it, and its parameters.
        self.steps: list[tuple[int, bytes, list[_Slot]]] = []
        # The name and parameter of each operand that is no earlier output, in a Rerun's order.
        self.operands: list[tuple[str, int]] = []
        for number in uploaded:
            dtype, shape, _ = program.parameters[number]
            self._add_step("upload", b"", [Input("a", dtype, shape, 0, number)], {})
        for step in program.steps:
            self._add_step(step.op, step.options, step.inputs, uploaded)
        self.fetch = [self.name(*output) for output in program.fetched]
        self.keep = [self.name(*output) for output in program.kept]
        self.fetch_fields = Pipeline(fetch=self.fetch).SerializeToString()

    def name(self, step: int, name: str) -> str:
        """What the server calls a tensor of one of the program's steps."""
        return f"{self.uploads + step}.{name}" if self.program.is_pipeline else name

    def renumber(self, error: RpcError) -> None:
        """Has an error count steps as the caller does, who knows of no uploads."""
        if not self.uploads:
            return
        counted, error.step = error.step, None
        if counted is not None and counted >= self.uploads:
            error.step = counted - self.uploads
            note = f"step {error.step}, which the server counts as step {counted}"
        elif error.code in (grpc.StatusCode.INVALID_ARGUMENT, grpc.StatusCode.NOT_FOUND):
            note = f"the server counts this pipeline's steps from step {self.uploads}"
        else:
            return
        error.details = f"{note}: {error.details}"
        error.args = (error.code, error.details, error.reason, error.retry_after)

    def _add_step(
        self, op: str, options: bytes, inputs: Sequence[Input], uploaded: dict[int, int]
    ) -> None:
        number, message = operation(op)
        members, slots = message.DESCRIPTOR.fields_by_name, []
        in_order = sorted(inputs, key=lambda each: members[each.name].number)
        for each in in_order:
            name, _, shape, _, source, view, items = each
            # An empty shape beside a dtype is that of a scalar, not the tensor's own.
            tensor = Tensor(dtype=dtype_number(self.program.travels_as(each)), shape=shape)
            if view is not None:
                tensor.view.SetInParent()  # The view of the first element has no other content.
                tensor.view.MergeFrom(tensor_pb2.View(**view._asdict()))
            if items:
                tensor.items.MergeFromString(items)
            if isinstance(source, tuple):
                tensor.earlier = self.name(*source)
            elif source in uploaded:
                tensor.earlier = f"{uploaded[source]}.a"
            else:
                slots.append((members[name].number, tensor.SerializeToString(), source))
                self.operands.append((self.name(len(self.steps) - self.uploads, name), source))
                continue
            options += field(members[name].number, tensor.SerializeToString())
        self.steps.append((number, options, slots))


@dataclass(slots=True)
class Request:
    """One try of one part. With a `digest` it reruns the program that the server has cached."""

    encoding: Encoding
    part: Part
    bindings: Bindings
    key: str = ""
    remember: bool = False
    digest: bytes = b""

    def message(self, values: Sequence[Value] = (), reply_to: Place | None = None) -> bytes:
        """A ComputeRequest. `values` take the place of the part's own."""
        encoding, values = self.encoding, values or self.part.values
        tail = (_VERIFY if self.bindings.verify else b"") + (_REMEMBER if self.remember else b"")
        if reply_to:
            tail += field(ComputeRequest.REPLY_TO_FIELD_NUMBER, _place(reply_to))
        if encoding.keep:
            names = () if self.digest else encoding.keep
            ttl, on_device = self.bindings.ttl, self.bindings.on_device
            keep = Keep(outputs=names, ttl_seconds=ttl, key=self.key, on_device=on_device)
            tail += field(ComputeRequest.KEEP_FIELD_NUMBER, keep.SerializeToString())
        items: list[bytes | Elements] = []
        if self.digest:
            slots = [(Rerun.OPERANDS_FIELD_NUMBER, b"", source) for _, source in encoding.operands]
            digest = field(Rerun.PROGRAM_FIELD_NUMBER, self.digest)
            size = self._append(items, values, ComputeRequest.RERUN_FIELD_NUMBER, digest, slots)
        elif encoding.program.is_pipeline:
            items.append(b"")
            size = len(encoding.fetch_fields)
            for step in encoding.steps:
                start = len(items)
                items.append(b"")
                length = self._append(items, values, *step)
                items[start] = frame = prefix(Pipeline.STEPS_FIELD_NUMBER, length)
                size += len(frame) + length
            items.append(encoding.fetch_fields)
            items[0] = frame = prefix(ComputeRequest.PIPELINE_FIELD_NUMBER, size)
            size += len(frame)
        else:
            size = self._append(items, values, *encoding.steps[0])
        # Names follow the steps, since the server allows a message more of them for each step.
        items.append(tail)
        return join(items, size + len(tail))

    def stream(self, chunk_bytes: int) -> Iterator[bytes]:
        """ComputeStreamRequests, each made only when it is asked for."""
        values, parameters = self.part.values, self.part.program.parameters
        header = self.message([value if isinstance(value, str) else None for value in values])
        yield field(ComputeStreamRequest.HEADER_FIELD_NUMBER, header)
        for name, source in self.encoding.operands:
            if isinstance(array := values[source], str):
                continue
            named, dtype = Chunk(name=name).SerializeToString(), parameters[source].dtype
            for run in runs(np.asarray(array), max(chunk_bytes // dtype.itemsize, 1)):
                size = run.size * dtype.itemsize
                chunk = named + prefix(Chunk.DATA_FIELD_NUMBER, size)
                frame = prefix(ComputeStreamRequest.CHUNK_FIELD_NUMBER, len(chunk) + size) + chunk
                yield join([frame, Elements(run, dtype)], len(frame) + size)

    def steps_of(self, reply: ComputeResponse) -> Sequence[ComputeResponse]:
        """What the reply to this request says of each of the program's own steps."""
        if not self.part.program.is_pipeline:
            return (reply,)
        if len(reply.steps) != (expected := len(self.encoding.steps)):
            raise DecodeError(f"it has {len(reply.steps)} steps; expected {expected}")
        return reply.steps[self.encoding.uploads :]

    def _append(
        self,
        items: list[bytes | Elements],
        values: Sequence[Value],
        number: int,
        fixed: bytes,
        slots: list[_Slot],
    ) -> int:
        """Appends the field of one operation, and returns its bytes."""
        start, size = len(items), len(fixed)
        items.append(b"")
        for slot, tensor, source in slots:
            value, elements, length = values[source], None, 0
            if isinstance(value, str):
                tensor += field(Tensor.HANDLE_FIELD_NUMBER, value.encode())
            elif isinstance(value, tuple):
                tensor += field(Tensor.SHARED_FIELD_NUMBER, _place(value))
            elif value is not None:
                dtype = self.part.program.parameters[source].dtype
                elements, length = Elements(value, dtype), value.size * dtype.itemsize
                tensor += prefix(Tensor.DATA_FIELD_NUMBER, length)
            tensor = prefix(slot, len(tensor) + length) + tensor
            items += (tensor,) if elements is None else (tensor, elements)
            size += len(tensor) + length
        frame = prefix(number, size)
        items[start] = frame + fixed
        return len(frame) + size


def dtype_number(dtype: DType) -> Any:
    return DTYPES.get(dtype) or DTYPES[BFLOAT16 if is_half(dtype) else dtype]


@functools.cache
def operation(op: str) -> tuple[int, Any]:
    """Its field's number in a ComputeRequest, and its message's class."""
    member: Any = ComputeRequest.DESCRIPTOR.fields_by_name[op]
    return member.number, GetMessageClass(member.message_type)


def _place(place: Place) -> bytes:
    return SharedPlace(buffer=place[0], offset=place[1]).SerializeToString()


def _worth_uploading(program: Program, most: int) -> dict[int, int]:
    """The repeated parameters that save the most bytes, each with the number of its step."""
    sources = [each.source for step in program.steps for each in step.inputs]
    uses = collections.Counter(source for source in sources if isinstance(source, int))
    repeated = [n for n, count in uses.items() if count > 1 and not program.parameters[n].is_handle]
    repeated.sort(key=lambda number: -program.parameters[number].nbytes * (uses[number] - 1))
    return {number: step for step, number in enumerate(sorted(repeated[: max(most, 0)]))}
