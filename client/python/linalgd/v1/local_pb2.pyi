# mypy: ignore-errors
from linalgd.v1 import compute_pb2 as _compute_pb2
from google.protobuf import descriptor as _descriptor
from google.protobuf import message as _message
from typing import ClassVar as _ClassVar, Mapping as _Mapping, Optional as _Optional, Union as _Union

DESCRIPTOR: _descriptor.FileDescriptor

class GetLocalTicketRequest(_message.Message):
    __slots__ = ()
    def __init__(self) -> None: ...

class GetLocalTicketResponse(_message.Message):
    __slots__ = ("ticket", "takes_calls", "takes_any_call")
    TICKET_FIELD_NUMBER: _ClassVar[int]
    TAKES_CALLS_FIELD_NUMBER: _ClassVar[int]
    TAKES_ANY_CALL_FIELD_NUMBER: _ClassVar[int]
    ticket: bytes
    takes_calls: bool
    takes_any_call: bool
    def __init__(self, ticket: _Optional[bytes] = ..., takes_calls: bool = ..., takes_any_call: bool = ...) -> None: ...

class ShareDeviceBufferRequest(_message.Message):
    __slots__ = ("ticket", "gpu", "bytes")
    TICKET_FIELD_NUMBER: _ClassVar[int]
    GPU_FIELD_NUMBER: _ClassVar[int]
    BYTES_FIELD_NUMBER: _ClassVar[int]
    ticket: bytes
    gpu: str
    bytes: int
    def __init__(self, ticket: _Optional[bytes] = ..., gpu: _Optional[str] = ..., bytes: _Optional[int] = ...) -> None: ...

class ShareBufferResponse(_message.Message):
    __slots__ = ("buffer", "code", "reason", "message")
    BUFFER_FIELD_NUMBER: _ClassVar[int]
    CODE_FIELD_NUMBER: _ClassVar[int]
    REASON_FIELD_NUMBER: _ClassVar[int]
    MESSAGE_FIELD_NUMBER: _ClassVar[int]
    buffer: bytes
    code: int
    reason: str
    message: str
    def __init__(self, buffer: _Optional[bytes] = ..., code: _Optional[int] = ..., reason: _Optional[str] = ..., message: _Optional[str] = ...) -> None: ...

class LocalComputeRequest(_message.Message):
    __slots__ = ("ticket", "call", "timeout_seconds", "call_group")
    TICKET_FIELD_NUMBER: _ClassVar[int]
    CALL_FIELD_NUMBER: _ClassVar[int]
    TIMEOUT_SECONDS_FIELD_NUMBER: _ClassVar[int]
    CALL_GROUP_FIELD_NUMBER: _ClassVar[int]
    ticket: bytes
    call: _compute_pb2.ComputeRequest
    timeout_seconds: float
    call_group: str
    def __init__(self, ticket: _Optional[bytes] = ..., call: _Optional[_Union[_compute_pb2.ComputeRequest, _Mapping]] = ..., timeout_seconds: _Optional[float] = ..., call_group: _Optional[str] = ...) -> None: ...

class LocalError(_message.Message):
    __slots__ = ("code", "reason", "message", "retry_pushback_ms", "step")
    CODE_FIELD_NUMBER: _ClassVar[int]
    REASON_FIELD_NUMBER: _ClassVar[int]
    MESSAGE_FIELD_NUMBER: _ClassVar[int]
    RETRY_PUSHBACK_MS_FIELD_NUMBER: _ClassVar[int]
    STEP_FIELD_NUMBER: _ClassVar[int]
    code: int
    reason: str
    message: str
    retry_pushback_ms: int
    step: int
    def __init__(self, code: _Optional[int] = ..., reason: _Optional[str] = ..., message: _Optional[str] = ..., retry_pushback_ms: _Optional[int] = ..., step: _Optional[int] = ...) -> None: ...

class LocalComputeResponse(_message.Message):
    __slots__ = ("reply", "error", "declined")
    REPLY_FIELD_NUMBER: _ClassVar[int]
    ERROR_FIELD_NUMBER: _ClassVar[int]
    DECLINED_FIELD_NUMBER: _ClassVar[int]
    reply: _compute_pb2.ComputeResponse
    error: LocalError
    declined: bool
    def __init__(self, reply: _Optional[_Union[_compute_pb2.ComputeResponse, _Mapping]] = ..., error: _Optional[_Union[LocalError, _Mapping]] = ..., declined: bool = ...) -> None: ...
