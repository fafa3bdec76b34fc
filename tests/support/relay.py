"""Stands between a client and a real server, and spoils replies."""

import contextlib
from concurrent.futures import ThreadPoolExecutor

import grpc

import linalgd
from linalgd.v1 import service_pb2_grpc
from support import raw


class Relay(service_pb2_grpc.LinearAlgebraServiceServicer):
    """Passes calls on and notes them. Each of `mishaps` befalls one reply."""

    def __init__(self, stub):
        self.stub = stub
        self.mishaps = []
        self.rpcs = []
        self.keys = []
        self.groups = []
        self.verifies = []
        self.releases = []

    def GetServerInfo(self, request, context):
        return self.stub.GetServerInfo(request)

    def GetStatus(self, request, context):
        return self.stub.GetStatus(request)

    def Release(self, request, context):
        self.releases.append(request)
        return self.stub.Release(request)

    def Compute(self, request, context):
        self._note("Compute", request, context)
        return self._befall(self.stub.Compute(request), context)

    def ComputeStream(self, requests, context):
        requests = list(requests)
        self._note("ComputeStream", requests[0].header, context)
        *replies, last = self.stub.ComputeStream(iter(requests))
        yield from replies
        yield self._befall(last, context)

    def _note(self, rpc, request, context):
        self.rpcs.append(rpc)
        self.keys.append(request.keep.key)
        self.groups.append(dict(context.invocation_metadata()).get("x-call-group"))
        self.verifies.append(request.verify)

    def _befall(self, reply, context):
        with contextlib.suppress(IndexError):
            self.mishaps.pop(0)(reply, context)
        return reply


@contextlib.contextmanager
def relayed(server, kind=Relay):
    """A Relay with an `address`, and a `client` of it."""
    no_limit = [("grpc.max_receive_message_length", -1)]
    with raw.Caller(server.address, no_limit) as caller, ThreadPoolExecutor(16) as pool:
        relay, front = kind(caller.stub), grpc.server(pool, options=no_limit)
        service_pb2_grpc.add_LinearAlgebraServiceServicer_to_server(relay, front)
        relay.address = f"127.0.0.1:{front.add_insecure_port('127.0.0.1:0')}"
        front.start()
        try:
            with linalgd.Client(relay.address, timeout=raw.HANG_SECONDS) as relay.client:
                yield relay
        finally:
            front.stop(None).wait()


def abort(code, reason):
    def mishap(reply, context):
        context.set_trailing_metadata([("linalgd-reason", reason)])
        context.abort(code, "staged")

    return mishap
