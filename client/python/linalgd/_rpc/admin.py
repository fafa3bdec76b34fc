"""Reads what a server says about itself."""

import dataclasses
from typing import Any, TypeVar

from google.protobuf.message import Message

from linalgd.reports import Limits, ServerInfo, Status, WorkerStatus
from linalgd.v1 import admin_pb2

Record = TypeVar("Record", Limits, ServerInfo, Status, WorkerStatus)

_STATES = {
    number: name.removeprefix("WORKER_STATE_").lower()
    for name, number in admin_pb2.WorkerState.items()
}


def decode_server_info(message: bytes) -> ServerInfo:
    info = admin_pb2.GetServerInfoResponse.FromString(message)
    limits = _record(Limits, info.limits)
    operations, steps = tuple(info.operations), tuple(info.array_steps)
    return _record(ServerInfo, info, limits=limits, operations=operations, array_steps=steps)


def decode_status(message: bytes) -> Status:
    status = admin_pb2.GetStatusResponse.FromString(message)
    return _record(Status, status, workers=tuple(map(_worker, status.workers)))


def _worker(worker: admin_pb2.WorkerStatus) -> WorkerStatus:
    retry = worker.next_retry_seconds if worker.HasField("next_retry_seconds") else None
    state = _STATES.get(worker.state, "unspecified")
    return _record(WorkerStatus, worker, state=state, next_retry_seconds=retry)


def _record(kind: type[Record], message: Message, **converted: Any) -> Record:
    """Fills a record from the message's fields of the same names."""
    fields = {field.name: getattr(message, field.name) for field in dataclasses.fields(kind)}
    return kind(**(fields | converted))
