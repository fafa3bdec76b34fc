"""Reads a reply without copying the elements of a large one."""

from __future__ import annotations

from collections.abc import Iterator

from google.protobuf.message import DecodeError

from linalgd._program.elements import SMALL_BYTES
from linalgd._program.fields import last, lift
from linalgd.v1 import compute_pb2
from linalgd.v1.compute_pb2 import ComputeResponse, ComputeStreamResponse
from linalgd.v1.tensor_pb2 import Tensor

# The server's name for an output or an `info`, and the next bytes of that tensor.
Chunk = tuple[str, bytes | memoryview]

# The field numbers of a map's entries.
_MAP_KEY, _MAP_VALUE = 1, 2


def decode_reply(
    message: bytes | memoryview, is_pipeline: bool, prefix: str = ""
) -> tuple[ComputeResponse, list[Chunk]]:
    """A ComputeResponse, and the elements that were left out of its `data` fields."""
    if len(message) < SMALL_BYTES:
        return ComputeResponse.FromString(bytes(message)), []
    kind = ComputeResponse
    number = kind.STEPS_FIELD_NUMBER if is_pipeline else kind.OUTPUTS_FIELD_NUMBER
    entries, rest = lift(memoryview(message), number)
    reply, chunks = ComputeResponse.FromString(rest), []
    for index, entry in enumerate(entries):
        if is_pipeline:
            step, own = decode_reply(entry, False, f"{index}.")
            reply.steps.append(step)
            chunks += own
        else:
            tensors, key = lift(entry, _MAP_VALUE)
            name = str(last(lift(memoryview(key), _MAP_KEY)[0]), "utf-8", "replace")
            data, description = lift(last(tensors), Tensor.DATA_FIELD_NUMBER)
            reply.outputs[name].MergeFromString(description)
            chunks.append((prefix + name, last(data)))
    return reply, chunks


def decode_stream(messages: Iterator[bytes]) -> tuple[ComputeResponse, Iterator[Chunk]]:
    """Waits for the header. The chunks are read as they are asked for."""
    first = ComputeStreamResponse.FromString(next(messages, b""))
    if first.HasField("chunk"):
        raise DecodeError("the stream does not start with a header")
    return first.header, map(_decode_chunk, messages)


def _decode_chunk(message: bytes) -> Chunk:
    chunks, _ = lift(memoryview(message), ComputeStreamResponse.CHUNK_FIELD_NUMBER)
    if not chunks:
        raise DecodeError("the stream has a second header")
    data, description = lift(chunks[-1], compute_pb2.Chunk.DATA_FIELD_NUMBER)
    return compute_pb2.Chunk.FromString(description).name, last(data)
