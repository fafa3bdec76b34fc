"""A run as a JSON file."""

from __future__ import annotations

import json
from dataclasses import asdict, fields
from pathlib import Path
from typing import Any

from bench.kernels.cases import Case, Mean
from bench.kernels.machine import Machine
from bench.kernels.measure import Cell
from bench.kernels.operations import Row
from bench.kernels.results import Result, Run


class Writer:
    """Rewrites the file of a growing run, so that it is whole whenever the process is killed."""

    def __init__(self, path: Path, run: Run) -> None:
        self._path = path
        self._run = run
        self._lines: list[str] = []

    def write(self) -> None:
        run = self._run
        for result in run.results[len(self._lines) :]:
            self._lines.append(json.dumps(_encode(result, run.machine), allow_nan=False))
        head = {"machine": asdict(run.machine), "versions": run.versions, "absent": run.absent}
        opening = json.dumps({**head, "quick": run.quick}).removesuffix("}")
        rows = ",\n".join(self._lines)
        draft = self._path.with_name(f"{self._path.name}.part")
        draft.write_text(f'{opening}, "rows": [\n{rows}\n]}}\n')
        draft.replace(self._path)


def read(path: Path) -> Run:
    """Raises ValueError, naming the file."""
    try:
        data = json.loads(path.read_text())
        results = [_decode(row) for row in data["rows"]]
        machine = Machine(**data["machine"])
        return Run(machine, data["versions"], data["absent"], results, data["quick"])
    except OSError as error:
        raise ValueError(f"cannot read {path}: {error.strerror}") from None
    except (KeyError, TypeError, ValueError):
        raise ValueError(f"{path} is not from bench/run kernels --json") from None


def _encode(result: Result, machine: Machine) -> dict[str, Any]:
    case, floor = asdict(result.case), result.floor(machine)
    return {
        **case.pop("row"),
        **case,
        "fastest_peer": result.fastest_peer,
        "multiple": result.multiple,
        "short": result.short,
        "floor": asdict(floor) if floor else None,
        "cells": {
            name: {**asdict(cell), "nanoseconds": cell.nanoseconds if cell.seconds else None}
            for name, cell in result.cells.items()
        },
    }


def _decode(data: dict[str, Any]) -> Result:
    case = Case(
        Row(data["op"], data["dtype"], data["m"], data["n"]),
        **{name: data[name] for name in ("batch", "suite", "part", "aim")},
        peers=tuple(data["peers"]),
        mean=Mean(**data["mean"]) if data["mean"] else None,
        limit=data.get("limit"),
    )
    cells = {
        name: Cell(**{field.name: cell[field.name] for field in fields(Cell)})
        for name, cell in data["cells"].items()
    }
    return Result(case, cells)
