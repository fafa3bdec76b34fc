"""Looks at what a test's own server keeps."""

import contextlib

from grpc import StatusCode

from support.clients import failing
from support.server import wait_until


def kept(server):
    """The count of its resident tensors."""
    return server.metric("linalgd_resident_tensors")


def wait_until_kept(server, count):
    wait_until(lambda: kept(server) == count, f"{count} resident tensors")


@contextlib.contextmanager
def not_found(reason):
    with failing(StatusCode.NOT_FOUND) as caught:
        yield
    assert caught.value.reason == reason
