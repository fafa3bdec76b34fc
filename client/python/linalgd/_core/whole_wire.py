"""Writes the request of a whole call, and reads its reply, copying each element once."""

from __future__ import annotations

import functools
from collections.abc import Iterator

from linalgd._core import fields, wire
from linalgd._core.call import REMEMBERED_SHAPES, DType, Operand, Shape
from linalgd._core.whole import Reference, Step, Whole
from linalgd.v1.compute_pb2 import ComputeRequest, ComputeResponse, ComputeStreamRequest, Pipeline
from linalgd.v1.resident_pb2 import Keep
from linalgd.v1.tensor_pb2 import Tensor

Items = list[bytes | Operand]


def encode_request(whole: Whole, key: str) -> bytes:
    """A ComputeRequest."""
    items = _request(whole, key, with_elements=True)
    return wire.join(items, _size(items))


def encode_stream(whole: Whole, key: str, chunk_bytes: int) -> Iterator[bytes]:
    """ComputeStreamRequests, each made only when it is asked for."""
    request = _request(whole, key, with_elements=False)
    header = _nested(ComputeStreamRequest.HEADER_FIELD_NUMBER, request)
    yield wire.join(header, _size(header))
    for index, step in enumerate(whole.steps):
        for operand in step.call.operands:
            yield from wire.encode_chunks(whole.prefix(index) + operand.name, operand, chunk_bytes)


def decode_reply(whole: Whole, message: bytes) -> tuple[ComputeResponse, list[wire.Piece]]:
    """As wire.decode_reply. The pieces are named as a stream's chunks are."""
    if not whole.is_pipeline:
        return wire.decode_reply(message)
    steps, rest = fields.lift(memoryview(message), ComputeResponse.STEPS_FIELD_NUMBER)
    reply, pieces = ComputeResponse.FromString(rest), []
    for index, encoded in enumerate(steps):
        step, own = wire.decode_reply(encoded)
        reply.steps.append(step)
        pieces += [wire.Piece(whole.prefix(index) + name, data) for name, data in own]
    return reply, pieces


def _request(whole: Whole, key: str, *, with_elements: bool) -> Items:
    steps = list(enumerate(whole.steps))
    items: Items = [wire.verify_field(whole.verify)]
    if kept := [whole.prefix(index) + name for index, step in steps for name in step.keep]:
        keep = Keep(outputs=kept, ttl_seconds=whole.ttl, key=key)
        items.append(ComputeRequest(keep=keep).SerializeToString())
    if not whole.is_pipeline:
        return items + _operation(whole.steps[0], with_elements)

    fetch = [whole.prefix(index) + name for index, step in steps for name in step.fetch]
    pipeline: Items = [Pipeline(fetch=fetch).SerializeToString()]
    for step in whole.steps:
        pipeline += _nested(Pipeline.STEPS_FIELD_NUMBER, _operation(step, with_elements))
    return items + _nested(ComputeRequest.PIPELINE_FIELD_NUMBER, pipeline)


def _operation(step: Step, with_elements: bool) -> Items:
    """The field of a ComputeRequest that holds one operation."""
    call = step.call
    number, message = wire.operation(call.op)
    body: Items = [message(**call.options).SerializeToString()]
    body += [_refer(call.op, reference) for reference in step.references]
    for operand in call.operands:
        described = call.op, operand.name, operand.dtype, operand.array.shape
        body += [wire.framing(*described), operand] if with_elements else [_announce(*described)]
    return _nested(number, body)


@functools.lru_cache(REMEMBERED_SHAPES)
def _refer(op: str, reference: Reference) -> bytes:
    """The field of an operand that is on the server."""
    name, dtype, shape, handle, earlier = reference
    # An empty shape beside a dtype is that of a scalar, not the tensor's own.
    tensor = Tensor(dtype=wire.DTYPES[dtype], shape=shape, handle=handle, earlier=earlier)
    return fields.field(wire.operand_number(op, name), tensor.SerializeToString())


@functools.lru_cache(REMEMBERED_SHAPES)
def _announce(op: str, name: str, dtype: DType, shape: Shape) -> bytes:
    """The field of an operand that follows in chunks."""
    tensor = Tensor(dtype=wire.DTYPES[dtype], shape=shape)
    return fields.field(wire.operand_number(op, name), tensor.SerializeToString())


def _nested(number: int, items: Items) -> Items:
    """Without elements it is one item, so that the messages around it have few to measure."""
    plain = [item for item in items if isinstance(item, bytes)]
    if len(plain) == len(items):
        return [fields.field(number, b"".join(plain))]
    return [fields.prefix(number, _size(items)), *items]


def _size(items: Items) -> int:
    return sum([len(item) if isinstance(item, bytes) else item.wire_bytes for item in items])
