"""The standard's functions of dtypes, and what it lets a caller ask about the namespace."""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np

from linalgd._default import default_client
from linalgd._program.call import DType
from linalgd.array_api import _devices, _dtypes, _operands, _shapes, _steps
from linalgd.array_api._array import Array, Number
from linalgd.array_api._creation import asarray
from linalgd.client import Client

Kind = DType | str | tuple[DType | str, ...]


class FloatInfo(NamedTuple):
    bits: int
    eps: float
    max: float
    min: float
    smallest_normal: float
    dtype: DType


class IntegerInfo(NamedTuple):
    bits: int
    max: int
    min: int
    dtype: DType


def astype(x: Array, dtype: DType, /, *, copy: bool = True, device: Client | None = None) -> Array:
    """A floating number is cut toward 0 and held to an integer type's range. NaN becomes 0."""
    x, dtype = _operands.array("astype", x), _dtypes.checked("astype", dtype)
    if x.dtype.kind == "c" and dtype.kind not in "cb":
        raise TypeError(f"astype: {x.dtype} cannot become {dtype}; take real() or abs() first")
    return asarray(_steps.convert(x, dtype) if copy or dtype != x.dtype else x, device=device)


def can_cast(from_: DType | Array, to: DType, /) -> bool:
    """By the standard's promotions, which never lead from one kind of number to another."""
    source, target = _dtype_of("can_cast", from_), _dtypes.checked("can_cast", to)
    is_akin = any(source.kind in kinds and target.kind in kinds for kinds in ("b", "iu", "fc"))
    return is_akin and bool(np.can_cast(source, target))


def finfo(type: DType | Array, /) -> FloatInfo:
    info = np.finfo(_dtype_of("finfo", type))
    numbers = map(float, (info.eps, info.max, info.min, info.smallest_normal))
    return FloatInfo._make((info.bits, *numbers, info.dtype))


def iinfo(type: DType | Array, /) -> IntegerInfo:
    info = np.iinfo(_dtype_of("iinfo", type))
    return IntegerInfo(info.bits, info.max, info.min, info.dtype)


def isdtype(dtype: DType, kind: Kind) -> bool:
    if isinstance(kind, tuple):
        return any(isdtype(dtype, each) for each in kind)
    if not isinstance(kind, str):
        return bool(np.dtype(dtype) == kind)
    if kind not in _dtypes.KINDS:
        raise ValueError(f"isdtype: `kind` is {kind!r}; expected one of {list(_dtypes.KINDS)}")
    return np.dtype(dtype).kind in _dtypes.KINDS[kind]


def result_type(*arrays_and_dtypes: Array | DType | complex) -> DType:
    strong, weak = list[DType](), list[DType]()
    for each in arrays_and_dtypes:
        if isinstance(each, int | float | complex):
            weak.append(_dtypes.of_number(each))
        else:
            (weak if isinstance(each, Number) else strong).append(_dtype_of("result_type", each))
    return _dtypes.promote(strong, weak)


class Info:
    """What __array_namespace_info__() returns. Every device has the same dtypes."""

    def capabilities(self) -> dict[str, bool | int]:
        shapes = {"boolean indexing": True, "data-dependent shapes": True}
        return {**shapes, "max dimensions": _shapes.MOST_AXES}

    def default_device(self) -> Client:
        return default_client()

    def devices(self) -> tuple[Client, ...]:
        """Any client is a device, but only the default one is known here."""
        return (default_client(),)

    def default_dtypes(self, *, device: Client | None = None) -> dict[str, DType]:
        _check_device(device)
        floating = {"real floating": _dtypes.FLOAT64, "complex floating": _dtypes.COMPLEX128}
        return {**floating, "integral": _dtypes.INT64, "indexing": _dtypes.INT64}

    def dtypes(self, *, device: Client | None = None, kind: Kind | None = None) -> dict[str, DType]:
        _check_device(device)
        return {each.name: each for each in _dtypes.STANDARD if kind is None or isdtype(each, kind)}


def __array_namespace_info__() -> Info:
    return Info()


def _check_device(device: Client | None) -> None:
    if device is not None:
        _devices.choose(device)


def _dtype_of(name: str, value: Any) -> DType:
    is_array = isinstance(value, Array | np.ndarray | np.generic)
    return _dtypes.checked(name, value.dtype if is_array else value)
