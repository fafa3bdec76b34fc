"""The outputs of a pipeline's steps."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import DTypeLike

from linalgd._program.arrays import as_scalar
from linalgd._program.remote import Remote
from linalgd.handle import Handle
from linalgd.results import Array


@dataclass(eq=False, slots=True)
class PipelineState:
    """What became of a pipeline. It holds no outputs, so a placeholder keeps only its own alive."""

    is_open: bool = True
    has_run: bool = False


@dataclass(eq=False, slots=True)
class Slot:
    """One output of one step."""

    state: PipelineState
    step: int
    op: str
    name: str
    is_fetched: bool = False
    array: Array | None = None
    handle: Remote[Any] | None = None


class Placeholder(Remote[Slot]):
    """An output of a step. In its pipeline's block it is an operand, and afterwards it is read."""

    __slots__ = ()

    @property
    def array(self) -> Array:
        """The elements of an output that was fetched. Without axes it is a scalar, as in NumPy."""
        array = self._source.array
        if array is None:
            raise self._missing("fetched; give it to the pipeline's fetch() within the block")
        reshaped: Array = as_scalar(array.reshape(self._shape))
        return reshaped

    @property
    def handle(self) -> Handle:
        """The handle of an output that was kept."""
        handle = self._source.handle
        if not isinstance(handle, Handle):
            raise self._missing("kept; give its step `keep=True`")
        return handle.reshape(self._shape)

    def __array__(self, dtype: DTypeLike | None = None, copy: bool | None = None) -> Array:
        return np.array(self.array, dtype) if copy else np.asarray(self.array, dtype)

    def _missing(self, advice: str) -> ValueError:
        slot = self._source
        output = f"`{slot.name}` of step {slot.step} ({slot.op})"
        if slot.state.is_open:
            return ValueError(f"{output} has no value until its pipeline's block has ended")
        if not slot.state.has_run:
            return ValueError(f"{output} has no value, since its pipeline ended with an error")
        return ValueError(f"{output} was not {advice}")


def slot_of(placeholder: Placeholder) -> Slot:
    return placeholder._source
