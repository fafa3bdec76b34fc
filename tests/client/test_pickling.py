"""A client crosses into other processes as its settings."""

import asyncio
import copy
import multiprocessing
import operator
import pickle
from concurrent.futures import ProcessPoolExecutor

import numpy as np
import pytest
from grpc import StatusCode

import linalgd
from support.clients import connect, failing
from support.sharing import LocalServer

A = np.diag([2.0, 4.0])
TOKEN = "a-token-that-is-long-enough-for-the-server"


@pytest.fixture(scope="module")
def guarded(tmp_path_factory):
    tokens = tmp_path_factory.mktemp("tokens") / "tokens"
    tokens.write_text(TOKEN)
    with LocalServer(f"--auth-token-file={tokens}", devices="cpu") as server:
        yield server


def test_a_used_client_and_its_methods_serve_another_process(shared_server):
    context = multiprocessing.get_context("spawn")
    with connect(shared_server) as client, ProcessPoolExecutor(1, context) as pool:
        with client.upload(A) as h:
            assert pool.submit(operator.methodcaller("det", A), client).result() == 8
            assert list(pool.map(client.det, [A, 2 * A])) == [8, 32]
            assert client.det(h) == 8
        with pytest.raises(linalgd.LinAlgError, match="singular"):
            pool.submit(client.inv, 0 * A).result()


def test_an_unpickled_client_has_the_settings_and_connections_of_its_own(
    shared_server, monkeypatch, tmp_path
):
    monkeypatch.chdir(shared_server.socket.parent)
    with connect(shared_server, local_socket=shared_server.socket.name) as client:
        pickled = pickle.dumps(client)
    monkeypatch.chdir(tmp_path)
    with pickle.loads(pickled) as twin:
        assert twin.det(A) == 8
    hasty = pickle.loads(pickle.dumps(linalgd.Client(shared_server.address, timeout=0)))
    with hasty, failing(StatusCode.DEADLINE_EXCEEDED):
        hasty.det(A)


def test_an_async_client_stays_one(shared_server):
    async def scenario():
        async with pickle.loads(pickle.dumps(linalgd.AsyncClient(shared_server.address))) as twin:
            return await twin.det(A)

    assert asyncio.run(scenario()) == 8


def test_a_copy_is_the_client_itself(client):
    assert copy.copy(client) is copy.deepcopy(client) is client


def test_the_environment_s_token_goes_only_to_its_server_and_into_pickles(guarded, monkeypatch):
    monkeypatch.setenv("LINALGD_SERVER", guarded.address)
    monkeypatch.setenv("LINALGD_TOKEN", TOKEN)
    with linalgd.Client() as client:
        pickled = pickle.dumps(client)
    for settings in ({"address": guarded.address}, {"token": "another"}):
        with linalgd.Client(**settings) as refused, failing(StatusCode.UNAUTHENTICATED):
            refused.det(A)
    monkeypatch.delenv("LINALGD_TOKEN")
    with pickle.loads(pickled) as twin:
        assert twin.det(A) == 8
