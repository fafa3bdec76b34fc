"""Looks at, stops and crashes the processes of a test's own server."""

import contextlib
import os
import resource
import signal
from pathlib import Path

from support.server import wait_until


def _field(pid, name):
    """The first word of a line of /proc/PID/status, or None if there is no such process."""
    try:
        lines = Path(f"/proc/{pid}/status").read_text().splitlines()
    except (FileNotFoundError, ProcessLookupError):
        return None
    return next(line.split()[1] for line in lines if line.startswith(f"{name}:"))


def is_alive(pid):
    return _field(pid, "State") not in (None, "Z", "X")


def children(parent):
    """Zombies too."""
    pids = (int(entry.name) for entry in Path("/proc").iterdir() if entry.name.isdecimal())
    return {pid for pid in pids if _field(pid, "PPid") == str(parent)}


def descriptors(pid):
    """The sizes of the open shared-memory segments, and the number of other descriptors."""
    segments, others = [], 0
    for link in Path(f"/proc/{pid}/fd").iterdir():
        with contextlib.suppress(FileNotFoundError):
            if os.readlink(link).startswith("/memfd:"):
                segments.append(link.stat().st_size)
            else:
                others += 1
    return segments, others


def private_bytes(pid):
    """Resident memory, without files and shared segments."""
    return 1024 * int(_field(pid, "RssAnon"))


def freeze(pid):
    """Stops a worker, so that a call that it is given stays there for as long as a test needs."""
    assert pid > 0
    os.kill(pid, signal.SIGSTOP)
    threads = Path(f"/proc/{pid}/task")
    wait_until(
        lambda: all(_field(thread.name, "State") in ("T", None) for thread in threads.iterdir()),
        f"process {pid} to stop",
    )


def thaw(pid):
    assert pid > 0
    os.kill(pid, signal.SIGCONT)


def crash(pid):
    """Ends a frozen worker with a signal that the server blames on the calls it holds."""
    assert pid > 0
    resource.prlimit(pid, resource.RLIMIT_CORE, (0, 0))
    os.kill(pid, signal.SIGABRT)
    thaw(pid)
