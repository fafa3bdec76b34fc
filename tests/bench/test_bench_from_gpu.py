"""`bench/run from-gpu`, as far as it runs without a GPU."""

import bench_command

from bench.from_gpu.command import Times, tensors_table
from bench.kernels.operations import Row


def test_the_resident_inverse_is_timed():
    done = bench_command.run("from-gpu", "--device", "cpu", "--only", "resident", "--batch", "64")
    assert done.returncode == 0, done.stderr
    ((work, milliseconds, _),) = bench_command.rows(done.stdout)
    assert work == "`inv` of (64,32,32)"
    assert float(milliseconds.strip("*")) > 0


def test_the_table_marks_what_misses_its_aim():
    row = Row("solve", "float64", 8, 8)
    text = tensors_table(
        [Times(row, 1, 2, ("jax", 8)), Times(row, 1, 4, ("torch", 4)), Times(row, 1, 1, None)]
    )
    assert [cells[3:] for cells in bench_command.rows(text)] == [
        ["2.00", "2.30", "jax", "8.00", "4.00"],
        ["**4.00**", "2.30", "torch", "4.00", "1.00"],
        ["1.00", "2.30", "-", "-", "-"],
    ]
    assert "of 2 multiples is **2.00**" in text
