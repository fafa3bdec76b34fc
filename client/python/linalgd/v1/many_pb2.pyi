# mypy: ignore-errors
from linalgd.v1 import compute_pb2 as _compute_pb2
from linalgd.v1 import local_pb2 as _local_pb2
from google.protobuf.internal import containers as _containers
from google.protobuf import descriptor as _descriptor
from google.protobuf import message as _message
from typing import ClassVar as _ClassVar, Iterable as _Iterable, Mapping as _Mapping, Optional as _Optional, Union as _Union

DESCRIPTOR: _descriptor.FileDescriptor

class ManyCall(_message.Message):
    __slots__ = ("id", "data", "timeout_seconds", "call_group", "request_id")
    ID_FIELD_NUMBER: _ClassVar[int]
    DATA_FIELD_NUMBER: _ClassVar[int]
    TIMEOUT_SECONDS_FIELD_NUMBER: _ClassVar[int]
    CALL_GROUP_FIELD_NUMBER: _ClassVar[int]
    REQUEST_ID_FIELD_NUMBER: _ClassVar[int]
    id: int
    data: bytes
    timeout_seconds: float
    call_group: str
    request_id: str
    def __init__(self, id: _Optional[int] = ..., data: _Optional[bytes] = ..., timeout_seconds: _Optional[float] = ..., call_group: _Optional[str] = ..., request_id: _Optional[str] = ...) -> None: ...

class ComputeManyRequest(_message.Message):
    __slots__ = ("calls", "cancel")
    CALLS_FIELD_NUMBER: _ClassVar[int]
    CANCEL_FIELD_NUMBER: _ClassVar[int]
    calls: _containers.RepeatedCompositeFieldContainer[ManyCall]
    cancel: _containers.RepeatedScalarFieldContainer[int]
    def __init__(self, calls: _Optional[_Iterable[_Union[ManyCall, _Mapping]]] = ..., cancel: _Optional[_Iterable[int]] = ...) -> None: ...

class ManyAnswer(_message.Message):
    __slots__ = ("id", "reply", "error")
    ID_FIELD_NUMBER: _ClassVar[int]
    REPLY_FIELD_NUMBER: _ClassVar[int]
    ERROR_FIELD_NUMBER: _ClassVar[int]
    id: int
    reply: _compute_pb2.ComputeResponse
    error: _local_pb2.LocalError
    def __init__(self, id: _Optional[int] = ..., reply: _Optional[_Union[_compute_pb2.ComputeResponse, _Mapping]] = ..., error: _Optional[_Union[_local_pb2.LocalError, _Mapping]] = ...) -> None: ...

class ComputeManyResponse(_message.Message):
    __slots__ = ("answers", "closing")
    ANSWERS_FIELD_NUMBER: _ClassVar[int]
    CLOSING_FIELD_NUMBER: _ClassVar[int]
    answers: _containers.RepeatedCompositeFieldContainer[ManyAnswer]
    closing: bool
    def __init__(self, answers: _Optional[_Iterable[_Union[ManyAnswer, _Mapping]]] = ..., closing: bool = ...) -> None: ...
