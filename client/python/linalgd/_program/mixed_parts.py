"""Cuts lists of matrices of mixed sizes into parts, each of which is one step and one call."""

from __future__ import annotations

import dataclasses
import math
from collections.abc import Hashable, Iterator
from typing import Any, NamedTuple, cast

import numpy as np
from numpy.typing import NDArray

from linalgd._cuda.operand import Origin
from linalgd._program import encoding
from linalgd._program.assembly import Assembly
from linalgd._program.call import INT32, Call, Output, Shape
from linalgd._program.packed import Packed
from linalgd._program.program import Bindings, Input, Parameter, Program, Step
from linalgd._program.recording import one_step
from linalgd.reports import Limits
from linalgd.results import Array
from linalgd.v1.tensor_pb2 import Items

# Each distinct shape costs a part some Python, and the server takes no more than 16384.
_MOST_SHAPES = 4096
# The sizes of a part's items shall take a small share of a message.
_MESSAGE_BYTES_FOR_AN_ITEM = 64

# Each operand's items, by its name.
Lists = dict[str, list[Array]]


class Alike(NamedTuple):
    """The places of the items that have the same shapes and types, and the call for the first."""

    places: list[int]
    call: Call[Any]

    @property
    def item_bytes(self) -> int:
        size = sum([each.value.size * each.dtype.itemsize for each in self.call.operands])
        size += sum([math.prod(shape) * dtype.itemsize for _, shape, dtype in self.call.outputs])
        return size + INT32.itemsize

    @property
    def family(self) -> Hashable:
        """What the items of one step have in common."""
        operands = tuple([(each.dtype, each.value.ndim) for each in self.call.operands])
        return operands, bool(self.call.options.get("vector"))


class StackedPart:
    """Items of one shape as an ordinary batch, for a server that knows no mixed sizes."""

    def __init__(self, lists: Lists, group: Alike) -> None:
        self._lists, self._call = lists, group.call
        self.places = np.array(group.places)

    def bind(self, verify: bool, origin: Origin | None) -> tuple[Program, Bindings]:
        operands = [
            each._replace(
                value=np.array([self._lists[each.name][place] for place in self.places]),
                batch_rank=1,
            )
            for each in self._call.operands
        ]
        call = dataclasses.replace(self._call, operands=operands, batch=self.places.shape)
        program, bindings = one_step(call, verify=verify)
        bindings.origin = origin
        return program, bindings

    def results(self, reply: Assembly) -> Iterator[tuple[int, Any]]:
        stacks = [reply.arrays[0, output.name] for output in self._call.outputs]
        return zip(self.places.tolist(), map(self._call.pack, *stacks), strict=True)


class PackedPart:
    """Its items travel in the order of the lists, so that the server names the first failures."""

    def __init__(self, lists: Lists, groups: list[Alike]) -> None:
        self._lists, self._calls = lists, [each.call for each in groups]
        places = np.concatenate([each.places for each in groups])
        order = np.argsort(places)
        self.places = places[order]
        counts = [len(each.places) for each in groups]
        self._numbers = np.repeat(np.arange(len(groups)), counts)[order]  # Of each item's call.

    def bind(self, verify: bool, origin: Origin | None) -> tuple[Program, Bindings]:
        first, places = self._calls[0], self.places.tolist()
        inputs, parameters, values = [], [], list[Array | str]()
        for number, (name, _, dtype, _, _) in enumerate(first.operands):
            shapes = [call.operands[number].value.shape for call in self._calls]
            axes = np.array(shapes)[self._numbers].T.tolist()
            items = Items(**dict(zip(("rows", "columns"), axes, strict=False)))
            size = int(self._sizes(shapes).sum())
            packed = Packed(list(map(self._lists[name].__getitem__, places)), dtype, size)
            inputs.append(Input(name, dtype, (size,), 0, number, items=items.SerializeToString()))
            parameters.append(Parameter(dtype, (size,), False))
            values.append(cast(Array, packed) if origin is None else np.asarray(packed))
        outputs = tuple(
            Output(name, (int(self._sizes(self._output_shapes(number)).sum()),), dtype)
            for number, (name, _, dtype) in enumerate(first.outputs)
        )
        options = encoding.operation(first.op)[1](**first.options).SerializeToString()
        fetch = tuple(each.name for each in outputs)
        step = Step(first.op, options, tuple(inputs), (), outputs, fetch, (), len(places))
        program = Program((step,), tuple(parameters), is_pipeline=False)
        return program, Bindings(None, verify, values, [], origin=origin)

    def results(self, reply: Assembly) -> Iterator[tuple[int, Any]]:
        numbers, columns = self._numbers.tolist(), []
        for number, output in enumerate(self._calls[0].outputs):
            flat, shapes = reply.arrays[0, output.name], self._output_shapes(number)
            ends = np.cumsum(self._sizes(shapes)).tolist()
            spans = zip([0, *ends], ends, map(shapes.__getitem__, numbers), strict=False)
            columns.append([flat[i:j].reshape(axes) if axes else flat[i] for i, j, axes in spans])
        return zip(self.places.tolist(), map(self._calls[0].pack, *columns), strict=True)

    def _output_shapes(self, number: int) -> list[Shape]:
        return [call.outputs[number].matrix_shape for call in self._calls]

    def _sizes(self, shapes: list[Shape]) -> NDArray[np.int64]:
        """The elements of each item, from a shape for each call."""
        return np.array([math.prod(shape) for shape in shapes], np.int64)[self._numbers]


def cut(lists: Lists, groups: list[Alike], limits: Limits, target: int) -> list[PackedPart]:
    """Parts of about `target` bytes, the largest items first.

    A part has items of similar sizes, which a GPU takes in fewer launches.
    """
    families: dict[Hashable, list[tuple[int, Alike]]] = {}
    for group in groups:
        families.setdefault(group.family, []).append((group.item_bytes, group))
    in_a_message = limits.max_message_bytes // _MESSAGE_BYTES_FOR_AN_ITEM
    most = max(min(limits.max_mixed_items, limits.max_matrices, in_a_message), 1)
    parts: list[list[Alike]] = []
    for family in families.values():
        room = seats = 0
        for size, (places, call) in sorted(family, key=lambda each: -each[0]):
            done = 0
            while done < len(places):
                if room < size or seats == 0 or len(parts[-1]) == _MOST_SHAPES:
                    parts.append([])
                    room, seats = max(target, size), most
                count = min(len(places) - done, room // size, seats)
                parts[-1].append(Alike(places[done : done + count], call))
                done, room, seats = done + count, room - count * size, seats - count
    return [PackedPart(lists, part) for part in parts]
