# mypy: ignore-errors
from linalgd.v1 import functions_pb2 as _functions_pb2
from linalgd.v1 import tensor_pb2 as _tensor_pb2
from google.protobuf.internal import containers as _containers
from google.protobuf.internal import enum_type_wrapper as _enum_type_wrapper
from google.protobuf import descriptor as _descriptor
from google.protobuf import message as _message
from typing import ClassVar as _ClassVar, Iterable as _Iterable, Mapping as _Mapping, Optional as _Optional, Union as _Union

DESCRIPTOR: _descriptor.FileDescriptor

class Reduction(int, metaclass=_enum_type_wrapper.EnumTypeWrapper):
    __slots__ = ()
    REDUCTION_UNSPECIFIED: _ClassVar[Reduction]
    REDUCTION_SUM: _ClassVar[Reduction]
    REDUCTION_PRODUCT: _ClassVar[Reduction]
    REDUCTION_MIN: _ClassVar[Reduction]
    REDUCTION_MAX: _ClassVar[Reduction]
    REDUCTION_ARGMIN: _ClassVar[Reduction]
    REDUCTION_ARGMAX: _ClassVar[Reduction]
    REDUCTION_MEAN: _ClassVar[Reduction]
    REDUCTION_VARIANCE: _ClassVar[Reduction]
REDUCTION_UNSPECIFIED: Reduction
REDUCTION_SUM: Reduction
REDUCTION_PRODUCT: Reduction
REDUCTION_MIN: Reduction
REDUCTION_MAX: Reduction
REDUCTION_ARGMIN: Reduction
REDUCTION_ARGMAX: Reduction
REDUCTION_MEAN: Reduction
REDUCTION_VARIANCE: Reduction

class Map(_message.Message):
    __slots__ = ("function", "a", "b", "c", "dtype")
    FUNCTION_FIELD_NUMBER: _ClassVar[int]
    A_FIELD_NUMBER: _ClassVar[int]
    B_FIELD_NUMBER: _ClassVar[int]
    C_FIELD_NUMBER: _ClassVar[int]
    DTYPE_FIELD_NUMBER: _ClassVar[int]
    function: _functions_pb2.MapFunction
    a: _tensor_pb2.Tensor
    b: _tensor_pb2.Tensor
    c: _tensor_pb2.Tensor
    dtype: _tensor_pb2.DType
    def __init__(self, function: _Optional[_Union[_functions_pb2.MapFunction, str]] = ..., a: _Optional[_Union[_tensor_pb2.Tensor, _Mapping]] = ..., b: _Optional[_Union[_tensor_pb2.Tensor, _Mapping]] = ..., c: _Optional[_Union[_tensor_pb2.Tensor, _Mapping]] = ..., dtype: _Optional[_Union[_tensor_pb2.DType, str]] = ...) -> None: ...

class Reduce(_message.Message):
    __slots__ = ("reduction", "a", "axes", "correction", "dtype")
    REDUCTION_FIELD_NUMBER: _ClassVar[int]
    A_FIELD_NUMBER: _ClassVar[int]
    AXES_FIELD_NUMBER: _ClassVar[int]
    CORRECTION_FIELD_NUMBER: _ClassVar[int]
    DTYPE_FIELD_NUMBER: _ClassVar[int]
    reduction: Reduction
    a: _tensor_pb2.Tensor
    axes: _containers.RepeatedScalarFieldContainer[int]
    correction: float
    dtype: _tensor_pb2.DType
    def __init__(self, reduction: _Optional[_Union[Reduction, str]] = ..., a: _Optional[_Union[_tensor_pb2.Tensor, _Mapping]] = ..., axes: _Optional[_Iterable[int]] = ..., correction: _Optional[float] = ..., dtype: _Optional[_Union[_tensor_pb2.DType, str]] = ...) -> None: ...

class Scan(_message.Message):
    __slots__ = ("reduction", "a", "axis", "dtype")
    REDUCTION_FIELD_NUMBER: _ClassVar[int]
    A_FIELD_NUMBER: _ClassVar[int]
    AXIS_FIELD_NUMBER: _ClassVar[int]
    DTYPE_FIELD_NUMBER: _ClassVar[int]
    reduction: Reduction
    a: _tensor_pb2.Tensor
    axis: int
    dtype: _tensor_pb2.DType
    def __init__(self, reduction: _Optional[_Union[Reduction, str]] = ..., a: _Optional[_Union[_tensor_pb2.Tensor, _Mapping]] = ..., axis: _Optional[int] = ..., dtype: _Optional[_Union[_tensor_pb2.DType, str]] = ...) -> None: ...

class Sort(_message.Message):
    __slots__ = ("a", "axis", "descending")
    A_FIELD_NUMBER: _ClassVar[int]
    AXIS_FIELD_NUMBER: _ClassVar[int]
    DESCENDING_FIELD_NUMBER: _ClassVar[int]
    a: _tensor_pb2.Tensor
    axis: int
    descending: bool
    def __init__(self, a: _Optional[_Union[_tensor_pb2.Tensor, _Mapping]] = ..., axis: _Optional[int] = ..., descending: bool = ...) -> None: ...

class Take(_message.Message):
    __slots__ = ("a", "indices", "axis")
    A_FIELD_NUMBER: _ClassVar[int]
    INDICES_FIELD_NUMBER: _ClassVar[int]
    AXIS_FIELD_NUMBER: _ClassVar[int]
    a: _tensor_pb2.Tensor
    indices: _tensor_pb2.Tensor
    axis: int
    def __init__(self, a: _Optional[_Union[_tensor_pb2.Tensor, _Mapping]] = ..., indices: _Optional[_Union[_tensor_pb2.Tensor, _Mapping]] = ..., axis: _Optional[int] = ...) -> None: ...

class Put(_message.Message):
    __slots__ = ("a", "indices", "values", "axis")
    A_FIELD_NUMBER: _ClassVar[int]
    INDICES_FIELD_NUMBER: _ClassVar[int]
    VALUES_FIELD_NUMBER: _ClassVar[int]
    AXIS_FIELD_NUMBER: _ClassVar[int]
    a: _tensor_pb2.Tensor
    indices: _tensor_pb2.Tensor
    values: _tensor_pb2.Tensor
    axis: int
    def __init__(self, a: _Optional[_Union[_tensor_pb2.Tensor, _Mapping]] = ..., indices: _Optional[_Union[_tensor_pb2.Tensor, _Mapping]] = ..., values: _Optional[_Union[_tensor_pb2.Tensor, _Mapping]] = ..., axis: _Optional[int] = ...) -> None: ...

class Assign(_message.Message):
    __slots__ = ("a", "values", "into")
    A_FIELD_NUMBER: _ClassVar[int]
    VALUES_FIELD_NUMBER: _ClassVar[int]
    INTO_FIELD_NUMBER: _ClassVar[int]
    a: _tensor_pb2.Tensor
    values: _tensor_pb2.Tensor
    into: _tensor_pb2.View
    def __init__(self, a: _Optional[_Union[_tensor_pb2.Tensor, _Mapping]] = ..., values: _Optional[_Union[_tensor_pb2.Tensor, _Mapping]] = ..., into: _Optional[_Union[_tensor_pb2.View, _Mapping]] = ...) -> None: ...

class Join(_message.Message):
    __slots__ = ("a", "b", "c", "axis", "dtype")
    A_FIELD_NUMBER: _ClassVar[int]
    B_FIELD_NUMBER: _ClassVar[int]
    C_FIELD_NUMBER: _ClassVar[int]
    AXIS_FIELD_NUMBER: _ClassVar[int]
    DTYPE_FIELD_NUMBER: _ClassVar[int]
    a: _tensor_pb2.Tensor
    b: _tensor_pb2.Tensor
    c: _tensor_pb2.Tensor
    axis: int
    dtype: _tensor_pb2.DType
    def __init__(self, a: _Optional[_Union[_tensor_pb2.Tensor, _Mapping]] = ..., b: _Optional[_Union[_tensor_pb2.Tensor, _Mapping]] = ..., c: _Optional[_Union[_tensor_pb2.Tensor, _Mapping]] = ..., axis: _Optional[int] = ..., dtype: _Optional[_Union[_tensor_pb2.DType, str]] = ...) -> None: ...

class Arange(_message.Message):
    __slots__ = ("count", "dtype")
    COUNT_FIELD_NUMBER: _ClassVar[int]
    DTYPE_FIELD_NUMBER: _ClassVar[int]
    count: int
    dtype: _tensor_pb2.DType
    def __init__(self, count: _Optional[int] = ..., dtype: _Optional[_Union[_tensor_pb2.DType, str]] = ...) -> None: ...
