"""Which addresses a client would dial. Nothing is dialled here."""

import socket

import pytest

from linalgd._rpc.addresses import dial_for

pytestmark = pytest.mark.alone

NAME = "replicas.test"


@pytest.fixture(autouse=True)
def resolver(monkeypatch):
    def getaddrinfo(host, port, **_):
        if host != NAME:
            raise socket.gaierror
        return [(0, 0, 0, "", (address, port)) for address in ("127.0.0.2", "127.0.0.3", "::1")]

    monkeypatch.setattr(socket, "getaddrinfo", getaddrinfo)


@pytest.mark.parametrize(
    ("target", "advertised", "dial"),
    [
        (f"{NAME}:50", "127.0.0.3:50", ("ipv4:127.0.0.3:50", f"{NAME}:50")),
        (f"dns:///{NAME}:50", "[0::1]:50", ("ipv6:[::1]:50", f"{NAME}:50")),
        (f"dns:{NAME}", "127.0.0.2:443", ("ipv4:127.0.0.2:443", NAME)),
        ("ipv4:127.0.0.2:1,127.0.0.3:2", "127.0.0.3:2", ("ipv4:127.0.0.3:2", None)),
        ("ipv6:[::1]:1,[::1]:2", "[::1]:2", ("ipv6:[::1]:2", None)),
    ],
)
def test_a_listed_address(target, advertised, dial):
    assert dial_for(target, advertised) == dial


@pytest.mark.parametrize(
    ("target", "advertised"),
    [
        (f"{NAME}:50", "127.0.0.4:50"),
        (f"{NAME}:50", "127.0.0.2:51"),
        (f"{NAME}:50", f"{NAME}:50"),
        (f"{NAME}:50", "0.0.0.0:50"),
        (f"{NAME}:50", "unix:/s"),
        (f"{NAME}:50", ""),
        ("unknown.test:50", "127.0.0.2:50"),
        (f"dns://127.0.0.9/{NAME}:50", "127.0.0.2:50"),
        ("ipv4:127.0.0.2:1,127.0.0.3:2", "127.0.0.2:2"),
        ("ipv4:127.0.0.2:1", "127.0.0.2:1,127.0.0.3:1"),
        ("unix:/s", "127.0.0.2:50"),
    ],
)
def test_any_other(target, advertised):
    assert dial_for(target, advertised) is None
