"""Holds a test's own server in a known state, so that no test depends on speed."""

import contextlib

import numpy as np

from support import processes, raw
from support.server import wait_until

# For a server whose workers are to be paused, and not replaced for their silence.
PATIENT = "--heartbeat-timeout=10m"


def used_memory(server):
    return server.metric("linalgd_host_memory_bytes", kind="used")


def shared_memory(server):
    return server.metric("linalgd_host_memory_bytes", kind="shared")


def wait_until_unshared(server):
    wait_until(lambda: shared_memory(server) == 0, "every shared buffer to be dropped")


def wait_for_calls(server, count):
    wait_until(lambda: server.metric("linalgd_calls_in_flight") == count, f"{count} calls")


def wait_until_idle(server):
    wait_for_calls(server, 0)
    wait_until(lambda: used_memory(server) == 0, "all memory to be given back")


@contextlib.contextmanager
def paused_workers(server):
    pids = [worker["pid"] for worker in server.status()["workers"]]
    for pid in pids:
        processes.freeze(pid)
    try:
        yield
    finally:
        for pid in pids:
            processes.thaw(pid)


@contextlib.contextmanager
def held_memory(server, size, **options):
    """An admitted call that reserves a little over `size` bytes and never sends them."""
    wait_until_idle(server)
    start = raw.header("sum", a=np.empty(size // 8), axis=0)
    with raw.Caller(server.address) as caller, caller.open_stream(start, **options) as call:
        wait_until(lambda: used_memory(server) >= size or call.done(), "the call's admission")
        yield call
