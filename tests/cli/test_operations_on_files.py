"""Operations, their options and their failures, from linalgctl's command line."""

import os
import pty
import re
import socket
import time

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from support.clients import outputs_of
from support.linalgctl import Shell

# The command line, and the Python client's keywords for the same call.
CALLS = [
    ("solve a b", {}),
    ("solve a vectors --vector", {"vector": True}),
    ("inv a", {}),
    ("det a", {}),
    ("slogdet a", {}),
    ("cholesky a --upper", {"upper": True}),
    ("cholesky_solve a b", {}),
    ("cholesky_inverse a", {}),
    ("lu_factor b --no-pivot", {"pivot": False}),
    ("lu_solve a pivots b --trans C", {"trans": "C"}),
    ("solve_triangular a b --lower --unit-diagonal", {"upper": False, "unit_diagonal": True}),
    ("solve_triangular a b --upper --trans t", {"upper": True, "trans": "T"}),
    ("qr b --mode complete", {"mode": "complete"}),
    ("qr b --mode r", {"mode": "r"}),
    ("geqrf b", {}),
    ("orgqr a vectors", {}),
    ("ormqr a vectors a --right --adjoint", {"left": False, "adjoint": True}),
    ("eigh a", {}),
    ("eigvalsh a --upper", {"UPLO": "U"}),
    ("eig a", {}),
    ("eigvals a", {}),
    ("svd b --thin", {"full_matrices": False}),
    ("svdvals b", {}),
    ("pinv b --rcond 0.9", {"rcond": 0.9}),
    ("lstsq b a", {}),
    ("matmul b a --trans-a c --alpha -2 --alpha-imag 1", {"trans_a": "C", "alpha": -2 + 1j}),
    ("add a a --alpha 0.5", {"alpha": 0.5}),
    ("sum b --axis -2", {"axis": -2}),
    ("expm a", {}),
    ("powh a --p -0.5 --rcond 0.01", {"p": -0.5, "rcond": 0.01}),
    ("logh a --upper", {"UPLO": "U"}),
    ("polar b", {}),
    ("ldl_factor a --symmetric", {"hermitian": False}),
    ("ldl_solve a pivots b", {}),
    ("solve a b --condition", {"condition": True}),
    ("qr b --pivoting", {"pivoting": True}),
    ("eigh a --subset-by-index 1,2", {"subset_by_index": (1, 2)}),
    ("svd b --k 1", {"k": 1}),
    ("cholesky a --jitter 1e-6,1e-3", {"jitter": [1e-6, 1e-3]}),
]


@pytest.mark.parametrize(("line", "keywords"), CALLS, ids=[line for line, _ in CALLS])
def test_it_agrees_with_the_python_client(shell, client, rng, line, keywords):
    arrays = {
        "a": rng.random((2, 3, 3)) + 1j * rng.random((2, 3, 3)) + 5 * np.eye(3),
        "b": rng.normal(size=(2, 3, 2)),
        "vectors": rng.normal(size=(2, 3)),
        "pivots": np.array([3, 2, 3]),
    }
    operation, *words = line.split()
    expected = getattr(client, operation)(*[arrays[w] for w in words if w in arrays], **keywords)
    expected = outputs_of(expected)
    words = [shell.write(f"{w}.npy", arrays[w]) if w in arrays else w for w in words]
    done = shell.run(operation, *words, *[f"--output={k}.npy" for k in range(len(expected))])
    assert done.stdout + done.stderr == ""
    for k, output in enumerate(expected):
        assert_allclose(np.load(shell.folder / f"{k}.npy"), output, atol=1e-12, strict=True)


def test_every_operation_is_tried_and_has_help(shell, client):
    operations = client.server_info().operations
    assert {line.split()[0] for line, _ in CALLS} == set(operations)
    overview = shell.run("--help").stdout
    assert [name for name in operations if not re.search(rf"\n +{name} +\w", overview)] == []
    page = shell.run("svd", "--help").stdout
    assert all(part in page for part in ("`vh`", "(..., m, n)", "--thin", "--output"))


def test_optional_operands(shell):
    a, b = shell.write("a.csv", "2,0\n0,12\n"), shell.write("b.csv", "1,0\n0,4\n")
    assert_allclose(shell.result("eigvalsh", a, b), [2, 3])
    assert shell.result("matmul", a, b, b, "--beta", -1).tolist() == [[1, 0], [0, 44]]


@pytest.mark.parametrize(
    ("b", "flags", "dtype"),
    [
        (np.ones(2, "f4"), [], "f4"),
        (np.ones(2, "i2"), [], "f8"),
        (np.ones(2, "c8"), [], "c8"),
        ("1\n1\n", [], "f8"),
        ("1\n1\n", ["--dtype", "float32"], "f4"),
        ("1\n1\n", ["--dtype", "complex128"], "c16"),
    ],
)
def test_types(shell, b, flags, dtype):
    a = shell.write("a.npy", np.eye(2, dtype="f4"))
    x = shell.result("solve", a, shell.write("b.csv" if isinstance(b, str) else "b.npy", b), *flags)
    assert_array_equal(x, np.ones(2, dtype), strict=True)


@pytest.mark.parametrize(
    ("line", "expected"),
    [
        ("solve eye.csv column.csv", [3, 4]),
        ("solve eye.csv row.csv", [3, 4]),
        ("solve eye.csv column.csv --vector", [3, 4]),
        ("solve one.csv one.csv", [1]),
        ("svdvals column.csv", [5]),
        ("lstsq column.csv column.csv", [1]),
        ("matmul column.csv row.csv", [[9, 12], [12, 16]]),
        ("matmul column.csv column.csv --trans-b t", [[9, 12], [12, 16]]),
        ("add eye.csv column.csv", [[4, 3], [4, 5]]),
        ("add vector.npy column.csv", [4, 5]),
    ],
)
def test_where_a_table_is_a_vector(shell, line, expected):
    for name, text in {"eye": "1,0\n0,1", "column": "3\n4", "row": "3,4", "one": "2"}.items():
        shell.write(f"{name}.csv", text)
    shell.write("vector.npy", np.ones(2))
    assert_allclose(shell.result(*line.split()), np.array(expected, float), strict=True)


@pytest.mark.parametrize("extension", ["npy", "mtx", "csv"])
def test_factors_go_back_in_from_every_format(shell, rng, extension):
    a, b = rng.normal(size=(4, 4)), rng.normal(size=4)
    shell.write("a.npy", a)
    first, second = f"first.{extension}", f"second.{extension}"
    shell.run("lu_factor", "a.npy", "-o", first, "-o", second)
    x = shell.result("lu_solve", first, second, shell.write("b.npy", b))
    assert_allclose(x, np.linalg.solve(a, b), strict=True)
    shell.run("geqrf", "a.npy", "-o", first, "-o", second)
    assert_allclose(shell.result("orgqr", first, second), np.linalg.qr(a)[0], strict=True)


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("slove a.csv", 'no command or flag "slove"'),
        ("solve a.csv", "b is required"),
        ("solve - -", "only one operand"),
        ("solve a.csv b.csv", "must have 2 rows to match `a` of shape (2, 2), not 3"),
        ("solve a.csv b.csv", "`b` is b.csv"),
        ("inv a.csv --thin", "--thin"),
        ("qr a.csv --mode full", "--mode"),
        ("pinv a.csv --rcond -1", "`rcond` is -1"),
        ("sum a.csv --axis 99", "`axis` 99 is out of range"),
        ("solve_triangular a.csv a.csv", "`upper` has no default"),
        ("lu_solve a.csv b.csv a.csv", "b.csv: pivots must be 32-bit integers, but entry 2 is 2.5"),
        ("inv a.csv --dtype int32", "--dtype"),
        ("inv z.csv --dtype float64", "z.csv: it is complex"),
        ("svd tall.npy", "the operands and outputs need 8 TiB of memory"),
    ],
)
def test_bad_usage_is_named(shell, line, cause):
    for name, text in {"a": "1,0\n0,1", "b": "1\n2.5\n3", "z": "1j"}.items():
        shell.write(f"{name}.csv", text)
    shell.write("tall.npy", np.zeros((2**20, 1), bool))
    assert cause in shell.refusal(*line.split())


def test_failed_matrices_are_listed_and_the_others_delivered(shell):
    a = np.tile(np.eye(2), (5, 6, 1, 1))
    a[0, 1, 0, 0] = np.nan
    a[1:, :, 1, 1] = 0
    done = shell.run("inv", shell.write("a.npy", a), "-o", "x.npy", "-o", "info=i.csv", status=3)
    lines = done.stderr.splitlines()
    assert lines[0] == "linalgctl: 25 of 30 matrices failed:"
    assert lines[1].startswith("  [0, 1] not finite")
    assert lines[2] == "  [1, 0] singular (info 2)"
    assert lines[21] == "  and 5 more: singular"
    info = np.loadtxt(shell.folder / "i.csv", int, delimiter=",")
    assert info.tolist() == [[0, -1, 0, 0, 0, 0]] + [[2] * 6] * 4
    expected = np.where(info[..., None, None] == 0, np.eye(2), np.nan)
    assert_array_equal(np.load(shell.folder / "x.npy"), expected)


def test_a_lone_failed_matrix_is_written_only_if_it_has_factors(shell):
    shell.run("inv", shell.write("a.csv", "1,1\n1,1\n"), "-o", "x.npy", status=3)
    assert shell.names() == ["a.csv"]
    assert shell.result("lu_factor", "a.csv", status=3).tolist() == [[1, 1], [1, 0]]


def test_progress(shell, rng):
    a = rng.normal(size=(2048, 2048))
    arguments = ["sum", shell.write("a.npy", a), "--axis", 0, "-o", "x.npy"]
    assert shell.run(*arguments).stderr == ""
    lines = shell.run(*arguments, "--progress").stderr.splitlines()
    shares = [int(re.match(r"sum: (\d+)% of 32.02 MiB", line).group(1)) for line in lines]
    assert shares == sorted(set(shares))
    assert shares[-1] == 100
    assert_allclose(np.load(shell.folder / "x.npy"), a.sum(0), atol=1e-10)

    ours, theirs = pty.openpty()
    shell.run(*arguments, "--progress", stderr=theirs)
    os.close(theirs)
    with open(ours, "rb", buffering=0) as terminal:
        assert re.fullmatch(rb"(\rsum: [^\n]*)+\r\n", terminal.readline())


def test_a_server_that_is_not_there_is_named_quickly(tmp_path):
    with socket.socket() as unused:
        unused.bind(("127.0.0.1", 0))
        address = f"127.0.0.1:{unused.getsockname()[1]}"
        start = time.monotonic()
        done = Shell(address, tmp_path).run("det", "-", input="1", status=1)
    assert time.monotonic() - start < 5
    assert done.stderr.startswith(f"linalgctl: no server answers at {address}")
