"""The functions that work on each element, as a table."""

from __future__ import annotations

import builtins
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple, TypeVar

import numpy as np

from linalgd._program.call import DType
from linalgd.array_api import _dtypes, _operands, _steps, _unsigned
from linalgd.array_api._array import Array, Number, Operand
from linalgd.array_api._dtypes import ANY, BITS, BOOL, NUMBERS, ORDERED, REALS, UINT64, Takes

Function = TypeVar("Function", bound=Callable[..., Any])


def _same(dtype: DType) -> DType:
    return dtype


def _bool(dtype: DType) -> DType:
    return BOOL


class _Rule(NamedTuple):
    """What a function takes, the dtype in which it computes, and that of its result."""

    takes: Takes
    computes: Callable[[DType], DType] = _same
    gives: Callable[[DType], DType] = _same
    # The kinds of dtype whose elements it leaves as they are.
    leaves: str = ""


_ARITHMETIC = _Rule(NUMBERS)
_REAL_ARITHMETIC = _Rule(REALS)
_FLOATING = _Rule(ANY, _dtypes.floating)
_REAL_FLOATING = _Rule(ORDERED, _dtypes.floating)
_ROUNDING = _Rule(REALS, leaves="iu")
_TEST = _Rule(ANY, gives=_bool)
_COMPARISON = _Rule(ORDERED, gives=_bool)
_EXTREME = _Rule(ORDERED)
_BITWISE = _Rule(BITS)
_LOGICAL = _Rule(ANY, _bool)


def _apply(name: str, function: str, rule: _Rule, values: Sequence[Operand]) -> Array:
    items, common = _operands.promoted(name, values)
    rule.takes.check(name, common)
    dtype = rule.computes(common)
    operands = [_operands.typed(item, dtype) for item in items]
    if dtype.kind in rule.leaves:
        result = _steps.convert(operands[0], dtype)
    elif dtype == BOOL:
        result = _steps.map(name, function, [_steps.convert(x, BOOL) for x in operands], BOOL)
    else:
        result = _unsigned.map(name, function, operands, dtype, rule.gives(dtype))
    return result if any(type(item) is Array for item in items) else Number(result._node)


def _named(name: str, function: Function) -> Function:
    function.__name__ = function.__qualname__ = name
    function.__doc__ = f"The Array API standard's `{name}`, for each element."
    return function


def _unary(name: str, rule: _Rule, function: str = "") -> Callable[[Array], Array]:
    def unary(x: Array, /) -> Array:
        return _apply(name, function or name, rule, (x,))

    return _named(name, unary)


def _binary(name: str, rule: _Rule, function: str = "") -> Callable[[Operand, Operand], Array]:
    def binary(x1: Operand, x2: Operand, /) -> Array:
        return _apply(name, function or name, rule, (x1, x2))

    return _named(name, binary)


def _missing(name: str, advice: str) -> Callable[[Operand, Operand], Array]:
    def missing(x1: Operand, x2: Operand, /) -> Array:
        raise NotImplementedError(f"{name}: linalgd has no shifts; {advice} by a power of 2")

    return _named(name, missing)


add = _binary("add", _ARITHMETIC)
subtract = _binary("subtract", _ARITHMETIC)
multiply = _binary("multiply", _ARITHMETIC)
negative = _unary("negative", _ARITHMETIC)
square = _unary("square", _ARITHMETIC)
sign = _unary("sign", _ARITHMETIC)
floor_divide = _binary("floor_divide", _REAL_ARITHMETIC)
remainder = _binary("remainder", _REAL_ARITHMETIC)
divide = _binary("divide", _FLOATING)
reciprocal = _unary("reciprocal", _FLOATING)
sqrt = _unary("sqrt", _FLOATING)
exp = _unary("exp", _FLOATING)
expm1 = _unary("expm1", _FLOATING)
log = _unary("log", _FLOATING)
log1p = _unary("log1p", _FLOATING)
log2 = _unary("log2", _FLOATING)
log10 = _unary("log10", _FLOATING)
sin = _unary("sin", _FLOATING)
cos = _unary("cos", _FLOATING)
tan = _unary("tan", _FLOATING)
asin = _unary("asin", _FLOATING)
acos = _unary("acos", _FLOATING)
atan = _unary("atan", _FLOATING)
sinh = _unary("sinh", _FLOATING)
cosh = _unary("cosh", _FLOATING)
tanh = _unary("tanh", _FLOATING)
asinh = _unary("asinh", _FLOATING)
acosh = _unary("acosh", _FLOATING)
atanh = _unary("atanh", _FLOATING)
atan2 = _binary("atan2", _REAL_FLOATING)
copysign = _binary("copysign", _REAL_FLOATING)
hypot = _binary("hypot", _REAL_FLOATING)
logaddexp = _binary("logaddexp", _REAL_FLOATING)
nextafter = _binary("nextafter", _REAL_FLOATING)
ceil = _unary("ceil", _ROUNDING)
floor = _unary("floor", _ROUNDING)
trunc = _unary("trunc", _ROUNDING)
round = _unary("round", _Rule(NUMBERS, leaves="iu"))
positive = _unary("positive", _Rule(NUMBERS, leaves="iufc"))
conj = _unary("conj", _Rule(NUMBERS, leaves="iuf"))
abs = _unary("abs", _Rule(NUMBERS, gives=_dtypes.real, leaves="u"))
real = _unary("real", _Rule(NUMBERS, gives=_dtypes.real, leaves="iuf"))
imag = _unary("imag", _Rule(NUMBERS, gives=_dtypes.real))
isfinite = _unary("isfinite", _TEST)
isinf = _unary("isinf", _TEST)
isnan = _unary("isnan", _TEST)
signbit = _unary("signbit", _Rule(ORDERED, _dtypes.floating, _bool))
equal = _binary("equal", _TEST)
not_equal = _binary("not_equal", _TEST)
less = _binary("less", _COMPARISON)
less_equal = _binary("less_equal", _COMPARISON)
greater = _binary("greater", _COMPARISON)
greater_equal = _binary("greater_equal", _COMPARISON)
maximum = _binary("maximum", _EXTREME)
minimum = _binary("minimum", _EXTREME)
bitwise_and = _binary("bitwise_and", _BITWISE)
bitwise_or = _binary("bitwise_or", _BITWISE)
bitwise_xor = _binary("bitwise_xor", _BITWISE)
bitwise_invert = _unary("bitwise_invert", _BITWISE)
logical_and = _binary("logical_and", _LOGICAL, "bitwise_and")
logical_or = _binary("logical_or", _LOGICAL, "bitwise_or")
logical_xor = _binary("logical_xor", _LOGICAL, "bitwise_xor")
logical_not = _unary("logical_not", _LOGICAL, "bitwise_invert")
bitwise_left_shift = _missing("bitwise_left_shift", "multiply")
bitwise_right_shift = _missing("bitwise_right_shift", "floor_divide")


def pow(x1: Operand, x2: Operand, /) -> Array:
    """`x1` to the power `x2`. For integers, a negative power is cut toward 0."""
    if type(x2) is int and x2 == 2:
        return _apply("pow", "square", _ARITHMETIC, (x1,))
    if all(map(_is_whole_number, (x1, x2))) and not (isinstance(x2, int) and x2 >= 0):
        raise TypeError(
            "pow: compile() cannot know whether this power of two integers is one; make either "
            "a float"
        )
    return _apply("pow", "pow", _ARITHMETIC, (x1, x2))


def _is_whole_number(value: Operand) -> bool:
    return isinstance(value, int) or (isinstance(value, Number) and value.dtype.kind == "i")


def where(condition: Array, x1: Operand, x2: Operand, /) -> Array:
    """`x1` where `condition` holds, and otherwise `x2`."""
    if not any(isinstance(value, Array) for value in (x1, x2)):
        client = _operands.array("where", condition)._node.client
        first = _operands.from_host("where", x1, client)
        x1 = first if first.ndim else Number(first._node)
    items, dtype = _operands.promoted("where", (x1, x2))
    mask = _operands.arrays("where", (condition, *[x for x in items if isinstance(x, Array)]))[0]
    operands = [_steps.convert(mask, BOOL), *[_operands.typed(item, dtype) for item in items]]
    return _unsigned.map("where", "where", operands, dtype, dtype)


def clip(x: Array, /, min: Operand | None = None, max: Operand | None = None) -> Array:
    """`x`, held between the bounds that are given. It keeps its dtype."""
    own = _operands.array("clip", x, REALS).dtype
    bounds = [_within(bound, own) for bound in (min, max) if bound is not None]
    if not bounds:
        return positive(x)
    items, dtype = _operands.promoted("clip", (x, *bounds))
    if dtype.kind not in ("f" if own.kind == "f" else "iu"):
        raise TypeError(f"clip: the bounds of an array of {own} would make it {dtype}")
    function = "minimum" if min is None else "maximum" if max is None else "clip"
    operands = [_operands.typed(item, dtype) for item in items]
    result = _unsigned.map("clip", function, operands, dtype, UINT64 if dtype == UINT64 else own)
    return _steps.convert(result, own)


def _within(bound: Operand, dtype: DType) -> Operand:
    if not (_is_whole_number(bound) and dtype.kind in "iu"):
        return bound
    limits = np.iinfo(dtype)
    if isinstance(bound, int):
        return builtins.min(builtins.max(bound, limits.min), limits.max)
    return minimum(maximum(bound, limits.min), builtins.min(limits.max, 2**63 - 1))
