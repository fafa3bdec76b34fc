"""Takes the contenders through the cases. Only one of them works while anything is timed."""

from __future__ import annotations

import math
import sys
import time
from collections import Counter
from collections.abc import Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

from bench.kernels.cases import Case
from bench.kernels.child import Profile
from bench.kernels.contenders import OURS, PLAIN
from bench.kernels.isolation import ContenderError, ContenderProcess
from bench.kernels.measure import Cell, Task, full_batch
from bench.kernels.operations import OPERATIONS
from bench.kernels.results import Result

# A peer that fails on a batch of its own growing gets this many more tries, each this much smaller.
_RETRIES = 3
_RETRY_DIVISOR = 8


class Contest:
    """After `crashes` of our process in one operation, that operation's other cases are skipped."""

    def __init__(
        self,
        contenders: Mapping[str, tuple[ContenderProcess, Profile]],
        *,
        crashes: int,
        quick: bool = False,
    ) -> None:
        self._contenders = contenders
        self._most_crashes = crashes
        self._quick = quick
        self._crashes: Counter[str] = Counter()
        self._preparing = [name for name in contenders if name != OURS]
        # Of wall time, by contender and for "preparing".
        self.seconds: dict[str, float] = dict.fromkeys(["preparing", *contenders], 0.0)

    def prepare(self, cases: Sequence[Case]) -> None:
        """Lets all peers compile at once. What a process has compiled already costs nothing.

        This never overlaps with timing: compilers load the cores that launch kernels, and JAX's
        also runs trials on the GPU.
        """
        start = time.monotonic()
        with ThreadPoolExecutor(len(self._contenders)) as pool:
            list(pool.map(lambda name: self._prepare(name, cases), list(self._preparing)))
        self.seconds["preparing"] += time.monotonic() - start

    def run(self, case: Case) -> Result:
        """Gives each contender its best call."""
        if self._crashes[case.row.op] >= self._most_crashes:
            note = f"skipped after {self._most_crashes} crashes in {case.row.op}"
            result = Result(case, {OURS: Cell("error", note=note)})
        else:
            result = Result(case, {})
        for name, (process, _) in self._contenders.items():
            if name in result.cells:
                continue
            start = time.monotonic()
            peer = result.fastest_peer
            rival = result.cells[peer].nanoseconds if peer else math.inf
            retries = 0 if name == OURS or case.batch else _RETRIES
            tries = [
                _measure(process, replace(task, rival_nanoseconds=rival), retries)
                for task in self._tasks(name, case)
            ]
            if tries:
                result.cells[name] = min(tries, key=_rank)
                self._crashes[case.row.op] += name == OURS and process.ended
            if name == OURS and PLAIN in case.peers:
                result.cells[PLAIN] = self._plain(case)
            self.seconds[name] += time.monotonic() - start
        return result

    def _plain(self, case: Case) -> Cell:
        row = replace(case.row, op=OPERATIONS[case.row.op].plain)
        (task,) = self._tasks(OURS, replace(case, row=row))
        return self._contenders[OURS][0].measure(task)

    def _prepare(self, name: str, cases: Sequence[Case]) -> None:
        try:
            if tasks := [task for case in cases for task in self._tasks(name, case)]:
                self._contenders[name][0].prepare(tasks)
        except ContenderError as error:
            self._preparing.remove(name)
            print(f"bench/run: {name} will compile as it goes: {error}", file=sys.stderr)

    def _tasks(self, name: str, case: Case) -> list[Task]:
        if name != OURS and name not in case.peers:
            return []
        stack = case.batch or full_batch(case.row)
        return [
            Task(case.row, variant, stack, stack, bool(case.batch), self._quick and name == OURS)
            for variant in self._contenders[name][1].variants.get(case.row.op, ())
        ]


def _measure(process: ContenderProcess, task: Task, retries: int) -> Cell:
    deadline = time.monotonic() + process.task_seconds
    cell = first = process.measure(task)
    for _ in range(retries):
        if cell.outcome != "error" or cell.batch < _RETRY_DIVISOR:
            break
        cell = process.measure(replace(task, batch=cell.batch // _RETRY_DIVISOR))
        if time.monotonic() > deadline:
            break
    if cell is first or cell.outcome == "error":
        return first
    return replace(cell, note=f"{cell.note} after failing at {first.batch:,}: {first.note}".strip())


def _rank(cell: Cell) -> tuple[bool, float]:
    return cell.outcome != "right", cell.nanoseconds if cell.seconds else math.inf
