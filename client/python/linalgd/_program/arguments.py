"""Checks the arguments of operations. Each error names the argument."""

from __future__ import annotations

import numbers
from collections.abc import Iterable, Mapping
from typing import Any, TypeVar

import numpy as np

from linalgd._program.arrays import Value, as_array, as_operand

T = TypeVar("T")

_FLAGS = (int, np.bool_, np.integer)


def right_hand_side(name: str, b: Value, vector: bool) -> tuple[Value, str]:
    """`b`, and the letter of its column axis, which vectors lack."""
    b = as_operand(name, b)
    return b, "" if flag("vector", vector) or b.ndim == 1 else "r"


def given(operand: Value | None) -> list[Value]:
    return [] if operand is None else [operand]


def flag(name: str, value: object) -> bool:
    """Refuses what is merely truthy: upper="L" would mean the opposite of what it says."""
    if isinstance(value, _FLAGS) and value in (0, 1):
        return bool(value)
    raise ValueError(f"`{name}` is {value!r}; expected True or False")


def choice(name: str, value: object, choices: Mapping[str, T]) -> T:
    if isinstance(value, str):
        for spelling in (value, value.upper(), value.lower()):
            if spelling in choices:
                return choices[spelling]
    expected = f"expected one of {', '.join(map(repr, choices))}"
    if not isinstance(value, list) and not getattr(value, "shape", None):
        raise ValueError(f"`{name}` is {value!r}; {expected}")
    # SciPy's eigh takes its second matrix where NumPy's takes UPLO.
    advice = "; for the problem a v = w b v, pass the second matrix as `b=`"
    raise ValueError(f"`{name}` is an array; {expected}{advice if name == 'UPLO' else ''}")


def number(name: str, value: complex) -> complex:
    if type(value) is float or (type(value) is int and value.bit_length() < 64):
        return complex(value)
    array = as_array(name, value)
    if array.ndim != 0 or array.dtype.kind not in "biufc":
        raise ValueError(f"`{name}` is {value!r}; expected a number")
    return complex(array)


def real(name: str, value: float) -> float:
    checked = number(name, value)
    if checked.imag:
        raise ValueError(f"`{name}` is {value!r}; expected a real number")
    return checked.real


def integer(name: str, value: object) -> int:
    if not isinstance(value, numbers.Integral) or not -(2**63) <= int(value) < 2**63:
        raise ValueError(f"`{name}` is {value!r}; expected an integer of 64 bits")
    return int(value)


def reals(name: str, values: Iterable[float]) -> tuple[float, ...]:
    return tuple(real(name, item) for item in _items(name, values))


def integers(name: str, values: Iterable[int]) -> tuple[int, ...]:
    return tuple(integer(name, item) for item in _items(name, values))


def _items(name: str, values: object) -> Iterable[Any]:
    if not isinstance(values, Iterable):
        raise ValueError(f"`{name}` is {values!r}; expected a list")
    # A request cannot tell an empty list from none.
    if not (items := list(values)):
        raise ValueError(f"`{name}` is {values!r}; expected a list that is not empty")
    return items
