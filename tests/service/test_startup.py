"""Flags, environment variables and addresses."""

import socket
import subprocess

import pytest

import linalgd
from support import environment
from support.raw import HANG_SECONDS
from support.server import Server, clean_environment

pytestmark = pytest.mark.alone

# As variables, which a test's own flags and variables override.
HARMLESS = {
    "LINALGD_LISTEN": "127.0.0.1:0",
    "LINALGD_METRICS_LISTEN": "off",
    "LINALGD_DEVICES": "cpu",
}

BAD_VALUES = [
    ("--listen", "50051", "not an address"),
    ("--listen", "127.0.0.1:65536", "not an address"),
    ("--metrics-listen", "on", "not an address"),
    ("--devices", "cpu,tpu", '"tpu"'),
    ("--host-memory", "lots", "not a size"),
    ("--host-memory", "-1GiB", "not a size"),
    ("--host-memory", "512", "64 KiB"),
    ("--max-message-size", "2GiB", "must be between"),
    ("--max-calls", "0", "from 1 to"),
    ("--max-matrices", "1.5", "not a number"),
    ("--max-flops", "nan", "not a number"),
    ("--job-timeout", "soon", "not a time"),
    ("--transfer-timeout", "0s", "the least is"),
    ("--log-format", "xml", "text, json"),
    ("--auth-token-file", "missing-tokens", "cannot read"),
]


@pytest.fixture
def run(tmp_path):
    """Runs a server that must exit by itself. Returns its exit status and what it printed."""

    def run(*flags, **variables):
        # No value of --devices can then reach a real GPU.
        (tmp_path / "linalgd-cpu-worker").unlink(missing_ok=True)
        (tmp_path / "linalgd-cpu-worker").symlink_to(environment.bin_dir() / "linalgd-cpu-worker")
        done = subprocess.run(
            [environment.bin_dir() / "linalgd", f"--worker-dir={tmp_path}", *flags],
            env=clean_environment(HARMLESS | variables),
            capture_output=True,
            text=True,
            timeout=HANG_SECONDS,
        )
        return done.returncode, done.stdout + done.stderr

    return run


def variable_of(flag):
    return "LINALGD_" + flag.removeprefix("--").replace("-", "_").upper()


def assert_serves(address):
    with linalgd.Client(address, timeout=HANG_SECONDS) as client:
        assert client.det([[2, 0], [0, 4]]) == 8


@pytest.mark.parametrize(("flag", "value", "cause"), BAD_VALUES)
def test_a_bad_value_is_named(run, flag, value, cause):
    for status, output in (run(f"{flag}={value}"), run(**{variable_of(flag): value})):
        assert status == 2
        assert flag in output
        assert cause in output


def test_an_unknown_flag_is_named(run):
    status, output = run("--host-memry=1GiB")
    assert status == 2
    assert "--host-memry" in output


def test_a_bad_switch_is_named(run):
    status, output = run(LINALGD_ALLOW_FAULT_INJECTION="perhaps")
    assert status == 2
    assert "--allow-fault-injection" in output


def test_help_gives_each_flag_its_variable(run):
    status, output = run("--help")
    flags = {word for word in output.split() if word.startswith("--")} - {"--help", "--version"}
    assert status == 0
    assert {flag for flag, _, _ in BAD_VALUES} <= flags
    for flag in flags:
        assert variable_of(flag) in output


def test_server_and_client_have_one_version(run):
    assert run("--version") == (0, linalgd.__version__ + "\n")


def test_a_variable_sets_a_flag_and_a_flag_overrides_it():
    variables = {"LINALGD_HOST_MEMORY": "1.5MiB", "LINALGD_MAX_CALLS": "7"}
    with (
        Server("--max-calls=9", env=variables, devices="cpu") as server,
        linalgd.Client(server.address) as client,
    ):
        limits = client.server_info().limits
    assert (limits.host_memory_bytes, limits.max_calls) == (3 * 2**19, 9)


@pytest.mark.parametrize("flag", ["--listen", "--metrics-listen", "--health-listen"])
def test_a_port_in_use_is_an_error(run, flag):
    # With SO_REUSEPORT on both sides, the system would let the two share the port.
    with socket.create_server(("127.0.0.1", 0), reuse_port=True) as taken:
        address = f"127.0.0.1:{taken.getsockname()[1]}"
        status, output = run(f"{flag}={address}")
    assert status == 1
    assert f"cannot listen on {address} ({flag})" in output


@pytest.mark.parametrize("kind", ["tcp", "unix"])
def test_a_second_server_does_not_take_the_address_of_the_first(run, tmp_path, kind):
    listen = f"unix:{tmp_path}/s" if kind == "unix" else "127.0.0.1:0"
    with Server("--listen", listen, devices="cpu") as first:
        status, output = run(f"--listen={first.address}")
        assert status == 1
        assert "in use" in output
        assert_serves(first.address)


def test_a_unix_socket_left_by_a_dead_server_is_reused(tmp_path):
    with socket.socket(socket.AF_UNIX) as dead:
        dead.bind(str(tmp_path / "s"))
    with Server(f"--listen=unix:{tmp_path}/s", devices="cpu") as server:
        assert_serves(server.address)
