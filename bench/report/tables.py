"""The page of kernel timings: a few Markdown tables for each suite."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence

from bench import markdown
from bench.kernels.contenders import OURS
from bench.kernels.machine import Machine
from bench.kernels.operations import DTYPES
from bench.kernels.results import Result, Run, geometric_means
from bench.kernels.suites import SUITES
from bench.kernels.table import setting
from bench.markdown import number

_TIMES = "\N{MULTIPLICATION SIGN}"

INTRODUCTION = """\
<!-- `bench/run report FILE... --page docs/kernel-timings.md` replaces this whole page. -->
# Kernel timings

These tables time the CUDA backend alone, with the data already on the GPU.
[Performance](performance.md#on-the-device) has the method, a chart and the causes of the losses.

- A *multiple* is the fastest peer's time over ours. It is in bold where the peer is faster.
- A column named `17` has a large batch of matrices of order 17, and `8 of 64` has 8 matrices
  of order 64.
- The *floor* is the least time that a matrix could take. It is the time to move the bytes or, if
  that is longer, the time to do the arithmetic. For eigenvalues and singular values it counts only
  the arithmetic of the reduction and of the back-transformation."""

_TITLES = {
    "spectral": "Eigenvalues and singular values",
    "direct": "LU, Cholesky, QR and least squares",
    "derived": "Matrix functions, LDL, pivoted QR and condition estimates",
}


def to_markdown(run: Run) -> str:
    blocks = [INTRODUCTION, setting(run)]
    for name, cases in SUITES.items():
        results = [result for result in run.results if result.case.suite == name]
        blocks.append(f"## {_TITLES[name]}")
        if missing := len(cases) - len(results):
            blocks.append(f"Of this suite's {len(cases)} cells, {missing} were not timed.")
        blocks += _suite(results, run.machine)
    return "\n\n".join(blocks)


def _suite(results: Sequence[Result], machine: Machine) -> Iterator[str]:
    def of(*parts: str) -> list[Result]:
        return [result for result in results if result.case.part in parts]

    if grid := of("grid"):
        yield "Nanoseconds for each matrix by order, with the multiple in brackets."
        yield _by_size(grid, _time_and_multiple)
        if means := _means(grid):
            yield means
        speeds = machine.flops_per_second
        yield (
            "Our time over the floor, in italics where arithmetic sets the floor. A device copy "
            f"moved {machine.bytes_per_second / 1e9:,.0f} GB/s,\nand a large product reached "
            f"{speeds['float32'] / 1e12:.0f} TFLOP/s in float32 and "
            f"{speeds['float64'] / 1e12:.0f} in float64."
        )
        yield _by_size(grid, lambda result: _over_floor(result, machine))
    if beside := of("beside"):
        yield "Nanoseconds for each matrix at orders between those, and in complex types."
        yield _by_size(beside, _time)
    if level := of("odd", "few", "large"):
        yield "Multiples outside that grid."
        yield _by_size(level, lambda result: _marked(result, _multiple(result)))
    if shapes := of("shapes"):
        yield "Multiples for shapes on which libraries are known to be slow."
        rows = [[*_labels(r), r.case.size, _marked(r, _multiple(r))] for r in shapes]
        yield markdown.table(["Operation", "Type", "Shape", "Multiple"], rows, labels=3)
    if others := of("record", "products"):
        yield "Nanoseconds for each matrix in products, and in the batch of a published record."
        yield _by_size(others, lambda r: _time_and_multiple(r).replace(_TIMES, ""))
    if functions := of("functions"):
        yield (
            "Nanoseconds for each matrix by order, with the multiple in brackets. SciPy on all "
            "cores is among the peers,\nexcept for `expm`. The peer of `solve_with_condition` is "
            "our own `solve`."
        )
        yield _by_size(functions, lambda r: _time_and_multiple(r).replace(_TIMES, ""))


def _by_size(results: Sequence[Result], entry: Callable[[Result], str]) -> str:
    """A line for each operation and type, and a column for each size."""
    columns = sorted(results, key=lambda r: (bool(r.case.batch), r.case.row.n, r.case.batch))
    sizes = list(dict.fromkeys(result.case.size for result in columns))
    ops = list(dict.fromkeys(result.case.row.op for result in results))
    lines: dict[tuple[str, str], dict[str, str]] = {}
    for result in sorted(
        results, key=lambda r: (ops.index(r.case.row.op), DTYPES.index(r.case.row.dtype))
    ):
        lines.setdefault(_labels(result), {})[result.case.size] = entry(result)
    rows = [[*labels, *(line.get(size, "") for size in sizes)] for labels, line in lines.items()]
    return markdown.table(["Operation", "Type", *sizes], rows, labels=2)


def _means(grid: Sequence[Result]) -> str:
    rows = [
        [
            found.mean.name,
            f"{found.counted} of {found.cases}",
            f"**{number(found.value)}**" if found.value < 1 else number(found.value),
        ]
        for found in geometric_means(grid)
    ]
    header = ["Geometric mean of", "Cells", "Multiple"]
    return markdown.table(header, rows, labels=1) if rows else ""


def _labels(result: Result) -> tuple[str, str]:
    return f"`{result.case.row.op}`", result.case.row.dtype


def _marked(result: Result, text: str) -> str:
    if result.failed:
        return f"**{result.cells[OURS].outcome}**"
    return f"**{text}**" if result.multiple and result.multiple < 1 else text


def _multiple(result: Result) -> str:
    return number(result.multiple) if result.multiple else "no peer"


def _time(result: Result) -> str:
    return _marked(result, "" if result.failed else number(result.cells[OURS].nanoseconds))


def _time_and_multiple(result: Result) -> str:
    if result.failed:
        return _marked(result, "")
    multiple = _multiple(result) + (_TIMES if result.multiple else "")
    return _marked(result, f"{number(result.cells[OURS].nanoseconds)} ({multiple})")


def _over_floor(result: Result, machine: Machine) -> str:
    floor = result.floor(machine)
    if result.failed or floor is None:
        return ""
    text = number(result.cells[OURS].nanoseconds / floor.nanoseconds)
    return f"*{text}*" if floor.bound == "arithmetic" else text
