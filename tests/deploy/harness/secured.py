"""Servers with TLS and tokens, whose files lie in a volume as they do in a pod."""

from deploy.harness.rpc import Caller
from deploy.harness.volume import SecretVolume
from support.sharing import LocalServer

TOKEN, SECOND_TOKEN, ADMIN_TOKEN = "caller-7f3a91", "caller-b20c55", "operator-5d18e4"
TENANT_TOKEN = "tenant-c41e07"

_FILES = {
    "tls": {"--tls-cert": "tls.crt", "--tls-key": "tls.key"},
    "mtls": {"--tls-cert": "tls.crt", "--tls-key": "tls.key", "--tls-client-ca": "client-ca.crt"},
    "tokens": {"--auth-token-file": "tokens"},
    "admin": {"--admin-token-file": "admin-tokens"},
    "tenants": {"--tenants-file": "tenants.yaml"},
}


def bearer(token):
    return f"Bearer {token}"


def secret_files(authority):
    """By the names that the chart gives them."""
    return {
        "tls.crt": authority.server.cert,
        "tls.key": authority.server.key,
        "client-ca.crt": authority.cert,
        "tokens": f"# Callers\n{TOKEN}\n\n  {SECOND_TOKEN}\r\n",
        "admin-tokens": ADMIN_TOKEN,
        "tenants.yaml": f"tenants:\n  research:\n    tokens: [{TENANT_TOKEN}]\n",
    }


class SecuredServer(LocalServer):
    """`locks` joins some of tls, mtls, tokens, admin and tenants with "+". `caller` passes all."""

    def __init__(self, folder, authority, locks, *flags, wait=True):
        self.volume = SecretVolume(folder, secret_files(authority))
        files = {flag: name for lock in locks.split("+") for flag, name in _FILES[lock].items()}
        token = TOKEN if "--auth-token-file" in files else None
        token = TENANT_TOKEN if "--tenants-file" in files else token
        self.caller = Caller(
            ca=authority.cert if "--tls-cert" in files else None,
            identity=authority.client if "--tls-client-ca" in files else None,
            authorization=token and bearer(token),
        )
        super().__init__(
            *(f"{flag}={self.volume / name}" for flag, name in files.items()),
            *flags,
            devices="cpu",
            wait=wait,
            ctl_flags=["--tls-ca", authority.cert] if self.caller.ca else [],
        )
