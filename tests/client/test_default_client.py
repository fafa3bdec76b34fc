"""Client() without an address, and the default client. Nothing here calls localhost:50051."""

import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

import linalgd
from linalgd._default import default_client


@pytest.fixture(autouse=True)
def no_default(monkeypatch):
    monkeypatch.delenv("LINALGD_SERVER", raising=False)
    monkeypatch.delenv("LINALGD_TOKEN", raising=False)
    linalgd.set_default(None)
    yield
    linalgd.set_default(None)


def test_the_address_comes_from_the_environment_or_is_the_servers_default(monkeypatch):
    assert repr(linalgd.Client()) == "Client('localhost:50051')"
    monkeypatch.setenv("LINALGD_SERVER", "")
    assert repr(linalgd.AsyncClient()) == "AsyncClient('localhost:50051')"
    monkeypatch.setenv("LINALGD_SERVER", "unix:/nowhere")
    assert repr(linalgd.Client()) == "Client('unix:/nowhere')"


def test_threads_that_race_get_one_default_client():
    barrier = threading.Barrier(8)

    def race(_):
        barrier.wait()
        return default_client()

    with ThreadPoolExecutor(8) as pool:
        assert set(pool.map(race, range(8))) == {default_client()}


def test_set_default_chooses_and_forgets():
    chosen = linalgd.Client("unix:/nowhere")
    linalgd.set_default(chosen)
    assert default_client() is chosen
    with pytest.raises(ValueError, match=r"expected a linalgd\.Client"):
        linalgd.set_default("unix:/nowhere")
    linalgd.set_default(None)
    assert default_client() is not chosen
