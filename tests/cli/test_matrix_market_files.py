"""linalgctl reads Matrix Market files as SciPy does, and names what is wrong with a broken one."""

import gzip

import numpy as np
import pytest
import scipy.io
import scipy.sparse
from numpy.testing import assert_array_equal

pytestmark = pytest.mark.filterwarnings("ignore:The default value for `spmatrix`")

COORDINATE = "%%MatrixMarket matrix coordinate real general\n"
ARRAY = "%%MatrixMarket matrix array real general\n"


def assert_read_as_by_scipy(shell, path):
    expected = scipy.io.mmread(path)
    expected = expected.toarray() if scipy.sparse.issparse(expected) else expected
    assert_array_equal(shell.read(path), expected * 1.0, strict=True)


def test_the_public_matrices(shell, matrices):
    paths = sorted(matrices.resolve().glob("*.mtx"))
    assert paths
    for path in paths:
        assert_read_as_by_scipy(shell, path)


@pytest.mark.parametrize(
    ("storage", "field", "symmetry"),
    [
        (storage, field, symmetry)
        for storage in ("array", "coordinate")
        for field in ("real", "integer", "complex", "pattern")
        for symmetry in ("general", "symmetric", "skew-symmetric", "hermitian")
        if (storage, field) != ("array", "pattern")
        and (symmetry != "hermitian" or field == "complex")
    ],
)
def test_every_kind(shell, rng, storage, field, symmetry):
    a = rng.integers(-9, 9, (5, 5)) * (rng.random((5, 5)) < 0.5)
    a = {"real": a / 7, "complex": a / 7 + 1j * a[::-1]}.get(field, a)
    forms = {"symmetric": a + a.T, "skew-symmetric": a - a.T, "hermitian": a + a.conj().T}
    a = forms.get(symmetry, a[:3])
    path = shell.folder / "a.mtx"
    stored = a if storage == "array" else scipy.sparse.coo_array(a)
    scipy.io.mmwrite(path, stored, field=field, symmetry=symmetry)
    assert path.read_text().startswith(f"%%MatrixMarket matrix {storage} {field} {symmetry}")
    assert_read_as_by_scipy(shell, path)


@pytest.mark.parametrize(
    "text",
    [
        COORDINATE.upper() + "% note\n\n2 2 3\n1 1 3\n\n1 2 1.0D+00\n% note\n 2\t1 +1",
        "\ufeff" + (COORDINATE + "2 2 4\n1 1 1\n1 1 2\n1 2 1\n2 1 1\n").replace("\n", "\r\n"),
        COORDINATE.replace("general", "symmetric") + "2 2 2\n1 1 3\n1 2 1\n",
        ARRAY.replace("real", "double") + "2 2\n3 1\n1 1e-999\n",
    ],
)
def test_ordinary_liberties(shell, text):
    assert shell.read(shell.write("a.txt", text)).tolist() == [[3, 1], [1, 0]]


def test_gzip(shell):
    packed = gzip.compress((ARRAY + "1 2\n3\n4\n").encode())
    assert shell.read(shell.write("a.mtx.gz", packed)).tolist() == [[3, 4]]
    assert shell.read("-", input=packed, text=False).tolist() == [[3, 4]]
    for broken in (packed[:5], packed[:30], packed[:-6], packed[:-8] + bytes(8)):
        message = shell.refusal("det", shell.write("a.mtx.gz", broken))
        assert "a.mtx.gz: its gzip data is damaged or cut short" in message


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("2 2 1\n1 1 1\n", ":1: expected a banner"),
        (COORDINATE.replace("real", "rational"), ':1: the banner has "rational"'),
        (ARRAY.replace("real", "pattern"), ":1: a pattern must be stored by coordinate"),
        (COORDINATE, ":1: the file ends before the counts"),
        (COORDINATE + "2 2\n", ":2: expected the counts of rows, columns and entries"),
        (COORDINATE + "2 -2 0\n", ":2: expected the counts"),
        (COORDINATE + "2 2 1\n0 1 5\n", ':3: the row is "0"; expected 1 to 2'),
        (COORDINATE + "2 2 1\n1 3 5\n", ':3: the column is "3"; expected 1 to 2'),
        (COORDINATE + "2 2 1\n1 1 1,5\n", ':3: "1,5" is not a number'),
        (COORDINATE + "2 2 1\n1 1 1e999\n", ':3: "1e999" is not a number that float64 holds'),
        (COORDINATE + "2 2 1\n1 1 5 6\n", ":3: the line has 4 numbers; expected 3"),
        (COORDINATE + "2 2 1\n1 1 5\n2 2 6\n", ":4: there are more entries than the 1 promised"),
        (COORDINATE + "2 2 2\n1 1 5.000000000\n", ":3: the file ends after 1 of its 2 entries"),
        (ARRAY.replace("real", "integer") + "1 1\n1.5\n", ':3: "1.5" is not an integer'),
        (ARRAY.replace("general", "symmetric") + "2 3\n", ":2: a matrix with a symmetry must"),
        (COORDINATE.replace("general", "skew-symmetric") + "2 2 1\n1 1 5\n", ":3: a skew-symm"),
        (COORDINATE.replace("general", "symmetric") + "2 2 2\n2 1 5\n1 2 5\n", ":4: the entry"),
        (ARRAY + "30000 30000\n1\n", ":2: the header promises 900000000 entries, but only 2 bytes"),
        (COORDINATE + f"2 2 {10**18}\n1 1 1\n", ":2: the header promises"),
        (COORDINATE + f"{2**40} {2**40} 0\n", ":2: the shape (1099511627776, 1099511627776) is"),
        (COORDINATE + f"{2**20} {2**20} 0\n", ": a float64 array of shape (1048576, 1048576) need"),
    ],
    ids=lambda value: value if value.startswith(":") else "",
)
def test_a_broken_file_is_named(shell, text, message):
    assert f"linalgctl: a.mtx{message}" in shell.refusal("det", shell.write("a.mtx", text))


def test_a_column_stays_a_matrix(shell):
    b = shell.write("b.mtx", ARRAY + "2 1\n3\n4\n")
    assert shell.result("solve", shell.write("a.npy", np.eye(2)), b).tolist() == [[3], [4]]
