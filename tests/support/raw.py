"""The gRPC API through generated stubs alone, as a caller in another language meets it."""

import contextlib
import queue
from collections.abc import Sequence
from typing import Any

import grpc
import numpy as np
from numpy.typing import NDArray

from linalgd.v1 import compute_pb2, resident_pb2, service_pb2_grpc, tensor_pb2

HANG_SECONDS = 60
SERVICE = "linalgd.v1.LinearAlgebraService"
# Field 99, a varint of 1.
UNKNOWN_FIELD = b"\x98\x06\x01"


def tensor(array: NDArray[Any], with_data: bool = True, shared: Any = None) -> tensor_pb2.Tensor:
    dtype = f"DTYPE_{array.dtype.name.upper()}"
    return tensor_pb2.Tensor(
        dtype=dtype, shape=array.shape, data=array.tobytes() if with_data else b"", shared=shared
    )


def to_array(message: tensor_pb2.Tensor) -> NDArray[Any]:
    dtype = tensor_pb2.DType.Name(message.dtype).removeprefix("DTYPE_").lower()
    return np.frombuffer(message.data, dtype).reshape(message.shape)


def request(op: str, with_data: bool = True, **fields: Any) -> compute_pb2.ComputeRequest:
    """A ComputeRequest. Arrays become tensors, and the other fields go as they are."""
    fields = {
        name: tensor(value, with_data) if isinstance(value, np.ndarray) else value
        for name, value in fields.items()
    }
    return compute_pb2.ComputeRequest(**{op: fields})


def header(op, **fields):
    """The start of a stream whose arrays follow in chunks."""
    return compute_pb2.ComputeStreamRequest(header=request(op, with_data=False, **fields))


def chunk(name, data):
    return compute_pb2.ComputeStreamRequest(chunk={"name": name, "data": data})


def gather(replies):
    """A stream's replies as one ComputeResponse."""
    first, *rest = replies
    for name, output in [*first.header.outputs.items(), ("info", first.header.info)]:
        if data := b"".join(reply.chunk.data for reply in rest if reply.chunk.name == name):
            output.data = data
    return first.header


class Caller(contextlib.AbstractContextManager):
    def __init__(self, address: str, options: Sequence[tuple[str, Any]] = ()) -> None:
        self.channel = grpc.insecure_channel(address, options)
        self.stub = service_pb2_grpc.LinearAlgebraServiceStub(self.channel)

    def __exit__(self, *error):
        self.channel.close()

    def compute(self, message: compute_pb2.ComputeRequest, **keywords: Any) -> Any:
        return self.stub.Compute(message, HANG_SECONDS, **keywords)

    def compute_bytes(self, message, method="Compute"):
        return self.channel.unary_unary(f"/{SERVICE}/{method}")(message, HANG_SECONDS)

    def start(self, message, timeout=HANG_SECONDS):
        return self.stub.Compute.future(message, timeout)

    def stream(self, *messages):
        return list(self.stub.ComputeStream(iter(messages), HANG_SECONDS))

    @contextlib.contextmanager
    def open_stream(self, *messages, timeout=HANG_SECONDS):
        """Sends `messages` and then stays silent. The end of the block cancels the call."""
        outbox = queue.SimpleQueue()
        for message in messages:
            outbox.put(message)
        call = self.stub.ComputeStream(iter(outbox.get, None), timeout)
        try:
            yield call
        finally:
            call.cancel()
            outbox.put(None)


def upload(caller, a):
    return caller.compute(request("upload", a=a)).outputs["a"].handle


def download(caller, handle, **fields):
    reply = caller.compute(request("download", a={"handle": handle, **fields}))
    return to_array(reply.outputs["a"])


def release(caller, *handles, keys=()):
    caller.stub.Release(resident_pb2.ReleaseRequest(handles=handles, keys=keys), HANG_SECONDS)


def keeping(message, **keep):
    message.keep.CopyFrom(resident_pb2.Keep(**keep))
    return message


def pipeline(
    *steps: compute_pb2.ComputeRequest, fetch: Sequence[str] = ()
) -> compute_pb2.ComputeRequest:
    return compute_pb2.ComputeRequest(pipeline={"steps": steps, "fetch": fetch})


@contextlib.contextmanager
def refused(code, reason, *words, pushback=None):
    """Expects this status and these trailers, with all of `words` in the message."""
    try:
        yield
    except grpc.RpcError as caught:
        error = caught
    else:
        raise AssertionError(f"the call succeeded; expected {code}")
    trailers = dict(error.trailing_metadata())
    assert (error.code().name, trailers.get("linalgd-reason")) == (code, reason), error.details()
    assert trailers.get("grpc-retry-pushback-ms") == pushback
    for word in words:
        assert word in error.details()


def invalid(*words):
    return refused("INVALID_ARGUMENT", "INVALID_ARGUMENT", *words)
