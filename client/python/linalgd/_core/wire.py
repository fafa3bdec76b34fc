"""Writes requests and reads replies.

Generated messages copy a `bytes` field two or three times in each direction, and hold the GIL
meanwhile. So they carry everything but the elements, and the few bytes of protobuf framing around
each `data` field are written and read here.
"""

from __future__ import annotations

import ctypes
import functools
import io
import math
import sys
from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np
from google.protobuf.message_factory import GetMessageClass

from linalgd._core.call import (
    COMPLEX64,
    COMPLEX128,
    FLOAT32,
    FLOAT64,
    INT32,
    REMEMBERED_SHAPES,
    Call,
    DType,
    Operand,
    Shape,
)
from linalgd._core.cutting import Part
from linalgd._core.fields import field, last, lift, prefix
from linalgd.results import Array
from linalgd.v1 import tensor_pb2
from linalgd.v1.compute_pb2 import (
    Chunk,
    ComputeRequest,
    ComputeResponse,
    ComputeStreamRequest,
    ComputeStreamResponse,
)
from linalgd.v1.tensor_pb2 import SharedPlace, Tensor

DTYPES = {
    FLOAT32: tensor_pb2.DTYPE_FLOAT32,
    FLOAT64: tensor_pb2.DTYPE_FLOAT64,
    COMPLEX64: tensor_pb2.DTYPE_COMPLEX64,
    COMPLEX128: tensor_pb2.DTYPE_COMPLEX128,
    INT32: tensor_pb2.DTYPE_INT32,
}

# The server's name for a shared buffer, and an offset in it.
Place = tuple[bytes, int]

# Below this size, copying costs less than the Python that would avoid it.
_SMALL_BYTES = 64 << 10

# The field numbers of a map's entries.
_MAP_KEY, _MAP_VALUE = 1, 2

_VERIFY = ComputeRequest(verify=True).SerializeToString()

# bytes(size) would write zeros, with the GIL held, that are all overwritten next.
_unwritten_bytes: Callable[[int], bytes] = bytes
if sys.implementation.name == "cpython":
    _signature = ctypes.PYFUNCTYPE(ctypes.py_object, ctypes.c_void_p, ctypes.c_ssize_t)
    _allocate = _signature(("PyBytes_FromStringAndSize", ctypes.pythonapi))
    _unwritten_bytes = functools.partial(_allocate, None)


class Piece(NamedTuple):
    """Some bytes of the output `name`, or of "info". They follow that tensor's earlier pieces."""

    name: str
    data: bytes | memoryview


def encode_request(call: Call[Any], part: Part) -> bytes:
    """A ComputeRequest."""
    number, message = operation(call.op)
    options = message(**call.options).SerializeToString()
    body: list[bytes | Operand] = [options]
    size = len(options)
    for operand in part.operands:
        frame = framing(call.op, operand.name, operand.dtype, operand.array.shape)
        body += frame, operand
        size += len(frame) + operand.wire_bytes
    head = verify_field(call.verify) + prefix(number, size)
    return join([head, *body], len(head) + size)


def encode_shared(call: Call[Any], part: Part, places: dict[str, Place], reply_to: Place) -> bytes:
    """A ComputeRequest whose elements lie in shared memory."""
    number, message = operation(call.op)
    body: bytes = message(**call.options).SerializeToString()
    for operand in part.operands:
        name = operand.name
        body += framing(call.op, name, operand.dtype, operand.array.shape, places[name])
    return _reply_to(reply_to) + verify_field(call.verify) + field(number, body)


def encode_stream(call: Call[Any], part: Part, chunk_bytes: int) -> Iterator[bytes]:
    """ComputeStreamRequests, each made only when it is asked for."""
    tensors = {each.name: _describe(each.dtype, each.array.shape) for each in part.operands}
    fields: dict[str, Any] = {call.op: call.options | tensors, "verify": call.verify}
    yield ComputeStreamRequest(header=ComputeRequest(**fields)).SerializeToString()
    for operand in part.operands:
        yield from encode_chunks(operand.name, operand, chunk_bytes)


def encode_chunks(name: str, operand: Operand, chunk_bytes: int) -> Iterator[bytes]:
    named = Chunk(name=name).SerializeToString()
    for run in _runs(operand.array, max(chunk_bytes // operand.dtype.itemsize, 1)):
        elements = operand._replace(array=run)
        size = elements.wire_bytes
        chunk = named + prefix(Chunk.DATA_FIELD_NUMBER, size)
        frame = prefix(ComputeStreamRequest.CHUNK_FIELD_NUMBER, len(chunk) + size) + chunk
        yield join([frame, elements], len(frame) + size)


def verify_field(verify: bool) -> bytes:
    """Nothing unless it is true, since a server refuses the fields that it does not know."""
    return _VERIFY if verify else b""


def decode_reply(message: bytes | memoryview) -> tuple[ComputeResponse, list[Piece]]:
    """A ComputeResponse, and its tensors' elements. Its own `data` fields may be left empty."""
    if len(message) < _SMALL_BYTES:
        reply = ComputeResponse.FromString(bytes(message))
        pieces = [Piece(name, tensor.data) for name, tensor in reply.outputs.items()]
    else:
        entries, rest = lift(memoryview(message), ComputeResponse.OUTPUTS_FIELD_NUMBER)
        reply, pieces = ComputeResponse.FromString(rest), []
        for entry in entries:
            tensors, key = lift(entry, _MAP_VALUE)
            name = str(last(lift(memoryview(key), _MAP_KEY)[0]), "utf-8", "replace")
            data, description = lift(last(tensors), Tensor.DATA_FIELD_NUMBER)
            reply.outputs[name].MergeFromString(description)
            pieces.append(Piece(name, last(data)))
    if reply.failure_count:
        pieces.append(Piece("info", reply.info.data))
    return reply, pieces


def decode_stream_reply(message: bytes) -> ComputeResponse | Piece:
    """A ComputeStreamResponse: the header, or a chunk."""
    chunks, rest = lift(memoryview(message), ComputeStreamResponse.CHUNK_FIELD_NUMBER)
    if not chunks:
        return ComputeStreamResponse.FromString(rest).header
    data, description = lift(chunks[-1], Chunk.DATA_FIELD_NUMBER)
    return Piece(Chunk.FromString(description).name, last(data))


@functools.cache
def operation(op: str) -> tuple[int, Any]:
    """Its field's number in a ComputeRequest, and its message's class."""
    member: Any = ComputeRequest.DESCRIPTOR.fields_by_name[op]
    return member.number, GetMessageClass(member.message_type)


@functools.cache
def operand_number(op: str, name: str) -> int:
    number: int = operation(op)[1].DESCRIPTOR.fields_by_name[name].number
    return number


@functools.lru_cache(REMEMBERED_SHAPES)
def framing(op: str, name: str, dtype: DType, shape: Shape, place: Place | None = None) -> bytes:
    """An operand's field up to its elements, which follow unless they lie at `place`."""
    tensor = _describe(dtype, shape, place).SerializeToString()
    size = 0
    if place is None:
        size = math.prod(shape) * dtype.itemsize
        tensor += prefix(Tensor.DATA_FIELD_NUMBER, size)
    return prefix(operand_number(op, name), len(tensor) + size) + tensor


@functools.lru_cache(REMEMBERED_SHAPES)
def _reply_to(place: Place) -> bytes:
    return ComputeRequest(reply_to=_shared(place)).SerializeToString()


def _describe(dtype: DType, shape: Shape, place: Place | None = None) -> Tensor:
    return Tensor(dtype=DTYPES[dtype], shape=shape, shared=_shared(place) if place else None)


def _shared(place: Place) -> SharedPlace:
    return SharedPlace(buffer=place[0], offset=place[1])


def join(items: Sequence[bytes | Operand], size: int) -> bytes:
    """Concatenates framing and elements, which it converts and puts in row-major order."""
    if size < _SMALL_BYTES:
        return b"".join(
            [
                item if isinstance(item, bytes) else np.asarray(item.array, item.dtype).tobytes()
                for item in items
            ]
        )
    # grpcio takes only `bytes`. A BytesIO lends its buffer for writing, and then gives it up
    # without a copy; so NumPy moves each element once, and without the GIL.
    message = io.BytesIO(_unwritten_bytes(size))
    with message.getbuffer() as buffer:
        offset = 0
        for item in items:
            if isinstance(item, bytes):
                end = offset + len(item)
                buffer[offset:end] = item
            else:
                end = offset + item.wire_bytes
                copy_elements(item, buffer[offset:end])
            offset = end
    return message.getvalue()


def copy_elements(operand: Operand, buffer: memoryview) -> None:
    np.frombuffer(buffer, operand.dtype).reshape(operand.array.shape)[...] = operand.array


def _runs(array: Array, limit: int) -> Iterator[Array]:
    """Views of at most `limit` elements that cover the array in row-major order."""
    if array.size <= limit:
        if array.size:
            yield array
        return
    rows = limit // (array.size // len(array))
    if rows:
        yield from (array[start : start + rows] for start in range(0, len(array), rows))
    else:
        for row in array:
            yield from _runs(row, limit)
