"""Times one call of one contender on one row, and checks what it timed."""

from __future__ import annotations

import math
import statistics
import time
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import Literal

from bench.kernels.arrays import Tensors
from bench.kernels.contenders import Call, Contender, UnsupportedError
from bench.kernels.operations import OPERATIONS, Row, Verdict, judge, name_outputs

# The batch grows until A holds this much, or until a call takes this long.
FULL_BYTES = 128 << 20
LONG_SECONDS = 0.040

# Calls are timed until they add up to this, within these counts.
_TIMED_SECONDS = 0.1
_MIN_CALLS, _MAX_CALLS = 3, 15
# The first batch has about this many columns in all, so that a peer that loops is found cheaply.
_FIRST_COLUMNS = 256


@dataclass(frozen=True)
class Task:
    row: Row
    variant: str
    # The matrices that are drawn. Every contender gets the first so many of the same stack.
    stack: int
    # The batch may grow to this, or with `fixed` is this.
    batch: int
    fixed: bool


@dataclass(frozen=True)
class Cell:
    outcome: Literal["right", "wrong", "error", "unsupported"]
    variant: str = ""
    batch: int = 0
    # Each timed call.
    seconds: list[float] = field(default_factory=list)
    # Of the operands and the outputs.
    bytes_per_matrix: int = 0
    worst_ratio: float | None = None
    note: str = ""

    @property
    def nanoseconds(self) -> float:
        """The median time for one matrix."""
        return statistics.median(self.seconds) / self.batch * 1e9


def full_batch(row: Row) -> int:
    return max(1, FULL_BYTES // row.matrix_bytes)


def describe(error: BaseException) -> str:
    first_line = str(error).strip().partition("\n")[0]
    return f"{type(error).__name__}: {first_line[:160]}"


class Measurement:
    """One task. Whatever the contender raises becomes the cell's outcome."""

    def __init__(
        self, contender: Contender, task: Task, clock: Callable[[], float] = time.perf_counter
    ) -> None:
        self._contender = contender
        self._arrays = contender.arrays
        self._task = task
        self._clock = clock
        first = max(2, contender.min_batch, _FIRST_COLUMNS // task.row.n)
        self._batch = task.batch if task.fixed else min(first, task.batch)

    def run(self) -> Cell:
        try:
            cell = self._time_and_check(*self._grow())
        except UnsupportedError:
            cell = Cell("unsupported")
        except Exception as error:
            cell = Cell("error", note=describe(error))
        return replace(cell, variant=self._task.variant, batch=self._batch)

    def _grow(self) -> tuple[Call, Tensors]:
        """Returns the call at its final batch, warmed up, and inputs that it has not touched."""
        task = self._task
        stack = OPERATIONS[task.row.op].inputs(self._arrays, task.row, task.stack)
        while True:
            inputs = {name: tensor[: self._batch] for name, tensor in stack.items()}
            copies = {name: self._arrays.copy(tensor) for name, tensor in inputs.items()}
            self._arrays.synchronize()
            call = self._contender.bind(task.row.op, task.variant, copies)
            self._timed(call)  # Compiles, loads kernels and fills memory pools.
            if self._batch == task.batch:
                return call, inputs
            seconds, _ = self._timed(call)
            if seconds >= LONG_SECONDS:
                return call, inputs
            # Each size costs JAX a compilation, so go straight to where the time should suffice.
            doublings = math.ceil(math.log2(LONG_SECONDS / seconds))
            self._batch = min(self._batch << doublings, task.batch)

    def _time_and_check(self, call: Call, inputs: Tensors) -> Cell:
        times: list[float] = []
        judged: Tensors = {}
        verdicts: list[Verdict] = []
        while len(times) < _MIN_CALLS or (len(times) < _MAX_CALLS and sum(times) < _TIMED_SECONDS):
            seconds, outputs = self._timed(call)
            times.append(seconds)
            # An answer with the very values of one that was judged needs no second judgement.
            if not judged or not all(self._arrays.equal(judged[k], outputs[k]) for k in judged):
                verdicts.append(judge(self._arrays, self._task.row, inputs, outputs))
                judged = {name: self._arrays.copy(output) for name, output in outputs.items()}
            del outputs  # So that the next call finds this one's memory in its pool.

        worst = max(verdicts, key=lambda verdict: verdict.ratio)
        moved = sum(tensor.nbytes for tensor in (inputs | judged).values())
        return Cell(
            "right" if worst.right else "wrong",
            seconds=times,
            bytes_per_matrix=moved // self._batch,
            worst_ratio=worst.ratio if math.isfinite(worst.ratio) else None,
            note="" if worst.right else f"ratio {worst.ratio:.3g} ({worst.where})",
        )

    def _timed(self, call: Call) -> tuple[float, Tensors]:
        self._arrays.synchronize()
        start = self._clock()
        result = call.run()
        seconds = self._clock() - start
        outputs = name_outputs(self._task.row.op, call.collect(result))
        self._arrays.synchronize()
        return seconds, outputs
