"""Tokens and certificates change under a running server, and bad ones stop it from starting."""

import os
from dataclasses import replace

import pytest
from grpc import StatusCode

from deploy.harness.rpc import Caller, method_path
from deploy.harness.secured import ADMIN_TOKEN, TOKEN, SecuredServer, bearer
from support.server import Server, wait_until

pytestmark = pytest.mark.alone

COMPUTE, RESUME = method_path("Compute"), method_path("ResumeDevice")


def test_tokens_change_even_for_an_open_connection(tmp_path, authority):
    with (
        SecuredServer(tmp_path, authority, "tokens+admin") as server,
        Caller().channel(server.address) as channel,
    ):

        def granted():
            tries = [
                (TOKEN, COMPUTE),
                ("new-caller", COMPUTE),
                (ADMIN_TOKEN, RESUME),
                ("new-operator", RESUME),
            ]
            return {
                token
                for token, method in tries
                if Caller(authorization=bearer(token)).call_on(channel, method).code
                is StatusCode.OK
            }

        assert granted() == {TOKEN, ADMIN_TOKEN}
        server.volume.update({"tokens": "new-caller\n", "admin-tokens": "new-operator\n"})
        wait_until(lambda: granted() == {"new-caller", "new-operator"}, "the new tokens")


def test_a_missing_file_keeps_the_tokens_and_an_empty_one_admits_nobody(tmp_path, authority):
    with SecuredServer(tmp_path, authority, "tokens") as server:
        (server.volume / "tokens").unlink()
        wait_until(lambda: "cannot read tokens" in server.log(), "the warning")
        assert server.caller.is_served(server.address)
        assert not Caller().is_served(server.address)

        (server.volume / "tokens").write_text("")
        wait_until(lambda: not server.caller.is_served(server.address), "the token to lapse")
        assert not Caller().is_served(server.address)


def test_the_servers_certificate_changes(tmp_path, authority, other_authority):
    old, new = Caller(ca=authority.cert), Caller(ca=other_authority.cert)
    with SecuredServer(tmp_path, authority, "tls") as server, old.channel(server.address) as kept:
        assert old.call_on(kept, COMPUTE).code is StatusCode.OK
        assert not new.is_served(server.address)

        identity = other_authority.server
        server.volume.update({"tls.crt": identity.cert, "tls.key": identity.key})
        wait_until(lambda: new.is_served(server.address), "the new certificate")
        assert not old.is_served(server.address)
        assert old.call_on(kept, COMPUTE).code is StatusCode.OK


def test_the_clients_authority_changes(tmp_path, authority, other_authority):
    with SecuredServer(tmp_path, authority, "mtls") as server:
        old, new = server.caller, replace(server.caller, identity=other_authority.client)

        both = authority.cert.read_text() + other_authority.cert.read_text()
        server.volume.update({"client-ca.crt": both})
        wait_until(lambda: new.is_served(server.address), "the new authority")
        assert old.is_served(server.address)

        server.volume.update({"client-ca.crt": other_authority.cert})
        wait_until(lambda: not old.is_served(server.address), "the old authority to lapse")
        assert new.is_served(server.address)


def spoilt_states(path, good):
    """Leaves `path` in one useless state after another, and yields what the log says of each."""
    draft = path.with_name("draft")
    half = good[: len(good) // 2]
    contents = [("", "is not a PEM file"), (half, ""), (good + "\0" * 99, "is not a PEM file")]
    if "CERTIFICATE" in good:
        contents.append((good + half, "is broken after its certificate number 1"))
    for content, complaint in contents:
        draft.write_text(content)
        draft.replace(path)
        yield complaint
    path.unlink()
    yield "No such file"
    path.mkdir()
    yield "is not a regular file"
    path.rmdir()
    draft.write_text("junk")
    draft.replace(path)
    yield "is not a PEM file"
    os.mkfifo(draft)
    draft.replace(path)
    yield "is not a regular file"


def complaints(server):
    return [line for line in server.log().splitlines() if "keeping the last good one" in line]


@pytest.mark.parametrize("name", ["tls.crt", "tls.key", "client-ca.crt"])
def test_the_last_good_file_outlasts_any_other(tmp_path, authority, name):
    with SecuredServer(tmp_path, authority, "mtls") as server:
        path = server.volume / name
        good = path.read_text()
        seen = 0
        for complaint in spoilt_states(path, good):

            def is_logged(complaint=complaint, seen=seen):
                assert server.process.poll() is None
                return any(complaint in line for line in complaints(server)[seen:])

            wait_until(is_logged, "the warning")
            seen = len(complaints(server))
            assert str(path) in complaints(server)[-1]
            assert server.caller.is_served(server.address)
        assert not replace(server.caller, identity=None).is_served(server.address)

        path.unlink()
        path.write_text(good)
        wait_until(lambda: "certificates loaded" in server.log(), "the mended file")
        assert server.caller.is_served(server.address)


def test_a_new_certificate_waits_for_its_key(tmp_path, authority, other_authority):
    old, new = Caller(ca=authority.cert), Caller(ca=other_authority.cert)
    with SecuredServer(tmp_path, authority, "tls") as server:
        server.volume.update({"tls.crt": other_authority.server.cert})
        wait_until(lambda: "is not the unencrypted key" in server.log(), "the warning")
        assert old.is_served(server.address)

        server.volume.update({"tls.key": other_authority.server.key})
        wait_until(lambda: new.is_served(server.address), "the new certificate")
        assert len(complaints(server)) == 1


def refusal_to_start(*flags, env=None):
    """The log of a server that must exit before it listens."""
    with pytest.raises(AssertionError, match=r"linalgd exited with [12]:") as caught:
        Server(*flags, devices="cpu", env=env, wait=False).stop()
    return str(caught.value)


@pytest.mark.parametrize("flag", ["--auth-token-file", "--admin-token-file"])
def test_a_server_does_not_start_without_its_tokens(tmp_path, flag):
    file = tmp_path / "tokens"
    variable = "LINALGD_" + flag[2:].upper().replace("-", "_")
    assert "cannot read" in refusal_to_start(env={variable: str(file)})
    file.write_text("# None yet\n")
    assert "holds no token" in refusal_to_start(f"{flag}={file}")


def test_a_server_does_not_start_with_bad_certificates(tmp_path, authority):
    cert, key = f"--tls-cert={authority.server.cert}", f"--tls-key={authority.server.key}"
    junk = tmp_path / "junk"
    junk.write_text("junk\n")
    assert "--tls-key" in refusal_to_start(cert)
    assert "--tls-cert" in refusal_to_start(f"--tls-client-ca={authority.cert}")
    assert "not a PEM file" in refusal_to_start(cert, key, f"--tls-client-ca={junk}")


def test_a_server_does_not_start_with_the_wrong_key(authority):
    flags = (f"--tls-cert={authority.server.cert}", f"--tls-key={authority.client.key}")
    assert "--tls-key" in refusal_to_start(*flags)
