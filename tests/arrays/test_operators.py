"""The array object: its operators, conversions and text."""

import operator
import pickle

import numpy as np
import pytest

import linalgd
import linalgd.array_api as xp
from arrays.comparing import assert_close, assert_same

ARITHMETIC = ["add", "sub", "mul", "floordiv", "mod", "pow", "and_", "or_", "xor"]
A, B = np.int32([[3, 1], [4, 2]]), np.int32([[2, 5], [1, 2]])


@pytest.mark.parametrize("name", [*ARITHMETIC, "truediv", "lt", "le", "gt", "ge", "eq", "ne"])
def test_binary_operators(put, name):
    apply = getattr(operator, name)
    for left, right in [(put(A), put(B)), (put(A), B), (A, put(B))]:
        assert_same(apply(left, right), apply(A, B))
    for number in (3, np.int64(3)):
        assert_same(apply(put(A), number), apply(A, number))
        assert_same(apply(number, put(A)), apply(number, A))


@pytest.mark.parametrize("name", [*ARITHMETIC, "matmul"])
def test_operators_in_place(put, name):
    x = put(A)
    assert getattr(operator, f"i{name.rstrip('_')}")(x, put(B, "int64")) is x
    assert_same(x, getattr(operator, name)(A, B))


def test_the_other_operators(put):
    for apply in (operator.neg, operator.pos, operator.abs, operator.invert):
        assert_same(apply(put(A - 3)), apply(A - 3))
    assert_same(A @ put(B).T, A @ B.T)
    assert (put(A) == "text") is False
    with pytest.raises(TypeError, match="unsupported operand"):
        put(A) + "text"
    with pytest.raises(TypeError, match="unhashable"):
        hash(put(A))


def test_integer_division_by_zero_gives_zero(put):
    x = put([7, -7, np.iinfo(np.int64).min])
    assert_same(x // 0, np.zeros(3, int))
    assert_same(x % 0, np.zeros(3, int))
    assert_same(x // -1, np.array([-7, 7, np.iinfo(np.int64).min]))


def test_a_long_integer_product_is_exact(put, rng, monkeypatch):
    monkeypatch.setattr("linalgd.array_api._products._MOST_TERMS", 100)
    a, b = (rng.integers(-(2**62), 2**62, shape) for shape in ((5, 23), (23, 4)))
    assert_same(put(a) @ put(b), a @ b)


def test_conversions_to_python(put):
    x = put([2.5, 0.0]) + 0
    assert (float(x[0]), int(x[0]), complex(x[0]), bool(x[0]), bool(x[1])) == (2.5, 2, 2.5, 1, 0)
    assert "abc"[put(1) + 1] == "c"
    assert f"{x[0]:.2f}" == "2.50"
    assert (len(x), [float(each) for each in x]) == (2, [2.5, 0.0])
    for convert, value in [(float, x), (float, put(1j)), (operator.index, x[0]), (len, x[0])]:
        with pytest.raises(TypeError):
            convert(value)
    with pytest.raises(ValueError, match="use any"):
        bool(x)


def test_conversions_to_and_from_numpy(put, client):
    x = put(A) + 1
    assert_close(np.from_dlpack(x), A + 1)
    assert_close(np.asarray(x, float), A + 1.0)
    assert_same(xp.from_dlpack(A, device=client), A)
    assert xp.asarray(x) is x
    assert xp.astype(x, xp.int32, copy=False) is x
    with pytest.raises(ValueError, match="only have a copy"):
        np.asarray(x, copy=False)
    with pytest.raises(ValueError, match="only a copy"):
        xp.asarray(A, device=client, copy=False)
    with pytest.raises(ValueError, match="masked"):
        put(np.ma.array([1, 2], mask=[0, 1]))


def test_a_handle_becomes_an_array(client):
    assert_same(xp.asarray(client.upload(A * 1.0), device=client).T + 1, A.T + 1.0)


def test_unpickled_arrays_share_an_open_client_of_their_settings(shared_server):
    with linalgd.Client(shared_server.address, timeout=77) as first:
        x = xp.asarray(A, device=first) + 1
        pickled = pickle.dumps(x)
        assert_same(pickle.loads(pickled) + x, (A + 1) * 2)
    one, other = pickle.loads(pickled), pickle.loads(pickled)
    with one.device:
        assert_same(one + other, (A + 1) * 2)


def test_repr_fetches_nothing_large(counted):
    large = xp.ones((1000, 1000), device=counted) + 1
    assert repr(large) == str(large) == "Array(shape=(1000, 1000), dtype=float64)"
    assert counted.programs == []
    assert repr(large[0, :2]) == "Array([2., 2.], dtype=float64)"
    assert [program.fetched_bytes for program in counted.programs] == [16]
    assert "inv: the matrix is singular" in repr(xp.linalg.inv(large[:2, :2]))
