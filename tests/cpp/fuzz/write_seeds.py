"""Writes a fuzzer's first inputs: `write_seeds.py FUZZER FOLDER`."""

import io
import itertools
import math
import sys
from pathlib import Path

import numpy as np

from linalgd.v1 import arrays_pb2, compute_pb2, functions_pb2, tensor_pb2

SEPARATOR = b"\n\n\n"
BATCHES = ([], [2, 1], [0], [1 << 20, 1 << 20])


def request_seeds():
    yield pipeline()
    for step in array_steps():
        yield compute_pb2.ComputeRequest(**step).SerializeToString()
    for field in compute_pb2.ComputeRequest.DESCRIPTOR.oneofs_by_name["operation"].fields:
        if field.name in ("pipeline", "rerun") or field.message_type.file == arrays_pb2.DESCRIPTOR:
            continue
        for batch in BATCHES:
            for form in ("values", "data", "chunks", "shared"):
                yield request_seed(field, batch, form)
        yield mixed_seed(field)


def array_steps():
    turned = {"shape": [3, 2], "strides": [-1, 3], "offset": 2}
    indices = {"dtype": "DTYPE_INT64", "shape": [3, 1], "values": [1, -2, 0]}
    for name in ("FLOAT32", "COMPLEX128", "INT32", "INT64", "BOOL", "UINT8"):
        values = [1, 0, 1, 1, 0, 0] * (2 if name == "COMPLEX128" else 1)
        whole = {"dtype": f"DTYPE_{name}", "shape": [2, 3], "values": values}
        a = whole | {"view": turned}
        for function in functions_pb2.MapFunction.values():
            for operands in ("a", "ab", "abc"):
                yield {"map": {"function": function} | dict.fromkeys(operands, a)}
        for dtype in tensor_pb2.DType.values():
            yield {"map": {"function": "MAP_FUNCTION_COPY", "a": a, "dtype": dtype}}
        for reduction in arrays_pb2.Reduction.values():
            yield {"reduce": {"reduction": reduction, "a": a, "axes": [-1], "correction": 1}}
        yield {"scan": {"reduction": "REDUCTION_SUM", "a": a, "axis": 1}}
        yield {"sort": {"a": a, "axis": 1, "descending": True}}
        yield {"take": {"a": a, "indices": indices, "axis": 1}}
        yield {"put": {"a": a, "indices": indices, "values": indices, "axis": 1}}
        yield {"assign": {"a": whole, "values": indices, "into": turned}}
        yield {"join": {"a": a, "b": indices, "c": a, "axis": 1, "dtype": "DTYPE_FLOAT64"}}
        yield {"svdvals": {"a": a}}
    yield {"arange": {"count": 5}}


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


def request_seed(field, batch, form):
    request = compute_pb2.ComputeRequest()
    operation = getattr(request, field.name)
    chunks = []
    for member in field.message_type.fields:
        if member.is_repeated:
            getattr(operation, member.name).extend([0, 1] if batch else [])
            continue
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


def mixed_seed(field):
    operands, orders = {}, [2, 0, 3, 2]
    for member in field.message_type.fields:
        if member.message_type == tensor_pb2.Tensor.DESCRIPTOR:
            is_vector = member.name in ("pivots", "tau")
            size = sum(n if is_vector else n * n for n in orders)
            items = {"rows": orders, "columns": [] if is_vector else orders}
            operands[member.name] = {"shape": [size], "values": [2] * size, "items": items}
    return compute_pb2.ComputeRequest(**{field.name: operands}).SerializeToString()


def npy_seeds():
    codes = ("?", "i1", ">u2", "<i4", ">i8", "<f2", ">f4", "<f8", "<c8", ">c16")
    for code, shape, order in itertools.product(codes, ((), (3,), (0, 2), (2, 1, 3)), "CF"):
        array = np.arange(math.prod(shape)).reshape(shape).astype(code, order=order)
        file = io.BytesIO()
        np.lib.format.write_array(file, array, version=(1 if order == "C" else 2, 0))
        yield file.getvalue()


def mtx_seeds():
    values = {"real": "-1.5D+01", "integer": "7", "complex": "1e-3 2", "pattern": ""}
    counts = {"general": 4, "symmetric": 3, "skew-symmetric": 1, "hermitian": 3}
    for (field, value), (symmetry, count) in itertools.product(values.items(), counts.items()):
        banner = f"%%MatrixMarket matrix {{}} {field} {symmetry}\n% A comment\n"
        yield (banner.format("array") + "2 2\n" + f"{value}\n" * count).encode()
        yield (banner.format("coordinate") + f"3 3 2\n2 1 {value}\n3 2 {value}\n").encode()


def csv_seeds():
    tables = (
        'Run 7 of 9\r\n"x","y",z\r\n\r\n1.5,-2,3e4\r\n"1,200.5",nan,inf\r\n,,\r\n',
        "sep=;\nx;y;Remarks\n1,5;\u22122;good\n1.200,5;5\u00a0000;\n",
        "# A comment\n 1.0D+00  2.0-100\n(1+2j) 3i\n",
        ",0,1\n0,1.0,2.0\n1,3.0,4.0\n",
        "0,1\n1.0,2.0\n3.0,4.0\n",
        '"V1" "V2"\n"1" 3 1\n"2" 1 2\n',
        "a\t1,05\t#N/A\nb\t2,125\t4\n",
        "9,05\n8,25\n",
    )
    for table, encoding in itertools.product(tables, ("utf-8", "utf-8-sig", "utf-16")):
        yield table.encode(encoding)


SEEDS = {"request": request_seeds, "npy": npy_seeds, "mtx": mtx_seeds, "csv": csv_seeds}

if __name__ == "__main__":
    for number, content in enumerate(SEEDS[sys.argv[1]]()):
        Path(sys.argv[2], f"seed-{number}").write_bytes(content)
