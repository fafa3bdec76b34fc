"""Inverts a batch, with generated stubs alone, on the server whose address is the argument."""

import sys

import grpc
import numpy as np

from linalgd.v1.compute_pb2 import ComputeRequest
from linalgd.v1.operations_pb2 import Inv
from linalgd.v1.service_pb2_grpc import LinearAlgebraServiceStub
from linalgd.v1.tensor_pb2 import DTYPE_FLOAT64, Tensor


def main(address: str = "localhost:50051") -> None:
    a = np.tile(np.array([[3, 1], [1, 2]], "<f8"), (200_000, 1, 1))
    request = ComputeRequest(
        inv=Inv(a=Tensor(dtype=DTYPE_FLOAT64, shape=a.shape, data=a.tobytes()))
    )

    # Without this, gRPC refuses a reply over 4 MiB.
    options = [("grpc.max_receive_message_length", 64 << 20)]
    with grpc.insecure_channel(address, options) as channel:
        stub = LinearAlgebraServiceStub(channel)  # type: ignore[no-untyped-call]
        reply = stub.Compute(request, timeout=60)

    # A bad matrix is a result, not an error of the call.
    if reply.failure_count:
        sys.exit(f"{reply.failure_count} matrices failed, first:\n{reply.failures[0]}")
    output = reply.outputs["inverse"]
    inverse = np.frombuffer(output.data, "<f8").reshape(output.shape)
    print(f"{inverse.nbytes} bytes; the last inverse is {inverse[-1].round(6).tolist()}")


if __name__ == "__main__":
    main(*sys.argv[1:])
