"""Calls without the client: any method, with any credentials, and no retries."""

import contextlib
import queue
from dataclasses import dataclass
from pathlib import Path

import grpc
import numpy as np

from deploy.harness.pki import Identity
from linalgd.v1 import admin_pb2, compute_pb2, many_pb2, service_pb2, service_pb2_grpc
from support.load import Systems
from support.raw import HANG_SECONDS

SERVICE = service_pb2.DESCRIPTOR.services_by_name["LinearAlgebraService"]
METHODS = [f"/{SERVICE.full_name}/{method.name}" for method in SERVICE.methods]
REFLECTION = [
    f"/grpc.reflection.{version}.ServerReflection/ServerReflectionInfo"
    for version in ("v1", "v1alpha")
]
CHECK, WATCH = "/grpc.health.v1.Health/Check", "/grpc.health.v1.Health/Watch"
# HealthCheckResponse, as it is on the wire.
SERVING, NOT_SERVING = b"\x08\x01", b"\x08\x02"

_SOLVE = Systems.random(np.random.default_rng(0), 1, 2).request()
# A request that each method would grant. The others take an empty one.
_REQUESTS = {
    "Compute": _SOLVE.SerializeToString(),
    "ComputeStream": compute_pb2.ComputeStreamRequest(header=_SOLVE).SerializeToString(),
    "ComputeMany": many_pb2.ComputeManyRequest(
        calls=[{"data": _SOLVE.SerializeToString()}]
    ).SerializeToString(),
    "DrainDevice": admin_pb2.DrainDeviceRequest(device="cpu").SerializeToString(),
    "ResumeDevice": admin_pb2.ResumeDeviceRequest(device="cpu").SerializeToString(),
    "InjectFault": admin_pb2.InjectFaultRequest(
        kind=admin_pb2.FAULT_KIND_CRASH, once=True, call=_SOLVE
    ).SerializeToString(),
    "ServerReflectionInfo": b"\x3a\x01*",  # list_services
}


def method_path(name):
    return f"/{SERVICE.full_name}/{name}"


@dataclass(frozen=True)
class Outcome:
    code: grpc.StatusCode
    reason: str | None
    replies: list[bytes]


@dataclass(frozen=True)
class Caller:
    """Whom it trusts (nobody: plaintext), and what it shows."""

    ca: Path | None = None
    identity: Identity | None = None
    authorization: str | None = None

    def channel(self, address):
        """A channel with a connection, and so a handshake, of its own."""
        options = [("grpc.use_local_subchannel_pool", 1), ("grpc.enable_http_proxy", 0)]
        if self.ca is None:
            return grpc.insecure_channel(address, options)
        pair = (self.identity.key, self.identity.cert) if self.identity else ()
        files = (path.read_bytes() for path in (self.ca, *pair))
        return grpc.secure_channel(address, grpc.ssl_channel_credentials(*files), options)

    def start(self, channel, method, request=None):
        """On the wire every kind of method is a stream each way, so this serves for all."""
        if request is None:
            request = _REQUESTS.get(method.rpartition("/")[2], b"")
        metadata = [("authorization", self.authorization)] if self.authorization else []
        return channel.stream_stream(method)(iter([request]), HANG_SECONDS, metadata)

    def call_on(self, channel, method, request=None):
        call = self.start(channel, method, request)
        replies = []
        with contextlib.suppress(grpc.RpcError):
            for reply in call:
                replies.append(reply)
        return Outcome(
            call.code(), dict(call.trailing_metadata() or ()).get("linalgd-reason"), replies
        )

    def call(self, address, method, request=None):
        with self.channel(address) as channel:
            return self.call_on(channel, method, request)

    def is_served(self, address):
        return self.call(address, method_path("Compute")).code is grpc.StatusCode.OK

    def health(self, address, service=""):
        """What a kubelet's gRPC probe would get, or None if it would get no answer."""
        request = bytes([0x0A, len(service)]) + service.encode()
        return next(iter(self.call(address, CHECK, request).replies), None)


class HeldCall:
    """A solve by stream that the server has admitted, and that lacks its last operand."""

    def __init__(self, channel):
        self._systems = Systems.random(np.random.default_rng(1), 4, 8)
        header = self._systems.request()
        header.solve.b.ClearField("data")
        self._messages = queue.Queue()
        self._messages.put(compute_pb2.ComputeStreamRequest(header=header))
        stub = service_pb2_grpc.LinearAlgebraServiceStub(channel)
        self.call = stub.ComputeStream(iter(self._messages.get, None), timeout=4 * HANG_SECONDS)
        self.call.add_done_callback(lambda _: self._messages.put(None))

    def finish(self):
        """Sends the rest, and returns whether the answer is right."""
        chunk = compute_pb2.Chunk(name="b", data=self._systems.b.tobytes())
        self._messages.put(compute_pb2.ComputeStreamRequest(chunk=chunk))
        self._messages.put(None)
        data = b"".join(reply.chunk.data for reply in self.call)
        return self._systems.solved_by(np.frombuffer(data).reshape(self._systems.x.shape))
