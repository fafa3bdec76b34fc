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
        self._hosts = hosts
        self.server = self.issue_server(f"{name}-server")
        self.client = self.issue_client(f"{name}-client")

    def issue_server(self, name):
        return self._issue(name, "extendedKeyUsage=serverAuth", f"subjectAltName={self._hosts}")

    def issue_client(self, name, other_names=None):
        """`name` is the common name, and `other_names` are spelt as openssl takes them."""
        alternatives = [f"subjectAltName={other_names}"] if other_names else []
        return self._issue(name, "extendedKeyUsage=clientAuth", *alternatives)

    def _issue(self, name, *extensions):
        signer = ("-CA", self._own.cert, "-CAkey", self._own.key)
        return _certificate(self._folder, name, ["basicConstraints=CA:FALSE", *extensions], *signer)
