"""linalgctl reads .npy files as NumPy does, and names what is wrong with a broken one."""

import io
import time

import numpy as np
import pytest
from numpy.testing import assert_array_equal

CODES = ["?", "i1", "i2", "i4", "i8", "u1", "u2", "u4", "u8", "f2", "f4", "f8", "c8", "c16"]


def saved(array, version=None):
    file = io.BytesIO()
    np.lib.format.write_array(file, np.asanyarray(array), version)
    return file.getvalue()


def with_header(text, data=b""):
    return b"\x93NUMPY\1\0" + len(text).to_bytes(2, "little") + text.encode() + data


def promising(shape, data=b""):
    return with_header(f"{{'descr': '<f8', 'fortran_order': False, 'shape': {shape}}}", data)


@pytest.mark.parametrize("layout", ["<C", ">C", "<F", ">F"])
@pytest.mark.parametrize("code", CODES)
def test_every_type_and_order(shell, rng, code, layout):
    dtype = np.dtype(code).newbyteorder(layout[0])
    values = rng.integers(-100, 100, (2, 3, 4))
    values = {"c": values / 8 + 1j * values[::-1], "f": values / 8}.get(dtype.kind, values)
    array = values.astype(dtype, order=layout[1])
    expected = array.astype(np.result_type(code, "f4") if dtype.kind in "fc" else "f8")
    assert_array_equal(shell.read(shell.write("a.npy", array)), expected, strict=True)


def spellings():
    """Each name and letter that NumPy has for those types, and each letter in each byte order."""
    names = [*np.sctypeDict, *np.typecodes["All"]]
    names += [order + letter for order in "<>=|" for letter in np.typecodes["All"]]
    plain = [name for name in names if name != "a"]  # NumPy warns of that one.
    return [name for name in plain if np.dtype(name).newbyteorder("=") in map(np.dtype, CODES)]


def test_every_spelling_of_a_type(shell):
    assert {"<d", ">F", "b", "float64"} <= set(spellings())
    for descr in spellings():
        data = np.array([1, -2, 0]).astype(descr).tobytes()
        header = f"{{'descr': '{descr}', 'fortran_order': False, 'shape': (3,)}}"
        name = shell.write("a.npy", with_header(header, data))
        expected = np.load(shell.folder / name)
        assert_array_equal(shell.read(name), expected.astype(complex), err_msg=descr)


@pytest.mark.parametrize("order", ["C", "F"])
def test_the_first_of_two_arrays_is_read_with_a_note(shell, order):
    first = np.array([[1.0, 2], [3, 4]], order=order)
    name = shell.write("a.npy", saved(first) + saved(np.ones(100_000)))
    assert_array_equal(shell.read(name), first)
    assert "a.npy: it holds several arrays" in shell.run("det", name).stderr
    assert shell.run("det", shell.write("b.npy", first)).stderr == ""


def test_every_float16(shell):
    halves = np.arange(1 << 16, dtype=np.uint16).view(np.float16)
    assert_array_equal(shell.read(shell.write("a.npy", halves)), halves.astype(np.float32))


@pytest.mark.parametrize("version", [(1, 0), (2, 0), (3, 0)])
@pytest.mark.parametrize("shape", [(), (3,), (0, 2), (2, 1, 1, 3)])
def test_versions_and_shapes(shell, rng, version, shape):
    array = rng.normal(size=shape)
    assert_array_equal(shell.read(shell.write("a.npy", saved(array, version))), array, strict=True)


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"", "the file is empty"),
        (b"1,2\n3,4\n", "does not start as a .npy file"),
        (saved(np.eye(2))[:40], "ends within its header"),
        (saved(np.eye(2))[:-1], "takes 32 bytes, but 31 follow"),
        (saved(np.eye(2)) + b"more", "takes 32 bytes, but 36 follow"),
        (saved(np.array(["text"])), 'dtype is "<U4"'),
        (saved(np.array([None])), 'dtype is "|O"'),
        (saved(np.zeros(2, "f8,f8")), "holds records"),
        (saved(np.zeros((1,) * 17)), "more than 16 axes"),
        (promising((-1, 2)), "in place of the length of an axis"),
        (promising((10**6, 10**6), bytes(8)), "but 8 follow"),
        (promising((2**40, 2**40)), "which no file can hold"),
        (with_header("{'descr': '<f8'}"), "the header lacks"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_broken_file_is_named(shell, content, cause):
    message = shell.refusal("det", shell.write("a.npy", content))
    assert message.startswith("linalgctl: a.npy: ")
    assert cause in message


def test_a_whole_file_larger_than_memory_is_refused_at_once(shell):
    header = promising((2**20, 2**20))
    with (shell.folder / "a.npy").open("wb") as file:
        file.write(header)
        try:
            file.truncate(len(header) + 8 * 2**40)
        except OSError:
            pytest.skip("needs a file system with large sparse files")
    start = time.monotonic()
    message = shell.refusal("det", "a.npy")
    assert time.monotonic() - start < 5
    (shell.folder / "a.npy").unlink()
    assert "needs 8 TiB of memory" in message


@pytest.mark.parametrize("save", [np.savez, np.savez_compressed])
def test_an_archive_gives_its_only_array_or_the_one_that_is_named(shell, rng, save):
    a, b = rng.standard_normal((2, 3, 4, 4))
    save(shell.folder / "one.npz", a)
    save(shell.folder / "two.npz", a=a, **{"b:1": b})
    assert_array_equal(shell.read("one.npz"), a)
    assert_array_equal(shell.read("two.npz:b:1"), b)
    for name in ("two.npz", "two.npz:c"):
        assert 'has the arrays "a", "b:1"; choose one' in shell.refusal("det", name)


def test_a_damaged_archive_is_refused(shell, rng):
    file = io.BytesIO()
    np.savez(file, a=rng.standard_normal((20, 20)))
    whole = file.getvalue()
    flipped = whole[:1000] + bytes([whole[1000] ^ 1]) + whole[1001:]
    for content in (whole[:-30], flipped):
        assert "damaged or cut short" in shell.refusal("det", shell.write("a.npz", content))
    shell.write("a.npz", saved(np.eye(2)))
    assert "it is no zip archive" in shell.refusal("det", "a.npz:a")
