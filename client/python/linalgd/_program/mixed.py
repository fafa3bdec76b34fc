"""Turns one operation on lists of matrices into pipelines, with a step for each shape."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from typing import Any

import numpy as np

from linalgd._cuda.operand import CudaOperand, Origin, is_cuda
from linalgd._methods import Operations
from linalgd._program import assembly, encoding
from linalgd._program.arguments import flag
from linalgd._program.arrays import as_array
from linalgd._program.assembly import NAMED_FAILURES, Assembly
from linalgd._program.call import INT32, Call
from linalgd._program.program import Bindings, Program
from linalgd._program.recording import Recording
from linalgd.errors import LinAlgError
from linalgd.reports import CallReport, Failure
from linalgd.results import Array

# A pipeline of several shapes cannot be cut, so it is kept small enough for any server. One of a
# single shape is cut like any call.
_MOST_BYTES = 32 << 20
_MOST_STEPS = 1024


class _Describer(Operations[Array]):
    """Its methods return their Call."""

    def _run(self, call: Call[Any], /, *args: Any, **options: Any) -> Call[Any]:
        if options:
            name = next(iter(options))
            raise TypeError(f"map: {call.op} takes no `{name}` here")
        return call


class Mixed:
    """The call `op(*items, **options)` for the items at each place of the lists."""

    def __init__(self, op: str, lists: Sequence[object], options: Mapping[str, Any]) -> None:
        # `add` and `sum` know no matrices: all their axes count alike.
        if op not in vars(Operations) or op.startswith("_") or op in ("add", "sum"):
            raise ValueError(f"map: `op` is {op!r}; expected the name of an operation on matrices")
        self._op, self._options = op, dict(options)
        self._origin: Origin | None = None
        self._operands = self._take_lists(lists)
        self._count = len(next(iter(self._operands.values())))
        self._results: list[Any] = [None] * self._count
        self._info = np.zeros(self._count, INT32)
        self._failures: list[Failure] = []
        self._assemblies: list[Assembly] = []

        alike: dict[object, list[int]] = {}
        for place, items in enumerate(zip(*self._operands.values(), strict=True)):
            alike.setdefault(tuple([(each.shape, each.dtype) for each in items]), []).append(place)
        # Every shape is checked before any is sent.
        self._groups = [(places, self._describe_one(places[0])) for places in alike.values()]

    def run(self, send: Callable[[Program, Bindings], Assembly], verify: bool) -> None:
        for groups in self._bundles():
            recording = Recording(None, verify, copy=False)
            recording.bindings.origin = self._origin
            for places, one in groups:
                outputs = recording.add(self._describe_stack(places, one), False, False)
                for output in outputs if isinstance(outputs, tuple) else (outputs,):
                    recording.fetch(output, None)
            program = recording.program()
            assert program is not None
            self._assemblies.append(send(program, recording.bindings))
            for step, (places, one) in enumerate(groups):
                self._deliver(self._assemblies[-1], step, places, one)

    def result(self, check: bool) -> list[Any]:
        if flag("check", check) and self._failures:
            failures = tuple(sorted(self._failures)[:NAMED_FAILURES])
            message = f"{self._op}: {assembly.explain(self._op, self._info, failures)}"
            raise LinAlgError(message, self._info, self._results, failures)
        return self._results

    def report(self, retries: int, wall_seconds: float) -> Callable[[], CallReport] | None:
        """None if there was nothing to send."""
        info = self._info if self._failures else None
        return assembly.joint_report(self._assemblies, info, retries, wall_seconds)

    def _take_lists(self, lists: Sequence[object]) -> dict[str, list[Array]]:
        fields = encoding.operation(self._op)[1].DESCRIPTOR.fields
        names = [field.name for field in fields if field.message_type is not None]
        if not 1 <= len(lists) <= len(names):
            raise ValueError(
                f"map: {self._op} has the operands {', '.join(names)}, and got {len(lists)} lists"
            )
        given = dict(zip(names, lists, strict=False))
        for name in names[len(lists) :]:
            if self._options.get(name) is not None:
                given[name] = self._options.pop(name)
        operands = {}
        for name, items in given.items():
            if not isinstance(items, Iterable):
                raise ValueError(f"map: `{name}` is {items!r}; expected a list of arrays")
            operands[name] = [self._take(f"{name}[{i}]", item) for i, item in enumerate(items)]
        if len({len(items) for items in operands.values()}) > 1:
            lengths = " and ".join(f"`{name}` {len(items)}" for name, items in operands.items())
            raise ValueError(f"map: the lists differ in length: {lengths}")
        return operands

    def _take(self, name: str, item: Any) -> Array:
        """A CUDA array is stacked on the host, and has the results go to its library."""
        array = as_array(name, item)
        if self._origin is None and is_cuda(item):
            origin = CudaOperand.of(item).origin
            self._origin = origin if origin.library.can_copy else None
        return array

    def _describe(self, **arguments: object) -> Call[Any]:
        call: Call[Any] = getattr(_Describer(), self._op)(**self._options | arguments)
        return call

    def _describe_one(self, place: int) -> Call[Any]:
        try:
            call = self._describe(**{name: items[place] for name, items in self._operands.items()})
        except ValueError as error:
            raise ValueError(f"map: item {place}: {error}") from None
        factors_are_matrices = all(each.value.ndim == 2 for each in call.operands)
        if call.batch or (self._op == "matmul" and not factors_are_matrices):
            shapes = " and ".join(f"`{each.name}` {each.value.shape}" for each in call.operands)
            raise ValueError(f"map: item {place} has the shapes {shapes}; expected one matrix")
        return call

    def _describe_stack(self, places: list[int], one: Call[Any]) -> Call[Any]:
        stacks = {
            name: np.array([items[place] for place in places])
            for name, items in self._operands.items()
        }
        return self._describe(**stacks, **({"vector": True} if one.options.get("vector") else {}))

    def _bundles(self) -> Iterator[list[tuple[list[int], Call[Any]]]]:
        bundle: list[tuple[list[int], Call[Any]]] = []
        total = 0
        for places, one in self._groups:
            size = sum(each.value.size * each.dtype.itemsize for each in one.operands)
            size += sum(math.prod(shape) * dtype.itemsize for _, shape, dtype in one.outputs)
            if bundle and (total + size * len(places) > _MOST_BYTES or len(bundle) == _MOST_STEPS):
                yield bundle
                bundle, total = [], 0
            bundle.append((places, one))
            total += size * len(places)
        if bundle:
            yield bundle

    def _deliver(self, reply: Assembly, step: int, places: list[int], one: Call[Any]) -> None:
        stacks = [reply.arrays[step, output.name] for output in one.outputs]
        for place, *outputs in zip(places, *stacks, strict=True):
            self._results[place] = one.pack(*outputs)
        if step in reply.infos:
            self._info[places] = reply.infos[step]
            for failure in reply.error(step, None).failures:
                self._failures.append(failure._replace(position=(places[failure.position[0]],)))
