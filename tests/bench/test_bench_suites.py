"""The suites' cases and aims, and how results are held against them."""

from collections import Counter

import made_up
import pytest
from made_up import MACHINE, cell

from bench.kernels import command, compact, released, result_file, table
from bench.kernels.cases import Case
from bench.kernels.floors import floor
from bench.kernels.measure import Cell
from bench.kernels.operations import Row
from bench.kernels.results import Result, geometric_means, tally
from bench.kernels.suites import SUITES


def cases(flags):
    return command.parse_arguments(flags.split()).cases


@pytest.mark.parametrize(
    ("suite", "counts"),
    [
        ("spectral", {"grid": 52, "beside": 40, "shapes": 8, "few": 40, "large": 4}),
        ("direct", {"grid": 126, "record": 2, "products": 10, "odd": 144, "large": 14}),
        ("derived", {"functions": 48}),
    ],
)
def test_a_suite_has_each_case_once_and_its_parts_cover_it(suite, counts):
    assert Counter(case.part for case in SUITES[suite]) == counts
    parts = {case.key for part in counts for case in cases(f"--suite {suite} --part {part}")}
    assert len(parts) == len(SUITES[suite])


@pytest.mark.parametrize(
    ("flags", "aim"),
    [
        ("--op svd --n 32", 4),
        ("--op eigh --n 1024 --part grid", 2),
        ("--op eig --n 512", 1.5),
        ("--op eigh --n 512 --batch 8", 0.95),
        ("--op eig --batch 512", 5),
        ("--op lu_factor --n 17", 1.5),
        ("--op solve --n 256", 2.5),
        ("--op lstsq --n 512", 2.5),
        ("--op matmul --n 64", 0.95),
        ("--op inv --n 2048", 0.95),
        ("--op expm --n 32", 2),
        ("--op expm --n 128", 0.95),
        ("--op ldl_factor --n 512", 2),
        ("--op solve_with_condition --n 8", None),
        ("--op solve_with_condition --n 32", 1 / 1.6),
    ],
)
def test_filters_find_a_case_with_its_aim(flags, aim):
    (case,) = cases(f"--suite spectral,direct,derived --dtype float64 {flags}")
    assert case.aim == aim


@pytest.mark.parametrize(
    ("flags", "limit"),
    [
        ("--op cholesky --n 32", 6.5),
        ("--op cholesky --n 16", 1.05 * 1.38),
        ("--op svd --n 1024 --part grid", 33.9e6 / 6),
        ("--part record", 27e6 / 1024 / 2),
    ],
)
def test_a_time_over_its_limit_is_short_even_without_a_peer(flags, limit):
    (case,) = cases(f"--suite spectral,direct --dtype float64 {flags}")
    quick, slow = (made_up.result(case, None, limit * share) for share in (0.99, 1.01))
    assert "1 reach their aim, 1 are short of it" in tally([quick, slow])
    assert [">" in compact.block([result]) for result in (quick, slow)] == [False, True]
    assert " over " in table.to_markdown(made_up.run([slow])).splitlines()[-1]


def test_the_mean_beside_the_release_needs_no_peer_but_an_aim_does():
    results = [
        made_up.result(case, None, released.nanoseconds(case.row) / 2)
        for case in cases("--suite direct --part grid --n 64,128,256,512,1024")
    ]
    (found,) = geometric_means(results)
    assert (found.value, found.short, found.counted) == (pytest.approx(2), True, 60)
    assert "and 60 have no peer" in tally(results)


def test_only_the_grid_of_eig_is_held_against_lapack():
    against = {(c.row.op, c.part, c.peers) for c in SUITES["spectral"] if "lapack" in c.peers}
    assert against == {("eig", "grid", ("lapack",))}


@pytest.mark.parametrize(
    ("flags", "peers"),
    [
        ("--suite derived --op expm", ["torch", "jax"]),
        ("--suite derived --op pivoted_qr", ["torch", "cupy", "jax", "lapack"]),
        ("--suite derived --op solve_with_condition", []),
        ("--op solve", ["torch", "cupy", "jax"]),
    ],
)
def test_the_peers_that_a_case_needs_are_started(flags, peers):
    assert command._contender_names(command.parse_arguments(flags.split())) == ["linalgd", *peers]


def test_filters_without_a_suite_make_cases():
    assert len(cases("")) == 2 * (9 * 9 + 8)
    rows = [case.row for case in cases("--op qr --op lstsq --dtype complex64 --n 5,256x32")]
    shapes = [(row.op, row.m, row.n) for row in rows]
    assert shapes == [("qr", 5, 5), ("qr", 256, 32), ("lstsq", 10, 5), ("lstsq", 256, 32)]


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ("--op slove", "'slove' is not one of solve"),
        ("--n 0", "'0' is not a positive whole number"),
        ("--op inv --n 3x2", "inv is timed on square matrices"),
        ("--part odd", "--part needs --suite"),
        ("--suite direct --op svd", "nothing to time"),
        ("--against old.json", "--against needs --peer none"),
        ("--peer none --against missing.json", "cannot read missing.json"),
        ("--peer none --against a.json --json a.json", "would overwrite"),
        ("--json missing/a.json", "there is no folder missing"),
    ],
)
def test_bad_flags_are_refused(flags, message, capsys):
    with pytest.raises(SystemExit, match="2"):
        cases(flags)
    assert message in capsys.readouterr().err


def test_the_table_compares_us_with_the_fastest_right_peer():
    cells = {
        "linalgd": cell(0.5),
        "torch": cell(1234.0),
        "cupy": cell(1.0, "wrong", "ratio 99"),
        "jax": cell(6.0),
        "lapack": Cell("error", batch=64, note="no room"),
    }
    case = Case(Row("solve", "float64", 4, 4), aim=20)
    text = table.to_markdown(made_up.run([Result(case, cells)]))
    assert " ".join(text.splitlines()[-1].split()) == (
        "| solve | float64 | 4x4 | 1,000 | 0.500 | 1,230 | 1.00 wrong | 6.00 | error "
        "| 12.0 short of 20 | 0.0960 |"
    )
    assert "- cupy, solve float64 4, batch 1,000: ratio 99" in text
    assert "Some GPU, driver 580.1, CUDA 13.0" in text


def test_compact_lines_mark_and_count_every_outcome():
    grid = cases("--suite spectral --part grid --op svd --dtype float32 --n 4,8,16,32,64")
    results = [
        made_up.result(grid[0], 51, 0.25),
        made_up.result(grid[1], 49, 1234),
        made_up.result(grid[2], None, 2.5e6),
        Result(grid[3], {"linalgd": cell(7, "wrong", "ratio 99"), "torch": cell(9)}),
        Result(grid[4], {"linalgd": Cell("error", note="died"), "jax": Cell("error")}),
    ]
    assert compact.block(results).splitlines() == [
        "# grid float32: 4 | 8 | 16 | 32 | 64",
        "svd 0.25/51 1.23k>4.65/49<50 2.5M>26.7(1.5) 7/WRONG ERROR",
    ]
    assert compact.ending(made_up.run(results)).splitlines() == [
        "! svd float32 32: ratio 99",
        "! svd float32 64: died",
        "Left out: jax svd error x1",
        tally(results),
    ]
    assert "1 reach their aim, 2 are short of it, 2 are wrong or missing and 0 " in tally(results)


def test_geometric_means_say_how_many_of_their_cells_they_cover():
    results = [
        made_up.result(case, 2 if case.row.dtype == "float32" else 8)
        for case in cases("--suite direct --op solve,qr --n 4,8,16,32")
    ]
    found = [(m.mean.aim, m.value, m.short, m.counted, m.cases) for m in geometric_means(results)]
    four = pytest.approx(4)
    assert found == [(6, four, True, 8, 40), (8, four, True, 8, 16)]


def test_the_floor_is_the_higher_of_memory_and_arithmetic():
    small = floor(Row("inv", "float64", 4, 4), 256, MACHINE)
    assert (small.bound, small.nanoseconds) == ("memory", pytest.approx(0.128))
    large = floor(Row("inv", "complex64", 1000, 1000), 16_000_000, MACHINE)
    assert (large.bound, large.nanoseconds) == ("arithmetic", pytest.approx(8e9 / 4e4))


def test_a_run_survives_its_file(tmp_path):
    results = [made_up.result(case, 3) for suite in SUITES.values() for case in suite]
    made_up.save(tmp_path / "run.json", results)
    assert result_file.read(tmp_path / "run.json") == made_up.run(results)
