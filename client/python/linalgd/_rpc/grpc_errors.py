"""Reads gRPC's errors. Those of gRPC itself have no reason, so here alone their text is matched."""

from __future__ import annotations

import re
from typing import Any

import grpc

from linalgd.errors import InvalidArgumentError, RpcError
from linalgd.v1.local_pb2 import LocalError

CODES = {code.value[0]: code for code in grpc.StatusCode}

# Only a failure to connect has a last error.
_LAST_ERROR = "last error: "
# What gRPC puts before the reason why it could not connect: a code, and the address again.
_PREAMBLE = re.compile(
    r"^[A-Z_]+: (ipv[46]|unix):\S+: "
    r"(Failed to connect to remote host: |connect failed: addr: \S+ error: )?"
)


def from_rpc(failure: grpc.RpcError) -> RpcError:
    trailers: dict[str, Any] = dict(failure.trailing_metadata() or ())  # type: ignore[arg-type]
    numbers = (trailers.get(name, "") for name in ("grpc-retry-pushback-ms", "linalgd-step"))
    pushback, step = (int(text) if re.fullmatch("-?[0-9]+", text) else None for text in numbers)
    reason = trailers.get("linalgd-reason")
    return _error(failure.code(), failure.details() or "", reason, pushback, step)


def from_message(error: LocalError) -> RpcError:
    """The error that the same status is in an RPC of its own."""
    code = CODES.get(error.code, grpc.StatusCode.UNKNOWN)
    pushback = error.retry_pushback_ms if error.HasField("retry_pushback_ms") else None
    step = error.step if error.HasField("step") else None
    return _error(code, error.message, error.reason or None, pushback, step)


def is_too_large(error: RpcError) -> bool:
    """Whether a message passed gRPC's limit on its size."""
    return error.reason is None and "larger than max" in error.details


def is_unhealthy(error: RpcError) -> bool:
    """Whether gRPC refused because no replica is ready. It cannot say why."""
    return error.reason is None and "unhealthy" in error.details


def is_watch_lost(error: RpcError) -> bool:
    """Whether the server ended gRPC's watch on its health, as it may when its memory is full."""
    return error.reason is None and "health check call failed" in error.details


def is_turned_away(error: RpcError) -> bool:
    """Whether something listens, but hung up on a new connection, as a full server does."""
    cause = error.details.partition(_LAST_ERROR)[2]
    return error.reason is None and ("Socket closed" in cause or "reset by peer" in cause)


def cause_of(error: RpcError) -> str:
    """Why a connection failed, without gRPC's preamble."""
    return _PREAMBLE.sub("", error.details.rpartition(_LAST_ERROR)[2])


def _error(
    code: grpc.StatusCode, details: str, reason: str | None, pushback: int | None, step: int | None
) -> RpcError:
    kind = InvalidArgumentError if code is grpc.StatusCode.INVALID_ARGUMENT else RpcError
    return kind(code, details, reason, None if pushback is None else pushback / 1000, step)
