"""What a run found, and how it compares with the aims."""

from __future__ import annotations

import statistics
from collections.abc import Sequence
from dataclasses import dataclass, field

from bench.kernels import released
from bench.kernels.cases import Case, Mean
from bench.kernels.contenders import OURS
from bench.kernels.floors import Floor, floor
from bench.kernels.machine import Machine
from bench.kernels.measure import Cell
from bench.kernels.suites import SUITES


@dataclass(frozen=True)
class Result:
    case: Case
    # By contender. One that does not offer the operation has no cell.
    cells: dict[str, Cell]

    @property
    def fastest_peer(self) -> str | None:
        """Among the case's peers whose answer was right."""
        right = [name for name in self.case.peers if self._is_right(name)]
        return min(right, key=lambda name: self.cells[name].nanoseconds, default=None)

    @property
    def multiple(self) -> float | None:
        """How many times as fast as the fastest peer we are."""
        peer = self.fastest_peer
        if peer is None or self.failed:
            return None
        return self.cells[peer].nanoseconds / self.cells[OURS].nanoseconds

    @property
    def failed(self) -> bool:
        return not self._is_right(OURS)

    @property
    def under_aim(self) -> bool:
        multiple, aim = self.multiple, self.case.aim
        return multiple is not None and aim is not None and multiple < aim

    @property
    def over_limit(self) -> bool:
        limit = self.case.limit
        return limit is not None and not self.failed and self.cells[OURS].nanoseconds > limit

    @property
    def short(self) -> bool:
        return self.under_aim or self.over_limit

    @property
    def met(self) -> bool:
        """Whether it has an aim or a limit, and is seen to reach all that it has."""
        judged = self.multiple if self.case.aim else self.case.limit
        return bool(judged) and not self.failed and not self.short

    def floor(self, machine: Machine) -> Floor | None:
        sizes = [cell.bytes_per_matrix for cell in self.cells.values() if cell.outcome == "right"]
        return floor(self.case.row, min(sizes), machine) if sizes else None

    def _is_right(self, name: str) -> bool:
        return name in self.cells and self.cells[name].outcome == "right"


@dataclass
class Run:
    machine: Machine
    # Of the contenders that started, ours first.
    versions: dict[str, str]
    # Why each of the others did not.
    absent: dict[str, str]
    results: list[Result] = field(default_factory=list)
    quick: bool = False


@dataclass(frozen=True)
class MeanResult:
    mean: Mean
    value: float
    # The cases that have a multiple, and all that belong to the mean.
    counted: int
    cases: int

    @property
    def short(self) -> bool:
        return self.value < self.mean.aim


def geometric_means(results: Sequence[Result]) -> list[MeanResult]:
    multiples: dict[Mean, list[float]] = {}
    for result in results:
        mean, multiple = result.case.mean, result.multiple
        if mean and mean.of_release and not result.failed:
            multiple = released.nanoseconds(result.case.row) / result.cells[OURS].nanoseconds
        if mean and multiple:
            multiples.setdefault(mean, []).append(multiple)
    means = [case.mean for suite in SUITES.values() for case in suite]
    return [
        MeanResult(mean, statistics.geometric_mean(values), len(values), means.count(mean))
        for mean, values in multiples.items()
    ]


def tally(results: Sequence[Result]) -> str:
    """Puts each case in one of four counts."""
    failed = sum(result.failed for result in results)
    short = sum(result.short for result in results)
    met = sum(result.met for result in results)
    unjudged = len(results) - failed - short - met
    return (
        f"Of {len(results)} cells, {met} reach their aim, {short} are short of it, "
        f"{failed} are wrong or missing and {unjudged} have no peer or no aim."
    )
