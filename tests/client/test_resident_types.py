"""A handle or a step's output is promoted exactly as the array that it stands for."""

import itertools

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import linalgd
from support.arrays import DTYPES, conditioned, hermitian, normal
from support.clients import outputs_of

TYPES = (*DTYPES, "int32", "int64")
A = np.array([[3, 1], [1, 2]])
each_pair = pytest.mark.parametrize(("first", "second"), [*itertools.product(TYPES, repeat=2)])


def thirds(a, dtype):
    """Entries that use all the digits, and both parts, of their type."""
    factor = {"i": 1, "f": 1 / 3, "c": (3 + 1j) / 9}[np.dtype(dtype).kind]
    return (a * factor).astype(dtype)


def assert_as_on_arrays(client, compute, *operands):
    """`compute(on, *operands)` with each choice of the operands as handles, alone and as a step."""
    expected = outputs_of(compute(client, *operands))
    choices = [(a, client.upload(a)) if isinstance(a, np.ndarray) else (a,) for a in operands]
    for chosen in itertools.product(*choices):
        with client.pipeline() as p:
            steps = outputs_of(p.fetch(compute(p, *chosen)))
        for ours in (outputs_of(compute(client, *chosen)), [step.array for step in steps]):
            for one, other in zip(ours, expected, strict=True):
                assert_array_equal(one, other, strict=True)


@each_pair
def test_two_operands_of_any_types(client, first, second):
    a, b = thirds(A, first), thirds(A + 4, second)
    for compute in (
        lambda on, a, b: on.solve(a, b),
        lambda on, a, b: on.add(a, b),
        lambda on, a, b: on.lstsq(a, b),
        lambda on, a, b: on.matmul(a, a, c=b),
    ):
        assert_as_on_arrays(client, compute, a, b)


@each_pair
def test_outputs_of_steps_of_any_types(client, first, second):
    def compute(on, a, b):
        return on.matmul(on.inv(a), on.sum(b, 0))

    assert_as_on_arrays(client, compute, thirds(A, first), thirds(A + 4, second))


@pytest.mark.parametrize("dtype", TYPES)
@pytest.mark.parametrize(
    "other", [[2, 8], [1, 3.1], (1j, 2), [True, False], 0.1, 3, 1j, np.float64(0.1)], ids=repr
)
def test_lists_and_numbers(client, dtype, other):
    a = thirds(A, dtype)
    assert_as_on_arrays(client, lambda on, a: on.add(other, a), a)
    assert_as_on_arrays(client, lambda on, a: on.add(on.inv(a), other), a)


@pytest.mark.parametrize("dtype", TYPES)
def test_one_operand_and_a_complex_factor(client, dtype):
    a = thirds(A, dtype)
    assert_as_on_arrays(client, lambda on, a: on.svd(a), a)
    assert_as_on_arrays(client, lambda on, a: on.sum(a.reshape(4), 0), a)
    assert_as_on_arrays(client, lambda on, a: on.matmul(a, a, alpha=1j), a)


def test_real_and_integer_outputs_meet_complex_ones(client, rng):
    def compute(on, z):
        w, v = on.eigh(z)
        return on.matmul(v, w), on.add(v, on.lstsq(z, v).rank), on.add(w, on.lu_factor(z).pivots)

    assert_as_on_arrays(client, compute, hermitian(rng, (3, 3), "complex64"))


def test_a_handle_keeps_its_own_type(client):
    a = thirds(A, "float32")
    h = client.upload(a)
    assert client.add(h, [1j, 2], keep=True).dtype == np.complex128
    assert_array_equal(client.download(h), a, strict=True)


def test_a_batch_of_many_pieces(client, rng):
    a, b = normal(rng, (20_000, 16, 16), "float32"), normal(rng, (16, 16), "complex128")
    with client.upload(a) as h:
        assert_array_equal(client.add(h, b), a + b, strict=True)


@pytest.mark.parametrize("kind", ["int32", "int64", "uint8", "list"])
def test_pivots_of_any_integers(client, rng, kind):
    lu, pivots = client.lu_factor(conditioned(rng, (3, 5, 5), "float32"))
    b = normal(rng, (5, 2), "float32")
    h = client.upload(pivots.tolist() if kind == "list" else pivots.astype(kind))
    assert_array_equal(client.lu_solve(lu, h, b), client.lu_solve(lu, pivots, b), strict=True)


@pytest.mark.parametrize("pivot", [0, 3, 2**32 + 1, -(2**32) + 1, 1.5])
def test_a_wrong_pivot_is_not_narrowed_into_a_right_one(client, pivot):
    with pytest.raises(linalgd.LinAlgError, match="invalid pivots") as caught:
        client.lu_solve(A, client.upload([[1, 2], [pivot, 2]]), [1, 1])
    assert caught.value.info.tolist() == [0, -2]
