"""Times our CUDA backend beside PyTorch, CuPy and JAX, and checks every answer that is timed.

The data is on the device. Inputs are random normal: n x n, but G G^H / n + I for the Cholesky
rows and eigh, and 2n x n for lstsq. There is one right-hand side, vectors are computed, and the
SVD is thin. Each contender's batch grows until A holds 128 MiB or a call takes 40 ms, and its
figure is the median wall-clock time after a warm-up. PyTorch is needed: it makes the inputs and
computes the checks. The exit status is 1 if a result of ours is wrong or missing.
"""

from __future__ import annotations

import argparse
import functools
import itertools
import json
import sys
from collections.abc import Mapping, Sequence
from contextlib import ExitStack, closing
from dataclasses import replace
from pathlib import Path

from bench import flags
from bench.kernels.contenders import CLASSES, OURS, PEERS
from bench.kernels.isolation import ContenderError, ContenderProcess, Profile
from bench.kernels.measure import Cell, Task, full_batch
from bench.kernels.operations import DTYPES, OPERATIONS, Row
from bench.kernels.report import Report, Result

# A peer that fails on a batch of its own growing gets this many more tries, each this much smaller.
_RETRIES = 3
_RETRY_DIVISOR = 8


def _size(text: str) -> tuple[int, ...]:
    return tuple(map(flags.positive, text.split("x", 1)))


def parse_arguments(arguments: Sequence[str]) -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        prog="bench/run kernels",
        description=__doc__,
        formatter_class=argparse.RawDescriptionHelpFormatter,
        epilog="example: bench/run kernels --op solve,cholesky --dtype float64 --n 4,32",
    )

    add_filter = functools.partial(flags.add_list, parser)
    add_filter("--op", flags.one_of(*OPERATIONS), f"default: {', '.join(OPERATIONS)}")
    add_filter("--dtype", flags.one_of(*DTYPES), f"of {', '.join(DTYPES)}; default: the real ones")
    add_filter("--n", _size, "any orders, or MxN for qr, lstsq and svd; default: 4 to 128, and 512")
    add_filter("--batch", flags.positive, "fixed batch sizes, in place of growing one")
    add_filter(
        "--peer", flags.one_of(*PEERS, "none"), f"default: {', '.join(PEERS)} (eig only); or none"
    )
    parser.add_argument("--json", type=Path, metavar="FILE", help="rewritten after each row")
    parser.add_argument(
        "--timeout",
        type=flags.positive,
        default=60,
        metavar="SECONDS",
        help="for one contender on one row (default: %(default)s)",
    )
    options = parser.parse_args(arguments)
    try:
        options.rows = _select_rows(options.op, options.dtype, options.n)
    except ValueError as error:
        parser.error(str(error))
    return options


def _select_rows(
    ops: list[str] | None, dtypes: list[str] | None, sizes: list[tuple[int, ...]] | None
) -> list[Row]:
    rows = []
    for op, dtype in itertools.product(ops or OPERATIONS, dtypes or DTYPES[:2]):
        operation = OPERATIONS[op]
        for size in sizes or [(n,) for n in operation.orders]:
            m, n = size if len(size) == 2 else (operation.rows_per_column * size[0], size[0])
            if m != n and not operation.rectangular:
                raise ValueError(f"{op} is timed on square matrices, not on {m}x{n}")
            rows.append(Row(op, dtype, m, n))
    return rows


def _measure(process: ContenderProcess, task: Task, retries: int) -> Cell:
    cell = first = process.measure(task)
    for _ in range(retries):
        if cell.outcome != "error" or cell.batch < _RETRY_DIVISOR:
            break
        cell = process.measure(replace(task, batch=cell.batch // _RETRY_DIVISOR))
    if cell is first or cell.outcome == "error":
        return first
    return replace(cell, note=f"{cell.note} after failing at {first.batch:,}: {first.note}".strip())


def _rank(cell: Cell) -> tuple[bool, float]:
    return cell.outcome != "right", cell.nanoseconds if cell.seconds else float("inf")


def run_row(
    contenders: Mapping[str, tuple[ContenderProcess, Profile]], row: Row, batch: int | None
) -> Result:
    """Gives each contender its best call."""
    stack = batch or full_batch(row)
    cells = {}
    for name, (process, profile) in contenders.items():
        retries = 0 if name == OURS or batch else _RETRIES
        tries = [
            _measure(process, Task(row, variant, stack, stack, fixed=bool(batch)), retries)
            for variant in profile.variants.get(row.op, ())
        ]
        if tries:
            cells[name] = min(tries, key=_rank)
    return Result(row, cells)


def main(arguments: Sequence[str]) -> int:
    options = parse_arguments(arguments)
    names = [OURS, *(peer for peer in PEERS if peer in (options.peer or PEERS))]
    if "lapack" in names and all(row.op != "eig" for row in options.rows):
        names.remove("lapack")

    with ExitStack() as stack:
        processes = {
            name: stack.enter_context(closing(ContenderProcess(CLASSES[name], options.timeout)))
            for name in names
        }
        contenders, absent = {}, {}
        for name, process in processes.items():
            try:
                contenders[name] = (process, process.profile())
            except ContenderError as error:
                if name == OURS:
                    print(f"bench/run: cannot time our backend: {error}", file=sys.stderr)
                    return 1
                absent[name] = str(error)

        versions = {name: profile.version for name, (_, profile) in contenders.items()}
        report = Report(processes[OURS].survey(), versions, absent)
        for row, batch in itertools.product(options.rows, options.batch or [None]):
            report.results.append(run_row(contenders, row, batch))
            print(report.results[-1].summary(), file=sys.stderr, flush=True)
            if options.json:
                options.json.write_text(json.dumps(report.to_json(), indent=1) + "\n")

    print(report.to_markdown())
    if failures := sum(result.failed for result in report.results):
        print(f"bench/run: {failures} of our results are wrong or missing", file=sys.stderr)
    return 1 if failures else 0
