"""The kernel benchmark's method, its isolation of contenders and its report, without a GPU."""

import json
from contextlib import closing
from dataclasses import replace

import numpy as np
import pytest
from host_contenders import Solver

from bench.kernels import command
from bench.kernels.isolation import ContenderError, ContenderProcess, Profile
from bench.kernels.machine import Machine
from bench.kernels.measure import Cell, Measurement, Task, full_batch
from bench.kernels.operations import Row
from bench.kernels.report import Report, Result

ROW = Row("solve", "float64", 4, 4)
TASK = Task(ROW, "right", stack=4096, batch=4096, fixed=False)
MACHINE = Machine("Some GPU", "580.1", "13.0", cores=16, bytes_per_second=2e12)


class Clocked(Solver):
    """Takes a set time for each matrix, on a clock of its own."""

    def __init__(self, seconds_per_matrix, wrong_call=None):
        super().__init__()
        self.now = 0.0
        self.seen = []
        self._cost = seconds_per_matrix
        self._wrong_call = wrong_call

    def solve(self, variant, a, b):
        self.seen.append(a)
        self.now += len(a) * self._cost
        return super().solve("wrong" if len(self.seen) == self._wrong_call else variant, a, b)

    def measure(self, task):
        return Measurement(self, task, lambda: self.now).run()


@pytest.fixture
def process():
    with closing(ContenderProcess("host_contenders:Solver", task_seconds=3)) as process:
        yield process


def test_a_full_batch_holds_128_mib():
    assert full_batch(ROW) == 1 << 20
    assert full_batch(Row("lstsq", "float32", 1024, 512)) == 64
    assert full_batch(Row("solve", "complex128", 4096, 4096)) == 1


@pytest.mark.parametrize(("cost", "batch"), [(1e-9, 4096), (1e-4, 512), (1e-2, 64)])
def test_the_batch_grows_until_it_is_full_or_a_call_is_long(cost, batch):
    cell = Clocked(cost).measure(TASK)
    assert (cell.outcome, cell.batch) == ("right", batch)
    assert cell.nanoseconds == pytest.approx(cost * 1e9)
    assert len(cell.seconds) >= 3
    assert cell.bytes_per_matrix == (16 + 4 + 4) * 8


def test_a_fixed_batch_is_kept_however_long_it_takes():
    assert Clocked(1.0).measure(replace(TASK, batch=300, fixed=True)).batch == 300


def test_contenders_with_different_batches_get_the_same_matrices():
    slow, fast = Clocked(1e-2), Clocked(1e-9)
    slow.measure(TASK)
    fast.measure(TASK)
    np.testing.assert_array_equal(slow.seen[-1], fast.seen[-1][:64])


@pytest.mark.parametrize("wrong_call", [2, 3, 4])
def test_one_wrong_answer_among_the_timed_calls_is_found(wrong_call):
    cell = Clocked(1.0, wrong_call).measure(replace(TASK, batch=8, fixed=True))
    assert len(cell.seconds) == 3
    assert cell.outcome == "wrong"
    assert "b - Ax" in cell.note


def test_answers_are_judged_against_inputs_that_the_contender_cannot_change():
    class Overwriting(Solver):
        def solve(self, variant, a, b):
            a[:] = np.eye(4)
            return b

    assert Measurement(Overwriting(), TASK).run().outcome == "wrong"


@pytest.mark.parametrize(
    ("variant", "outcome", "note", "replaced"),
    [
        ("unsupported", "unsupported", "", False),
        ("raises", "error", "MemoryError: no room", False),
        ("loses its context", "error", "RuntimeError: an illegal memory access", True),
        ("dies", "error", "its process ended with status 3", True),
        ("hangs", "error", "no answer within 3 s", True),
    ],
)
def test_a_failure_is_reported_and_the_next_task_runs(process, variant, outcome, note, replaced):
    pid = process.profile().version
    cell = process.measure(replace(TASK, variant=variant))
    assert (cell.outcome, cell.note) == (outcome, note)
    assert process.measure(TASK).outcome == "right"
    assert (process.profile().version != pid) == replaced


def test_a_contender_that_cannot_start_says_why():
    process = ContenderProcess("no_such_library:Peer", task_seconds=3)
    with closing(process), pytest.raises(ContenderError, match="No module named 'no_such_library'"):
        process.profile()


def test_the_fastest_right_variant_counts(process):
    profile = Profile("", {"solve": ["wrong", "raises", "right"]})
    cell = command.run_row({"torch": (process, profile)}, ROW, batch=256).cells["torch"]
    assert (cell.variant, cell.outcome) == ("right", "right")


def test_only_a_peer_gets_a_smaller_batch_after_failing(process, monkeypatch):
    monkeypatch.setattr(command, "full_batch", lambda row: 4096)
    contender = (process, Profile("", {"solve": ["small batches only"]}))
    result = command.run_row({"linalgd": contender, "torch": contender}, ROW, batch=None)
    assert result.failed
    assert (result.cells["torch"].outcome, result.cells["torch"].batch) == ("right", 8)
    assert result.cells["torch"].note == "after failing at 64: MemoryError: no room"


def test_the_report_compares_us_with_the_fastest_right_peer():
    def cell(outcome, nanoseconds, note=""):
        return Cell(outcome, "", 1000, [nanoseconds * 1e-6], bytes_per_matrix=192, note=note)

    cells = {
        "linalgd": cell("right", 0.5),
        "torch": cell("right", 1234.0),
        "cupy": cell("wrong", 1.0, "ratio 99"),
        "jax": cell("right", 6.0),
        "lapack": Cell("error", batch=64, note="no room"),
    }
    report = Report(MACHINE, dict.fromkeys(cells, "1.0"), {}, [Result(ROW, cells)])
    text = report.to_markdown()
    assert " ".join(text.splitlines()[-1].split()) == (
        "| solve | float64 | 4x4 | 1,000 | 0.500 | 1,230 | 1.00 wrong | 6.00 | error | 12.0 "
        "| 0.0960 |"
    )
    assert "- cupy, solve float64 4x4, batch 1,000: ratio 99" in text
    assert "Some GPU, driver 580.1, CUDA 13.0" in text
    (row,) = json.loads(json.dumps(report.to_json(), allow_nan=False))["rows"]
    assert (row["fastest_peer"], row["multiple"]) == ("jax", pytest.approx(12))


@pytest.mark.parametrize(("ours", "peer", "status"), [("right", "wrong", 0), ("wrong", "right", 1)])
def test_only_a_wrong_result_of_ours_fails_the_run(
    ours, peer, status, monkeypatch, tmp_path, capsys
):
    class Chosen(ContenderProcess):
        def __init__(self, variant, task_seconds):
            super().__init__("host_contenders:Solver", task_seconds)
            self._variant = variant

        def profile(self):
            return replace(super().profile(), variants={"solve": [self._variant]})

        def survey(self):
            return MACHINE

    monkeypatch.setattr(command, "ContenderProcess", Chosen)
    monkeypatch.setattr(command, "CLASSES", {"linalgd": ours, "jax": peer})
    flags = f"--op solve --dtype complex64 --n 3,4 --batch 16 --peer jax --json {tmp_path}/out"
    assert command.main(flags.split()) == status
    assert capsys.readouterr().out.count(" wrong |") == 2
    assert [row["n"] for row in json.loads((tmp_path / "out").read_text())["rows"]] == [3, 4]


def test_filters_select_rows():
    assert len(command.parse_arguments([]).rows) == 2 * (9 * 7 + 6)
    flags = ["--op", "qr", "--op", "lstsq", "--dtype", "complex64", "--n", "5,256x32"]
    shapes = [(row.op, row.m, row.n) for row in command.parse_arguments(flags).rows]
    assert shapes == [("qr", 5, 5), ("qr", 256, 32), ("lstsq", 10, 5), ("lstsq", 256, 32)]


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ("--op slove", "'slove' is not one of solve"),
        ("--n 0", "'0' is not a positive whole number"),
        ("--op inv --n 3x2", "inv is timed on square matrices"),
    ],
)
def test_a_bad_filter_is_refused(flags, message, capsys):
    with pytest.raises(SystemExit, match="2"):
        command.parse_arguments(flags.split())
    assert message in capsys.readouterr().err
