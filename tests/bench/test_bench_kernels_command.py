"""`bench/run kernels` from end to end, with contenders that compute on the host."""

import json
from dataclasses import replace

import pytest
from made_up import MACHINE

from bench.kernels import command
from bench.kernels.cases import Case
from bench.kernels.contest import Contest
from bench.kernels.isolation import ContenderProcess
from bench.kernels.operations import DTYPES, of_order
from bench.kernels.suites import SUITES

FEW = "--suite direct"
# They take the place of that suite's cells, which are too large for the host.
CELLS = [
    Case(of_order(op, dtype, 16), 1, "direct", "few", aim=0.95)
    for dtype in DTYPES
    for op in ("solve", "inv", "qr")
]


@pytest.fixture
def kernels(monkeypatch, capsys, tmp_path):
    monkeypatch.setattr(ContenderProcess, "survey", lambda self: MACHINE)
    monkeypatch.setitem(SUITES, "direct", CELLS)
    monkeypatch.chdir(tmp_path)

    def run(flags, **classes):
        located = {name: f"host_contenders:{kind}" for name, kind in classes.items()}
        monkeypatch.setattr(command, "CLASSES", located)
        return command.main(flags.split()), capsys.readouterr().out

    return run


def saved_rows(folder):
    return json.loads((folder / "run.json").read_text())["rows"]


@pytest.mark.parametrize(
    ("ours", "peer", "status"), [("Reference", "Fragile", 0), ("Fragile", "Reference", 1)]
)
def test_only_a_wrong_result_of_ours_fails_the_run(kernels, ours, peer, status):
    flags = "--op cholesky --dtype complex64 --n 3,4 --batch 16 --peer jax"
    found, output = kernels(flags, linalgd=ours, jax=peer)
    assert found == status
    assert output.count(" wrong |") == 2


def test_cells_short_of_their_aim_are_marked_and_counted(kernels):
    flags = f"{FEW} --op solve,qr --dtype float32 --peer torch"
    status, output = kernels(flags, linalgd="Slow", torch="Reference")
    assert status == 0
    assert output.count("<0.95") == 2
    assert "Of 2 cells, 0 reach their aim, 2 are short" in output


def test_a_condition_estimate_is_held_against_our_own_solve(kernels, monkeypatch, tmp_path):
    (case,) = [c for c in SUITES["derived"] if c.title == "solve_with_condition float64 32"]
    monkeypatch.setitem(SUITES, "derived", [replace(case, batch=4)])
    status, _ = kernels("--suite derived --json run.json", linalgd="Reference")
    (row,) = saved_rows(tmp_path)
    ours, plain = row["cells"]["linalgd"], row["cells"]["plain"]
    assert (status, plain["variant"], plain["outcome"]) == (0, "solve", "right")
    assert row["multiple"] == plain["nanoseconds"] / ours["nanoseconds"]


def test_a_crash_costs_one_cell_and_repeated_ones_one_operation(kernels, tmp_path):
    flags = f"{FEW} --op inv,qr --peer none --crashes 2 --json run.json"
    status, output = kernels(flags, linalgd="Fragile")
    assert (status, output.count("inv ERROR")) == (1, 4)
    ours = [row["cells"]["linalgd"] for row in saved_rows(tmp_path)]
    assert [cell["outcome"] for cell in ours] == ["error", "right"] * 4
    died, skipped = "its process ended with status 3", "skipped after 2 crashes in inv"
    assert [cell["note"] for cell in ours[::2]] == [died, died, skipped, skipped]


def test_earlier_peers_are_labelled_and_kept_out_of_the_new_file(kernels, tmp_path):
    flags = f"{FEW} --dtype float64"
    kernels(f"{flags} --op inv --peer torch --json old.json", linalgd="Slow", torch="Slow")
    flags += " --op inv,qr --peer none --against old.json --json run.json"
    _, output = kernels(flags, linalgd="Reference")
    assert "AN EARLIER RUN (old.json; Some GPU)" in output
    assert "1 reach their aim, 0 are short of it, 0 are wrong or missing and 1 have" in output
    assert [list(row["cells"]) for row in saved_rows(tmp_path)] == [["linalgd"]] * 2


def test_the_file_is_whole_before_each_case(kernels, monkeypatch, tmp_path):
    counts, run = [], Contest.run

    def watched(self, case):
        counts.append(len(saved_rows(tmp_path)) if (tmp_path / "run.json").exists() else 0)
        return run(self, case)

    monkeypatch.setattr(Contest, "run", watched)
    kernels(f"{FEW} --op inv --peer none --json run.json", linalgd="Reference")
    assert counts == [0, 1, 2, 3]
