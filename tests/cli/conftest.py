import pytest

from support.linalgctl import Shell


@pytest.fixture
def shell(shared_server, tmp_path):
    return Shell(shared_server.address, tmp_path)
