"""Decides whether a replica's own address may be dialled.

A server must not be able to send a client, and its token, wherever it likes. So the address has
to be one that the client's target stands for anyway.
"""

from __future__ import annotations

import ipaddress
import socket
from typing import NamedTuple

Endpoint = tuple[ipaddress.IPv4Address | ipaddress.IPv6Address, int]

_DEFAULT_PORT = 443  # As in gRPC.
_OTHER_SCHEMES = ("unix", "unix-abstract", "vsock", "xds", "google-c2p")


class Dial(NamedTuple):
    target: str
    authority: str | None
    """The name that the replica's certificate has to bear, if it is not in `target`."""


def dial_for(target: str, advertised: str) -> Dial | None:
    """None unless `advertised` is an IP address and port that `target` resolves to."""
    if (wanted := _endpoint(advertised)) is None:
        return None
    scheme, _, rest = target.partition(":")
    if scheme in _OTHER_SCHEMES:
        return None
    if scheme in ("ipv4", "ipv6"):
        name, listed = None, [_endpoint(each) for each in rest.lstrip("/").split(",")]
    else:
        name = rest.removeprefix("///") if scheme == "dns" else target
        listed = list(_resolve(name))
    if wanted not in listed:
        return None
    host, port = wanted
    return Dial(f"ipv4:{host}:{port}" if host.version == 4 else f"ipv6:[{host}]:{port}", name)


def _split(address: str) -> tuple[str, int]:
    host, colon, port = address.rpartition(":")
    if not colon or address.endswith("]"):
        return address.strip("[]"), _DEFAULT_PORT
    return host.strip("[]"), int(port)


def _endpoint(address: str) -> Endpoint | None:
    try:
        host, port = _split(address)
        return ipaddress.ip_address(host), port
    except ValueError:
        return None


def _resolve(name: str) -> list[Endpoint]:
    # Such a target has a name server or a resolver of its own, which only gRPC can ask.
    if "/" in name:
        return []
    try:
        host, port = _split(name)
        found = socket.getaddrinfo(host, port, type=socket.SOCK_STREAM)
        return [(ipaddress.ip_address(entry[4][0]), port) for entry in found]
    except (OSError, ValueError):
        return []
