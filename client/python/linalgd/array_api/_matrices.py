"""Records the server's operations on matrices, whose operands must be dense."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

from linalgd._program import encoding
from linalgd._program.call import Call, DType
from linalgd._program.program import Input, Step
from linalgd._program.remote import Remote
from linalgd.array_api import _dtypes, _operands, _steps, _views
from linalgd.array_api._array import Array
from linalgd.array_api._dtypes import FLOAT16, FLOAT32
from linalgd.array_api._graph import Recipe


def run(label: str, describe: Callable[..., Call[Any]], values: Sequence[Array]) -> list[Array]:
    """`describe` is one of the client's own checks, which takes an operand for each value."""
    arrays = _operands.arrays(label, values)
    dtype = _dtypes.floating(_dtypes.promote([x.dtype for x in arrays], ()))
    dtype = FLOAT32 if dtype == FLOAT16 else dtype
    whole = describe(*[Remote(None, x.shape, dtype) for x in arrays])
    # The server broadcasts batches itself, and a matrix that all operands repeat is worked on once.
    ranks = [operand.batch_rank for operand in whole.operands]
    arrays = [
        _operand(x._viewed(_views.unbroadcast(x._view, rank)), dtype)
        for x, rank in zip(arrays, ranks, strict=True)
    ]
    call = describe(*[Remote(None, x.shape, dtype) for x in arrays])
    inputs = tuple(
        Input(operand.name, dtype, operand.value.shape, operand.batch_rank, number)
        for number, operand in enumerate(call.operands)
    )
    options = encoding.operation(call.op)[1](**call.options).SerializeToString()
    step = Step(call.op, options, inputs, call.batch, call.outputs, (), ())
    outputs = _steps.record(Recipe.of(step, label), arrays)
    return [
        x._viewed(_views.broadcast(x._view, whole.batch + output.matrix_shape))
        for x, output in zip(outputs, call.outputs, strict=True)
    ]


def untransposed(x: Array) -> tuple[Array, str]:
    """An operand and the `trans` that makes `x` of it, such that no copy is needed if possible."""
    if x.ndim < 2 or _is_ready(x) or not _is_ready(flipped := x.mT):
        plain = _unconjugated(x) if x.ndim > 1 else None
        return (plain.mT, "C") if plain is not None and _is_ready(plain.mT) else (x, "N")
    plain = _unconjugated(flipped)
    return (plain, "C") if plain is not None and _is_ready(plain) else (flipped, "T")


def _unconjugated(x: Array) -> Array | None:
    """The array whose conjugate `x` is, if `x` is only that and still waits to be computed."""
    if (work := x._node.work) is None or work.recipe.is_compiled or not x._is_dense:
        return None
    (step,) = work.recipe.steps
    if step.op != "map" or step.options != _steps.map_options("conj", x.dtype):
        return None
    source = Array(work.inputs[0], step.inputs[0].view or _views.whole(step.inputs[0].shape))
    view = _views.reshape(source._view, x.shape)
    return source._viewed(view) if view else None


def _is_ready(x: Array) -> bool:
    return x._viewed(_views.unbroadcast(x._view, x.ndim - 2))._is_dense


def _operand(x: Array, dtype: DType) -> Array:
    node = x._node
    # A program may be cut along the batch of what it sends, which must then have its own shape.
    is_reshaped = node.work is None and node.handle is None and x.shape != node.shape
    return x if x._is_dense and x.dtype == dtype and not is_reshaped else _steps.copy(x, dtype)
