"""What linalgctl writes loses no digits, and appears whole or not at all."""

import resource
import signal
import subprocess

import numpy as np
import pytest
import scipy.io
from numpy.testing import assert_array_equal

from support.server import clean_environment, wait_until

pytestmark = pytest.mark.filterwarnings("ignore:The default value for `spmatrix`")

READERS = {
    "npy": lambda path, dtype: np.load(path),
    "mtx": lambda path, dtype: scipy.io.mmread(path).astype(dtype),
    "CSV": lambda path, dtype: np.loadtxt(path, dtype, delimiter=","),
    "tsv": lambda path, dtype: np.loadtxt(path, dtype, delimiter="\t"),
    "txt": np.loadtxt,
}


@pytest.mark.parametrize("dtype", ["float32", "float64", "complex64", "complex128"])
@pytest.mark.parametrize("extension", READERS)
def test_no_digit_is_lost(shell, rng, extension, dtype):
    limits = np.finfo(dtype)
    parts = rng.normal(size=(20, 6)) * 10.0 ** rng.integers(-30, 30, (20, 6))
    parts[0] = limits.max, limits.tiny, limits.eps, 1e22, -1, 0
    a = parts.astype(limits.dtype).view(dtype)
    name = f"out.{extension}"
    shell.run("add", shell.write("a.npy", a), shell.write("0.npy", np.float32(0)), "-o", name)
    assert_array_equal(READERS[extension](shell.folder / name, dtype), a, strict=True)
    assert_array_equal(shell.read(name, "--dtype", dtype), a, strict=True)


def test_printing(shell):
    shell.write("a.npy", [[[2, 0], [0, 0.5]], [[-4, 0], [0, 1]]])
    assert shell.run("det", "a.npy").stdout == "1.0\n-4.0\n"
    printed = shell.run("add", "a.npy", "a.npy").stdout
    assert printed == "# sum[0]\n4.0 0.0\n0.0 1.0\n# sum[1]\n-8.0 0.0\n 0.0 2.0\n"
    assert shell.run("slogdet", "a.npy", "-o", "sign=-").stdout == "1.0\n-1.0\n"
    printed = shell.run("inv", shell.write("none.npy", np.zeros((0, 0)))).stdout
    assert printed == "# inverse is empty, with the shape (0, 0)\n"


def test_outputs_by_name_and_in_order(shell):
    a = shell.write("a.csv", "3,0\n0,2\n0,0\n")
    done = shell.run("svd", a, "-o", "first.npy", "-o", "u=named.npy")
    assert np.load(shell.folder / "named.npy").shape == (3, 3)
    assert np.load(shell.folder / "first.npy").tolist() == pytest.approx([3, 2])
    assert "not saved: vh" in done.stderr


@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        ("-o q.npy -o r.npy -o more.npy", "no output is left"),
        ("-o s=s.npy", "has no output `s`; it has q, r and info"),
        ("-o q.npy -o ./q.npy", "two outputs would go to this file"),
        ("-o q.npy -o r.xlsx", "r.xlsx: the name must end in one of .npy"),
        ("-o q.npy -o r.csv", "r.csv: this format cannot hold the shape (3, 2, 2)"),
        ("-o q.npy -o none/r.npy", "none/r.npy: cannot write it: No such file"),
        ("-o q.npy -o folder.npy", "folder.npy: cannot write it: it is not a regular file"),
    ],
)
def test_a_bad_destination_is_named_and_nothing_is_written(shell, flags, cause):
    (shell.folder / "folder.npy").mkdir()
    assert cause in shell.refusal("qr", shell.write("a.npy", np.ones((3, 2, 2))), *flags.split())
    assert shell.names() == ["a.npy", "folder.npy"]


def test_a_file_is_replaced_behind_its_link_and_keeps_its_mode(shell):
    old = shell.folder / shell.write("a.csv", "4\n")
    old.chmod(0o600)
    (shell.folder / "link.csv").symlink_to("a.csv")
    shell.run("inv", "a.csv", "-o", "link.csv")
    assert (old.read_text(), old.stat().st_mode & 0o777) == ("0.25\n", 0o600)
    assert shell.names() == ["a.csv", "link.csv"]


def test_a_failed_write_changes_no_file(shell, rng):
    def limit_file_size():
        resource.setrlimit(resource.RLIMIT_FSIZE, (4096, 4096))

    a, old = shell.write("a.npy", rng.normal(size=(40, 40))), shell.write("w.csv", "old")
    done = shell.run("eigh", a, "-o", old, "-o", "v.npy", status=1, preexec_fn=limit_file_size)
    assert "v.npy: cannot write it: File too large" in done.stderr
    assert shell.names() == ["a.npy", "w.csv"]
    assert (shell.folder / old).read_text() == "old"


def test_a_full_standard_output_is_a_failure(shell):
    with open("/dev/full", "w") as full:
        done = shell.run("det", "-", input="1", stdout=full, status=1)
    assert "cannot write to standard output" in done.stderr


def test_a_signal_during_the_write_leaves_nothing(shell, rng):
    column = shell.write("column.npy", rng.normal(size=(3000, 1)))
    command = [*shell.command, "matmul", column, column, "--trans-b", "t", "-o", "x.csv"]
    with subprocess.Popen(command, cwd=shell.folder, env=clean_environment()) as process:
        wait_until(lambda: len(shell.names()) > 1, "the write to start")
        process.terminate()
    assert process.returncode == -signal.SIGTERM
    assert shell.names() == [column]
