"""The options, credentials and metadata of the client's gRPC channels."""

from __future__ import annotations

import enum
import json
import os
from pathlib import Path

import grpc

FilePath = str | os.PathLike[str]
Options = list[tuple[str, str | int]]

# For a connection that streams replies. gRPC's own window grows until a whole reply lies in the
# heap of whichever of its threads reads it, and each such thread then takes that many page faults
# once. Below 2 MiB, a chunk cannot travel while the one before it is read.
FIXED_WINDOW: Options = [
    ("grpc.http2.bdp_probe", 0),
    ("grpc.http2.lookahead_bytes", 2 << 20),
    ("grpc.http2.max_frame_size", 4 << 20),
]


class Replicas(enum.Enum):
    """Which of an address's replicas a channel uses, as gRPC's service config."""

    HEALTHY = json.dumps(
        {"loadBalancingConfig": [{"round_robin": {}}], "healthCheckConfig": {"serviceName": ""}}
    )
    FIRST = ""
    RANDOM = json.dumps({"loadBalancingConfig": [{"pick_first": {"shuffleAddressList": True}}]})


def options(
    replicas: Replicas, *, connect_timeout: float, server_name: str | None, authority: str | None
) -> Options:
    chosen: Options = [
        # Channels with equal options would otherwise share their connections.
        ("grpc.use_local_subchannel_pool", 1),
        ("grpc.max_receive_message_length", -1),
        # Despite its name, this is how long one attempt to connect may take.
        ("grpc.min_reconnect_backoff_ms", max(round(connect_timeout * 1000), 100)),
        # gRPC's defaults, 2 minutes and 30 seconds, outlast a restart and our retries.
        ("grpc.initial_reconnect_backoff_ms", 100),
        ("grpc.max_reconnect_backoff_ms", 1000),
        ("grpc.dns_min_time_between_resolutions_ms", 1000),
        # Finds a host that vanished in mid-call without closing its connections.
        ("grpc.keepalive_time_ms", 300_000),
    ]
    if replicas.value:
        chosen.append(("grpc.service_config", replicas.value))
    if server_name is not None:
        chosen.append(("grpc.ssl_target_name_override", server_name))
    elif authority is not None:
        chosen.append(("grpc.default_authority", authority))
    return chosen


def credentials(
    ca: FilePath | None, cert: FilePath | None, key: FilePath | None
) -> grpc.ChannelCredentials:
    if (cert is None) != (key is None):
        raise ValueError("`tls_cert` and `tls_key` must be given together")
    return grpc.ssl_channel_credentials(
        root_certificates=_read_pem("tls_ca", ca),
        private_key=_read_pem("tls_key", key),
        certificate_chain=_read_pem("tls_cert", cert),
    )


def metadata(token: str | None) -> tuple[tuple[str, str], ...]:
    """gRPC's call credentials insist on TLS, which a service mesh may provide in its place."""
    if token is None:
        return ()
    token = token.strip()
    if not (token and token.isascii() and token.isprintable()):
        raise ValueError("`token` must be one line of printable ASCII")
    return (("authorization", f"Bearer {token}"),)


def _read_pem(name: str, path: FilePath | None) -> bytes | None:
    if path is None:
        return None
    content = Path(path).read_bytes()
    if b"-----BEGIN " not in content:
        raise ValueError(f"`{name}`: {path} is not a PEM file")
    return content
