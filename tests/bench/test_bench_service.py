"""The service benchmark, at a small size on the CPU, where NumPy stands in for PyTorch."""

import contextlib
import json
import mmap
import os
import signal
import time

import numpy as np
import pytest
from bench_command import rows, run

from bench.service import command, growth, problems
from bench.service.ours import Service
from bench.service.problems import WrongAnswerError
from bench.service.processes import ChildError, Interpreter
from bench.service.report import Comparison, Report, Result, Target
from bench.service.timing import Work
from support.environment import bin_dir

SMALL = ("--device", "cpu", "--batch", "128", "--seconds", "0.05")


def test_every_row_is_measured_beside_its_baseline(tmp_path):
    result = run("service", *SMALL, "--json", tmp_path / "figures.json")
    assert result.returncode == 0, result.stderr
    figures, stages = rows(result.stdout), rows(result.stdout, 1)
    assert [row[0] for row in figures] == [
        *("cpp", "python", "local", "empty", "rate", "rate", "latency", "latency"),
        *("socket", "socket", "mixed"),
        *("growth", "growth", "pipeline", "cpu", "cpu", "cpu"),
    ]
    assert {row[0] for row in stages} == set(command.ROWS) - {"pipeline"}

    results = json.loads((tmp_path / "figures.json").read_text())["results"]
    comparisons = [c for entry in results for c in entry["comparisons"]]
    assert [row[-1] for row in figures] == ["yes" if c["met"] else "NO" for c in comparisons]
    timed = [c for c in comparisons if c["unit"] != "bytes"]
    assert all(c["ours"] > 0 and c["baseline"] > 0 and c["stages"]["compute"] > 0 for c in timed)
    for bulk in comparisons[:2]:
        (other_way,) = bulk["also"].values()
        assert bulk["baseline"] >= other_way


def test_a_row_whose_program_fails_does_not_lose_the_next(tmp_path):
    for name in ("linalgd", "linalgd-cpu-worker"):
        (tmp_path / name).symlink_to(bin_dir() / name)
    (tmp_path / "linalgctl").write_text(
        '#!/bin/sh\n[ "$3" != bench ] || { echo a wrong answer >&2; exit 1; }\n'
        f'exec "{bin_dir()}/linalgctl" "$@"\n'
    )
    (tmp_path / "linalgctl").chmod(0o755)
    result = run("service", *SMALL, "--row", "cpp,growth", programs=tmp_path)
    assert result.returncode == 1
    outcomes = [(row[0], row[-1] == "FAILED") for row in rows(result.stdout)]
    assert outcomes == [("cpp", True), ("growth", False), ("growth", False)]
    assert "linalgctl exited with 1: a wrong answer" in result.stdout


def test_a_row_that_loses_its_server_does_not_lose_the_next(monkeypatch, capsys):
    def fatal(bed):
        os.kill(bed.service().server.pid, signal.SIGKILL)
        raise OSError("the server is gone")

    monkeypatch.setitem(command.ROWS, "cpp", fatal)
    assert command.main([*SMALL, "--row", "cpp,cpu"]) == 1
    failed = [row[-1] == "FAILED" for row in rows(capsys.readouterr().out)]
    assert failed == [True, False, False, False]


def test_an_answer_from_another_device_is_not_timed():
    with contextlib.closing(Service("cpu")) as service:
        service.device = "cuda:0"
        with pytest.raises(WrongAnswerError, match="served by cpu"):
            service.time_python(problems.single(), 0.01)
        with pytest.raises(WrongAnswerError, match="served by cpu"):
            service.time_cpp((8, 8), 0.01)


@pytest.mark.parametrize("op", ["solve", "eigh", "svd"])
def test_one_slightly_wrong_matrix_is_found_after_a_right_answer(op):
    problem = problems.for_operation(op, 300)
    problem.check(getattr(np.linalg, op)(*problem.operands))
    answer = getattr(np.linalg, op)(*problem.operands)
    (answer if op == "solve" else answer[0])[299, 0] *= 1 + 1e-8
    with pytest.raises(WrongAnswerError, match="matrix 299"):
        problem.check(answer)


def test_neither_a_stale_buffer_nor_a_short_answer_passes():
    problem = problems.bulk(4)
    x = np.linalg.solve(*problem.operands)
    with pytest.raises(WrongAnswerError, match="shapes"):
        problem.check(x[:3])
    problem.check(x)
    with pytest.raises(WrongAnswerError, match="matrix 0"):
        problem.check(x)


@pytest.mark.parametrize("op", ["solve", "eigh", "svd"])
def test_bytes_are_operands_plus_outputs(op):
    problem = problems.for_operation(op, 3)
    answer = getattr(np.linalg, op)(*problem.operands)
    arrays = [*problem.operands, *([answer] if op == "solve" else answer)]
    assert problem.bytes == sum(array.nbytes for array in arrays)


def test_the_median_leaves_out_the_warm_up_and_the_checks(monkeypatch):
    now, durations, checked = [0], iter([50, 1, 9, 2]), []

    def call():
        now[0] += (duration := next(durations))
        return duration

    def check(answer):
        now[0] += 100
        checked.append(answer)

    monkeypatch.setattr(time, "perf_counter", lambda: now[0])
    assert Work(call, check).median(1) == 2
    assert checked == [50, 1, 9, 2]


def test_memory_that_a_call_takes_is_seen():
    size = 64 << 20
    with mmap.mmap(-1, size) as memory:
        grown = growth.peak_growth([os.getpid()], lambda: np.frombuffer(memory).fill(1))
    assert size // 2 < grown < 2 * size


def test_a_baseline_process_reports_its_error_and_its_death():
    with contextlib.closing(Interpreter()) as process:
        process.send(int, "x")
        with pytest.raises(ChildError, match="ValueError"):
            process.receive()
        process.send(os._exit, 1)
        with pytest.raises(ChildError, match="has ended"):
            process.receive()


def test_the_table_judges_rates_upwards_and_times_downwards():
    faster, sooner = Target("at least", 2.5), Target("at most", 0.5)
    comparisons = [
        Comparison("a", "bytes/s", 5e9, "b", 2e9, faster, {"queue": 25e-6, "reply": 1.5e-3}),
        Comparison("b", "calls/s", 2400, "b", 1000, faster, {}),
        Comparison("c", "s", 4e-4, "b", 2e-3, sooner, {}),
        Comparison("d", "s", 0.012, "b", 0.02, sooner, {}),
    ]
    markdown = Report({"batch": 1}, {}, [Result("row", comparisons)]).to_markdown()
    assert [row[3:] for row in rows(markdown)] == [
        ["5.00 GB/s", "2.00 GB/s", "2.50", "at least 2.5", "yes"],
        ["2,400/s", "1,000/s", "2.40", "at least 2.5", "NO"],
        ["400 µs", "2,000 µs", "0.20", "at most 0.5", "yes"],
        ["12.0 ms", "20.0 ms", "0.60", "at most 0.5", "NO"],
    ]
    assert rows(markdown, 1) == [["row", "a", "", "", "25", "", "1,500"]]


@pytest.mark.parametrize(
    "arguments",
    [["--row", "cpp,fast"], ["--device", "auto"], ["--seconds", "0"], ["--seconds", "nan"]],
)
def test_bad_arguments_are_refused(arguments):
    with pytest.raises(SystemExit, match="2"):
        command.parse_arguments(arguments)
