"""Throwaway certificates, made by the openssl program."""

from dataclasses import dataclass
from pathlib import Path

from deploy.harness.tools import run, tool


@dataclass(frozen=True)
class Identity:
    cert: Path
    key: Path


def _certificate(folder, name, extensions, *flags):
    identity = Identity(folder / f"{name}.crt", folder / f"{name}.key")
    run(
        *(tool("openssl"), "req", "-x509", "-config", "/dev/null", "-days", "2"),
        *("-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:P-256", "-noenc"),
        *("-subj", f"/CN={name}", "-out", identity.cert, "-keyout", identity.key),
        *(part for extension in extensions for part in ("-addext", extension)),
        *flags,
    )
    return identity


class Authority:
    """A CA, with a server certificate for loopback and a client certificate."""

    def __init__(self, folder, name, hosts="DNS:localhost,IP:127.0.0.1"):
        self._folder = folder
        self._own = _certificate(
            folder, name, ["basicConstraints=critical,CA:TRUE", "keyUsage=critical,keyCertSign"]
        )
        self.cert = self._own.cert
        self.server = self._issue(
            f"{name}-server",
            "extendedKeyUsage=serverAuth",
            f"subjectAltName={hosts}",
        )
        self.client = self._issue(f"{name}-client", "extendedKeyUsage=clientAuth")

    def _issue(self, name, *extensions):
        signer = ("-CA", self._own.cert, "-CAkey", self._own.key)
        return _certificate(self._folder, name, ["basicConstraints=CA:FALSE", *extensions], *signer)
