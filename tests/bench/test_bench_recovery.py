"""The recovery benchmark, on CPU workers."""

import re

import pytest
from bench_command import rows, run

from bench import recovery
from bench.recovery import MODES, Recovery
from faults.rig import Rig
from support import load


def test_the_command_ends_in_a_table_of_both_servers():
    result = run("recovery", "--device", "cpu", "--faults", "2")
    assert result.returncode == 0, result.stderr
    table = rows(result.stdout)
    assert [row[0] for row in table] == ["standby"] * 2 + ["no standby"] * 2
    assert all(re.fullmatch(r"[012] of 2", row[-1]) for row in table)


def test_tensors_are_held_through_a_fault_and_a_kill():
    result = run("recovery", "--device", "cpu", "--faults", "2", "--device-tensors", "4")
    assert result.returncode == 0, result.stderr
    assert "crash, kill" in result.stdout
    assert [row[0] for row in rows(result.stdout)] == ["device tensors"] * 2


def test_the_clock_covers_the_whole_outage():
    with Rig(devices="cpu") as rig:
        timed = recovery.time_fault(rig, "hang")
    # The server gives an injected hang 2 s, so nothing can come from the next worker before.
    assert 2 <= timed.device <= timed.calls


def test_the_table_counts_the_faults_that_met_each_target():
    timed = [Recovery(0.2, 0.4), Recovery(0.25, 0.6), Recovery(0.31, 1.2)]
    assert [row[2:] for row in rows(recovery.to_markdown({MODES[0]: timed}))] == [
        ["250 ms", "310 ms", "300 ms", "2 of 3"],
        ["600 ms", "1,200 ms", "500 ms", "1 of 3"],
    ]


def test_a_fault_that_did_not_fire_is_not_timed():
    with Rig(devices="cpu") as rig, pytest.raises(AssertionError, match="the server counted"):
        recovery.time_fault(rig, "illegal-address")


def test_a_slightly_wrong_answer_fails_the_run(monkeypatch, capsys):
    decode = load.to_array
    monkeypatch.setattr(load, "to_array", lambda tensor: decode(tensor) * (1 + 1e-9))
    assert recovery.main(["--device", "cpu"]) == 1
    output = capsys.readouterr()
    assert "wrong for" in output.err
    assert not rows(output.out)


@pytest.mark.parametrize(
    "arguments", [["--faults", "6"], ["--device", "auto"], ["--device", "cpu", "--kind", "assert"]]
)
def test_bad_arguments_are_refused(arguments):
    with pytest.raises(SystemExit, match="2"):
        recovery.parse_arguments(arguments)
