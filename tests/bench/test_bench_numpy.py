"""`bench/run numpy`, against a server on the CPU."""

from contextlib import closing

import bench_command
import numpy as np
import pytest

from bench.from_numpy import callers
from bench.from_numpy.command import JOBS, Times, table_row
from bench.from_numpy.problem import Problem
from bench.service.ours import Service
from bench.service.problems import WrongAnswerError

EIG = JOBS["eig"].row


@pytest.fixture(scope="module")
def service():
    with closing(Service("cpu")) as service:
        yield service


def test_both_operations_are_timed_beside_numpy():
    done = bench_command.run("numpy", "--device", "cpu", "--batch", "8")
    assert done.returncode == 0, done.stderr
    rows = bench_command.rows(done.stdout)
    assert [row[:2] for row in rows] == [["`svd`", "(8,64,64)"], ["`eig`", "(8,16,16)"]]
    assert all(float(row[column].replace(",", "")) > 0 for row in rows for column in (2, 5))


def test_an_answer_from_another_device_is_refused(service, monkeypatch):
    monkeypatch.setattr(service, "device", "cuda:0")
    with pytest.raises(WrongAnswerError, match="served by cpu in 1 attempts, not by cuda:0"):
        callers.time_service(service, EIG, 2)


def test_a_restart_is_refused(service, monkeypatch):
    monkeypatch.setattr(service.server, "metric", {"linalgd_worker_restarts_total": 1}.get)
    with pytest.raises(WrongAnswerError, match="restarted"):
        callers.time_service(service, EIG, 2)


@pytest.mark.filterwarnings("ignore::RuntimeWarning")
def test_a_damaged_short_or_reused_answer_is_refused():
    problem = Problem(EIG, 600)
    answer = np.linalg.eig(problem.a)
    damaged = [output.copy() for output in answer]
    damaged[0][-1, 0] += 1e-9
    problem.check(answer)
    with pytest.raises(WrongAnswerError, match="matrix 87, counting from 512"):
        problem.check(damaged)
    with pytest.raises(WrongAnswerError, match="another size"):
        problem.check([output[:512] for output in damaged])
    with pytest.raises(WrongAnswerError, match="ratio inf"):
        problem.check(answer)


def test_a_multiple_short_of_its_aim_is_marked():
    row = table_row(JOBS["svd"], Times(ours=0.2, torch=3.0, numpy=0.3))
    assert row == ["`svd`", "(4096,64,64)", "200", "3,000", "**15.0**, aim 20", "300", "1.50"]
