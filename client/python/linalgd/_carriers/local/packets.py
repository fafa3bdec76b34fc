"""The packets of a call on the local socket."""

from __future__ import annotations

from linalgd._carriers.carrier import DeclinedError
from linalgd._program import fields
from linalgd._rpc.grpc_errors import from_message
from linalgd._rpc.scope import Scope
from linalgd.errors import RpcError
from linalgd.v1.compute_pb2 import ComputeResponse
from linalgd.v1.local_pb2 import LocalComputeRequest, LocalComputeResponse

LARGEST_REQUEST_BYTES = 16 << 10
LARGEST_ANSWER_BYTES = 64 << 10


def encode_call(ticket: bytes, request: bytes, scope: Scope, group: str = "") -> bytes:
    """The LocalComputeRequest around a ComputeRequest."""
    timeout = scope.remaining()
    head = LocalComputeRequest(ticket=ticket, timeout_seconds=timeout, call_group=group)
    packet = head.SerializeToString() + fields.field(LocalComputeRequest.CALL_FIELD_NUMBER, request)
    if len(packet) > LARGEST_REQUEST_BYTES:
        raise DeclinedError
    return packet


def decode_answer(packet: bytes) -> ComputeResponse | RpcError:
    """After a DeclinedError, the server does not touch the call's buffers."""
    answer = LocalComputeResponse.FromString(packet)
    outcome = answer.WhichOneof("outcome")
    if outcome == "reply":
        return answer.reply
    if outcome == "declined":
        raise DeclinedError
    if outcome is None:
        raise ConnectionError("the answer is of an unknown kind")
    return from_message(answer.error)
