"""Times one call of one contender on one row, and checks what it timed."""

from __future__ import annotations

import math
import statistics
import time
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import Literal

from bench.kernels.arrays import Tensors
from bench.kernels.contenders import Call, Coming, Contender, UnsupportedError
from bench.kernels.operations import Row, Verdict, judge, name_outputs
from bench.kernels.stacks import Stacks

# The batch grows until A holds this much, or until a call takes this long.
FULL_BYTES = 256 << 20
LONG_SECONDS = 0.1

# One matrix of this order or more may take a library seconds.
LARGE_ORDER = 2048

# Calls are timed until they add up to this, within the counts of _fewest_calls() and this one.
_TIMED_SECONDS = 0.03
_MOST_CALLS = 15
_ONE_CALL_SECONDS = 0.3
# A long call that is this many times as slow as a rival's cannot win by being repeated.
_OUTPACED = 3
# The first batch has about this many columns in all, so that a peer that loops is found cheaply.
_FIRST_COLUMNS = 256
# A first call this long needs no second, if a smaller problem has warmed the library up.
_OWN_WARM_UP_SECONDS = 1.0
_REHEARSED_BATCH = 4
_REHEARSED_ORDER_DIVISOR = 8


@dataclass(frozen=True)
class Task:
    row: Row
    variant: str
    # The matrices that are drawn. Every contender gets the first so many of the same stack.
    stack: int
    # The batch may grow to this, or with `fixed` is this.
    batch: int
    fixed: bool
    # Whether a long first call at a grown batch may count, which can overstate the time.
    quick: bool = False
    # The time for one matrix of the fastest peer so far.
    rival_nanoseconds: float = math.inf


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


def coming(contender: Contender, task: Task) -> list[Coming]:
    """Every call that measuring `task` may make."""
    calls = [Coming(task.row, task.variant, _ladder(contender, task))]
    if rehearsal := _rehearsal(contender, task):
        calls.append(Coming(rehearsal.row, task.variant, (rehearsal.batch,)))
    return calls


def _ladder(contender: Contender, task: Task) -> tuple[int, ...]:
    batches = []
    if not task.fixed and task.row.op not in contender.never_looping:
        batch = max(2, contender.min_batch, _FIRST_COLUMNS // task.row.n)
        while batch < task.batch:
            batches.append(batch)
            batch *= contender.growth
    return (*batches, task.batch)


def _rehearsal(contender: Contender, task: Task) -> Task | None:
    """A smaller problem that loads the same kernels, for a task whose calls may take seconds."""
    row = task.row
    if row.op in contender.never_looping:
        return None
    if min(row.m, row.n) >= LARGE_ORDER:
        m, n = (size // _REHEARSED_ORDER_DIVISOR for size in (row.m, row.n))
        return replace(task, row=replace(row, m=m, n=n))
    if task.fixed and task.batch > _REHEARSED_BATCH:
        return replace(task, batch=_REHEARSED_BATCH, stack=_REHEARSED_BATCH)
    return None


class Measurement:
    """One task. Whatever the contender raises becomes the cell's outcome."""

    def __init__(
        self,
        contender: Contender,
        stacks: Stacks,
        task: Task,
        clock: Callable[[], float] = time.perf_counter,
    ) -> None:
        self._contender = contender
        self._arrays = contender.arrays
        self._stacks = stacks
        self._task = task
        self._clock = clock
        self._ladder = _ladder(contender, task)
        self._batch = self._ladder[0]
        self._times: list[float] = []
        self._judged: Tensors = {}
        self._verdicts: list[Verdict] = []

    def run(self) -> Cell:
        try:
            cell = self._finish(*self._grow())
        except UnsupportedError:
            cell = Cell("unsupported")
        except Exception as error:
            cell = Cell("error", note=describe(error))
        return replace(cell, variant=self._task.variant, batch=self._batch)

    def _grow(self) -> tuple[Call, Tensors]:
        """Returns the call at its final batch, timed once, and inputs that it has not touched."""
        task = self._task
        plausible_seconds = self._rehearse()
        while True:
            call, inputs = self._bind(task.row, self._batch, task.stack)
            last, grown = self._batch == task.batch, self._batch != self._ladder[0]
            # The first call loads kernels and fills memory pools, so its time is an upper bound.
            seconds, outputs = self._timed(call)
            counts = _OWN_WARM_UP_SECONDS <= seconds <= plausible_seconds or (
                task.quick and grown and seconds >= LONG_SECONDS
            )
            if not counts and (last or not grown or seconds >= LONG_SECONDS):
                del outputs  # So that the next call finds this one's memory in its pool.
                seconds, outputs = self._timed(call)
            if last or seconds >= LONG_SECONDS:
                self._record(inputs, seconds, outputs)
                return call, inputs
            del call, outputs
            wanted = self._batch * LONG_SECONDS / seconds
            self._batch = next((batch for batch in self._ladder if batch >= wanted), task.batch)

    def _rehearse(self) -> float:
        """The longest first call that the size explains. A longer one has loaded something."""
        task, small = self._task, _rehearsal(self._contender, self._task)
        if small is None:
            return 0
        call, _ = self._bind(small.row, small.batch, small.stack)
        seconds = min(self._timed(call)[0] for _ in range(2))
        # Not the cube of the order: a small matrix leaves most of a GPU idle.
        return 2 * seconds * (task.batch / small.batch) * (task.row.n / small.row.n) ** 2

    def _bind(self, row: Row, batch: int, stack: int) -> tuple[Call, Tensors]:
        inputs = self._stacks.first(row, batch, stack)
        copies = {name: self._arrays.copy(tensor) for name, tensor in inputs.items()}
        self._arrays.synchronize()
        return self._contender.bind(row.op, self._task.variant, copies), inputs

    def _finish(self, call: Call, inputs: Tensors) -> Cell:
        times = self._times
        while len(times) < self._fewest_calls() or (
            len(times) < _MOST_CALLS and sum(times) < _TIMED_SECONDS
        ):
            self._record(inputs, *self._timed(call))

        worst = max(self._verdicts, key=lambda verdict: verdict.ratio)
        moved = sum(tensor.nbytes for tensor in (inputs | self._judged).values())
        return Cell(
            "right" if worst.right else "wrong",
            seconds=times,
            bytes_per_matrix=moved // self._batch,
            worst_ratio=worst.ratio if math.isfinite(worst.ratio) else None,
            note="" if worst.right else f"ratio {worst.ratio:.3g} ({worst.where})",
        )

    def _fewest_calls(self) -> int:
        """Judged by the quickest call, so that one stall does not end a short call's timing."""
        seconds, task = min(self._times), self._task
        if task.quick:
            return 1
        if seconds < LONG_SECONDS or (len(self._times) > 1 and max(self._times) > 1.2 * seconds):
            return 3
        outpaced = seconds / self._batch * 1e9 > _OUTPACED * task.rival_nanoseconds
        # A fixed batch's call may be tiny when it does not stall.
        return 1 if seconds >= _ONE_CALL_SECONDS or (outpaced and not task.fixed) else 2

    def _record(self, inputs: Tensors, seconds: float, outputs: Tensors) -> None:
        self._times.append(seconds)
        judged = self._judged
        # An answer with the very values of one that was judged needs no second judgement.
        if not judged or not all(self._arrays.equal(judged[k], outputs[k]) for k in judged):
            self._verdicts.append(judge(self._arrays, self._task.row, inputs, outputs))
            self._judged = {name: self._arrays.copy(output) for name, output in outputs.items()}

    def _timed(self, call: Call) -> tuple[float, Tensors]:
        self._arrays.synchronize()
        start = self._clock()
        result = call.run()
        seconds = self._clock() - start
        outputs = name_outputs(self._task.row.op, call.collect(result))
        self._arrays.synchronize()
        return seconds, outputs
