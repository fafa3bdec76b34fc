"""`bench/run workloads`, against a server on the CPU."""

import bench_command
import numpy as np

from bench.workloads.command import LOCAL, NUMPY, TCP, report
from bench.workloads.steps import Steps


def test_programs_with_and_without_state_are_timed_and_match_the_threads_of_numpy():
    programs = ["tracking", "bands-48", "receiver"]
    done = bench_command.run(
        "workloads", "--device", "cpu", "--scale", "0.02", "--program", ",".join(programs)
    )
    assert done.returncode == 0, done.stderr
    rows = bench_command.rows(done.stdout)
    assert [row[0] for row in rows] == programs
    assert all(float(row[column]) > 0 for row in rows for column in (1, 2, 6))


def test_a_wrong_step_shows_wherever_it_is():
    right, wrong, spoilt = ((np.array([1, last]),) for last in (2.0, 2.2, np.nan))
    reference = Steps([], [right])
    assert Steps([], [right] * 3).difference(reference) == 0
    assert Steps([], [right, right, wrong]).difference(reference) > 0.09
    assert np.isnan(Steps([], [right, spoilt, right]).difference(reference))


def test_the_means_take_the_fastest_peer_that_was_right():
    text = report(
        {
            "first": {LOCAL: 1, TCP: 4, "torch": 8, "jax": 4, NUMPY: 180},
            "second": {LOCAL: 2, TCP: 4, "torch": 1, NUMPY: 20},
        }
    )
    assert [row[-1] for row in bench_command.rows(text)] == ["8.00", "**0.500**"]
    assert [row[3] for row in bench_command.rows(text, 1)] == ["**1.41**", "**0.707**", "15.0"]
