"""A run as one Markdown table, with every contender's time."""

from __future__ import annotations

from bench import markdown
from bench.kernels.contenders import OURS, PEERS, PLAIN
from bench.kernels.measure import Cell
from bench.kernels.results import Result, Run
from bench.markdown import number


def to_markdown(run: Run) -> str:
    names = [name for name in (OURS, PLAIN, *PEERS) if any(name in r.cells for r in run.results)]
    header = ["operation", "dtype", "matrix", "batch", *names, "multiple", "floor"]
    rows = []
    for result in run.results:
        row, floor = result.case.row, result.floor(run.machine)
        rows.append(
            [
                *(row.op, row.dtype, f"{row.m}x{row.n}", f"{result.cells[OURS].batch:,}"),
                *(_entry(result.cells.get(name)) for name in names),
                number(result.multiple)
                + (f" short of {result.case.aim:g}" if result.under_aim else "")
                + (f" over {number(result.case.limit)} ns" if result.over_limit else ""),
                number(floor.nanoseconds if floor else None),
            ]
        )
    notes = [f"- {name} did not start: {why}" for name, why in run.absent.items()]
    notes += [
        f"- {name}, {result.case.title}, batch {cell.batch:,}: {cell.note}"
        for result in run.results
        for name, cell in result.cells.items()
        if cell.note
    ]
    caption = (
        f"{setting(run)}\n"
        "Nanoseconds per matrix. The batch is ours; the multiple is the fastest right peer's "
        "time over ours;\nthe floor is the time to move operands and outputs at a device "
        f"copy's {run.machine.bytes_per_second / 1e9:,.0f} GB/s,\n"
        "or to do the arithmetic at a large product's speed if that is longer."
    )
    blocks = ["\n".join(notes), caption, markdown.table(header, rows, labels=2)]
    return "\n\n".join(block for block in blocks if block)


def setting(run: Run) -> str:
    machine = run.machine
    versions = "; ".join(f"{name} {version}".strip() for name, version in run.versions.items())
    return f"{machine.gpu}, driver {machine.driver}, CUDA {machine.cuda}; {versions}."


def progress(result: Result) -> str:
    cells = ", ".join(f"{name} {_entry(cell)}" for name, cell in result.cells.items())
    return f"{result.case.title}: {cells}"


def _entry(cell: Cell | None) -> str:
    if cell is None or cell.outcome == "unsupported":
        return "-"
    if cell.outcome == "error":
        return "error"
    return number(cell.nanoseconds) + (" wrong" if cell.outcome == "wrong" else "")
