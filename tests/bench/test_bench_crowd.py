"""`bench/run crowd`, against servers on the CPU."""

import contextlib

import bench_command
import numpy as np
import pytest

from bench.crowd import command, problems
from bench.crowd.callers import Callers, Progress
from bench.crowd.latency import Latencies
from bench.crowd.shares import Shares, rate
from bench.service.problems import WrongAnswerError
from bench.service.processes import ChildError
from support.server import wait_until

SMALL = ("crowd", "--device", "cpu", "--seconds", "1", "--shrink", "64")
RIGHT = {
    "inv": (problems.Inv, np.linalg.inv, 0),
    "eigvals": (problems.Eigvals, np.linalg.eigvals, 0),
    "the values of eig": (problems.Eig, np.linalg.eig, 0),
    "the vectors of eig": (problems.Eig, np.linalg.eig, 1),
    "svdvals": (problems.Svdvals, lambda a: np.linalg.svd(a, compute_uv=False), 0),
}


def test_every_row_is_measured():
    done = bench_command.run(*SMALL)
    assert done.returncode == 0, done.stderr
    rows = bench_command.rows(done.stdout)
    lines = {"eigvals": 3, "eig": 3, "peer": 3, "4:16": 2, "16:4": 2}
    assert [row[0] for row in rows] == [name for name in lines for _ in range(lines[name])]
    # A slow machine may end no call of a tenant in so short a time.
    timed = [row for row in rows if not row[1].startswith("calls a second")]
    assert all(float(row[2].replace(",", "")) > 0 for row in timed)


def test_rows_can_be_chosen():
    done = bench_command.run(*SMALL, "--only", "peer")
    assert {row[0] for row in bench_command.rows(done.stdout)} == {"peer"}, done.stderr


@pytest.mark.parametrize("name", RIGHT)
def test_one_slightly_wrong_entry_is_caught(name):
    kind, compute, output = RIGHT[name]
    problem = kind((3, 40, 40))
    problem.check(compute(problem.a))
    answer = compute(problem.a)
    (answer[output] if isinstance(answer, tuple) else answer).flat[-2] += 1e-8
    with pytest.raises(WrongAnswerError, match=f"{problem.op} is wrong"):
        problem.check(answer)


def test_vectors_of_zeros_are_caught():
    problem = problems.Eig((3, 40, 40))
    values, vectors = np.linalg.eig(problem.a)
    with pytest.raises(WrongAnswerError, match="length"):
        problem.check((values, 0 * vectors))


def test_an_answer_from_another_device_fails_the_crowd(shared_server):
    with contextlib.closing(Callers(problems.Eigvals, (8, 8))) as crowd:
        crowd.wait_until_prepared()
        crowd.start(shared_server.address, None, "cuda:99", threads=1)
        with pytest.raises(ChildError, match="not by cuda:99"):
            wait_until(crowd.answers, "an answer")


@pytest.mark.parametrize(("slowest", "verdict"), [(0.049, "met"), (0.051, "**missed**")])
def test_the_99th_percentile_decides(slowest, verdict):
    timed = Latencies("", alone=[0.01] * 100, beside=[0.02] * 97 + [slowest] * 3, crowd_answers=1)
    median, slow, _ = command.latency_lines(timed)
    assert median[1:] == ["20.0", "10.0", "2.00", ""]
    assert slow[-1] == f"at most 5: {verdict}"


def test_each_thread_is_timed_between_its_own_answers():
    before = [Progress(2, 10.0), Progress(5, 11.5), Progress(1, 9.0)]
    after = [Progress(10, 14.0), Progress(6, 13.5), Progress(1, 9.0)]
    assert rate(before, after) == 8 / 4 + 1 / 2


@pytest.mark.parametrize(
    ("rates", "is_met"),
    [([25, 10], True), ([35, 10], True), ([23, 10], False), ([37, 10], False), ([9, 0], False)],
)
def test_a_share_may_miss_either_way(rates, is_met):
    calls, seconds = command.share_lines(Shares("", rates, device_seconds=[3.0, 1.0]))
    assert calls[-1].endswith("met") == is_met
    assert seconds[1:] == ["3.00", "1.00", "3.00", "3 within 20%: met"]
