"""The benchmark of what checks cost: its arithmetic and its table."""

import pytest
from bench_command import rows, run

from bench.checks import Cell, to_markdown
from bench.kernels.operations import of_order


def cell(n, off, standard, with_all, read):
    return Cell(of_order("solve", "float32", n), off, standard, with_all, read)


def test_the_allowance_is_the_larger_of_a_share_and_three_reads():
    assert cell(4, 100e-6, 0, 260e-6, 100e-6).used == pytest.approx(160 / 320)
    assert cell(512, 4000e-6, 0, 6040e-6, 100e-6).used == pytest.approx(2040 / 1020)


def test_the_table_names_the_worst_cells():
    text = to_markdown([cell(4, 1e-4, 1.21e-4, 2.6e-4, 1e-4), cell(512, 4e-3, 4e-3, 6.04e-3, 1e-4)])
    assert rows(text) == [["solve", "float32", "21.0% 160% 0.50", "0.0% 51% 2.00"]]
    assert "10.00% as a geometric mean of 2 cells" in text
    assert "21.0% at worst, in solve float32 4" in text
    assert "1 cells exceed their allowance, and solve float32 512 takes 2.00" in text


def test_a_choice_of_no_cells_is_refused():
    result = run("checks", "--ops", "eig", "--orders", "512")
    assert (result.returncode, result.stdout) == (2, "")
    assert "eig is timed up to order 256" in result.stderr
