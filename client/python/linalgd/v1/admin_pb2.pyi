# mypy: ignore-errors
from linalgd.v1 import compute_pb2 as _compute_pb2
from google.protobuf.internal import containers as _containers
from google.protobuf.internal import enum_type_wrapper as _enum_type_wrapper
from google.protobuf import descriptor as _descriptor
from google.protobuf import message as _message
from typing import ClassVar as _ClassVar, Iterable as _Iterable, Mapping as _Mapping, Optional as _Optional, Union as _Union

DESCRIPTOR: _descriptor.FileDescriptor

class WorkerState(int, metaclass=_enum_type_wrapper.EnumTypeWrapper):
    __slots__ = ()
    WORKER_STATE_UNSPECIFIED: _ClassVar[WorkerState]
    WORKER_STATE_STARTING: _ClassVar[WorkerState]
    WORKER_STATE_READY: _ClassVar[WorkerState]
    WORKER_STATE_DRAINING: _ClassVar[WorkerState]
    WORKER_STATE_FAULTED: _ClassVar[WorkerState]
    WORKER_STATE_QUARANTINED: _ClassVar[WorkerState]

class FaultKind(int, metaclass=_enum_type_wrapper.EnumTypeWrapper):
    __slots__ = ()
    FAULT_KIND_UNSPECIFIED: _ClassVar[FaultKind]
    FAULT_KIND_ILLEGAL_ADDRESS: _ClassVar[FaultKind]
    FAULT_KIND_ILLEGAL_INSTRUCTION: _ClassVar[FaultKind]
    FAULT_KIND_ASSERT: _ClassVar[FaultKind]
    FAULT_KIND_CRASH: _ClassVar[FaultKind]
    FAULT_KIND_HANG: _ClassVar[FaultKind]
    FAULT_KIND_CORRUPT: _ClassVar[FaultKind]
WORKER_STATE_UNSPECIFIED: WorkerState
WORKER_STATE_STARTING: WorkerState
WORKER_STATE_READY: WorkerState
WORKER_STATE_DRAINING: WorkerState
WORKER_STATE_FAULTED: WorkerState
WORKER_STATE_QUARANTINED: WorkerState
FAULT_KIND_UNSPECIFIED: FaultKind
FAULT_KIND_ILLEGAL_ADDRESS: FaultKind
FAULT_KIND_ILLEGAL_INSTRUCTION: FaultKind
FAULT_KIND_ASSERT: FaultKind
FAULT_KIND_CRASH: FaultKind
FAULT_KIND_HANG: FaultKind
FAULT_KIND_CORRUPT: FaultKind

class GetServerInfoRequest(_message.Message):
    __slots__ = ()
    def __init__(self) -> None: ...

class Limits(_message.Message):
    __slots__ = ("host_memory_bytes", "max_message_bytes", "max_calls", "max_matrices", "max_flops", "max_rank", "admission_wait_seconds", "transfer_timeout_seconds", "job_timeout_seconds", "max_connections", "max_streams_per_connection", "transport_memory_bytes", "max_shared_buffers", "resident_memory_bytes", "max_handles", "default_ttl_seconds", "max_ttl_seconds", "max_pipeline_steps", "max_many_call_bytes", "program_cache_bytes", "device_memory_bytes", "max_mixed_items")
    HOST_MEMORY_BYTES_FIELD_NUMBER: _ClassVar[int]
    MAX_MESSAGE_BYTES_FIELD_NUMBER: _ClassVar[int]
    MAX_CALLS_FIELD_NUMBER: _ClassVar[int]
    MAX_MATRICES_FIELD_NUMBER: _ClassVar[int]
    MAX_FLOPS_FIELD_NUMBER: _ClassVar[int]
    MAX_RANK_FIELD_NUMBER: _ClassVar[int]
    ADMISSION_WAIT_SECONDS_FIELD_NUMBER: _ClassVar[int]
    TRANSFER_TIMEOUT_SECONDS_FIELD_NUMBER: _ClassVar[int]
    JOB_TIMEOUT_SECONDS_FIELD_NUMBER: _ClassVar[int]
    MAX_CONNECTIONS_FIELD_NUMBER: _ClassVar[int]
    MAX_STREAMS_PER_CONNECTION_FIELD_NUMBER: _ClassVar[int]
    TRANSPORT_MEMORY_BYTES_FIELD_NUMBER: _ClassVar[int]
    MAX_SHARED_BUFFERS_FIELD_NUMBER: _ClassVar[int]
    RESIDENT_MEMORY_BYTES_FIELD_NUMBER: _ClassVar[int]
    MAX_HANDLES_FIELD_NUMBER: _ClassVar[int]
    DEFAULT_TTL_SECONDS_FIELD_NUMBER: _ClassVar[int]
    MAX_TTL_SECONDS_FIELD_NUMBER: _ClassVar[int]
    MAX_PIPELINE_STEPS_FIELD_NUMBER: _ClassVar[int]
    MAX_MANY_CALL_BYTES_FIELD_NUMBER: _ClassVar[int]
    PROGRAM_CACHE_BYTES_FIELD_NUMBER: _ClassVar[int]
    DEVICE_MEMORY_BYTES_FIELD_NUMBER: _ClassVar[int]
    MAX_MIXED_ITEMS_FIELD_NUMBER: _ClassVar[int]
    host_memory_bytes: int
    max_message_bytes: int
    max_calls: int
    max_matrices: int
    max_flops: float
    max_rank: int
    admission_wait_seconds: float
    transfer_timeout_seconds: float
    job_timeout_seconds: float
    max_connections: int
    max_streams_per_connection: int
    transport_memory_bytes: int
    max_shared_buffers: int
    resident_memory_bytes: int
    max_handles: int
    default_ttl_seconds: float
    max_ttl_seconds: float
    max_pipeline_steps: int
    max_many_call_bytes: int
    program_cache_bytes: int
    device_memory_bytes: int
    max_mixed_items: int
    def __init__(self, host_memory_bytes: _Optional[int] = ..., max_message_bytes: _Optional[int] = ..., max_calls: _Optional[int] = ..., max_matrices: _Optional[int] = ..., max_flops: _Optional[float] = ..., max_rank: _Optional[int] = ..., admission_wait_seconds: _Optional[float] = ..., transfer_timeout_seconds: _Optional[float] = ..., job_timeout_seconds: _Optional[float] = ..., max_connections: _Optional[int] = ..., max_streams_per_connection: _Optional[int] = ..., transport_memory_bytes: _Optional[int] = ..., max_shared_buffers: _Optional[int] = ..., resident_memory_bytes: _Optional[int] = ..., max_handles: _Optional[int] = ..., default_ttl_seconds: _Optional[float] = ..., max_ttl_seconds: _Optional[float] = ..., max_pipeline_steps: _Optional[int] = ..., max_many_call_bytes: _Optional[int] = ..., program_cache_bytes: _Optional[int] = ..., device_memory_bytes: _Optional[int] = ..., max_mixed_items: _Optional[int] = ...) -> None: ...

class GetServerInfoResponse(_message.Message):
    __slots__ = ("version", "limits", "operations", "advertise_address", "shares_any_call", "array_steps", "knows_device_memory")
    VERSION_FIELD_NUMBER: _ClassVar[int]
    LIMITS_FIELD_NUMBER: _ClassVar[int]
    OPERATIONS_FIELD_NUMBER: _ClassVar[int]
    ADVERTISE_ADDRESS_FIELD_NUMBER: _ClassVar[int]
    SHARES_ANY_CALL_FIELD_NUMBER: _ClassVar[int]
    ARRAY_STEPS_FIELD_NUMBER: _ClassVar[int]
    KNOWS_DEVICE_MEMORY_FIELD_NUMBER: _ClassVar[int]
    version: str
    limits: Limits
    operations: _containers.RepeatedScalarFieldContainer[str]
    advertise_address: str
    shares_any_call: bool
    array_steps: _containers.RepeatedScalarFieldContainer[str]
    knows_device_memory: bool
    def __init__(self, version: _Optional[str] = ..., limits: _Optional[_Union[Limits, _Mapping]] = ..., operations: _Optional[_Iterable[str]] = ..., advertise_address: _Optional[str] = ..., shares_any_call: bool = ..., array_steps: _Optional[_Iterable[str]] = ..., knows_device_memory: bool = ...) -> None: ...

class WorkerStatus(_message.Message):
    __slots__ = ("device", "worker", "state", "pid", "restarts", "uuid", "model", "standby_pid", "last_error", "next_retry_seconds", "device_tensor_bytes")
    DEVICE_FIELD_NUMBER: _ClassVar[int]
    WORKER_FIELD_NUMBER: _ClassVar[int]
    STATE_FIELD_NUMBER: _ClassVar[int]
    PID_FIELD_NUMBER: _ClassVar[int]
    RESTARTS_FIELD_NUMBER: _ClassVar[int]
    UUID_FIELD_NUMBER: _ClassVar[int]
    MODEL_FIELD_NUMBER: _ClassVar[int]
    STANDBY_PID_FIELD_NUMBER: _ClassVar[int]
    LAST_ERROR_FIELD_NUMBER: _ClassVar[int]
    NEXT_RETRY_SECONDS_FIELD_NUMBER: _ClassVar[int]
    DEVICE_TENSOR_BYTES_FIELD_NUMBER: _ClassVar[int]
    device: str
    worker: int
    state: WorkerState
    pid: int
    restarts: int
    uuid: str
    model: str
    standby_pid: int
    last_error: str
    next_retry_seconds: float
    device_tensor_bytes: int
    def __init__(self, device: _Optional[str] = ..., worker: _Optional[int] = ..., state: _Optional[_Union[WorkerState, str]] = ..., pid: _Optional[int] = ..., restarts: _Optional[int] = ..., uuid: _Optional[str] = ..., model: _Optional[str] = ..., standby_pid: _Optional[int] = ..., last_error: _Optional[str] = ..., next_retry_seconds: _Optional[float] = ..., device_tensor_bytes: _Optional[int] = ...) -> None: ...

class GetStatusRequest(_message.Message):
    __slots__ = ()
    def __init__(self) -> None: ...

class GetStatusResponse(_message.Message):
    __slots__ = ("workers", "serving", "queued_calls", "rescue_pid", "resident_tensors", "resident_bytes", "device_tensors", "device_tensor_bytes")
    WORKERS_FIELD_NUMBER: _ClassVar[int]
    SERVING_FIELD_NUMBER: _ClassVar[int]
    QUEUED_CALLS_FIELD_NUMBER: _ClassVar[int]
    RESCUE_PID_FIELD_NUMBER: _ClassVar[int]
    RESIDENT_TENSORS_FIELD_NUMBER: _ClassVar[int]
    RESIDENT_BYTES_FIELD_NUMBER: _ClassVar[int]
    DEVICE_TENSORS_FIELD_NUMBER: _ClassVar[int]
    DEVICE_TENSOR_BYTES_FIELD_NUMBER: _ClassVar[int]
    workers: _containers.RepeatedCompositeFieldContainer[WorkerStatus]
    serving: bool
    queued_calls: int
    rescue_pid: int
    resident_tensors: int
    resident_bytes: int
    device_tensors: int
    device_tensor_bytes: int
    def __init__(self, workers: _Optional[_Iterable[_Union[WorkerStatus, _Mapping]]] = ..., serving: bool = ..., queued_calls: _Optional[int] = ..., rescue_pid: _Optional[int] = ..., resident_tensors: _Optional[int] = ..., resident_bytes: _Optional[int] = ..., device_tensors: _Optional[int] = ..., device_tensor_bytes: _Optional[int] = ...) -> None: ...

class DrainDeviceRequest(_message.Message):
    __slots__ = ("device",)
    DEVICE_FIELD_NUMBER: _ClassVar[int]
    device: str
    def __init__(self, device: _Optional[str] = ...) -> None: ...

class DrainDeviceResponse(_message.Message):
    __slots__ = ("device_tensor_bytes", "moving")
    DEVICE_TENSOR_BYTES_FIELD_NUMBER: _ClassVar[int]
    MOVING_FIELD_NUMBER: _ClassVar[int]
    device_tensor_bytes: int
    moving: bool
    def __init__(self, device_tensor_bytes: _Optional[int] = ..., moving: bool = ...) -> None: ...

class ResumeDeviceRequest(_message.Message):
    __slots__ = ("device",)
    DEVICE_FIELD_NUMBER: _ClassVar[int]
    device: str
    def __init__(self, device: _Optional[str] = ...) -> None: ...

class ResumeDeviceResponse(_message.Message):
    __slots__ = ()
    def __init__(self) -> None: ...

class InjectFaultRequest(_message.Message):
    __slots__ = ("kind", "once", "call", "seed")
    KIND_FIELD_NUMBER: _ClassVar[int]
    ONCE_FIELD_NUMBER: _ClassVar[int]
    CALL_FIELD_NUMBER: _ClassVar[int]
    SEED_FIELD_NUMBER: _ClassVar[int]
    kind: FaultKind
    once: bool
    call: _compute_pb2.ComputeRequest
    seed: int
    def __init__(self, kind: _Optional[_Union[FaultKind, str]] = ..., once: bool = ..., call: _Optional[_Union[_compute_pb2.ComputeRequest, _Mapping]] = ..., seed: _Optional[int] = ...) -> None: ...

class InjectFaultResponse(_message.Message):
    __slots__ = ("reply",)
    REPLY_FIELD_NUMBER: _ClassVar[int]
    reply: _compute_pb2.ComputeResponse
    def __init__(self, reply: _Optional[_Union[_compute_pb2.ComputeResponse, _Mapping]] = ...) -> None: ...
