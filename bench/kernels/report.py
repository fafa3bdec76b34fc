"""The results of a run, as a Markdown table and as JSON."""

from __future__ import annotations

from dataclasses import asdict, dataclass, field
from typing import Any

from bench import markdown
from bench.kernels.contenders import OURS
from bench.kernels.machine import Machine
from bench.kernels.measure import Cell
from bench.kernels.operations import Row


@dataclass(frozen=True)
class Result:
    row: Row
    # By contender. One that does not offer the operation has no cell.
    cells: dict[str, Cell]

    @property
    def fastest_peer(self) -> str | None:
        """Among those whose answer was right."""
        right = [name for name in self.cells if name != OURS and self._is_right(name)]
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

    def floor_nanoseconds(self, machine: Machine) -> float | None:
        """The time to read one matrix's operands and write its outputs, at a copy's speed."""
        sizes = [cell.bytes_per_matrix for cell in self.cells.values() if cell.outcome == "right"]
        return min(sizes) / machine.bytes_per_second * 1e9 if sizes else None

    def summary(self) -> str:
        cells = ", ".join(f"{name} {_entry(cell)}" for name, cell in self.cells.items())
        return f"{_title(self.row)}: {cells}"

    def _is_right(self, name: str) -> bool:
        return name in self.cells and self.cells[name].outcome == "right"


@dataclass
class Report:
    machine: Machine
    # Of the contenders that started, ours first.
    versions: dict[str, str]
    # Why each of the others did not.
    absent: dict[str, str]
    results: list[Result] = field(default_factory=list)

    def to_markdown(self) -> str:
        names = [name for name in self.versions if any(name in r.cells for r in self.results)]
        header = ["operation", "dtype", "matrix", "batch", *names, "multiple", "floor"]
        rows = [
            [
                result.row.op,
                result.row.dtype,
                f"{result.row.m}x{result.row.n}",
                f"{result.cells[OURS].batch:,}",
                *(_entry(result.cells.get(name)) for name in names),
                _number(result.multiple),
                _number(result.floor_nanoseconds(self.machine)),
            ]
            for result in self.results
        ]
        notes = [f"- {name} did not start: {why}" for name, why in self.absent.items()]
        notes += [
            f"- {name}, {_title(result.row)}, batch {cell.batch:,}: {cell.note}"
            for result in self.results
            for name, cell in result.cells.items()
            if cell.note
        ]
        blocks = ["\n".join(notes), self._caption(), markdown.table(header, rows, labels=2)]
        return "\n\n".join(block for block in blocks if block)

    def to_json(self) -> dict[str, Any]:
        return {
            "machine": asdict(self.machine),
            "versions": self.versions,
            "absent": self.absent,
            "rows": [
                {
                    **asdict(result.row),
                    "fastest_peer": result.fastest_peer,
                    "multiple": result.multiple,
                    "floor_nanoseconds": result.floor_nanoseconds(self.machine),
                    "cells": {
                        name: {
                            **asdict(cell),
                            "nanoseconds": cell.nanoseconds if cell.seconds else None,
                        }
                        for name, cell in result.cells.items()
                    },
                }
                for result in self.results
            ],
        }

    def _caption(self) -> str:
        machine = self.machine
        versions = "; ".join(f"{name} {version}".strip() for name, version in self.versions.items())
        return (
            f"{machine.gpu}, driver {machine.driver}, CUDA {machine.cuda}; {versions}.\n"
            "Nanoseconds per matrix. The batch is ours; the multiple is the fastest right peer's "
            "time over ours;\nthe floor is the time to move operands and outputs at a device "
            f"copy's {machine.bytes_per_second / 1e9:,.0f} GB/s."
        )


def _title(row: Row) -> str:
    return f"{row.op} {row.dtype} {row.m}x{row.n}"


def _entry(cell: Cell | None) -> str:
    if cell is None or cell.outcome == "unsupported":
        return "-"
    if cell.outcome == "error":
        return "error"
    return _number(cell.nanoseconds) + (" wrong" if cell.outcome == "wrong" else "")


def _number(value: float | None) -> str:
    """Three significant digits, without an exponent."""
    if value is None:
        return "-"
    rounded = float(f"{value:.3g}")
    return f"{rounded:,.0f}" if rounded >= 100 else f"{rounded:#.3g}"
