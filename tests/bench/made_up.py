"""Results that no machine has measured."""

from bench.kernels.machine import Machine
from bench.kernels.measure import Cell
from bench.kernels.result_file import Writer
from bench.kernels.results import Result, Run

MACHINE = Machine(
    "Some GPU",
    "580.1",
    "13.0",
    cores=16,
    bytes_per_second=2e12,
    flops_per_second={"float32": 4e13, "float64": 2e13},
)


def cell(nanoseconds, outcome="right", note="", size=192):
    seconds = [nanoseconds * 1e-6]
    return Cell(outcome, "", 1000, seconds, bytes_per_matrix=size, worst_ratio=1.5, note=note)


def result(case, multiple, nanoseconds=100.0):
    size = 2 * case.row.matrix_bytes
    peer = {name: cell(nanoseconds * multiple, size=size) for name in case.peers[:1] if multiple}
    return Result(case, {"linalgd": cell(nanoseconds, size=size), **peer})


def run(results, machine=MACHINE, quick=False):
    return Run(machine, {"linalgd": "1.0", "torch": "2.0"}, {}, list(results), quick)


def save(path, results, **settings):
    Writer(path, run(results, **settings)).write()
    return str(path)
