"""`bench/run mixed`, against a server on the CPU."""

import bench_command
import numpy as np
import pytest

from bench import mixed
from bench.service.problems import WrongAnswerError


def test_it_is_timed_beside_numpy():
    done = bench_command.run("mixed", "--device", "cpu", "--count", "6")
    assert done.returncode == 0, done.stderr
    ((op, *figures),) = bench_command.rows(done.stdout)
    assert op == "eigh"
    assert all(float(figure.replace(",", "")) > 0 for figure in figures)


def test_a_damaged_answer_is_refused():
    matrices = mixed.draw(3)
    answers = [np.linalg.eigh(a) for a in matrices]
    mixed.check(matrices, answers)
    answers[2].eigenvectors[0, 0] += 0.01
    with pytest.raises(WrongAnswerError, match=f"order {len(matrices[2])} has"):
        mixed.check(matrices, answers)
