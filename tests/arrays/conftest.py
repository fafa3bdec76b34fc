import pytest

import linalgd
import linalgd.array_api as xp
from support.clients import StrictClient
from support.server import Server

pytest.register_assert_rewrite("arrays.comparing")


class CountingClient(StrictClient):
    """Lists the programs that it sends."""

    def _set_up(self):
        super()._set_up()
        self.programs = []

    def _run_program(self, program, *args, **options):
        self.programs.append(program)
        return super()._run_program(program, *args, **options)


@pytest.fixture(autouse=True)
def _no_default(shared_server):
    """An array that strays to the default device fails its test, since that client is closed."""
    with linalgd.Client(shared_server.address) as closed:
        linalgd.set_default(closed)
    yield
    linalgd.set_default(None)


@pytest.fixture
def put(client):
    """Makes an array on the shared client."""
    return lambda value, dtype=None: xp.asarray(value, dtype=dtype, device=client)


@pytest.fixture
def counted(shared_server):
    with CountingClient(shared_server.address) as client:
        yield client


@pytest.fixture(scope="session")
def quiet_server():
    """Holds no tensors between tests, so that a test can count its own."""
    with Server() as server:
        yield server
