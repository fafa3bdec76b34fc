# mypy: ignore-errors
from linalgd.v1 import tensor_pb2 as _tensor_pb2
from google.protobuf.internal import containers as _containers
from google.protobuf.internal import enum_type_wrapper as _enum_type_wrapper
from google.protobuf import descriptor as _descriptor
from google.protobuf import message as _message
from typing import ClassVar as _ClassVar, Iterable as _Iterable, Mapping as _Mapping, Optional as _Optional, Union as _Union

DESCRIPTOR: _descriptor.FileDescriptor

class Transpose(int, metaclass=_enum_type_wrapper.EnumTypeWrapper):
    __slots__ = ()
    TRANSPOSE_UNSPECIFIED: _ClassVar[Transpose]
    TRANSPOSE_N: _ClassVar[Transpose]
    TRANSPOSE_T: _ClassVar[Transpose]
    TRANSPOSE_C: _ClassVar[Transpose]

class QrMode(int, metaclass=_enum_type_wrapper.EnumTypeWrapper):
    __slots__ = ()
    QR_MODE_UNSPECIFIED: _ClassVar[QrMode]
    QR_MODE_REDUCED: _ClassVar[QrMode]
    QR_MODE_COMPLETE: _ClassVar[QrMode]
    QR_MODE_R: _ClassVar[QrMode]
TRANSPOSE_UNSPECIFIED: Transpose
TRANSPOSE_N: Transpose
TRANSPOSE_T: Transpose
TRANSPOSE_C: Transpose
QR_MODE_UNSPECIFIED: QrMode
QR_MODE_REDUCED: QrMode
QR_MODE_COMPLETE: QrMode
QR_MODE_R: QrMode

class Solve(_message.Message):
    __slots__ = ("a", "b", "vector", "condition")
    A_FIELD_NUMBER: _ClassVar[int]
    B_FIELD_NUMBER: _ClassVar[int]
    VECTOR_FIELD_NUMBER: _ClassVar[int]
    CONDITION_FIELD_NUMBER: _ClassVar[int]
    a: _tensor_pb2.Tensor
    b: _tensor_pb2.Tensor
    vector: bool
    condition: bool
    def __init__(self, a: _Optional[_Union[_tensor_pb2.Tensor, _Mapping]] = ..., b: _Optional[_Union[_tensor_pb2.Tensor, _Mapping]] = ..., vector: bool = ..., condition: bool = ...) -> None: ...

class Inv(_message.Message):
    __slots__ = ("a", "condition")
    A_FIELD_NUMBER: _ClassVar[int]
    CONDITION_FIELD_NUMBER: _ClassVar[int]
    a: _tensor_pb2.Tensor
    condition: bool
    def __init__(self, a: _Optional[_Union[_tensor_pb2.Tensor, _Mapping]] = ..., condition: bool = ...) -> None: ...

class Det(_message.Message):
    __slots__ = ("a",)
    A_FIELD_NUMBER: _ClassVar[int]
    a: _tensor_pb2.Tensor
    def __init__(self, a: _Optional[_Union[_tensor_pb2.Tensor, _Mapping]] = ...) -> None: ...

class Slogdet(_message.Message):
    __slots__ = ("a",)
    A_FIELD_NUMBER: _ClassVar[int]
    a: _tensor_pb2.Tensor
    def __init__(self, a: _Optional[_Union[_tensor_pb2.Tensor, _Mapping]] = ...) -> None: ...

class Cholesky(_message.Message):
    __slots__ = ("a", "upper", "jitter")
    A_FIELD_NUMBER: _ClassVar[int]
    UPPER_FIELD_NUMBER: _ClassVar[int]
    JITTER_FIELD_NUMBER: _ClassVar[int]
    a: _tensor_pb2.Tensor
    upper: bool
    jitter: _containers.RepeatedScalarFieldContainer[float]
    def __init__(self, a: _Optional[_Union[_tensor_pb2.Tensor, _Mapping]] = ..., upper: bool = ..., jitter: _Optional[_Iterable[float]] = ...) -> None: ...

class CholeskySolve(_message.Message):
    __slots__ = ("factor", "b", "upper", "vector")
    FACTOR_FIELD_NUMBER: _ClassVar[int]
    B_FIELD_NUMBER: _ClassVar[int]
    UPPER_FIELD_NUMBER: _ClassVar[int]
    VECTOR_FIELD_NUMBER: _ClassVar[int]
    factor: _tensor_pb2.Tensor
    b: _tensor_pb2.Tensor
    upper: bool
    vector: bool
    def __init__(self, factor: _Optional[_Union[_tensor_pb2.Tensor, _Mapping]] = ..., b: _Optional[_Union[_tensor_pb2.Tensor, _Mapping]] = ..., upper: bool = ..., vector: bool = ...) -> None: ...

class CholeskyInverse(_message.Message):
    __slots__ = ("factor", "upper")
    FACTOR_FIELD_NUMBER: _ClassVar[int]
    UPPER_FIELD_NUMBER: _ClassVar[int]
    factor: _tensor_pb2.Tensor
    upper: bool
    def __init__(self, factor: _Optional[_Union[_tensor_pb2.Tensor, _Mapping]] = ..., upper: bool = ...) -> None: ...

class LuFactor(_message.Message):
    __slots__ = ("a", "no_pivot")
    A_FIELD_NUMBER: _ClassVar[int]
    NO_PIVOT_FIELD_NUMBER: _ClassVar[int]
    a: _tensor_pb2.Tensor
    no_pivot: bool
    def __init__(self, a: _Optional[_Union[_tensor_pb2.Tensor, _Mapping]] = ..., no_pivot: bool = ...) -> None: ...

class LuSolve(_message.Message):
    __slots__ = ("lu", "pivots", "b", "trans", "vector")
    LU_FIELD_NUMBER: _ClassVar[int]
    PIVOTS_FIELD_NUMBER: _ClassVar[int]
    B_FIELD_NUMBER: _ClassVar[int]
    TRANS_FIELD_NUMBER: _ClassVar[int]
    VECTOR_FIELD_NUMBER: _ClassVar[int]
    lu: _tensor_pb2.Tensor
    pivots: _tensor_pb2.Tensor
    b: _tensor_pb2.Tensor
    trans: Transpose
    vector: bool
    def __init__(self, lu: _Optional[_Union[_tensor_pb2.Tensor, _Mapping]] = ..., pivots: _Optional[_Union[_tensor_pb2.Tensor, _Mapping]] = ..., b: _Optional[_Union[_tensor_pb2.Tensor, _Mapping]] = ..., trans: _Optional[_Union[Transpose, str]] = ..., vector: bool = ...) -> None: ...

class SolveTriangular(_message.Message):
    __slots__ = ("a", "b", "upper", "trans", "unit_diagonal", "vector")
    A_FIELD_NUMBER: _ClassVar[int]
    B_FIELD_NUMBER: _ClassVar[int]
    UPPER_FIELD_NUMBER: _ClassVar[int]
    TRANS_FIELD_NUMBER: _ClassVar[int]
    UNIT_DIAGONAL_FIELD_NUMBER: _ClassVar[int]
    VECTOR_FIELD_NUMBER: _ClassVar[int]
    a: _tensor_pb2.Tensor
    b: _tensor_pb2.Tensor
    upper: bool
    trans: Transpose
    unit_diagonal: bool
    vector: bool
    def __init__(self, a: _Optional[_Union[_tensor_pb2.Tensor, _Mapping]] = ..., b: _Optional[_Union[_tensor_pb2.Tensor, _Mapping]] = ..., upper: bool = ..., trans: _Optional[_Union[Transpose, str]] = ..., unit_diagonal: bool = ..., vector: bool = ...) -> None: ...

class Qr(_message.Message):
    __slots__ = ("a", "mode", "pivoting")
    A_FIELD_NUMBER: _ClassVar[int]
    MODE_FIELD_NUMBER: _ClassVar[int]
    PIVOTING_FIELD_NUMBER: _ClassVar[int]
    a: _tensor_pb2.Tensor
    mode: QrMode
    pivoting: bool
    def __init__(self, a: _Optional[_Union[_tensor_pb2.Tensor, _Mapping]] = ..., mode: _Optional[_Union[QrMode, str]] = ..., pivoting: bool = ...) -> None: ...

class Geqrf(_message.Message):
    __slots__ = ("a",)
    A_FIELD_NUMBER: _ClassVar[int]
    a: _tensor_pb2.Tensor
    def __init__(self, a: _Optional[_Union[_tensor_pb2.Tensor, _Mapping]] = ...) -> None: ...

class Orgqr(_message.Message):
    __slots__ = ("h", "tau")
    H_FIELD_NUMBER: _ClassVar[int]
    TAU_FIELD_NUMBER: _ClassVar[int]
    h: _tensor_pb2.Tensor
    tau: _tensor_pb2.Tensor
    def __init__(self, h: _Optional[_Union[_tensor_pb2.Tensor, _Mapping]] = ..., tau: _Optional[_Union[_tensor_pb2.Tensor, _Mapping]] = ...) -> None: ...

class Ormqr(_message.Message):
    __slots__ = ("h", "tau", "c", "right", "adjoint")
    H_FIELD_NUMBER: _ClassVar[int]
    TAU_FIELD_NUMBER: _ClassVar[int]
    C_FIELD_NUMBER: _ClassVar[int]
    RIGHT_FIELD_NUMBER: _ClassVar[int]
    ADJOINT_FIELD_NUMBER: _ClassVar[int]
    h: _tensor_pb2.Tensor
    tau: _tensor_pb2.Tensor
    c: _tensor_pb2.Tensor
    right: bool
    adjoint: bool
    def __init__(self, h: _Optional[_Union[_tensor_pb2.Tensor, _Mapping]] = ..., tau: _Optional[_Union[_tensor_pb2.Tensor, _Mapping]] = ..., c: _Optional[_Union[_tensor_pb2.Tensor, _Mapping]] = ..., right: bool = ..., adjoint: bool = ...) -> None: ...

class Eigh(_message.Message):
    __slots__ = ("a", "b", "upper", "subset_by_index", "rcond")
    A_FIELD_NUMBER: _ClassVar[int]
    B_FIELD_NUMBER: _ClassVar[int]
    UPPER_FIELD_NUMBER: _ClassVar[int]
    SUBSET_BY_INDEX_FIELD_NUMBER: _ClassVar[int]
    RCOND_FIELD_NUMBER: _ClassVar[int]
    a: _tensor_pb2.Tensor
    b: _tensor_pb2.Tensor
    upper: bool
    subset_by_index: _containers.RepeatedScalarFieldContainer[int]
    rcond: float
    def __init__(self, a: _Optional[_Union[_tensor_pb2.Tensor, _Mapping]] = ..., b: _Optional[_Union[_tensor_pb2.Tensor, _Mapping]] = ..., upper: bool = ..., subset_by_index: _Optional[_Iterable[int]] = ..., rcond: _Optional[float] = ...) -> None: ...

class Eigvalsh(_message.Message):
    __slots__ = ("a", "b", "upper", "subset_by_index")
    A_FIELD_NUMBER: _ClassVar[int]
    B_FIELD_NUMBER: _ClassVar[int]
    UPPER_FIELD_NUMBER: _ClassVar[int]
    SUBSET_BY_INDEX_FIELD_NUMBER: _ClassVar[int]
    a: _tensor_pb2.Tensor
    b: _tensor_pb2.Tensor
    upper: bool
    subset_by_index: _containers.RepeatedScalarFieldContainer[int]
    def __init__(self, a: _Optional[_Union[_tensor_pb2.Tensor, _Mapping]] = ..., b: _Optional[_Union[_tensor_pb2.Tensor, _Mapping]] = ..., upper: bool = ..., subset_by_index: _Optional[_Iterable[int]] = ...) -> None: ...

class Eig(_message.Message):
    __slots__ = ("a",)
    A_FIELD_NUMBER: _ClassVar[int]
    a: _tensor_pb2.Tensor
    def __init__(self, a: _Optional[_Union[_tensor_pb2.Tensor, _Mapping]] = ...) -> None: ...

class Eigvals(_message.Message):
    __slots__ = ("a",)
    A_FIELD_NUMBER: _ClassVar[int]
    a: _tensor_pb2.Tensor
    def __init__(self, a: _Optional[_Union[_tensor_pb2.Tensor, _Mapping]] = ...) -> None: ...

class Svd(_message.Message):
    __slots__ = ("a", "thin", "k")
    A_FIELD_NUMBER: _ClassVar[int]
    THIN_FIELD_NUMBER: _ClassVar[int]
    K_FIELD_NUMBER: _ClassVar[int]
    a: _tensor_pb2.Tensor
    thin: bool
    k: int
    def __init__(self, a: _Optional[_Union[_tensor_pb2.Tensor, _Mapping]] = ..., thin: bool = ..., k: _Optional[int] = ...) -> None: ...

class Svdvals(_message.Message):
    __slots__ = ("a", "k")
    A_FIELD_NUMBER: _ClassVar[int]
    K_FIELD_NUMBER: _ClassVar[int]
    a: _tensor_pb2.Tensor
    k: int
    def __init__(self, a: _Optional[_Union[_tensor_pb2.Tensor, _Mapping]] = ..., k: _Optional[int] = ...) -> None: ...

class Pinv(_message.Message):
    __slots__ = ("a", "rcond")
    A_FIELD_NUMBER: _ClassVar[int]
    RCOND_FIELD_NUMBER: _ClassVar[int]
    a: _tensor_pb2.Tensor
    rcond: float
    def __init__(self, a: _Optional[_Union[_tensor_pb2.Tensor, _Mapping]] = ..., rcond: _Optional[float] = ...) -> None: ...

class Lstsq(_message.Message):
    __slots__ = ("a", "b", "rcond", "vector")
    A_FIELD_NUMBER: _ClassVar[int]
    B_FIELD_NUMBER: _ClassVar[int]
    RCOND_FIELD_NUMBER: _ClassVar[int]
    VECTOR_FIELD_NUMBER: _ClassVar[int]
    a: _tensor_pb2.Tensor
    b: _tensor_pb2.Tensor
    rcond: float
    vector: bool
    def __init__(self, a: _Optional[_Union[_tensor_pb2.Tensor, _Mapping]] = ..., b: _Optional[_Union[_tensor_pb2.Tensor, _Mapping]] = ..., rcond: _Optional[float] = ..., vector: bool = ...) -> None: ...

class Matmul(_message.Message):
    __slots__ = ("a", "b", "c", "trans_a", "trans_b", "alpha", "beta", "alpha_imag", "beta_imag")
    A_FIELD_NUMBER: _ClassVar[int]
    B_FIELD_NUMBER: _ClassVar[int]
    C_FIELD_NUMBER: _ClassVar[int]
    TRANS_A_FIELD_NUMBER: _ClassVar[int]
    TRANS_B_FIELD_NUMBER: _ClassVar[int]
    ALPHA_FIELD_NUMBER: _ClassVar[int]
    BETA_FIELD_NUMBER: _ClassVar[int]
    ALPHA_IMAG_FIELD_NUMBER: _ClassVar[int]
    BETA_IMAG_FIELD_NUMBER: _ClassVar[int]
    a: _tensor_pb2.Tensor
    b: _tensor_pb2.Tensor
    c: _tensor_pb2.Tensor
    trans_a: Transpose
    trans_b: Transpose
    alpha: float
    beta: float
    alpha_imag: float
    beta_imag: float
    def __init__(self, a: _Optional[_Union[_tensor_pb2.Tensor, _Mapping]] = ..., b: _Optional[_Union[_tensor_pb2.Tensor, _Mapping]] = ..., c: _Optional[_Union[_tensor_pb2.Tensor, _Mapping]] = ..., trans_a: _Optional[_Union[Transpose, str]] = ..., trans_b: _Optional[_Union[Transpose, str]] = ..., alpha: _Optional[float] = ..., beta: _Optional[float] = ..., alpha_imag: _Optional[float] = ..., beta_imag: _Optional[float] = ...) -> None: ...

class Add(_message.Message):
    __slots__ = ("a", "b", "alpha", "alpha_imag")
    A_FIELD_NUMBER: _ClassVar[int]
    B_FIELD_NUMBER: _ClassVar[int]
    ALPHA_FIELD_NUMBER: _ClassVar[int]
    ALPHA_IMAG_FIELD_NUMBER: _ClassVar[int]
    a: _tensor_pb2.Tensor
    b: _tensor_pb2.Tensor
    alpha: float
    alpha_imag: float
    def __init__(self, a: _Optional[_Union[_tensor_pb2.Tensor, _Mapping]] = ..., b: _Optional[_Union[_tensor_pb2.Tensor, _Mapping]] = ..., alpha: _Optional[float] = ..., alpha_imag: _Optional[float] = ...) -> None: ...

class Sum(_message.Message):
    __slots__ = ("a", "axis")
    A_FIELD_NUMBER: _ClassVar[int]
    AXIS_FIELD_NUMBER: _ClassVar[int]
    a: _tensor_pb2.Tensor
    axis: int
    def __init__(self, a: _Optional[_Union[_tensor_pb2.Tensor, _Mapping]] = ..., axis: _Optional[int] = ...) -> None: ...

class Expm(_message.Message):
    __slots__ = ("a",)
    A_FIELD_NUMBER: _ClassVar[int]
    a: _tensor_pb2.Tensor
    def __init__(self, a: _Optional[_Union[_tensor_pb2.Tensor, _Mapping]] = ...) -> None: ...

class Powh(_message.Message):
    __slots__ = ("a", "p", "rcond", "upper")
    A_FIELD_NUMBER: _ClassVar[int]
    P_FIELD_NUMBER: _ClassVar[int]
    RCOND_FIELD_NUMBER: _ClassVar[int]
    UPPER_FIELD_NUMBER: _ClassVar[int]
    a: _tensor_pb2.Tensor
    p: float
    rcond: float
    upper: bool
    def __init__(self, a: _Optional[_Union[_tensor_pb2.Tensor, _Mapping]] = ..., p: _Optional[float] = ..., rcond: _Optional[float] = ..., upper: bool = ...) -> None: ...

class Logh(_message.Message):
    __slots__ = ("a", "upper")
    A_FIELD_NUMBER: _ClassVar[int]
    UPPER_FIELD_NUMBER: _ClassVar[int]
    a: _tensor_pb2.Tensor
    upper: bool
    def __init__(self, a: _Optional[_Union[_tensor_pb2.Tensor, _Mapping]] = ..., upper: bool = ...) -> None: ...

class Polar(_message.Message):
    __slots__ = ("a",)
    A_FIELD_NUMBER: _ClassVar[int]
    a: _tensor_pb2.Tensor
    def __init__(self, a: _Optional[_Union[_tensor_pb2.Tensor, _Mapping]] = ...) -> None: ...

class LdlFactor(_message.Message):
    __slots__ = ("a", "symmetric")
    A_FIELD_NUMBER: _ClassVar[int]
    SYMMETRIC_FIELD_NUMBER: _ClassVar[int]
    a: _tensor_pb2.Tensor
    symmetric: bool
    def __init__(self, a: _Optional[_Union[_tensor_pb2.Tensor, _Mapping]] = ..., symmetric: bool = ...) -> None: ...

class LdlSolve(_message.Message):
    __slots__ = ("ld", "pivots", "b", "symmetric", "vector")
    LD_FIELD_NUMBER: _ClassVar[int]
    PIVOTS_FIELD_NUMBER: _ClassVar[int]
    B_FIELD_NUMBER: _ClassVar[int]
    SYMMETRIC_FIELD_NUMBER: _ClassVar[int]
    VECTOR_FIELD_NUMBER: _ClassVar[int]
    ld: _tensor_pb2.Tensor
    pivots: _tensor_pb2.Tensor
    b: _tensor_pb2.Tensor
    symmetric: bool
    vector: bool
    def __init__(self, ld: _Optional[_Union[_tensor_pb2.Tensor, _Mapping]] = ..., pivots: _Optional[_Union[_tensor_pb2.Tensor, _Mapping]] = ..., b: _Optional[_Union[_tensor_pb2.Tensor, _Mapping]] = ..., symmetric: bool = ..., vector: bool = ...) -> None: ...
