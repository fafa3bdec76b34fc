"""A call that is never cut: one that keeps outputs, uses handles, or is a pipeline."""

from __future__ import annotations

import itertools
import math
import numbers
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from linalgd._core import cutting
from linalgd._core.call import INT32, Call, DType, Shape
from linalgd._core.remote import Remote
from linalgd.reports import Limits

Keep = bool | Sequence[str] | None

# Room in a message for the names, shapes and first failures of one step.
_STEP_BYTES = 1 << 10
# Each tensor of a stream takes a message at least, which costs about as much as this many bytes.
_MESSAGE_BYTES = 512 << 10


class Reference(NamedTuple):
    """An operand that is a `handle`, or the `earlier` output of a step, as the wire has them.

    The server converts it to `dtype`.
    """

    name: str
    dtype: DType
    shape: Shape
    handle: str = ""
    earlier: str = ""


class Step(NamedTuple):
    """`references` stand for the call's remote operands. `fetch` and `keep` name outputs."""

    call: Call[Any]
    references: Sequence[Reference]
    fetch: Collection[str]
    keep: Collection[str]


@dataclass(slots=True)
class Whole:
    """Unless it `is_pipeline`, it has one step, each output of which is either fetched or kept."""

    steps: Sequence[Step]
    handles: Sequence[Remote[Any]]
    """All that its steps refer to, which live as long as it does."""
    ttl: float | None
    is_pipeline: bool
    verify: bool

    @property
    def keeps(self) -> bool:
        return any(step.keep for step in self.steps)

    def prefix(self, index: int) -> str:
        """What precedes the names of a step's tensors."""
        return f"{index}." if self.is_pipeline else ""

    def moved_bytes(self) -> int:
        """The elements that travel, in both directions."""
        return sum(itertools.chain(*self._sizes()))

    def chunk_bytes(self, limits: Limits) -> int | None:
        """None if it goes as one message.

        A reply of large tensors is streamed even if it fits one. Each chunk is then copied while
        the next one travels, and the server runs steps while later operands do.
        """
        sent, fetched = self._sizes()
        moved, room = sum(sent) + sum(fetched), cutting.message_room(limits)
        info = INT32.itemsize * sum(math.prod(step.call.batch) for step in self.steps)
        fits = moved <= cutting.UNARY_BYTES and moved + info + _STEP_BYTES * len(self.steps) <= room
        pays = sum(fetched) > cutting.CHUNK_BYTES and moved > _MESSAGE_BYTES * len(sent + fetched)
        return None if fits and not pays else min(cutting.CHUNK_BYTES, room)

    def _sizes(self) -> tuple[list[int], list[int]]:
        """Of each tensor that is sent, and of each that is fetched."""
        sent = [operand.wire_bytes for step in self.steps for operand in step.call.operands]
        fetched = [
            math.prod(call.batch) * output.matrix_bytes
            for call, _, fetch, _ in self.steps
            for output in call.outputs
            if output.name in fetch
        ]
        return sent, fetched


def kept_names(call: Call[Any], keep: object) -> list[str]:
    """The outputs that `keep=` means. A field such as `Vh` names its output too."""
    names = [output.name for output in call.outputs]
    if keep is None or isinstance(keep, bool | np.bool_):
        return names if keep else []
    asked = [keep] if isinstance(keep, str) or not isinstance(keep, Iterable) else list(keep)
    if not all(isinstance(name, str) and name.lower() in names for name in asked):
        expected = f"True, or a list of some of {', '.join(map(repr, names))}"
        raise ValueError(f"{call.op}: `keep` is {keep!r}; expected {expected}")
    chosen = {str(name).lower() for name in asked}
    return [name for name in names if name in chosen]


def keeps(call: Call[Any], keep: object, ttl: object) -> bool:
    if kept_names(call, keep):
        return True
    if ttl is not None:
        raise ValueError(f"{call.op}: `ttl` is the lifetime of what is kept, and needs `keep`")
    return False


def checked_ttl(ttl: object) -> float | None:
    if ttl is None:
        return None
    if not isinstance(ttl, numbers.Real) or not 0 < float(ttl) < math.inf:
        raise ValueError(f"`ttl` is {ttl!r}; expected a positive number of seconds, or None")
    return float(ttl)
