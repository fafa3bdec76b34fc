"""What a tenants' file may say. A server does not start with a bad one, and gives its line."""

import subprocess

import pytest

from support import raw
from support.environment import bin_dir
from support.server import Server, clean_environment
from support.tenants import Bearer, TenantServer, assert_served, file_text

# Each fault that follows this is on line 4.
START = "tenants:\n  red:\n    tokens: [s3cret]\n"
# The fourth line, and a word of the cause.
FAULTS = {
    "a misspelt setting": ("    wieght: 2", "weight"),
    "a setting twice": ("    tokens: [s3cret-2]", "tokens"),
    "a misspelt section": ("tennants:", "tenants"),
    "the section twice": ("tenants:", "tenants"),
    "a weight of 0": ("    weight: 0", "weight"),
    "a weight too small": ("    weight: 0.0009", "weight"),
    "a weight too large": ("    weight: 1001", "weight"),
    "a weight of NaN": ("    weight: nan", "weight"),
    "a weight in words": ("    weight: heavy", "weight"),
    "a list of weights": ("    weight: [1, 2]", "weight"),
    "no calls": ("    max_calls: 0", "max_calls"),
    "negative calls": ("    max_calls: -1", "max_calls"),
    "half a call": ("    max_calls: 1.5", "max_calls"),
    "calls beyond 64 bits": (f"    max_calls: {2**64}", "max_calls"),
    "negative handles": ("    max_handles: -1", "max_handles"),
    "an unknown unit": ("    host_memory: 8 bags", "host_memory"),
    "negative memory": ("    host_memory: -1GiB", "host_memory"),
    "memory beyond 64 bits": ("    resident_memory: 99999999999999GiB", "resident_memory"),
    "all memory resident": (
        "  blue: {tokens: [s3cret-2], host_memory: 1GiB, resident_memory: 1GiB}",
        "resident_memory",
    ),
    "a name in capitals": ("  Blue: {tokens: [s3cret-2]}", "name"),
    "a name that starts with a dash": ("  -blue: {tokens: [s3cret-2]}", "name"),
    "a name too long": (f"  {'b' * 64}: {{tokens: [s3cret-2]}}", "name"),
    "an empty name": ('  "": {tokens: [s3cret-2]}', "name"),
    "the reserved name": ("  unnamed: {tokens: [s3cret-2]}", "unnamed"),
    "a name twice": ("  red: {tokens: [s3cret-2]}", "red"),
    "no way to know it": ("  blue: {weight: 2}", "tokens"),
    "an empty list of tokens": ("  blue: {tokens: []}", "tokens"),
    "an empty token": ('  blue: {tokens: [""]}', "token"),
    "a list in the tokens": ("  blue: {tokens: [[s3cret-2]]}", "token"),
    "a token of two tenants": ("  blue: {tokens: [s3cret]}", "token"),
    "certificates without mutual TLS": ("    certificates: [a.example.com]", "--tls-client-ca"),
    "a token for a tenant": ("  blue: s3cret-2", ""),
    "a token for a setting": ("  blue: {tokens: s3cret-2, s3cret-3}", ""),
    "a token for a weight": ("    weight: s3cret-2", "weight"),
    "a token for a size": ("    host_memory: s3cret-2", "host_memory"),
    "a token that looks like an alias": ("  blue: {tokens: [*s3cret-2]}", ""),
    "a token with a bad escape": (r'  blue: {tokens: ["\s3cret-2"]}', ""),
    "a wrong bracket": ("  blue: {tokens: [s3cret-2}}", ""),
    "a tab": ("\tblue: {tokens: [s3cret-2]}", ""),
}


def complaint(file):
    """What a server prints as it refuses to start."""
    flags = ("--devices=cpu", "--listen=127.0.0.1:0", "--metrics-listen=off")
    done = subprocess.run(
        [bin_dir() / "linalgd", *flags, f"--tenants-file={file}"],
        capture_output=True,
        text=True,
        timeout=raw.HANG_SECONDS,
        env=clean_environment(),
    )
    assert done.returncode > 0
    assert "s3cret" not in done.stdout + done.stderr
    return done.stderr


def numbered(count):
    return {f"t{number}": {} for number in range(count)}


@pytest.fixture
def file(tmp_path_factory):
    return tmp_path_factory.mktemp("etc") / "file.yaml"


@pytest.mark.parametrize("fault", FAULTS)
def test_a_fault_is_refused_with_its_line(file, fault):
    line, word = FAULTS[fault]
    file.write_text(f"{START}{line}\n  last:\n    tokens: [s3cret-9]\n")
    _, place, cause = complaint(file).partition(f"{file}:4: ")
    assert place
    assert word in cause


@pytest.mark.parametrize(
    "content",
    [b"", b"s3cret\n", b"- s3cret\n", b"tenants: [s3cret]\n", b"\x00\xff\xfe", b"[" * 100_000],
    ids=["empty", "a token file", "a list", "a list of tenants", "binary", "deep"],
)
def test_a_file_of_another_kind_is_refused(file, content):
    file.write_bytes(content)
    assert str(file) in complaint(file)


def test_a_missing_file_and_a_folder_are_refused(file):
    assert str(file) in complaint(file)
    file.mkdir()
    assert str(file) in complaint(file)


def test_there_may_be_1024_tenants_and_no_more(file):
    with TenantServer(numbered(1024)) as server:
        assert_served(server.caller("t1023"))
    file.write_text(file_text(numbered(1025)))
    assert "1024" in complaint(file)


def test_the_ends_of_each_range_and_the_forms_of_yaml_are_taken(file):
    longest = "0._-" + "z" * 59
    file.write_text(
        f"# A comment\n---\ntenants:\n  {longest}:\n    tokens:\n      - 0123  # Not a number\n"
        "    weight: 0.001\n  '7': {tokens: ['a:#b'], weight: 1000, host_memory: 1048576}\n"
    )
    with Server(f"--tenants-file={file}", devices="cpu") as server:
        for secret in ("0123", "a:#b"):
            with Bearer(server.address, secret) as caller:
                assert_served(caller)
        assert server.metric("linalgd_tenant_weight", tenant=longest) == 0.001
        assert server.metric("linalgd_tenant_weight", tenant="7") == 1000
        assert server.metric("linalgd_tenant_limit", tenant="7", limit="host_memory") == 2**20
