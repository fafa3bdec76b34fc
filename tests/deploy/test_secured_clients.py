"""The Python client and linalgctl, with TLS, mutual TLS and tokens."""

import json

import numpy as np
import pytest
from grpc import StatusCode

import linalgd
from deploy.harness.secured import ADMIN_TOKEN, TOKEN, SecuredServer
from deploy.harness.tools import run
from support.environment import bin_dir
from support.load import Systems
from support.server import clean_environment

pytestmark = pytest.mark.alone

EVERY_LOCK = "mtls+tokens+admin"
each_lock = pytest.mark.parametrize("server", ["tls", "mtls", "tokens", EVERY_LOCK], indirect=True)
every_lock = pytest.mark.parametrize("server", [EVERY_LOCK], indirect=True)


@pytest.fixture(scope="module")
def server(request, tmp_path_factory, authority):
    folder = tmp_path_factory.mktemp("secrets")
    with SecuredServer(folder, authority, request.param, "--max-message-size=64KiB") as server:
        yield server


def credentials(server, **changes):
    """The client's arguments that this server wants. A change to None leaves one out."""
    caller = server.caller
    chosen = {
        "tls_ca": caller.ca,
        "tls_cert": caller.identity and caller.identity.cert,
        "tls_key": caller.identity and caller.identity.key,
        "token": caller.authorization and TOKEN,
        **changes,
    }
    return {name: value for name, value in chosen.items() if value is not None}


def linalgctl(server, *command, env=None, **changes):
    """Its flags have the names of the client's arguments."""
    given = credentials(server, **changes)
    flags = [f"--{name.replace('_', '-')}={value}" for name, value in given.items()]
    program = (bin_dir() / "linalgctl", "--server", server.address)
    return run(*program, *flags, *command, env=clean_environment(env), check=False)


@each_lock
def test_the_python_client_is_served(server):
    rng = np.random.default_rng(0)
    with linalgd.Client(server.address, **credentials(server)) as client:
        # The second outgrows a message, so it goes by stream.
        for systems in (Systems.random(rng, 2, 4), Systems.random(rng, 2, 100)):
            assert systems.solved_by(client.solve(systems.a, systems.b))
        assert client.status().serving


@each_lock
def test_linalgctl_is_served(server):
    result = linalgctl(server, "status", "--json")
    assert result.returncode == 0, result.stderr
    assert json.loads(result.stdout)["serving"]


@every_lock
@pytest.mark.parametrize(
    ("mistake", "code", "words"),
    [
        ("no token", StatusCode.UNAUTHENTICATED, "authorization: Bearer"),
        ("wrong token", StatusCode.UNAUTHENTICATED, "not one of this server's"),
        ("no certificate", StatusCode.UNAUTHENTICATED, "needs a client certificate"),
        ("wrong certificate", StatusCode.UNAVAILABLE, "127.0.0.1"),
        ("unknown server", StatusCode.UNAVAILABLE, "CERTIFICATE_VERIFY_FAILED"),
        ("wrong name", StatusCode.UNAVAILABLE, "Hostname Verification"),
    ],
)
def test_both_clients_report_a_refusal(server, other_authority, mistake, code, words):
    stranger = other_authority.client
    changes = {
        "no token": {"token": None},
        "wrong token": {"token": "caller-000000"},
        "no certificate": {"tls_cert": None, "tls_key": None},
        "wrong certificate": {"tls_cert": stranger.cert, "tls_key": stranger.key},
        "unknown server": {"tls_ca": other_authority.cert},
        "wrong name": {"tls_server_name": "other.invalid"},
    }[mistake]

    with (
        linalgd.Client(server.address, retry_seconds=0, **credentials(server, **changes)) as client,
        pytest.raises(linalgd.RpcError, match=words) as caught,
    ):
        client.inv(np.eye(2))
    assert caught.value.code is code

    result = linalgctl(server, "status", **changes)
    assert (result.returncode, result.stdout) == (1, "")
    assert code.name in result.stderr


@every_lock
def test_both_clients_take_another_name_of_the_certificate(server):
    name = {"tls_server_name": "localhost"}
    with linalgd.Client(server.address, **credentials(server, **name)) as client:
        assert client.status().serving
    assert linalgctl(server, "status", **name).returncode == 0


@every_lock
def test_linalgctl_takes_a_token_from_a_file_or_the_environment(server):
    assert linalgctl(server, "status", token=None, token_file=server.volume / "tokens").stdout
    assert linalgctl(server, "status", token=None, env={"LINALGD_TOKEN": TOKEN}).stdout


@every_lock
def test_linalgctl_drains_and_resumes_for_an_operator_alone(server):
    def drained():
        return server.metric("linalgd_worker_state", state="draining") == 1

    assert "PERMISSION_DENIED" in linalgctl(server, "drain", "cpu").stderr
    assert not drained()
    assert linalgctl(server, "drain", "cpu", token=ADMIN_TOKEN).returncode == 0
    assert "PERMISSION_DENIED" in linalgctl(server, "resume", "cpu").stderr
    assert drained()
    assert linalgctl(server, "resume", "cpu", token=ADMIN_TOKEN).returncode == 0
    server.wait_ready()
