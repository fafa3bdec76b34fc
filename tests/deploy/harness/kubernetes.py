"""A real kube-apiserver and its etcd on loopback. With no kubelet, pods are admitted, not run."""

import contextlib
import json
import secrets
import ssl
import urllib.error
import urllib.request

from deploy.harness.tools import background, direct_opener, free_ports, tool
from support.server import wait_until


class ApiServer:
    def __init__(self, folder, port, token, ca):
        self._url = f"https://127.0.0.1:{port}"
        self._token = token
        context = ssl.create_default_context(cafile=ca)
        self._opener = direct_opener(urllib.request.HTTPSHandler(context=context))
        cluster = {"server": self._url, "certificate-authority": str(ca)}
        config = {
            "apiVersion": "v1",
            "kind": "Config",
            "clusters": [{"name": "test", "cluster": cluster}],
            "users": [{"name": "test", "user": {"token": token}}],
            "contexts": [{"name": "test", "context": {"cluster": "test", "user": "test"}}],
            "current-context": "test",
        }
        self.kubeconfig = folder / "kubeconfig"
        self.kubeconfig.touch(mode=0o600)
        self.kubeconfig.write_text(json.dumps(config))

    def request(self, path, body=None):
        """GETs, or POSTs a body. Returns the HTTP status and the text of the reply."""
        request = urllib.request.Request(
            self._url + path,
            data=None if body is None else json.dumps(body).encode(),
            headers={"Authorization": f"Bearer {self._token}", "Content-Type": "application/json"},
        )
        try:
            with self._opener.open(request, timeout=30) as reply:
                return reply.status, reply.read().decode()
        except urllib.error.HTTPError as error:
            return error.code, error.read().decode()

    def get(self, path):
        status, text = self.request(path)
        assert status == 200, text
        return json.loads(text)

    def create(self, path, body):
        """Posts an object, which is refused if it has a field that Kubernetes does not know."""
        return self.request(f"{path}?fieldValidation=Strict", body)

    def ready(self):
        try:
            return self.request("/readyz")[0] == 200
        except OSError:
            return False


@contextlib.contextmanager
def api_server(folder, authority):
    etcd_port, peer_port, port = free_ports(3)
    etcd_url, peer_url = f"http://127.0.0.1:{etcd_port}", f"http://127.0.0.1:{peer_port}"
    token = secrets.token_hex()
    (folder / "tokens.csv").write_text(f"{token},test,test,system:masters\n")
    etcd_command = [
        tool("etcd"),
        f"--data-dir={folder / 'etcd'}",
        f"--listen-client-urls={etcd_url}",
        f"--advertise-client-urls={etcd_url}",
        f"--listen-peer-urls={peer_url}",
        f"--initial-advertise-peer-urls={peer_url}",
        f"--initial-cluster=default={peer_url}",
    ]
    api_command = [
        tool("kube-apiserver"),
        f"--etcd-servers={etcd_url}",
        "--bind-address=127.0.0.1",
        "--advertise-address=127.0.0.1",
        "--endpoint-reconciler-type=none",
        f"--secure-port={port}",
        f"--tls-cert-file={authority.server.cert}",
        f"--tls-private-key-file={authority.server.key}",
        f"--token-auth-file={folder / 'tokens.csv'}",
        "--authorization-mode=RBAC",
        "--service-account-issuer=https://localhost",
        f"--service-account-key-file={authority.server.cert}",
        f"--service-account-signing-key-file={authority.server.key}",
        # Only numbers for Services to be given. Nothing routes them.
        "--service-cluster-ip-range=198.51.100.0/24",
    ]
    with (
        background(folder / "etcd.log", *etcd_command, env={}) as etcd,
        background(folder / "kube-apiserver.log", *api_command, env={}) as api,
    ):
        server = ApiServer(folder, port, token, authority.cert)

        def ready():
            assert etcd.poll() is None, (folder / "etcd.log").read_text()
            assert api.poll() is None, "kube-apiserver exited"
            return server.ready()

        wait_until(ready, "kube-apiserver", timeout=120)
        yield server
