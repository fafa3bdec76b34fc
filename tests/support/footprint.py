"""The memory that a server and its workers hold together."""

import contextlib
import re
import threading
from pathlib import Path

_MAPPING = re.compile(
    r"^\w+-\w+ \S+ (\w+) (\S+) (\d+) *(.*)\nSize: +(\d+)"
    r"(?s:.*?)^Rss: +(\d+)(?s:.*?)^Anonymous: +(\d+)",
    re.MULTILINE,
)


def footprint(pids):
    """Resident bytes. A file's pages count once, and a memfd in full, touched or not."""
    private, files = 0, {}
    for pid in pids:
        for match in _MAPPING.findall(Path(f"/proc/{pid}/smaps").read_text()):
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


@contextlib.contextmanager
def sampled(server):
    """Yields a list, which fills with footprints until the block ends."""
    workers = server.status()["workers"]
    pids = [server.pid, *(worker[key] for worker in workers for key in ("pid", "standby_pid"))]
    pids = [pid for pid in pids if pid]
    samples, done = [footprint(pids)], threading.Event()

    def watch():
        while not done.wait(0.01):
            samples.append(footprint(pids))

    watcher = threading.Thread(target=watch)
    watcher.start()
    try:
        yield samples
    finally:
        done.set()
        watcher.join()
    samples.append(footprint(pids))
