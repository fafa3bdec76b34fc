"""The `progress` of a call."""

import numpy as np
import pytest

import linalgd

SHAPE = (3, 7, 2**17)


@pytest.mark.parametrize("is_local", [False, True], ids=["tcp", "shared memory"])
def test_it_rises_to_the_whole_batch(shared_server, is_local):
    told, path = [], shared_server.socket if is_local else None
    with linalgd.Client(shared_server.address, local_socket=path) as client:
        client.sum(np.ones(SHAPE), 2, progress=lambda *counts: told.append(counts))
        assert len(told) == client.last_call.parts > 1
    assert told == sorted(set(told))
    assert told[-1] == (21, 21)
    assert {total for _, total in told} == {21}


def test_one_matrix_is_told_once_even_if_it_fails(client):
    told = []
    with pytest.raises(linalgd.LinAlgError):
        client.inv([[0]], progress=lambda *counts: told.append(counts))
    assert told == [(1, 1)]


def test_its_exception_ends_the_call(client):
    with pytest.raises(ZeroDivisionError):
        client.sum(np.ones(SHAPE), 2, progress=lambda done, total: done / 0)
    assert client.det([[2]]) == 2


def test_it_must_be_a_function(client):
    with pytest.raises(ValueError, match="`progress` is True"):
        client.det([[2]], progress=True)
