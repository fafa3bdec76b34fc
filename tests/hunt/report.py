"""What a hunt found."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field

from hunt.hunter import Outcome

LARGE_ORDER = 128
_NAMED_CASES = 12
_NAMED_FINDINGS = 3


@dataclass
class Report:
    seed: int
    sizes: str
    wanted: int
    outcomes: list[Outcome] = field(default_factory=list)
    unfinished: list[int] = field(default_factory=list)
    lost_workers: int = 0
    missed: Counter[tuple[str, str]] = field(default_factory=Counter)
    """The matrices in linalgd_verification_failures_total, by operation and cause."""
    faults: list[str] = field(default_factory=list)
    """The errors in the server's log."""
    seconds: float = 0.0

    @property
    def failures(self) -> list[Outcome]:
        return [outcome for outcome in self.outcomes if outcome.findings]

    @property
    def has_failed(self) -> bool:
        is_blamed = any(cause == "device" for _, cause in self.missed)
        return bool(self.failures or self.lost_workers or is_blamed)

    @property
    def is_complete(self) -> bool:
        return len(self.outcomes) == self.wanted

    def describe(self, outcome: Outcome) -> str:
        again = f"--seed {self.seed} --sizes {self.sizes} --only {outcome.number}"
        lines = [f"FAILED {again}: {outcome.description}"]
        lines += [finding.text for finding in outcome.findings[:_NAMED_FINDINGS]]
        if (more := len(outcome.findings) - _NAMED_FINDINGS) > 0:
            lines.append(f"and {more} more")
        return "\n    ".join(lines)

    def table(self) -> str:
        return "\n".join([*(f"{name:<26}{value}" for name, value in self._rows()), *self.faults])

    def _rows(self) -> Iterator[tuple[str, object]]:
        outcomes = sorted(self.outcomes, key=lambda outcome: outcome.number)
        yield "cases", f"{len(outcomes)} of {self.wanted}, in {self.seconds:.0f} s"
        yield f"  above order {LARGE_ORDER}", sum(each.order > LARGE_ORDER for each in outcomes)
        if self.unfinished:
            yield "  begun and not finished", _numbers(self.unfinished)
        yield "lost workers", self.lost_workers

        failures = [outcome for outcome in outcomes if outcome.findings]
        yield from _group("failed cases", failures)
        if failures:
            structures = [{finding.structure for finding in each.findings} for each in failures]
            yield "  by structure", _counts(Counter(name for each in structures for name in each))
        for cause in ("device", "method"):
            by_op = Counter({op: count for (op, why), count in self.missed.items() if why == cause})
            yield f"matrices blamed on {cause}", f"{by_op.total()}  {_counts(by_op)}".rstrip()

        on_cpu = [each for each in outcomes if "cpu" in each.devices]
        yield from _group("cases the CPU had part in", on_cpu, len(outcomes))
        unverified = [each for each in outcomes if not each.is_verified]
        yield from _group("unverified cases", unverified, len(outcomes))
        seconds: Counter[str] = Counter()
        for outcome in outcomes:
            seconds[outcome.op] += round(1000 * outcome.call_seconds)
        slowest = (f"{op} {time / 1000:.0f}" for op, time in seconds.most_common(6))
        yield "seconds in calls", f"{seconds.total() / 1000:.0f}  {', '.join(slowest)}"


def _group(name: str, outcomes: list[Outcome], of: int = 0) -> Iterator[tuple[str, object]]:
    yield name, len(outcomes)
    if len(outcomes) not in (0, of):
        yield "  by operation", _counts(Counter(outcome.op for outcome in outcomes))
        yield "  the first", _numbers(outcome.number for outcome in outcomes[:_NAMED_CASES])


def _counts(counts: Counter[str]) -> str:
    return ", ".join(f"{name} {count}" for name, count in counts.most_common())


def _numbers(numbers: Iterable[int]) -> str:
    return " ".join(map(str, numbers))
