"""The record of what arrays wait for: nodes, and the work that makes them."""

from __future__ import annotations

import itertools
import math
import weakref
from collections.abc import Iterable, Sequence

from linalgd._program.call import DType, Shape
from linalgd._program.program import OutputName, Step
from linalgd.client import Client
from linalgd.errors import LinAlgError
from linalgd.handle import Handle
from linalgd.results import Array as HostArray

_serials = itertools.count()


class Node:
    """A dense tensor that never changes.

    It waits for its `work`, or has its elements in `host`, behind `handle`, or both. One that
    `is_traced` depends on an argument of compile()'s function, and never has elements.
    """

    __slots__ = (
        "__weakref__",
        "client",
        "dtype",
        "failure",
        "handle",
        "host",
        "is_traced",
        "readers",
        "shape",
        "size",
        "work",
    )

    def __init__(self, shape: Shape, dtype: DType, client: Client | None) -> None:
        self.shape = shape
        self.size = math.prod(shape)
        self.dtype = dtype
        # None for one that goes wherever it is used, such as a Python number.
        self.client = client
        self.work: Work | None = None
        self.host: HostArray | None = None
        self.handle: Handle | None = None
        # The first failed operation that its elements depend on.
        self.failure: LinAlgError | None = None
        self.is_traced = False
        # The ids of the arrays and the work that refer to it. Unlike a count, it needs no lock.
        self.readers: set[int] = set()

    @classmethod
    def of(cls, elements: HostArray, client: Client | None) -> Node:
        """Nobody may change `elements` afterwards."""
        node = cls(elements.shape, elements.dtype, client)
        node.host = elements
        return node

    @property
    def nbytes(self) -> int:
        return self.size * self.dtype.itemsize


class Recipe:
    """One step, or all of a compiled function. A number as a source counts the work's inputs.

    `labels` has the name under which the caller knows each step.
    """

    __slots__ = ("_hash", "is_compiled", "labels", "outputs", "steps")

    def __init__(
        self,
        steps: tuple[Step, ...],
        labels: tuple[str, ...],
        outputs: tuple[OutputName, ...],
        is_compiled: bool = False,
    ) -> None:
        self.steps = steps
        self.labels = labels
        self.outputs = outputs
        self.is_compiled = is_compiled
        self._hash = hash(steps)

    @classmethod
    def of(cls, step: Step, label: str) -> Recipe:
        return cls((step,), (label,), tuple([(0, output.name) for output in step.outputs]))

    def __hash__(self) -> int:
        return self._hash

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Recipe) and self._content() == other._content()

    def _content(self) -> object:
        return self.steps, self.labels, self.outputs


class Work:
    """A recipe and its inputs. It lasts as long as one of its outputs waits for it."""

    __slots__ = ("backlog", "depth", "follows_call", "inputs", "outputs", "recipe", "serial")

    def __init__(self, recipe: Recipe, inputs: Sequence[Node]) -> None:
        self.recipe = recipe
        self.inputs = inputs
        self.outputs: list[weakref.ref[Node]] = []
        self.serial = next(_serials)
        earlier = {work for node in inputs if (work := node.work)}
        # The longest chain that ends here, and a bound on the bytes of all that it reads.
        self.depth: int = 1 + max([work.depth for work in earlier], default=0)
        self.backlog: int = sum([work.backlog for work in earlier])
        self.backlog += sum([node.nbytes for node in inputs if not node.work])
        self.follows_call: bool = recipe.is_compiled or any(work.follows_call for work in earlier)
        for node in inputs:
            node.readers.add(id(self))

    def __del__(self) -> None:
        for node in self.inputs:
            node.readers.discard(id(self))

    def count_hoard(self, outputs: Iterable[Node]) -> int:
        """The bytes that only this chain keeps alive. It also makes `backlog` exact."""
        works = waiting_work(outputs)
        chain = {id(work) for work in works}
        sources = {node for work in works for node in work.inputs if not node.work}
        self.backlog = sum(node.nbytes for node in sources)
        return sum(node.nbytes for node in sources if node.readers <= chain)

    def make(self, tensors: Iterable[tuple[Shape, DType]], client: Client | None) -> list[Node]:
        """The nodes of the recipe's outputs."""
        is_traced = any(node.is_traced for node in self.inputs)
        nodes = [Node(shape, dtype, client) for shape, dtype in tensors]
        for node in nodes:
            node.work, node.is_traced = self, is_traced
        self.outputs = [weakref.ref(node) for node in nodes]
        return nodes


def waiting_work(targets: Iterable[Node], only_traced: bool = False) -> list[Work]:
    """All that `targets` wait for, in the order in which it was recorded."""
    found: dict[int, Work] = {}
    stack = list(targets)
    while stack:
        node = stack.pop()
        if (work := node.work) and work.serial not in found and node.is_traced >= only_traced:
            found[work.serial] = work
            stack += work.inputs
    return [found[serial] for serial in sorted(found)]
