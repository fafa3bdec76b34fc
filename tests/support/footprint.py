"""The memory that a server and its workers hold together."""

import contextlib
import os
import re
import threading
from pathlib import Path

from support import processes

# What docs/limits.md allows beyond --host-memory, for one CPU worker of 2 threads.
OVERHEAD = 896 * 2**20

_MAPPING = re.compile(
    r"^(\w+)-\w+ \S+ (\w+) (\S+) (\d+) *(.*)\nSize: +(\d+)"
    r"(?s:.*?)^Rss: +(\d+)(?s:.*?)^Anonymous: +(\d+)",
    re.MULTILINE,
)


def footprint(pids):
    """Resident bytes. A file's pages count once, and a memfd in full, touched or not."""
    private, files = 0, {}
    for pid in pids:
        # The kernel lists a mapping once more if it grows while the file is read.
        listed = _MAPPING.findall(Path(f"/proc/{pid}/smaps").read_text())
        for match in {start: rest for start, *rest in listed}.values():
            offset, device, inode, name = match[:4]
            size, resident, anonymous = map(int, match[4:])
            if inode == "0":
                private += resident
                continue
            private += anonymous
            key = device, inode, offset
            held = size if name.startswith("/memfd:") else resident - anonymous
            files[key] = max(files.get(key, 0), held)
    return 1024 * (private + sum(files.values()))


def _family(server):
    """The server and its workers. A child that has no program yet shares the server's memory."""
    pids, program = [server.pid], os.readlink(f"/proc/{server.pid}/exe")
    for pid in processes.children(server.pid):
        with contextlib.suppress(OSError):
            if os.readlink(f"/proc/{pid}/exe") != program:
                pids.append(pid)
    return pids


@contextlib.contextmanager
def sampled(server, interval=0.01):
    """Yields a list, which fills with footprints until the block ends. Workers may come and go."""
    samples, done = [], threading.Event()

    def sample():
        with contextlib.suppress(FileNotFoundError, ProcessLookupError):
            samples.append(footprint(_family(server)))

    def watch():
        while not done.wait(interval):
            sample()

    sample()
    watcher = threading.Thread(target=watch)
    watcher.start()
    try:
        yield samples
    finally:
        done.set()
        watcher.join()
    sample()
