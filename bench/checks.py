"""What checking answers costs on a GPU, with the data on the device.

Each cell is timed with --verify off, standard and all. Its batch doubles until the first operand
holds 256 MiB or a call takes 0.1 s. Times are means, since a median would hide the sample that
`standard` takes, and are of 300 calls where those take under a millisecond each.
"""

from __future__ import annotations

import statistics
import sys
import time
from collections.abc import Sequence
from dataclasses import dataclass

from bench import flags, markdown
from bench.kernels.arrays import Tensors
from bench.kernels.contenders.ours import Ours, PlannedCall
from bench.kernels.machine import survey
from bench.kernels.measure import LONG_SECONDS, full_batch
from bench.kernels.operations import DTYPES, OPERATIONS, ORDERS, Row, judge, name_outputs, of_order
from bench.kernels.stacks import Stacks

_OPERATIONS = [name for name, operation in OPERATIONS.items() if operation.orders]
_LARGEST_EIG = 256
_MOST_CALLS = 300
_TIMED_SECONDS = 0.3

# The aims. `all` may add the fixed time, and the larger of the share and the reads.
STANDARD_MEAN = 1.02
STANDARD_WORST = 1.08
ALL_SECONDS = 20e-6
ALL_SHARE = 0.25
ALL_READS = 3


@dataclass(frozen=True)
class Cell:
    """Times are the seconds of a call."""

    row: Row
    off: float
    standard: float
    all: float
    read: float  # Of the operands and outputs once, at the speed of a copy.

    @property
    def standard_ratio(self) -> float:
        return self.standard / self.off

    @property
    def used(self) -> float:
        """The share of its allowance that `all` takes."""
        allowed = ALL_SECONDS + max(ALL_SHARE * self.off, ALL_READS * self.read)
        return (self.all - self.off) / allowed


def _seconds(call: PlannedCall, calls: int = 1) -> float:
    start = time.perf_counter()
    for _ in range(calls):
        call.run()
    return (time.perf_counter() - start) / calls


def _grow(ours: Ours, stacks: Stacks, row: Row) -> tuple[PlannedCall, Tensors]:
    """Returns the call at its final batch, and its inputs."""
    most = full_batch(row)
    whole = stacks.first(row, most, most)
    batch = max(most >> 6, 1)
    while True:
        inputs = {name: tensor[:batch] for name, tensor in whole.items()}
        call = ours.bind(row.op, row.op, inputs)
        call.check_as("all")
        ours.arrays.synchronize()
        call.run()  # The first loads kernels and fills the memory pool.
        seconds = _seconds(call)
        if batch == most or seconds >= LONG_SECONDS:
            return call, inputs
        # A size that would still be far from long is not worth a try.
        batch = min(batch * (8 if 8 * seconds < LONG_SECONDS else 2), most)


def measure(ours: Ours, stacks: Stacks, row: Row, bytes_per_second: float) -> Cell:
    call, inputs = _grow(ours, stacks, row)
    call.check_as("off")
    calls = max(min(int(_TIMED_SECONDS / _seconds(call)), _MOST_CALLS), 2)
    # Half of the calls without checks come first and half last, so that a drift cancels.
    off = _seconds(call, calls // 2)
    call.check_as("standard")
    standard = _seconds(call, calls)
    call.check_as("all")
    with_all = _seconds(call, max(calls // 8, 2))
    if call.checked_calls != max(calls // 8, 2):
        raise RuntimeError(f"{row} was not checked")
    call.check_as("off")
    off = (off + _seconds(call, calls // 2)) / 2

    outputs = name_outputs(row.op, call.collect(None))
    verdict = judge(ours.arrays, row, inputs, outputs)
    if not verdict.right:
        raise RuntimeError(f"{row} is wrong: ratio {verdict.ratio:.3g} ({verdict.where})")
    moved = sum(tensor.nbytes for tensor in (inputs | outputs).values())
    return Cell(row, off, standard, with_all, moved / bytes_per_second)


def _name(cell: Cell) -> str:
    return f"{cell.row.op} {cell.row.dtype} {cell.row.n}"


def to_markdown(cells: Sequence[Cell]) -> str:
    orders = sorted({cell.row.n for cell in cells})
    lines: dict[tuple[str, str], dict[int, str]] = {}
    for cell in cells:
        line = lines.setdefault((cell.row.op, cell.row.dtype), {})
        line[cell.row.n] = (
            f"{cell.standard_ratio - 1:.1%} {cell.all / cell.off - 1:.0%} {cell.used:.2f}"
        )
    rows = [[*key, *(line.get(n, "") for n in orders)] for key, line in lines.items()]
    worst = max(cells, key=lambda cell: cell.standard_ratio)
    fullest = max(cells, key=lambda cell: cell.used)
    mean = statistics.geometric_mean(cell.standard_ratio for cell in cells)
    mean_of_all = statistics.geometric_mean(cell.all / cell.off for cell in cells)
    return "\n".join(
        [
            "What `standard` adds, what `all` adds, and the share of its allowance that it takes:",
            "",
            markdown.table(["operation", "type", *map(str, orders)], rows, labels=2),
            "",
            f"standard: {mean - 1:.2%} as a geometric mean of {len(cells)} cells "
            f"(aim {STANDARD_MEAN - 1:.0%}), and {worst.standard_ratio - 1:.1%} at worst, "
            f"in {_name(worst)} (aim {STANDARD_WORST - 1:.0%})",
            f"all: {mean_of_all - 1:.0%} as a geometric mean; "
            f"{sum(cell.used > 1 for cell in cells)} cells exceed their allowance, "
            f"and {_name(fullest)} takes {fullest.used:.2f} of it",
        ]
    )


def main(arguments: list[str]) -> int:
    parser = flags.parser_of("checks", __doc__)
    flags.add_list(parser, "--ops", flags.one_of(*_OPERATIONS), "(default: all)")
    flags.add_list(parser, "--dtypes", flags.one_of(*DTYPES), "(default: float32,float64)")
    flags.add_list(parser, "--orders", flags.positive, "(default: 4 to 1024, doubling)")
    chosen = parser.parse_args(arguments)
    rows = [
        of_order(op, dtype, n)
        for dtype in chosen.dtypes or DTYPES[:2]
        for n in chosen.orders or ORDERS
        for op in chosen.ops or _OPERATIONS
        if op != "eig" or n <= _LARGEST_EIG
    ]
    if not rows:
        parser.error(f"eig is timed up to order {_LARGEST_EIG}")
    try:
        ours = Ours()
        stacks = Stacks(ours.arrays)
        bytes_per_second = survey(ours.arrays).bytes_per_second
        cells = []
        for row in rows:
            cells.append(cell := measure(ours, stacks, row, bytes_per_second))
            print(_name(cell), cell.off, cell.standard, cell.all, cell.read, file=sys.stderr)
    except (ImportError, RuntimeError) as error:
        print(f"bench/run checks: {error}", file=sys.stderr)
        return 1
    print(to_markdown(cells))
    return 0
