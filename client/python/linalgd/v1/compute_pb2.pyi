# mypy: ignore-errors
from linalgd.v1 import arrays_pb2 as _arrays_pb2
from linalgd.v1 import operations_pb2 as _operations_pb2
from linalgd.v1 import resident_pb2 as _resident_pb2
from linalgd.v1 import tensor_pb2 as _tensor_pb2
from google.protobuf.internal import containers as _containers
from google.protobuf.internal import enum_type_wrapper as _enum_type_wrapper
from google.protobuf import descriptor as _descriptor
from google.protobuf import message as _message
from typing import ClassVar as _ClassVar, Iterable as _Iterable, Mapping as _Mapping, Optional as _Optional, Union as _Union

DESCRIPTOR: _descriptor.FileDescriptor

class Encoding(int, metaclass=_enum_type_wrapper.EnumTypeWrapper):
    __slots__ = ()
    ENCODING_UNSPECIFIED: _ClassVar[Encoding]
    ENCODING_DATA: _ClassVar[Encoding]
    ENCODING_VALUES: _ClassVar[Encoding]

class FailureCause(int, metaclass=_enum_type_wrapper.EnumTypeWrapper):
    __slots__ = ()
    FAILURE_CAUSE_UNSPECIFIED: _ClassVar[FailureCause]
    FAILURE_CAUSE_SINGULAR: _ClassVar[FailureCause]
    FAILURE_CAUSE_NOT_POSITIVE_DEFINITE: _ClassVar[FailureCause]
    FAILURE_CAUSE_NO_CONVERGENCE: _ClassVar[FailureCause]
    FAILURE_CAUSE_NOT_FINITE: _ClassVar[FailureCause]
    FAILURE_CAUSE_INVALID_PIVOTS: _ClassVar[FailureCause]
    FAILURE_CAUSE_OVERFLOW: _ClassVar[FailureCause]
ENCODING_UNSPECIFIED: Encoding
ENCODING_DATA: Encoding
ENCODING_VALUES: Encoding
FAILURE_CAUSE_UNSPECIFIED: FailureCause
FAILURE_CAUSE_SINGULAR: FailureCause
FAILURE_CAUSE_NOT_POSITIVE_DEFINITE: FailureCause
FAILURE_CAUSE_NO_CONVERGENCE: FailureCause
FAILURE_CAUSE_NOT_FINITE: FailureCause
FAILURE_CAUSE_INVALID_PIVOTS: FailureCause
FAILURE_CAUSE_OVERFLOW: FailureCause

class ComputeRequest(_message.Message):
    __slots__ = ("reply_encoding", "reply_to", "keep", "verify", "remember", "solve", "inv", "det", "slogdet", "cholesky", "cholesky_solve", "cholesky_inverse", "lu_factor", "lu_solve", "solve_triangular", "qr", "geqrf", "orgqr", "ormqr", "eigh", "eigvalsh", "eig", "eigvals", "svd", "svdvals", "pinv", "lstsq", "matmul", "add", "sum", "expm", "powh", "logh", "polar", "ldl_factor", "ldl_solve", "upload", "download", "pipeline", "rerun", "map", "reduce", "scan", "sort", "take", "put", "assign", "join", "arange")
    REPLY_ENCODING_FIELD_NUMBER: _ClassVar[int]
    REPLY_TO_FIELD_NUMBER: _ClassVar[int]
    KEEP_FIELD_NUMBER: _ClassVar[int]
    VERIFY_FIELD_NUMBER: _ClassVar[int]
    REMEMBER_FIELD_NUMBER: _ClassVar[int]
    SOLVE_FIELD_NUMBER: _ClassVar[int]
    INV_FIELD_NUMBER: _ClassVar[int]
    DET_FIELD_NUMBER: _ClassVar[int]
    SLOGDET_FIELD_NUMBER: _ClassVar[int]
    CHOLESKY_FIELD_NUMBER: _ClassVar[int]
    CHOLESKY_SOLVE_FIELD_NUMBER: _ClassVar[int]
    CHOLESKY_INVERSE_FIELD_NUMBER: _ClassVar[int]
    LU_FACTOR_FIELD_NUMBER: _ClassVar[int]
    LU_SOLVE_FIELD_NUMBER: _ClassVar[int]
    SOLVE_TRIANGULAR_FIELD_NUMBER: _ClassVar[int]
    QR_FIELD_NUMBER: _ClassVar[int]
    GEQRF_FIELD_NUMBER: _ClassVar[int]
    ORGQR_FIELD_NUMBER: _ClassVar[int]
    ORMQR_FIELD_NUMBER: _ClassVar[int]
    EIGH_FIELD_NUMBER: _ClassVar[int]
    EIGVALSH_FIELD_NUMBER: _ClassVar[int]
    EIG_FIELD_NUMBER: _ClassVar[int]
    EIGVALS_FIELD_NUMBER: _ClassVar[int]
    SVD_FIELD_NUMBER: _ClassVar[int]
    SVDVALS_FIELD_NUMBER: _ClassVar[int]
    PINV_FIELD_NUMBER: _ClassVar[int]
    LSTSQ_FIELD_NUMBER: _ClassVar[int]
    MATMUL_FIELD_NUMBER: _ClassVar[int]
    ADD_FIELD_NUMBER: _ClassVar[int]
    SUM_FIELD_NUMBER: _ClassVar[int]
    EXPM_FIELD_NUMBER: _ClassVar[int]
    POWH_FIELD_NUMBER: _ClassVar[int]
    LOGH_FIELD_NUMBER: _ClassVar[int]
    POLAR_FIELD_NUMBER: _ClassVar[int]
    LDL_FACTOR_FIELD_NUMBER: _ClassVar[int]
    LDL_SOLVE_FIELD_NUMBER: _ClassVar[int]
    UPLOAD_FIELD_NUMBER: _ClassVar[int]
    DOWNLOAD_FIELD_NUMBER: _ClassVar[int]
    PIPELINE_FIELD_NUMBER: _ClassVar[int]
    RERUN_FIELD_NUMBER: _ClassVar[int]
    MAP_FIELD_NUMBER: _ClassVar[int]
    REDUCE_FIELD_NUMBER: _ClassVar[int]
    SCAN_FIELD_NUMBER: _ClassVar[int]
    SORT_FIELD_NUMBER: _ClassVar[int]
    TAKE_FIELD_NUMBER: _ClassVar[int]
    PUT_FIELD_NUMBER: _ClassVar[int]
    ASSIGN_FIELD_NUMBER: _ClassVar[int]
    JOIN_FIELD_NUMBER: _ClassVar[int]
    ARANGE_FIELD_NUMBER: _ClassVar[int]
    reply_encoding: Encoding
    reply_to: _tensor_pb2.SharedPlace
    keep: _resident_pb2.Keep
    verify: bool
    remember: bool
    solve: _operations_pb2.Solve
    inv: _operations_pb2.Inv
    det: _operations_pb2.Det
    slogdet: _operations_pb2.Slogdet
    cholesky: _operations_pb2.Cholesky
    cholesky_solve: _operations_pb2.CholeskySolve
    cholesky_inverse: _operations_pb2.CholeskyInverse
    lu_factor: _operations_pb2.LuFactor
    lu_solve: _operations_pb2.LuSolve
    solve_triangular: _operations_pb2.SolveTriangular
    qr: _operations_pb2.Qr
    geqrf: _operations_pb2.Geqrf
    orgqr: _operations_pb2.Orgqr
    ormqr: _operations_pb2.Ormqr
    eigh: _operations_pb2.Eigh
    eigvalsh: _operations_pb2.Eigvalsh
    eig: _operations_pb2.Eig
    eigvals: _operations_pb2.Eigvals
    svd: _operations_pb2.Svd
    svdvals: _operations_pb2.Svdvals
    pinv: _operations_pb2.Pinv
    lstsq: _operations_pb2.Lstsq
    matmul: _operations_pb2.Matmul
    add: _operations_pb2.Add
    sum: _operations_pb2.Sum
    expm: _operations_pb2.Expm
    powh: _operations_pb2.Powh
    logh: _operations_pb2.Logh
    polar: _operations_pb2.Polar
    ldl_factor: _operations_pb2.LdlFactor
    ldl_solve: _operations_pb2.LdlSolve
    upload: _resident_pb2.Upload
    download: _resident_pb2.Download
    pipeline: Pipeline
    rerun: Rerun
    map: _arrays_pb2.Map
    reduce: _arrays_pb2.Reduce
    scan: _arrays_pb2.Scan
    sort: _arrays_pb2.Sort
    take: _arrays_pb2.Take
    put: _arrays_pb2.Put
    assign: _arrays_pb2.Assign
    join: _arrays_pb2.Join
    arange: _arrays_pb2.Arange
    def __init__(self, reply_encoding: _Optional[_Union[Encoding, str]] = ..., reply_to: _Optional[_Union[_tensor_pb2.SharedPlace, _Mapping]] = ..., keep: _Optional[_Union[_resident_pb2.Keep, _Mapping]] = ..., verify: bool = ..., remember: bool = ..., solve: _Optional[_Union[_operations_pb2.Solve, _Mapping]] = ..., inv: _Optional[_Union[_operations_pb2.Inv, _Mapping]] = ..., det: _Optional[_Union[_operations_pb2.Det, _Mapping]] = ..., slogdet: _Optional[_Union[_operations_pb2.Slogdet, _Mapping]] = ..., cholesky: _Optional[_Union[_operations_pb2.Cholesky, _Mapping]] = ..., cholesky_solve: _Optional[_Union[_operations_pb2.CholeskySolve, _Mapping]] = ..., cholesky_inverse: _Optional[_Union[_operations_pb2.CholeskyInverse, _Mapping]] = ..., lu_factor: _Optional[_Union[_operations_pb2.LuFactor, _Mapping]] = ..., lu_solve: _Optional[_Union[_operations_pb2.LuSolve, _Mapping]] = ..., solve_triangular: _Optional[_Union[_operations_pb2.SolveTriangular, _Mapping]] = ..., qr: _Optional[_Union[_operations_pb2.Qr, _Mapping]] = ..., geqrf: _Optional[_Union[_operations_pb2.Geqrf, _Mapping]] = ..., orgqr: _Optional[_Union[_operations_pb2.Orgqr, _Mapping]] = ..., ormqr: _Optional[_Union[_operations_pb2.Ormqr, _Mapping]] = ..., eigh: _Optional[_Union[_operations_pb2.Eigh, _Mapping]] = ..., eigvalsh: _Optional[_Union[_operations_pb2.Eigvalsh, _Mapping]] = ..., eig: _Optional[_Union[_operations_pb2.Eig, _Mapping]] = ..., eigvals: _Optional[_Union[_operations_pb2.Eigvals, _Mapping]] = ..., svd: _Optional[_Union[_operations_pb2.Svd, _Mapping]] = ..., svdvals: _Optional[_Union[_operations_pb2.Svdvals, _Mapping]] = ..., pinv: _Optional[_Union[_operations_pb2.Pinv, _Mapping]] = ..., lstsq: _Optional[_Union[_operations_pb2.Lstsq, _Mapping]] = ..., matmul: _Optional[_Union[_operations_pb2.Matmul, _Mapping]] = ..., add: _Optional[_Union[_operations_pb2.Add, _Mapping]] = ..., sum: _Optional[_Union[_operations_pb2.Sum, _Mapping]] = ..., expm: _Optional[_Union[_operations_pb2.Expm, _Mapping]] = ..., powh: _Optional[_Union[_operations_pb2.Powh, _Mapping]] = ..., logh: _Optional[_Union[_operations_pb2.Logh, _Mapping]] = ..., polar: _Optional[_Union[_operations_pb2.Polar, _Mapping]] = ..., ldl_factor: _Optional[_Union[_operations_pb2.LdlFactor, _Mapping]] = ..., ldl_solve: _Optional[_Union[_operations_pb2.LdlSolve, _Mapping]] = ..., upload: _Optional[_Union[_resident_pb2.Upload, _Mapping]] = ..., download: _Optional[_Union[_resident_pb2.Download, _Mapping]] = ..., pipeline: _Optional[_Union[Pipeline, _Mapping]] = ..., rerun: _Optional[_Union[Rerun, _Mapping]] = ..., map: _Optional[_Union[_arrays_pb2.Map, _Mapping]] = ..., reduce: _Optional[_Union[_arrays_pb2.Reduce, _Mapping]] = ..., scan: _Optional[_Union[_arrays_pb2.Scan, _Mapping]] = ..., sort: _Optional[_Union[_arrays_pb2.Sort, _Mapping]] = ..., take: _Optional[_Union[_arrays_pb2.Take, _Mapping]] = ..., put: _Optional[_Union[_arrays_pb2.Put, _Mapping]] = ..., assign: _Optional[_Union[_arrays_pb2.Assign, _Mapping]] = ..., join: _Optional[_Union[_arrays_pb2.Join, _Mapping]] = ..., arange: _Optional[_Union[_arrays_pb2.Arange, _Mapping]] = ...) -> None: ...

class Pipeline(_message.Message):
    __slots__ = ("steps", "fetch")
    STEPS_FIELD_NUMBER: _ClassVar[int]
    FETCH_FIELD_NUMBER: _ClassVar[int]
    steps: _containers.RepeatedCompositeFieldContainer[ComputeRequest]
    fetch: _containers.RepeatedScalarFieldContainer[str]
    def __init__(self, steps: _Optional[_Iterable[_Union[ComputeRequest, _Mapping]]] = ..., fetch: _Optional[_Iterable[str]] = ...) -> None: ...

class Rerun(_message.Message):
    __slots__ = ("program", "operands")
    PROGRAM_FIELD_NUMBER: _ClassVar[int]
    OPERANDS_FIELD_NUMBER: _ClassVar[int]
    program: bytes
    operands: _containers.RepeatedCompositeFieldContainer[_tensor_pb2.Tensor]
    def __init__(self, program: _Optional[bytes] = ..., operands: _Optional[_Iterable[_Union[_tensor_pb2.Tensor, _Mapping]]] = ...) -> None: ...

class Failure(_message.Message):
    __slots__ = ("index", "cause", "info")
    INDEX_FIELD_NUMBER: _ClassVar[int]
    CAUSE_FIELD_NUMBER: _ClassVar[int]
    INFO_FIELD_NUMBER: _ClassVar[int]
    index: _containers.RepeatedScalarFieldContainer[int]
    cause: FailureCause
    info: int
    def __init__(self, index: _Optional[_Iterable[int]] = ..., cause: _Optional[_Union[FailureCause, str]] = ..., info: _Optional[int] = ...) -> None: ...

class Execution(_message.Message):
    __slots__ = ("devices", "attempts", "queue_seconds", "compute_seconds", "request_id", "admit_seconds", "receive_seconds", "verified")
    DEVICES_FIELD_NUMBER: _ClassVar[int]
    ATTEMPTS_FIELD_NUMBER: _ClassVar[int]
    QUEUE_SECONDS_FIELD_NUMBER: _ClassVar[int]
    COMPUTE_SECONDS_FIELD_NUMBER: _ClassVar[int]
    REQUEST_ID_FIELD_NUMBER: _ClassVar[int]
    ADMIT_SECONDS_FIELD_NUMBER: _ClassVar[int]
    RECEIVE_SECONDS_FIELD_NUMBER: _ClassVar[int]
    VERIFIED_FIELD_NUMBER: _ClassVar[int]
    devices: _containers.RepeatedScalarFieldContainer[str]
    attempts: int
    queue_seconds: float
    compute_seconds: float
    request_id: str
    admit_seconds: float
    receive_seconds: float
    verified: bool
    def __init__(self, devices: _Optional[_Iterable[str]] = ..., attempts: _Optional[int] = ..., queue_seconds: _Optional[float] = ..., compute_seconds: _Optional[float] = ..., request_id: _Optional[str] = ..., admit_seconds: _Optional[float] = ..., receive_seconds: _Optional[float] = ..., verified: bool = ...) -> None: ...

class ComputeResponse(_message.Message):
    __slots__ = ("outputs", "failure_count", "info", "failures", "execution", "steps", "program")
    class OutputsEntry(_message.Message):
        __slots__ = ("key", "value")
        KEY_FIELD_NUMBER: _ClassVar[int]
        VALUE_FIELD_NUMBER: _ClassVar[int]
        key: str
        value: _tensor_pb2.Tensor
        def __init__(self, key: _Optional[str] = ..., value: _Optional[_Union[_tensor_pb2.Tensor, _Mapping]] = ...) -> None: ...
    OUTPUTS_FIELD_NUMBER: _ClassVar[int]
    FAILURE_COUNT_FIELD_NUMBER: _ClassVar[int]
    INFO_FIELD_NUMBER: _ClassVar[int]
    FAILURES_FIELD_NUMBER: _ClassVar[int]
    EXECUTION_FIELD_NUMBER: _ClassVar[int]
    STEPS_FIELD_NUMBER: _ClassVar[int]
    PROGRAM_FIELD_NUMBER: _ClassVar[int]
    outputs: _containers.MessageMap[str, _tensor_pb2.Tensor]
    failure_count: int
    info: _tensor_pb2.Tensor
    failures: _containers.RepeatedCompositeFieldContainer[Failure]
    execution: Execution
    steps: _containers.RepeatedCompositeFieldContainer[ComputeResponse]
    program: bytes
    def __init__(self, outputs: _Optional[_Mapping[str, _tensor_pb2.Tensor]] = ..., failure_count: _Optional[int] = ..., info: _Optional[_Union[_tensor_pb2.Tensor, _Mapping]] = ..., failures: _Optional[_Iterable[_Union[Failure, _Mapping]]] = ..., execution: _Optional[_Union[Execution, _Mapping]] = ..., steps: _Optional[_Iterable[_Union[ComputeResponse, _Mapping]]] = ..., program: _Optional[bytes] = ...) -> None: ...

class Chunk(_message.Message):
    __slots__ = ("name", "data")
    NAME_FIELD_NUMBER: _ClassVar[int]
    DATA_FIELD_NUMBER: _ClassVar[int]
    name: str
    data: bytes
    def __init__(self, name: _Optional[str] = ..., data: _Optional[bytes] = ...) -> None: ...

class ComputeStreamRequest(_message.Message):
    __slots__ = ("header", "chunk")
    HEADER_FIELD_NUMBER: _ClassVar[int]
    CHUNK_FIELD_NUMBER: _ClassVar[int]
    header: ComputeRequest
    chunk: Chunk
    def __init__(self, header: _Optional[_Union[ComputeRequest, _Mapping]] = ..., chunk: _Optional[_Union[Chunk, _Mapping]] = ...) -> None: ...

class ComputeStreamResponse(_message.Message):
    __slots__ = ("header", "chunk")
    HEADER_FIELD_NUMBER: _ClassVar[int]
    CHUNK_FIELD_NUMBER: _ClassVar[int]
    header: ComputeResponse
    chunk: Chunk
    def __init__(self, header: _Optional[_Union[ComputeResponse, _Mapping]] = ..., chunk: _Optional[_Union[Chunk, _Mapping]] = ...) -> None: ...
