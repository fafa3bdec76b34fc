"""One operation on lists of matrices of mixed sizes: its arguments, and its results."""

from __future__ import annotations

import collections
import operator
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any

import numpy as np

from linalgd._cuda.operand import CudaOperand, Origin, is_cuda
from linalgd._methods import Operations
from linalgd._program import assembly, cutting, encoding, mixed_parts
from linalgd._program.arguments import flag
from linalgd._program.arrays import as_array
from linalgd._program.assembly import NAMED_FAILURES, Assembly
from linalgd._program.call import INT32, Call, as_pivots
from linalgd._program.mixed_parts import Alike, PackedPart, StackedPart
from linalgd.errors import LinAlgError
from linalgd.reports import CallReport, Failure, Limits
from linalgd.results import Array

# The operands and outputs of one part. Each lane has two parts, if they are then within these.
_LEAST_PART_BYTES = 4 << 20
_MOST_SHARED_PART_BYTES = 32 << 20

_KIND = operator.attrgetter("shape", "dtype")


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
        self.origin: Origin | None = None
        self._operands = self._take_lists(lists)
        self.count = len(next(iter(self._operands.values())))
        self._results: list[Any] = [None] * self.count
        self._info = np.zeros(self.count, INT32)
        self._failures: list[Failure] = []
        self._assemblies: list[Assembly] = []

        alike: dict[object, list[int]] = collections.defaultdict(list)
        kinds = [map(_KIND, items) for items in self._operands.values()]
        for place, kind in enumerate(zip(*kinds, strict=True)):
            alike[kind].append(place)
        # Every shape is checked before any is sent.
        self._groups = [self._group(places) for places in alike.values()]

    def cut(
        self, limits: Limits, lanes: int, is_local: bool
    ) -> tuple[Sequence[PackedPart | StackedPart], int]:
        """Starts the call anew. Returns its parts, and how many of `lanes` may carry them."""
        self._failures, self._assemblies, self._info[:] = [], [], 0
        if not limits.max_mixed_items:
            return [StackedPart(self._operands, group) for group in self._groups], 1
        sizes = [group.item_bytes for group in self._groups]
        total = sum([n * len(group.places) for n, group in zip(sizes, self._groups, strict=True)])
        most = _MOST_SHARED_PART_BYTES if is_local else cutting.PART_BYTES
        target = max(total // (2 * lanes), _LEAST_PART_BYTES)
        target = min(target, most, limits.host_memory_bytes // 16)
        parts = mixed_parts.cut(self._operands, self._groups, limits, target)
        # Half of the budget is left to other callers.
        largest = max(target, *sizes)
        fitting = limits.host_memory_bytes // 2 // largest
        if not is_local:
            room = int(limits.transport_memory_bytes * cutting.TRANSPORT_SHARE)
            fitting = min(fitting, room // target)
        # The caller's library knows only this thread's stream.
        lanes = lanes if self.origin is None else 1
        return parts, max(min(lanes, len(parts), fitting, limits.max_calls), 1)

    def deliver(self, part: PackedPart | StackedPart, reply: Assembly) -> None:
        """Different parts may be delivered at once."""
        self._assemblies.append(reply)
        results = self._results
        for place, result in part.results(reply):
            results[place] = result
        if reply.infos:
            self._info[part.places] = reply.infos[0]
            for failure in reply.error(0, None).failures:
                place = int(part.places[failure.position[0]])
                self._failures.append(failure._replace(position=(place,)))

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
        if twice := given.keys() & self._options.keys():
            raise TypeError(f"map: {self._op} got two lists for `{min(twice)}`")
        for name in names[len(lists) :]:
            if self._options.get(name) is not None:
                given[name] = self._options.pop(name)
        operands = {}
        for name, items in given.items():
            if not isinstance(items, Iterable):
                raise ValueError(f"map: `{name}` is {items!r}; expected a list of arrays")
            operands[name] = [
                item if type(item) is np.ndarray else self._take(f"{name}[{i}]", item)
                for i, item in enumerate(items)
            ]
        if len({len(items) for items in operands.values()}) > 1:
            lengths = " and ".join(f"`{name}` {len(items)}" for name, items in operands.items())
            raise ValueError(f"map: the lists differ in length: {lengths}")
        return operands

    def _take(self, name: str, item: Any) -> Array:
        """A CUDA array is packed on the host, and has the results go to its library."""
        array = as_array(name, item)
        if self.origin is None and is_cuda(item):
            origin = CudaOperand.of(item).origin
            self.origin = origin if origin.library.can_copy else None
        return array

    def _describe(self, **arguments: object) -> Call[Any]:
        call: Call[Any] = getattr(_Describer(), self._op)(**self._options | arguments)
        return call

    def _group(self, places: list[int]) -> Alike:
        call = self._describe_one(places[0])
        if (pivots := self._operands.get("pivots")) and pivots[places[0]].dtype != INT32:
            for place in places:
                pivots[place] = as_pivots(self._op, pivots[place])
        return Alike(places, call)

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
