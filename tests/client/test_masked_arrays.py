"""A mask cannot travel, so an operand with a masked entry is refused."""

import asyncio

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import linalgd

A = np.array([[2.0, 0], [0, 4]])


def masked(a):
    """With only its last entry masked."""
    return np.ma.array(a, mask=np.arange(a.size).reshape(a.shape) == a.size - 1)


def refused(name):
    return pytest.raises(ValueError, match=f"`{name}` has masked entries")


class Variable:
    """Becomes a masked array when NumPy asks, as netCDF's variables do."""

    def __array__(self, dtype=None, copy=None):
        return masked(A)


OPERANDS = {
    "solve": {"a": A, "b": A},
    "lu_solve": {"lu": A, "pivots": np.array([1, 2]), "b": np.ones(2)},
    "ormqr": {"h": A, "tau": np.zeros(2), "c": A},
    "cholesky_inverse": {"factor": A},
    "eigh": {"a": A, "b": A},
    "svd": {"a": A},
    "lstsq": {"a": A, "b": A},
    "matmul": {"a": A, "b": A, "c": A, "alpha": np.array(2.0)},
    "add": {"a": A, "b": np.array(1.0)},
}


@pytest.mark.parametrize("op", OPERANDS)
def test_the_operand_is_named(client, op):
    operands = OPERANDS[op]
    for name, operand in operands.items():
        with refused(name):
            getattr(client, op)(**operands | {name: masked(operand)})
        with refused(name), client.pipeline() as p:
            getattr(p, op)(**operands | {name: masked(operand)})


@pytest.mark.parametrize("op", OPERANDS)
@pytest.mark.parametrize("mask", [np.ma.nomask, False], ids=["no mask", "nothing masked"])
def test_an_array_without_masked_entries_is_ordinary(client, op, mask):
    operation, operands = getattr(client, op), OPERANDS[op]
    result = operation(**{name: np.ma.array(each, mask=mask) for name, each in operands.items()})
    np.testing.assert_equal(result, operation(**operands))


@pytest.mark.parametrize(
    "value",
    [
        [A, masked(A)],
        ([A[0], masked(A[1])],),
        [[1, 2], [3, np.ma.masked]],
        np.ma.masked,
        Variable(),
    ],
    ids=["list", "nested", "constant in a list", "constant", "conversion"],
)
def test_a_mask_is_found_inside(client, value):
    with refused("a"):
        client.add(value, 1)
    with refused("a"):
        client.upload(value)


def test_a_list_without_masked_entries_is_ordinary(client):
    assert_array_equal(client.det([np.ma.array(A, mask=False), A.tolist()]), [8, 8])


def test_a_list_that_holds_itself_is_refused(client):
    endless = []
    endless += [endless, endless]
    with pytest.raises(ValueError, match="`a` is not an array"):
        client.det(endless)


def test_under_asyncio(shared_server):
    async def main():
        async with linalgd.AsyncClient(shared_server.address) as client:
            with refused("a"):
                await client.inv(masked(A))
            with refused("a"):
                await client.upload(masked(A))

    asyncio.run(main())
