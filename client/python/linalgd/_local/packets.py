"""The packets of a call on a lease."""

from __future__ import annotations

from grpc import StatusCode

from linalgd._core import fields
from linalgd.errors import InvalidArgumentError, RpcError
from linalgd.v1.compute_pb2 import ComputeResponse
from linalgd.v1.local_pb2 import LocalComputeRequest, LocalComputeResponse

LARGEST_REQUEST_BYTES = 16 << 10
LARGEST_ANSWER_BYTES = 64 << 10

_CODES = {code.value[0]: code for code in StatusCode}


class DeclinedError(Exception):
    """The socket does not take this call, and the server does not touch its buffers."""


def status_code(number: int) -> StatusCode:
    return _CODES.get(number, StatusCode.UNKNOWN)


def encode_call(ticket: bytes, request: bytes, timeout: float | None, group: str) -> bytes:
    """The LocalComputeRequest around a ComputeRequest."""
    head = LocalComputeRequest(ticket=ticket, timeout_seconds=timeout, call_group=group)
    packet = head.SerializeToString() + fields.field(LocalComputeRequest.CALL_FIELD_NUMBER, request)
    if len(packet) > LARGEST_REQUEST_BYTES:
        raise DeclinedError
    return packet


def decode_answer(packet: bytes) -> ComputeResponse | RpcError:
    """The reply, or the error that the same status is in gRPC."""
    answer = LocalComputeResponse.FromString(packet)
    outcome = answer.WhichOneof("outcome")
    if outcome == "reply":
        return answer.reply
    if outcome == "declined":
        raise DeclinedError
    if outcome is None:
        raise ConnectionError("the answer is of an unknown kind")
    error = answer.error
    code = status_code(error.code)
    kind = InvalidArgumentError if code is StatusCode.INVALID_ARGUMENT else RpcError
    retry_after = error.retry_pushback_ms / 1000 if error.HasField("retry_pushback_ms") else None
    return kind(code, error.message, error.reason or None, retry_after)
