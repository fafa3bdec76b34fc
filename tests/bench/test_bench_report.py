"""`bench/run report`: its tables and its chart."""

import xml.etree.ElementTree as ET
from dataclasses import replace

import bench_command
import made_up
import pytest
from bench_command import rows

from bench.kernels.cases import Case
from bench.kernels.results import Result
from bench.kernels.suites import SUITES
from bench.report import command

SVG = "{http://www.w3.org/2000/svg}"
TIMES = "\N{MULTIPLICATION SIGN}"
SVD = [case for case in SUITES["spectral"] if (case.row.op, case.part) == ("svd", "grid")]


@pytest.fixture
def report(tmp_path, capsys):
    def run(*runs, flags=()):
        files = [made_up.save(tmp_path / f"{i}.json", results) for i, results in enumerate(runs)]
        assert command.main([*files, *map(str, flags)]) == 0
        return capsys.readouterr().out

    return run


def test_every_cell_of_both_suites_is_shown_and_each_loss_is_bold(tmp_path):
    files = [
        made_up.save(tmp_path / f"{name}.json", [made_up.result(case, 0.5) for case in cases])
        for name, cases in SUITES.items()
    ]
    done = bench_command.run("report", *files, "--chart", tmp_path / "chart.svg")
    assert done.returncode == 0, done.stderr
    cells, means = sum(map(len, SUITES.values())), 3
    assert done.stdout.count("**") == 2 * (cells + means)
    assert "not timed" not in done.stdout
    assert len(ET.parse(tmp_path / "chart.svg").findall(f"{SVG}g")) == 10


def test_the_grid_tells_wins_losses_and_failures_apart(report):
    wrong = Result(SVD[3], {"linalgd": made_up.cell(1, "wrong")})
    text = report([wrong, *map(made_up.result, SVD, [60, 40, None])])
    assert rows(text) == [
        [
            *("`svd`", "float32", f"100 (60.0{TIMES})", f"**100 (40.0{TIMES}, aim 50)**"),
            *("100 (no peer)", "**wrong**"),
        ]
    ]
    assert "Another 182 were not timed" in text


def test_a_later_file_replaces_a_cell_and_borrows_no_peer(report):
    first = [made_up.result(case, 60) for case in SVD[:2]]
    text = report(first, [made_up.result(SVD[1], None, nanoseconds=7)])
    assert rows(text)[0][2:] == [f"100 (60.0{TIMES})", "7.00 (no peer)"]


def test_the_distance_from_the_floor_says_which_floor(report):
    cases = [c for c in SUITES["direct"] if (c.row.op, c.row.dtype) == ("inv", "float64")]
    small, large = (next(case for case in cases if case.row.n == n) for n in (4, 512))
    text = report([made_up.result(small, 3, 0.256), made_up.result(large, 3, 3 * 512**3 / 1e4)])
    assert rows(text, 2) == [["`inv`", "float64", "2.00", "*3.00*"]]


def test_the_chart_has_a_logarithmic_scale(report, tmp_path):
    report(list(map(made_up.result, SVD, [0.1, 1, 10, 100])), flags=["--chart", tmp_path / "c"])
    (panel,) = ET.parse(tmp_path / "c").findall(f"{SVG}g")
    labels = {text.text: float(text.get("y")) for text in panel.iter(f"{SVG}text")}
    heights = [float(circle.get("cy")) for circle in panel.iter(f"{SVG}circle")]
    baselines = [labels[f"{multiple}{TIMES}"] for multiple in (0.1, 1, 10, 100)]
    assert heights == pytest.approx(baselines, abs=5)
    assert heights[0] - heights[1] == pytest.approx(heights[2] - heights[3], abs=0.3)
    assert heights[0] > heights[1]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("missing", "cannot read missing"),
        ("text", "text is not from bench/run kernels"),
        ("quick", "quick was timed with --quick"),
        ("alone other", "other is from Another GPU, not Some GPU"),
        ("plain", "no cell of a suite"),
        ("alone --chart chart.svg", "nothing to draw"),
    ],
)
def test_files_that_would_mislead_are_refused(arguments, message, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    results = [made_up.result(SVD[0], None)]
    (tmp_path / "text").write_text("[1, 2]")
    made_up.save(tmp_path / "alone", results)
    made_up.save(tmp_path / "quick", results, quick=True)
    made_up.save(tmp_path / "other", results, machine=replace(made_up.MACHINE, gpu="Another GPU"))
    made_up.save(tmp_path / "plain", [made_up.result(Case(SVD[0].row), 2)])
    with pytest.raises(SystemExit, match="2"):
        command.main(arguments.split())
    assert message in capsys.readouterr().err
