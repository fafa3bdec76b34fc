"""`bench/run report`: its page and its chart."""

import re
import xml.etree.ElementTree as ET
from dataclasses import replace

import bench_command
import made_up
import pytest
from bench_command import rows

from bench.kernels.cases import Case
from bench.kernels.results import Result
from bench.kernels.suites import SUITES
from bench.report import chart, command, tables
from support.environment import ROOT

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


@pytest.fixture
def page():
    path = ROOT / "docs/kernel-timings.md"
    if not path.parent.is_dir():
        pytest.skip("needs the source tree")
    return path.read_text(encoding="utf-8")


def test_every_cell_of_the_suites_is_shown_and_each_loss_is_bold(tmp_path):
    files = [
        made_up.save(tmp_path / f"{name}.json", [made_up.result(case, 0.5) for case in cases])
        for name, cases in SUITES.items()
    ]
    done = bench_command.run("report", *files, "--chart", tmp_path / "chart.svg")
    assert done.returncode == 0, done.stderr
    # The third mean is not beside the peers.
    cells, means = sum(bool(case.peers) for cases in SUITES.values() for case in cases), 2
    assert done.stdout.count("**") == 2 * (cells + means)
    assert "not timed" not in done.stdout
    assert len(ET.parse(tmp_path / "chart.svg").findall(f"{SVG}g")) == 10


def test_the_page_is_written_as_it_would_be_printed_and_names_no_aim(report, tmp_path):
    results = [made_up.result(case, 2) for cases in SUITES.values() for case in cases]
    page = tmp_path / "page.md"
    page.write_text("An earlier page.")
    assert report(results, flags=["--page", page]) == ""
    text = page.read_text(encoding="utf-8")
    assert text == report(results)
    assert "Some GPU, driver 580.1" in text
    assert not re.search(r"\baims?\b|\*\*", text, re.IGNORECASE)


def test_the_manuals_page_has_the_introduction_and_the_headings_of_a_new_one(report, page):
    new = report([made_up.result(cases[0], 2) for cases in SUITES.values()])
    assert page.startswith(tables.INTRODUCTION)
    assert re.findall("^#.*", page, re.MULTILINE) == re.findall("^#.*", new, re.MULTILINE)


def test_the_manuals_chart_shows_the_multiples_of_its_page(page):
    multiples = {}
    for block in page.split("\n\n"):
        if block.startswith("|") and TIMES in block:
            orders = re.findall(r"\d+", block.splitlines()[0])
            for op, dtype, *cells in rows(block):
                for order, cell in zip(orders, cells, strict=True):
                    if found := re.search(rf"\(([\d,.]+){TIMES}", cell):
                        key = op.strip("`"), dtype, int(order)
                        multiples[key] = float(found[1].replace(",", ""))

    shown = (ROOT / "docs/performance.svg").read_text(encoding="utf-8")
    expected = chart.draw(multiples, re.search("on one (.*)</title>", shown)[1])
    number = re.compile(r"\d+\.\d+")
    assert number.sub("", shown) == number.sub("", expected)
    # The page rounds its multiples, which moves a point by less than this.
    places = [list(map(float, number.findall(drawing))) for drawing in (shown, expected)]
    assert places[0] == pytest.approx(places[1], abs=0.5)


def test_the_grid_tells_wins_losses_and_failures_apart(report):
    wrong = Result(SVD[3], {"linalgd": made_up.cell(1, "wrong")})
    text = report([wrong, *map(made_up.result, SVD, [1.5, 0.9, None])])
    assert rows(text) == [
        [
            *("`svd`", "float32", f"100 (1.50{TIMES})", f"**100 (0.900{TIMES})**"),
            *("100 (no peer)", "**wrong**"),
        ]
    ]
    assert "cells, 140 were not timed" in text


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
        ("alone --page absent/page.md", "absent/page.md"),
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
