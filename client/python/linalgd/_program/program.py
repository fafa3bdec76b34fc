"""What a call computes, as a Program, and where its operands are, as Bindings."""

from __future__ import annotations

import functools
import math
from collections.abc import Callable, Hashable
from dataclasses import dataclass, field
from typing import Any, NamedTuple, TypeVar

from linalgd._cuda.operand import CudaOperand, Origin
from linalgd._program.call import INT32, REMEMBERED_SHAPES, DType, Output, Shape
from linalgd._program.remote import Remote
from linalgd.results import Array

T = TypeVar("T")
# A step's number, and the name of one of its outputs.
OutputName = tuple[int, str]

# A pipeline may have thousands of steps, so fewer of them are remembered.
_REMEMBERED_PIPELINES = 32


class Parameter(NamedTuple):
    """A tensor that each call supplies: an array as it travels, or a handle's own tensor."""

    dtype: DType
    shape: Shape
    is_handle: bool

    @property
    def nbytes(self) -> int:
        return math.prod(self.shape) * self.dtype.itemsize


class View(NamedTuple):
    """Entry (i, j, ...) is element offset + i strides[0] + j strides[1] + ... of a tensor."""

    shape: Shape
    strides: Shape
    offset: int


class Input(NamedTuple):
    """A step's operand. Its `source` is the number of a parameter, or an earlier output.

    Only an array step takes a `view`. Such a step has no batch, so its program is never cut.
    Neither has a step of mixed sizes, whose operands are flat and have the encoded `items`.
    """

    name: str
    dtype: DType
    shape: Shape
    batch_rank: int
    source: int | OutputName
    view: View | None = None
    items: bytes = b""


class Step(NamedTuple):
    """`options` is the operation's message without operands. `fetch` and `keep` name outputs."""

    op: str
    options: bytes
    inputs: tuple[Input, ...]
    batch: Shape
    outputs: tuple[Output, ...]
    fetch: tuple[str, ...]
    keep: tuple[str, ...]
    item_count: int = 0

    @property
    def info_shape(self) -> Shape:
        return (self.item_count,) if self.item_count else self.batch


class Program:
    """It never changes. Unless it `is_pipeline`, it has one step."""

    def __init__(
        self, steps: tuple[Step, ...], parameters: tuple[Parameter, ...], is_pipeline: bool
    ) -> None:
        self.steps = steps
        self.parameters = parameters
        self.is_pipeline = is_pipeline
        self.fetched: dict[OutputName, Parameter] = {}
        self.kept: dict[OutputName, Parameter] = {}
        self.output_bytes = 0
        # What the server makes of the arrays that travel in a narrow type.
        self.widened_bytes = 0
        self.has_narrow = False
        for number, step in enumerate(steps):
            for each in step.inputs:
                if self.travels_as(each) != each.dtype:
                    self.has_narrow = True
                    self.widened_bytes += math.prod(each.shape) * each.dtype.itemsize
            for name, matrix_shape, dtype in step.outputs:
                tensor = Parameter(dtype, step.batch + matrix_shape, False)
                self.output_bytes += tensor.nbytes
                if name in step.fetch:
                    self.fetched[number, name] = tensor
                if name in step.keep:
                    self.kept[number, name] = tensor
        self.matrices = sum(math.prod(step.info_shape) for step in steps)
        self.info_bytes = self.matrices * INT32.itemsize
        self.fetched_bytes = sum(tensor.nbytes for tensor in self.fetched.values())
        self.sent_bytes = sum(each.nbytes for each in parameters if not each.is_handle)
        listed_bytes = sum(len(each.items) for step in steps for each in step.inputs)
        self.moved_bytes = self.sent_bytes + listed_bytes + self.fetched_bytes
        # The most that the server holds for it.
        self.held_bytes = self.sent_bytes + self.widened_bytes + self.output_bytes + self.info_bytes
        self.is_resident = bool(self.kept) or any(each.is_handle for each in parameters)
        self._derived: dict[Hashable, Any] = {}

    def travels_as(self, operand: Input) -> DType:
        """Its dtype in a request. That of an array may be narrower than its step computes in."""
        if isinstance(operand.source, tuple) or self.parameters[operand.source].is_handle:
            return operand.dtype
        return self.parameters[operand.source].dtype

    def derive(self, function: Callable[..., T], *arguments: Hashable) -> T:
        """`function(self, *arguments)`, which is computed only once."""
        result: T | None = self._derived.get((function, arguments))
        if result is None:
            result = self._derived[function, arguments] = function(self, *arguments)
        return result


# Equal calls get the same Program from these, and so share all that is derived from it.
operation_program = functools.lru_cache(REMEMBERED_SHAPES)(Program)
pipeline_program = functools.lru_cache(_REMEMBERED_PIPELINES)(Program)


@dataclass(slots=True)
class Bindings:
    """One call's side of a program. `values` has an array or an id for each parameter."""

    ttl: float | None
    verify: bool
    values: list[Array | str]
    handles: list[Remote[Any]]
    """Those that `values` name, which live as long as the call does."""
    will_repeat: bool = False
    """Has the server remember the program from its first call on."""
    out: dict[OutputName, Array] = field(default_factory=dict)
    """The caller's own arrays for some of the fetched outputs."""
    on_device: bool = False
    """What it keeps need have no copy on the host."""
    origin: Origin | None = None
    """That of its CUDA arrays, if the caller gave any."""
    on_gpu: dict[int, CudaOperand] = field(default_factory=dict)
    """The parameters that are dense arrays there. Each has an empty id among the `values`."""


class Part(NamedTuple):
    """A slice of a batch that travels as a call of its own, or else the whole call."""

    program: Program
    values: list[Array | str]
    box: tuple[slice, ...] = ()
    """Its place along the leading axes of every step's batch."""
