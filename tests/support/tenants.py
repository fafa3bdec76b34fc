"""A server with a tenants' file, and callers who show a token."""

import contextlib
import json
import tempfile
from pathlib import Path

import grpc
import numpy as np

import linalgd
from linalgd.v1 import service_pb2_grpc
from support import raw
from support.server import wait_until
from support.sharing import LocalServer

LOADED = "tenants loaded"
REFUSED = "cannot use the tenants' file; keeping the last good one"


def token(name):
    return f"s3cret-of-{name}"


def file_text(tenants):
    """Each tenant has token() of its name, unless its settings say how else it is known."""
    lines = ["tenants:"]
    for name, settings in tenants.items():
        known_by = {} if "certificates" in settings else {"tokens": [token(name)]}
        lines.append(f"  {name}: {json.dumps({**known_by, **settings})}")
    return "\n".join(lines) + "\n"


def replace_file(path, text):
    """The server sees the old text or the new, and never a part."""
    draft = path.with_suffix(".new")
    draft.write_text(text)
    draft.replace(path)


class _Bearer(grpc.UnaryUnaryClientInterceptor, grpc.StreamStreamClientInterceptor):
    def __init__(self, secret):
        self._metadata = [("authorization", f"Bearer {secret}")]

    def intercept_unary_unary(self, proceed, details, request):
        return proceed(details._replace(metadata=self._metadata), request)

    intercept_stream_stream = intercept_unary_unary


class Bearer(raw.Caller):
    """Shows a token in every call."""

    def __init__(self, address, secret):
        super().__init__(address)
        self.channel = grpc.intercept_channel(self.channel, _Bearer(secret))
        self.stub = service_pb2_grpc.LinearAlgebraServiceStub(self.channel)


def assert_served(caller):
    reply = caller.compute(raw.request("det", a=np.diag([2.0, 4.0])))
    assert raw.to_array(reply.outputs["det"]) == 8


def unauthenticated():
    return raw.refused("UNAUTHENTICATED", "UNAUTHENTICATED")


class TenantServer(LocalServer):
    """Besides `tenants`, it lets in "stranger", "passer-by" and "operator", and names none."""

    def __init__(self, tenants, *flags, ctl_flags=(), devices="cpu", **settings):
        self._own = contextlib.ExitStack()
        folder = Path(self._own.enter_context(tempfile.TemporaryDirectory(prefix="linalgd-")))
        self.file = folder / "tenants.yaml"
        self.file.write_text(file_text(tenants))
        (folder / "callers").write_text(f"{token('stranger')}\n{token('passer-by')}\n")
        (folder / "operators").write_text(token("operator"))
        super().__init__(
            f"--tenants-file={self.file}",
            f"--auth-token-file={folder / 'callers'}",
            f"--admin-token-file={folder / 'operators'}",
            *flags,
            devices=devices,
            ctl_flags=["--token-file", folder / "operators", *ctl_flags],
            **settings,
        )

    def stop(self):
        self._own.close()
        return super().stop()

    def caller(self, name):
        """It is closed with the server, as a client() is."""
        return self._own.enter_context(Bearer(self.address, token(name)))

    def client(self, name, **settings):
        settings = {"token": token(name), "timeout": raw.HANG_SECONDS, **settings}
        return self._own.enter_context(linalgd.Client(self.address, **settings))

    def rewrite(self, text, until):
        """Replaces the file, and waits for one more `until` in the log."""
        before = self.log().count(until)
        replace_file(self.file, text)
        wait_until(lambda: self.log().count(until) > before, repr(until))

    def reload(self, tenants):
        self.rewrite(file_text(tenants), until=LOADED)

    def of(self, tenant, name, **labels):
        """The value of linalgd_tenant_NAME for one tenant."""
        return self.metric(f"linalgd_tenant_{name}", tenant=tenant, **labels)

    def memory(self, tenant, kind="used"):
        return self.of(tenant, "memory_bytes", kind=kind)

    @contextlib.contextmanager
    def holding(self, tenant, size):
        """An admitted call of this tenant that reserves a little over `size` bytes, and waits."""
        calls = self.of(tenant, "calls_in_flight")
        start = raw.header("sum", a=np.empty(size // 8), axis=0)
        with self.caller(tenant).open_stream(start) as call:
            wait_until(lambda: self.of(tenant, "calls_in_flight") > calls, "the call's admission")
            yield call
        wait_until(lambda: self.of(tenant, "calls_in_flight") <= calls, "the call to end")
