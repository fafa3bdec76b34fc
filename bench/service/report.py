"""The Markdown tables and the JSON file."""

from __future__ import annotations

import os
from collections.abc import Mapping
from dataclasses import asdict, dataclass, field
from typing import Any, Literal

from bench.markdown import table

STAGES = ("admit", "receive", "queue", "compute", "reply")
# Seconds in each stage.
Stages = Mapping[str, float]
Unit = Literal["bytes/s", "calls/s", "s", "bytes"]


@dataclass(frozen=True)
class Target:
    """For our figure over the baseline's."""

    bound: Literal["at least", "at most"]
    ratio: float


@dataclass(frozen=True)
class Comparison:
    work: str
    unit: Unit
    ours: float
    against: str
    baseline: float
    target: Target
    stages: Stages
    # Other figures in the same unit, such as the baseline's slower ways.
    also: Mapping[str, float] = field(default_factory=dict)

    @property
    def ratio(self) -> float:
        return self.ours / self.baseline

    @property
    def met(self) -> bool:
        if self.target.bound == "at least":
            return self.ratio >= self.target.ratio
        return self.ratio <= self.target.ratio

    def summary(self) -> str:
        figures = {"ours": self.ours, self.against: self.baseline, **self.also}
        listed = "; ".join(f"{name} {_format(x, self.unit)}" for name, x in figures.items())
        return f"{self.work}: {listed}"


@dataclass
class Result:
    """What one row gave. After an error it holds the comparisons made until then."""

    row: str
    comparisons: list[Comparison] = field(default_factory=list)
    error: str | None = None
    seconds: float = 0


def _format(value: float, unit: Unit) -> str:
    if unit == "bytes/s":
        return f"{value / 1e9:#.3g} GB/s"
    if unit == "calls/s":
        return f"{value:,.0f}/s"
    if unit == "bytes":
        return f"{value / 1e6:,.1f} MB"
    return f"{value * 1e6:,.0f} µs" if value < 0.01 else f"{value * 1e3:,.1f} ms"


@dataclass
class Report:
    settings: Mapping[str, Any]
    used: Mapping[str, str]
    results: list[Result] = field(default_factory=list)
    cores: int = field(default_factory=lambda: len(os.sched_getaffinity(0)))

    def to_json(self) -> dict[str, Any]:
        data = asdict(self)
        for result, entry in zip(self.results, data["results"], strict=True):
            for comparison, fields in zip(result.comparisons, entry["comparisons"], strict=True):
                fields.update(ratio=comparison.ratio, met=comparison.met)
        return data

    def to_markdown(self) -> str:
        used = "".join(f"{name}: {what}; " for name, what in self.used.items())
        return "\n\n".join(
            [
                f"{used}{self.cores} cores; a bulk call has {self.settings['batch']:,} matrices.",
                self._figures(),
                "The server's stages, in µs: the mean for one RPC; a bulk call may take many.",
                self._stages(),
                *(f"{r.row} failed: {r.error}" for r in self.results if r.error),
            ]
        )

    def _figures(self) -> str:
        rows = []
        for result in self.results:
            for c in result.comparisons:
                figures = (_format(figure, c.unit) for figure in (c.ours, c.baseline))
                target = f"{c.target.bound} {c.target.ratio:g}"
                verdict = f"{c.ratio:.2f}", target, "yes" if c.met else "NO"
                rows.append([result.row, c.work, c.against, *figures, *verdict])
            if result.error:
                rows.append([result.row, *[""] * 6, "FAILED"])
        header = ["row", "work", "against", "ours", "baseline", "ratio", "target", "met"]
        return table(header, rows, labels=3)

    def _stages(self) -> str:
        # Two comparisons of one measurement share a line.
        lines = {(r.row, c.work): c.stages for r in self.results for c in r.comparisons if c.stages}
        rows = [
            [*labels, *(f"{stages[s] * 1e6:,.0f}" if s in stages else "" for s in STAGES)]
            for labels, stages in lines.items()
        ]
        return table(["row", "work", *STAGES], rows, labels=2)
