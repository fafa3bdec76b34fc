"""The calls whose shapes the notation of the operations' description cannot give."""

from __future__ import annotations

import numbers
import operator
import string
from typing import Any

import numpy as np

from linalgd._cuda.operand import CudaOperand
from linalgd._program.arguments import choice, number
from linalgd._program.arrays import Value, as_operand
from linalgd._program.call import INT32, Call, describe, is_half, only
from linalgd._program.operations import TRANSPOSE
from linalgd._program.remote import Remote
from linalgd.results import Array
from linalgd.v1 import operations_pb2 as pb


def matmul(
    a: Value,
    b: Value,
    trans_a: str,
    trans_b: str,
    c: Value | None,
    alpha: complex,
    beta: complex,
) -> Call[Array]:
    a, b = as_operand("a", a), as_operand("b", b)
    m, n = "" if a.ndim == 1 else "m", "" if b.ndim == 1 else "n"
    number_a = choice("trans_a", trans_a, TRANSPOSE)
    number_b = choice("trans_b", trans_b, TRANSPOSE)
    axes_a = f"{m}p" if number_a == pb.TRANSPOSE_N else f"p{m}"
    axes_b = f"p{n}" if number_b == pb.TRANSPOSE_N else f"{n}p"
    addend, values = ("", [a, b]) if c is None else (f"c:{m}{n}", [a, b, as_operand("c", c)])
    alpha, beta = number("alpha", alpha), number("beta", beta)
    return describe(
        "matmul",
        f"a:{axes_a} b:{axes_b} {addend} -> product:{m}{n}",
        values,
        only,
        force_complex=bool(alpha.imag or beta.imag),
        trans_a=number_a,
        trans_b=number_b,
        alpha=alpha.real,
        alpha_imag=alpha.imag,
        beta=beta.real,
        beta_imag=beta.imag,
    )


def add(a: Value, b: Value, alpha: complex) -> Call[Array]:
    alpha = number("alpha", alpha)
    array_a, array_b = as_operand("a", a), as_operand("b", b)
    return describe(
        "add",
        "a: b: -> sum:",
        (_weaken(a, array_a, array_b), _weaken(b, array_b, array_a)),
        only,
        force_complex=bool(alpha.imag),
        alpha=alpha.real,
        alpha_imag=alpha.imag,
    )


def sum(a: Value, axis: int) -> Call[Array]:
    """The axes before `axis` are the batch, so that a part is whole rows of `a`."""
    a = as_operand("a", a)
    if not isinstance(axis, numbers.Integral) or not -a.ndim <= axis < a.ndim:
        raise ValueError(f"sum: `axis` is {axis!r}; expected an axis of `a`, of shape {a.shape}")
    axis = operator.index(axis) % a.ndim
    axes = string.ascii_letters[: a.ndim - axis]
    return describe("sum", f"a:{axes} -> sum:{axes[1:]}", (a,), only, axis=axis)


def upload(a: Value) -> Call[Array]:
    a = as_operand("a", a)
    if isinstance(a, Remote) and not isinstance(a, CudaOperand):
        raise ValueError("upload: `a` is on the server already")
    return _move("upload", a)


def download(h: Remote[Any]) -> Call[Array]:
    return _move("download", h)


def _move(op: str, a: Array | Remote[Any]) -> Call[Array]:
    kind = "int" if a.dtype.newbyteorder("<") == INT32 else ""
    call = describe(op, f"a::{kind} -> a::{kind}", (a,), only)
    # The server keeps what arrives. That may be a 16-bit float, but integers become float64.
    if (narrow := call.operands[0].narrow) is not None and (op == "download" or is_half(narrow)):
        call.outputs = (call.outputs[0]._replace(dtype=narrow),)
    else:
        call.operands[0] = call.operands[0]._replace(narrow=None)
    return call


def _weaken(value: Value, array: Value, other: Array | Remote[Any]) -> Value:
    """As in NumPy, a Python number does not widen a single-precision array beside it."""
    is_single = other.dtype.char in "fF" or is_half(other.dtype)
    if is_single and type(value) in (bool, int, float, complex):
        return np.asarray(value, np.complex64 if isinstance(value, complex) else np.float32)
    return array
