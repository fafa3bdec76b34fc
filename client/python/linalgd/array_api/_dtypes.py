"""The types of elements, which are NumPy's dtypes, and how they are promoted."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any, NamedTuple

import numpy as np

from linalgd._program.call import DType

BOOL: DType = np.dtype("bool")
INT64: DType = np.dtype("int64")
UINT64: DType = np.dtype("uint64")
FLOAT16: DType = np.dtype("float16")
FLOAT32: DType = np.dtype("float32")
FLOAT64: DType = np.dtype("float64")
COMPLEX128: DType = np.dtype("complex128")

STANDARD: tuple[DType, ...] = (
    BOOL,
    *(np.dtype(f"{sign}int{bits}") for sign in ("", "u") for bits in (8, 16, 32, 64)),
    *(FLOAT32, FLOAT64, np.dtype("complex64"), COMPLEX128),
)
_KNOWN = {dtype: dtype for dtype in (*STANDARD, FLOAT16)}

# NumPy's letters for the kinds that the standard names.
KINDS = {
    "bool": "b",
    "signed integer": "i",
    "unsigned integer": "u",
    "integral": "iu",
    "real floating": "f",
    "complex floating": "c",
    "numeric": "iufc",
}
_LEVELS = {"b": 0, "i": 1, "u": 1, "f": 2, "c": 3}
_PYTHON = ((bool, BOOL), (int, INT64), (float, FLOAT64), (complex, COMPLEX128))


class Takes(NamedTuple):
    """The kinds of dtype that a function takes, as NumPy's letters and in words."""

    kinds: str
    words: str

    def check(self, name: str, dtype: DType) -> None:
        if dtype.kind not in self.kinds:
            raise TypeError(f"{name}: an array has dtype {dtype}; expected {self.words}")


ANY = Takes("biufc", "numbers or bool")
NUMBERS = Takes("iufc", "numbers")
REALS = Takes("iuf", "real numbers")
ORDERED = Takes("biuf", "real numbers or bool")
BITS = Takes("biu", "integers or bool")
INTEGERS = Takes("iu", "integers")


def checked(name: str, dtype: Any) -> DType:
    """`dtype` is anything that names one in NumPy."""
    known = _KNOWN.get(np.dtype(dtype).newbyteorder("="))
    if known is None or dtype is None:
        raise TypeError(f"{name}: arrays cannot have the dtype {dtype}")
    return known


def of_number(number: complex) -> DType:
    return next(dtype for kind, dtype in _PYTHON if isinstance(number, kind))


def promote(strong: Iterable[DType], weak: Iterable[DType]) -> DType:
    """As in NumPy 2. The `weak` ones are of Python numbers, of which only the kind counts."""
    dtype: DType | None = None
    for each in strong:
        dtype = each if dtype is None or dtype is each else np.promote_types(dtype, each)
    for each in sorted(weak, key=lambda each: -_LEVELS[each.kind]):
        if dtype is None:
            dtype = each
        elif _LEVELS[each.kind] > _LEVELS[dtype.kind]:
            dtype = np.promote_types(dtype, np.complex64) if dtype.kind == "f" else each
    if dtype is None:
        raise ValueError("there is no array or dtype to promote")
    return dtype


def floating(dtype: DType) -> DType:
    return dtype if dtype.kind in "fc" else FLOAT64


def real(dtype: DType) -> DType:
    return np.dtype(dtype.char.lower()) if dtype.kind == "c" else dtype


def of_sum(dtype: DType) -> DType:
    return {"b": INT64, "i": INT64, "u": UINT64}.get(dtype.kind, dtype)
