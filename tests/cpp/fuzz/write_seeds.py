"""Writes the fuzzer's first inputs, for every operation, into the folder that is named."""

import math
import sys
from pathlib import Path

from linalgd.v1 import compute_pb2, tensor_pb2

SEPARATOR = b"\n\n\n"
BATCHES = ([], [2, 1], [0], [1 << 20, 1 << 20])


def seeds():
    for field in compute_pb2.ComputeRequest.DESCRIPTOR.oneofs_by_name["operation"].fields:
        if field.name == "pipeline":
            yield pipeline()
            continue
        for batch in BATCHES:
            for form in ("values", "data", "chunks", "shared"):
                yield seed(field, batch, form)


def pipeline():
    steps = [
        {"upload": {"a": {"shape": [4], "values": [3, 1, 1, 2]}}},
        {"lu_factor": {"a": {"earlier": "0.a", "shape": [2, 2]}}},
        {"det": {"a": {"earlier": "1.lu"}}},
        {"inv": {"a": {"handle": "h"}}},
    ]
    return compute_pb2.ComputeRequest(
        pipeline={"steps": steps, "fetch": ["2.det"]},
        keep={"outputs": ["1.pivots"], "ttl_seconds": 1, "key": 16 * "k"},
    ).SerializeToString()


def seed(field, batch, form):
    request = compute_pb2.ComputeRequest()
    operation = getattr(request, field.name)
    chunks = []
    for member in field.message_type.fields:
        if member.message_type is None:
            setattr(operation, member.name, 0 if member.name == "vector" else 1)
            continue
        tensor = getattr(operation, member.name)
        tensor.shape.extend([*batch, *([2] if member.name in ("pivots", "tau") else [2, 2])])
        batch = batch[1:]
        integers = member.name == "pivots"
        tensor.dtype = tensor_pb2.DTYPE_INT32 if integers else tensor_pb2.DTYPE_COMPLEX64
        numbers = min(math.prod(tensor.shape), 16) * (1 if integers else 2)
        if form == "values":
            tensor.values.extend([2] * numbers)
        elif form == "data":
            tensor.data = bytes(4 * numbers)
        elif form == "shared":
            tensor.shared.offset = 16 * member.number
            request.reply_to.offset = 4096
        else:
            chunks.append(compute_pb2.Chunk(name=member.name, data=bytes(4 * numbers)))
    return SEPARATOR.join(message.SerializeToString() for message in (request, *chunks))


if __name__ == "__main__":
    for number, content in enumerate(seeds()):
        Path(sys.argv[1], f"seed-{number}").write_bytes(content)
