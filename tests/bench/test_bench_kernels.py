"""The kernel benchmark's method and its isolation of contenders, without a GPU."""

from contextlib import closing
from dataclasses import replace

import numpy as np
import pytest
from host_contenders import Solver

from bench.kernels import contest, measure
from bench.kernels.cases import Case
from bench.kernels.child import Profile
from bench.kernels.contenders import on_all_cores
from bench.kernels.contest import Contest
from bench.kernels.isolation import ContenderError, ContenderProcess
from bench.kernels.measure import Measurement, Task, full_batch
from bench.kernels.operations import Row
from bench.kernels.stacks import Stacks

ROW = Row("solve", "float64", 4, 4)
TASK = Task(ROW, "right", stack=4096, batch=4096, fixed=False)


def fixed(batch):
    return replace(TASK, batch=batch, fixed=True)


class Clocked(Solver):
    """Takes a set time for each matrix, on a clock of its own."""

    def __init__(self, seconds_per_matrix, wrong_call=None, stalls=None):
        super().__init__()
        self.now = 0.0
        self.seen = []
        self._cost = seconds_per_matrix
        self._wrong_call = wrong_call
        self._stalls = stalls or {}

    def solve(self, variant, a, b):
        self.seen.append(a)
        self.now += len(a) * self._cost + self._stalls.get(len(self.seen), 0)
        return super().solve("wrong" if len(self.seen) == self._wrong_call else variant, a, b)

    def measure(self, task):
        return Measurement(self, Stacks(self.arrays), task, lambda: self.now).run()

    @property
    def batches(self):
        return [len(a) for a in self.seen]


@pytest.fixture
def process():
    with closing(ContenderProcess("host_contenders:Solver", task_seconds=3)) as process:
        yield process


def test_a_full_batch_holds_256_mib():
    assert full_batch(ROW) == 1 << 21
    assert full_batch(Row("lstsq", "float32", 1024, 512)) == 128
    assert full_batch(Row("solve", "complex128", 4096, 4096)) == 1


@pytest.mark.parametrize(("cost", "batch"), [(1e-9, 4096), (1e-4, 1024), (1e-2, 64)])
def test_the_batch_grows_until_it_is_full_or_a_call_is_long(cost, batch):
    cell = Clocked(cost).measure(TASK)
    assert (cell.outcome, cell.batch) == ("right", batch)
    assert cell.nanoseconds == pytest.approx(cost * 1e9)
    assert cell.bytes_per_matrix == (16 + 4 + 4) * 8


def test_a_fixed_batch_is_kept_however_long_it_takes():
    assert Clocked(1.0).measure(fixed(300)).batch == 300


def test_contenders_with_different_batches_get_the_same_matrices():
    slow, fast = Clocked(1e-2), Clocked(1e-9)
    slow.measure(TASK)
    fast.measure(TASK)
    np.testing.assert_array_equal(slow.seen[-1], fast.seen[-1][:64])


@pytest.mark.parametrize("wrong_call", [2, 3, 4])
def test_one_wrong_answer_among_the_timed_calls_is_found(wrong_call):
    cell = Clocked(0.005, wrong_call).measure(fixed(4))
    assert len(cell.seconds) == 3
    assert cell.outcome == "wrong"
    assert "b - Ax" in cell.note


def test_answers_are_judged_against_inputs_that_the_contender_cannot_change():
    class Overwriting(Solver):
        def solve(self, variant, a, b):
            a[:] = np.eye(4)
            return b

    assert Measurement(Overwriting(), Stacks(Solver().arrays), TASK).run().outcome == "wrong"


@pytest.mark.parametrize(("seconds", "timed"), [(1e-4, 15), (0.02, 3), (0.15, 2), (0.4, 1), (5, 1)])
def test_long_calls_are_repeated_less_and_all_follow_a_warm_up(seconds, timed):
    contender = Clocked(seconds)
    assert len(contender.measure(fixed(1)).seconds) == timed
    assert contender.batches == [1] * (1 + timed)


def test_a_stall_in_the_first_timed_call_is_outvoted():
    assert Clocked(0.05, stalls={2: 0.1}).measure(fixed(1)).nanoseconds == pytest.approx(0.05e9)


def test_a_long_call_that_cannot_win_is_timed_once():
    assert len(Clocked(1e-3).measure(replace(TASK, rival_nanoseconds=1e5)).seconds) == 1
    assert len(Clocked(1e-3).measure(replace(TASK, rival_nanoseconds=5e5)).seconds) == 2


@pytest.mark.parametrize(("wrong_call", "outcome"), [(None, "right"), (3, "wrong")])
def test_a_call_of_seconds_is_warmed_up_by_a_small_batch_and_still_checked(wrong_call, outcome):
    contender = Clocked(0.01, wrong_call)
    assert contender.measure(fixed(256)).outcome == outcome
    assert contender.batches == [4, 4, 256]


def test_a_large_matrix_is_warmed_up_by_a_smaller_one(monkeypatch):
    monkeypatch.setattr(measure, "LARGE_ORDER", 16)
    contender = Clocked(2.0)
    contender.measure(replace(fixed(1), row=Row("solve", "float64", 16, 16), stack=1))
    assert [a.shape for a in contender.seen] == [(1, 2, 2), (1, 2, 2), (1, 16, 16)]


def test_a_first_call_that_loads_a_library_is_never_timed():
    assert Clocked(1e-6, stalls={3: 2.0}).measure(fixed(256)).nanoseconds == pytest.approx(1e3)


def test_quick_makes_one_call_at_the_final_batch():
    contender = Clocked(1e-4)
    assert contender.measure(replace(TASK, quick=True)).outcome == "right"
    assert contender.batches == [64, 64, 1024]


def test_an_operation_that_never_loops_starts_at_the_full_batch():
    contender = Clocked(1e-9)
    contender.never_looping = frozenset({"solve"})
    contender.measure(TASK)
    assert set(contender.batches) == {4096}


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
    assert process.measure(TASK).outcome == "right"
    cell = process.measure(replace(TASK, variant=variant))
    assert (cell.outcome, cell.note) == (outcome, note)
    assert process.measure(TASK).outcome == "right"
    assert (process.profile().version != pid) == replaced


def test_a_contender_that_cannot_start_says_why():
    process = ContenderProcess("no_such_library:Peer", task_seconds=3)
    with closing(process), pytest.raises(ContenderError, match="No module named 'no_such_library'"):
        process.profile()


def entered(process, *variants, names=("torch",)):
    contender = (process, Profile("", {"solve": variants}))
    return Contest(dict.fromkeys(names, contender), crashes=4)


def test_the_fastest_right_variant_counts(process):
    cell = entered(process, "wrong", "raises", "right").run(Case(ROW, 256)).cells["torch"]
    assert (cell.variant, cell.outcome) == ("right", "right")


def test_only_a_peer_gets_a_smaller_batch_after_failing(process, monkeypatch):
    monkeypatch.setattr(contest, "full_batch", lambda row: 4096)
    result = entered(process, "small batches only", names=["linalgd", "torch"]).run(Case(ROW))
    assert result.failed
    assert (result.cells["torch"].outcome, result.cells["torch"].batch) == ("right", 8)
    assert result.cells["torch"].note == "after failing at 64: MemoryError: no room"


@pytest.mark.parametrize("case", [Case(ROW), Case(ROW, 256)])
def test_a_peer_hears_of_every_call_before_anything_is_timed(case, monkeypatch):
    monkeypatch.setattr(contest, "full_batch", lambda row: 4096)
    with closing(ContenderProcess("host_contenders:Compiling", task_seconds=3)) as process:
        race = entered(process, "right")
        assert "not compiled" in race.run(case).cells["torch"].note
        race.prepare([case])
        assert race.run(case).cells["torch"].outcome == "right"


def test_a_peer_that_dies_compiling_ahead_is_still_timed(capsys):
    with closing(ContenderProcess("host_contenders:BrokenCompiler", task_seconds=3)) as process:
        race = entered(process, "right")
        for _ in range(2):
            race.prepare([Case(ROW, 8)])
            assert race.run(Case(ROW, 8)).cells["torch"].outcome == "right"
    assert capsys.readouterr().err.count("torch will compile as it goes") == 1


def test_one_failed_compilation_does_not_stop_the_others():
    done = []
    on_all_cores([lambda: 1 / 0, lambda: done.append("second")])
    assert done == ["second"]
