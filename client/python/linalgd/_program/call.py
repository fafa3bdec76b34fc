"""A checked description of one operation on a batch."""

from __future__ import annotations

import functools
import re
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import Any, Generic, NamedTuple, TypeVar

import numpy as np

from linalgd._cuda.operand import CudaOperand
from linalgd._program.arrays import Value, as_operand
from linalgd._program.remote import Remote
from linalgd.results import Array

T = TypeVar("T")
Result_co = TypeVar("Result_co", covariant=True)
Shape = tuple[int, ...]
DType = np.dtype[Any]
Keep = bool | Sequence[str] | None

# The types of the wire, which is little-endian.
FLOAT32: DType = np.dtype("<f4")
FLOAT64: DType = np.dtype("<f8")
COMPLEX64: DType = np.dtype("<c8")
COMPLEX128: DType = np.dtype("<c16")
INT32: DType = np.dtype("<i4")
# NumPy has no such type, so this one stands for its bits.
BFLOAT16: DType = np.dtype([("bfloat16", "<u2")])

# Callers repeat a few shapes, and to work out what follows from them is much of a small call.
REMEMBERED_SHAPES = 512

# By (is double, is complex).
_SCALARS = {
    (False, False): FLOAT32,
    (True, False): FLOAT64,
    (False, True): COMPLEX64,
    (True, True): COMPLEX128,
}


class Operand(NamedTuple):
    """The caller's own array in any type and layout, on the host or a GPU, or a server's tensor.

    An array becomes `dtype` as it is sent, unless it can travel as its own `narrow` type. The
    server converts those, and its own tensors.
    """

    name: str
    value: Array | Remote[Any]
    dtype: DType
    batch_rank: int
    narrow: DType | None = None


class Output(NamedTuple):
    name: str
    matrix_shape: Shape
    dtype: DType


@dataclass(slots=True)
class Call(Generic[Result_co]):
    """`op`, `options`, operands and outputs are named as in the proto.

    `pack` makes what the caller receives out of the outputs, in their order.
    """

    op: str
    options: dict[str, object]
    operands: list[Operand]
    batch: Shape
    outputs: tuple[Output, ...]
    pack: Callable[..., Result_co]

    def kept_names(self, keep: object) -> tuple[str, ...]:
        """The outputs that `keep=` means. A field such as `Vh` names its output too."""
        if keep is False or keep is None:
            return ()
        names = tuple(output.name for output in self.outputs)
        if isinstance(keep, bool | np.bool_):
            return names if keep else ()
        asked = [keep] if isinstance(keep, str) or not isinstance(keep, Iterable) else list(keep)
        if not all(isinstance(name, str) and name.lower() in names for name in asked):
            expected = f"True, or a list of some of {', '.join(map(repr, names))}"
            raise ValueError(f"{self.op}: `keep` is {keep!r}; expected {expected}")
        chosen = {str(name).lower() for name in asked}
        return tuple(name for name in names if name in chosen)


class _Term(NamedTuple):
    name: str
    axes: str
    kind: str = ""


class _Form(NamedTuple):
    """What the shapes and types of a call's operands imply."""

    operands: tuple[tuple[str, DType, int, DType | None], ...]
    """All of each Operand but its value."""
    batch: Shape
    outputs: tuple[Output, ...]


def describe(
    op: str,
    signature: str,
    values: Sequence[Value],
    pack: Callable[..., T],
    *,
    force_complex: bool = False,
    counted_by: str = "",
    **options: object,
) -> Call[T]:
    """Checks `values` against a signature such as "a:mn -> u:mk s:k:real vh:kn".

    A term is a name, a letter for each axis after the batch, and perhaps a kind: "real", "complex"
    or "int". Equal letters are equal sizes, and k is min(m, n). The option `counted_by` chooses j.
    An option of None is left unset.
    """
    inputs = _parse(signature)[0]
    arrays, kinds = [], []
    for term, value in zip(inputs, values, strict=True):
        if type(value) is not np.ndarray:
            value = as_operand(term.name, value)
        arrays.append(value)
        kinds.append((value.shape, value.dtype))
    chooser = (counted_by, options[counted_by]) if counted_by else None
    try:
        form = _infer(op, signature, force_complex, chooser, *kinds)
    except ValueError as error:
        raise ValueError(f"{error}{_advice_on_vectors(op, signature, kinds)}") from None
    operands, is_stretched = [], False
    for (name, dtype, batch_rank, narrow), array in zip(form.operands, arrays, strict=True):
        if isinstance(array, np.ndarray):
            is_stretched |= 0 in array.strides
            array = as_pivots(op, array) if dtype is INT32 else array
        elif isinstance(array, CudaOperand):
            if dtype is INT32 and array.dtype != INT32:
                array = as_pivots(op, array.to_host())
        elif dtype is INT32 and array.dtype not in (INT32, FLOAT64):
            raise _no_pivots(op, array.dtype)  # upload() makes float64 of most integers.
        elif narrow is not None:
            dtype = narrow
        operands.append(Operand(name, array, dtype, batch_rank, narrow))
    if is_stretched:
        _undo_broadcasts(operands, form.batch)
    return Call(op, options, operands, form.batch, form.outputs, pack)


def only(output: Array) -> Array:
    """The `pack` of a call that has one output."""
    return output


def is_half(dtype: DType) -> bool:
    """Whether it is float16, or the bfloat16 of the package ml_dtypes."""
    return dtype.char == "e" or dtype.type.__name__ == "bfloat16"


@functools.cache
def _parse(signature: str) -> tuple[list[_Term], list[_Term]]:
    inputs, outputs = (
        [_Term(*term.split(":")) for term in side.split()] for side in signature.split("->")
    )
    return inputs, outputs


@functools.lru_cache(REMEMBERED_SHAPES)
def _infer(
    op: str,
    signature: str,
    force_complex: bool,
    chooser: tuple[str, Any] | None,
    *arrays: tuple[Shape, DType],
) -> _Form:
    inputs, results = _parse(signature)
    given = {t.name: dtype for t, (_, dtype) in zip(inputs, arrays, strict=True) if t.kind != "int"}
    is_double = _needs_double(op, given)
    is_complex = force_complex or any(dtype.kind == "c" for dtype in given.values())
    narrow = {name: _little_endian(dtype) for name, dtype in given.items() if _is_narrow(dtype)}
    # The server widens to the type of the other operands, and without any to a real one.
    if is_complex and len(narrow) == len(given):
        narrow = {}
    dtypes = {
        "": _SCALARS[is_double, is_complex],
        "real": _SCALARS[is_double, False],
        "complex": _SCALARS[is_double, True],
        "int": INT32,
    }

    shapes = [shape for shape, _ in arrays]
    sizes = _bind_sizes(op, inputs, shapes)
    if chooser is not None:
        sizes["j"] = _count_chosen(op, *chooser, sizes)
    batches = {
        term.name: shape[: len(shape) - len(term.axes)]
        for term, shape in zip(inputs, shapes, strict=True)
    }
    batch = _broadcast(op, batches)
    operands = tuple(
        (t.name, dtypes[t.kind], len(batches[t.name]), narrow.get(t.name)) for t in inputs
    )
    outputs = tuple(
        Output(t.name, tuple(sizes[axis] for axis in t.axes), dtypes[t.kind]) for t in results
    )
    return _Form(operands, batch, outputs)


def _needs_double(op: str, given: dict[str, DType]) -> bool:
    """In numpy.linalg any integer does. In NumPy's matmul and add, one of 16 bits may not."""
    for name, dtype in given.items():
        if not (dtype.char in "fFdD" or dtype.kind in "biu" or is_half(dtype)):
            raise ValueError(
                f"{op}: `{name}` has dtype {dtype}; expected float32, float64, complex64, "
                "complex128, float16, bfloat16, integers or booleans"
            )
    others = [dtype for dtype in given.values() if dtype.char not in "fF"]
    if op in ("matmul", "add") and len(others) < len(given):
        return any(dtype.itemsize > 2 for dtype in others)
    return not all(map(is_half, others))


def _is_narrow(dtype: DType) -> bool:
    """Whether the server can widen it. It takes int32 for pivots."""
    return dtype.itemsize <= 2 or (dtype.kind, dtype.itemsize) == ("u", 4)


def _little_endian(dtype: DType) -> DType:
    return dtype.newbyteorder("<") if dtype.str.startswith(">") else dtype


def _advice_on_vectors(op: str, signature: str, arrays: list[tuple[Shape, DType]]) -> str:
    """For operands that do not fit the signature, but would with `vector=True`."""
    vectors = re.sub(r"\b(b:[mn])r .*", r"\1 ->", signature)
    if vectors == signature:
        return ""
    try:
        _infer(op, vectors, False, None, *arrays)
    except ValueError:
        return ""
    return "; if `b` is a stack of vectors, pass `vector=True`"


def as_pivots(op: str, array: Array) -> Array:
    if not array.size:
        return array.astype(INT32)
    if array.dtype.kind not in "iu":
        raise _no_pivots(op, array.dtype)
    if np.can_cast(array.dtype, INT32):
        return array
    # Narrowing must not wrap a pivot that is out of range into one that is not.
    return np.asarray(np.clip(array, max(np.iinfo(array.dtype).min, -(2**31)), 2**31 - 1))


def _no_pivots(op: str, dtype: DType) -> ValueError:
    return ValueError(f"{op}: `pivots` has dtype {dtype}; expected integers")


def _bind_sizes(op: str, terms: list[_Term], shapes: list[Shape]) -> dict[str, int]:
    sizes: dict[str, int] = {}
    for term, shape in zip(terms, shapes, strict=True):
        rank = len(term.axes)
        if len(shape) < rank:
            raise ValueError(_mismatch(op, term, shape))
        for axis, size in zip(term.axes, shape[len(shape) - rank :], strict=True):
            if sizes.setdefault(axis, size) != size:
                source = next(i for i, other in enumerate(terms) if axis in other.axes)
                because = (
                    "that is, square matrices"
                    if terms[source] is term
                    else f"where {axis} is {sizes[axis]} since `{terms[source].name}` has shape "
                    f"{shapes[source]}"
                )
                raise ValueError(f"{_mismatch(op, term, shape)}, {because}")
    if "m" in sizes and "n" in sizes:
        sizes["k"] = min(sizes["m"], sizes["n"])
    return sizes


def _count_chosen(op: str, name: str, value: int | Shape, sizes: dict[str, int]) -> int:
    if isinstance(value, int):
        if 1 <= value <= sizes["k"]:
            return value
        expected = f"1 <= k <= {sizes['k']}, the shorter side of `a`"
    else:
        if len(value) == 2 and 0 <= value[0] <= value[1] < sizes["n"]:
            return value[1] - value[0] + 1
        expected = f"0 <= first <= last < {sizes['n']}, the order of `a`"
    raise ValueError(f"{op}: `{name}` is {value}; expected {expected}")


def _mismatch(op: str, term: _Term, shape: Shape) -> str:
    return f"{op}: `{term.name}` has shape {shape}; expected (..., {', '.join(term.axes)})"


def _broadcast(op: str, batches: dict[str, Shape]) -> Shape:
    # numpy.broadcast_shapes costs as much as all the rest of a small call's planning.
    shapes = set(batches.values())
    if len(shapes) == 1:
        return shapes.pop()
    try:
        return np.broadcast_shapes(*shapes)
    except ValueError:
        named = " and ".join(f"{batch} of `{name}`" for name, batch in batches.items())
        raise ValueError(f"{op}: the batch shapes {named} do not broadcast") from None


def _undo_broadcasts(operands: list[Operand], batch: Shape) -> None:
    """Shrinks to 1 the batch axes that numpy.broadcast_to stretched, so that none is sent.

    One operand has to keep each axis, for the server to arrive at the same batch.
    """
    for from_end, size in enumerate(reversed(batch), start=1):
        holders = [
            (i, array, rank - from_end)
            for i, (_, array, _, rank, _) in enumerate(operands)
            if isinstance(array, np.ndarray) and rank >= from_end
            if array.shape[rank - from_end] == size > 1
        ]
        stretched = [(i, array, axis) for i, array, axis in holders if array.strides[axis] == 0]
        if len(stretched) == len(holders):
            stretched = sorted(stretched, key=lambda holder: holder[1].size)[1:]
        for i, array, axis in stretched:
            operands[i] = operands[i]._replace(value=array[(slice(None),) * axis + (slice(1),)])
