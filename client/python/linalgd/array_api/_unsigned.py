"""The server has no arithmetic of uint64, so this does most of it with the same bits as int64."""

from __future__ import annotations

from collections.abc import Sequence

from linalgd._program.call import DType
from linalgd.array_api import _operands, _steps
from linalgd.array_api._array import Array
from linalgd.array_api._dtypes import BOOL, INT64, UINT64

_MISSING = ("floor_divide", "remainder", "pow")
_ORDERING = ("less", "less_equal", "greater", "greater_equal", "maximum", "minimum", "clip")
_TOP_BIT = -(2**63)


def map(label: str, function: str, operands: Sequence[Array], dtype: DType, gives: DType) -> Array:
    """A map that computes in `dtype`, whether or not that or an operand is uint64."""
    if dtype != UINT64:
        widened = [_steps.convert(x, dtype) if x.dtype == UINT64 else x for x in operands]
        return _steps.map(label, function, widened, gives)
    if function in _MISSING:
        raise NotImplementedError(f"{label}: linalgd has none for uint64; use astype() first")
    if function == "sign":
        return _steps.convert(_steps.convert(operands[0], BOOL), gives)
    if function not in _ORDERING:
        signed = [x if x.dtype == BOOL else _steps.convert(x, INT64) for x in operands]
        return _steps.map(label, function, signed, gives)
    ordered = [in_order(x) for x in operands]
    if gives == BOOL:
        return _steps.map(label, function, ordered, BOOL)
    return restored(_steps.map(label, function, ordered, INT64))


def in_order(x: Array) -> Array:
    """int64 numbers that have the order of these unsigned ones."""
    return _flip(_steps.convert(x, INT64), INT64)


def restored(x: Array) -> Array:
    """Undoes in_order()."""
    return _flip(x, UINT64)


def _flip(x: Array, dtype: DType) -> Array:
    return _steps.map("astype", "bitwise_xor", [x, _operands.typed(_TOP_BIT, INT64)], dtype)
