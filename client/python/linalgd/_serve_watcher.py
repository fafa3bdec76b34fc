"""A program that runs a private server, and clears it away however its caller ends.

    python _serve_watcher.py CALLER_PID SERVER [FLAGS]

Its standard streams are one socket to the caller. It writes the server's folder as a line, and the
server's exit status as another if that ends by itself. It stops when the caller hangs up or dies.

PR_SET_PDEATHSIG cannot do that job: it follows the thread that started a process, and removes no
files. This file imports only the standard library, so that it starts quickly and stays small.
"""

from __future__ import annotations

import contextlib
import ctypes
import os
import re
import select
import shutil
import signal
import subprocess
import sys
import tempfile
from pathlib import Path

# What the folder holds.
GRPC_SOCKET = "grpc"
LOCAL_SOCKET = "local"
ADDRESS_FILE = "addresses.json"
LOG = "server.log"

_PR_SET_PDEATHSIG = 1
_PR_SET_CHILD_SUBREAPER = 36
_POLL_SECONDS = 0.1
# A socket's path may have 107 bytes, and gRPC reads it as a URI.
_FIT_FOR_SOCKETS = re.compile(r"[\w/.+-]{1,80}", re.ASCII)


def _prctl(option: int, value: int) -> None:
    ctypes.CDLL(None).prctl(option, *map(ctypes.c_ulong, (value, 0, 0, 0)))


def _make_folder() -> Path:
    """Only this user may enter it."""
    parent = tempfile.gettempdir()
    fits = _FIT_FOR_SOCKETS.fullmatch(parent)
    return Path(tempfile.mkdtemp(prefix="linalgd-", dir=parent if fits else "/tmp"))


def _start(command: list[str], folder: Path) -> subprocess.Popen[bytes]:
    places = [
        f"--listen=unix:{folder / GRPC_SOCKET}",
        f"--local-socket={folder / LOCAL_SOCKET}",
        f"--address-file={folder / ADDRESS_FILE}",
    ]
    with open(folder / LOG, "wb") as log:
        return subprocess.Popen(
            [*command, *places],
            stdin=subprocess.DEVNULL,
            stdout=log,
            stderr=log,
            # In case this process is killed. It has only one thread.
            preexec_fn=lambda: _prctl(_PR_SET_PDEATHSIG, signal.SIGKILL),
        )


def _tell(line: object) -> None:
    with contextlib.suppress(OSError):  # The caller has gone.
        os.write(sys.stdout.fileno(), f"{line}\n".encode())


def _children() -> list[int]:
    children = []
    for pid in filter(str.isdigit, os.listdir("/proc")):
        with contextlib.suppress(OSError, ValueError):  # It has just ended.
            _, parent, *_ = Path("/proc", pid, "stat").read_bytes().rpartition(b")")[2].split()
            if int(parent) == os.getpid():
                children.append(int(pid))
    return children


def _end_orphans() -> None:
    """Those are the workers of a server that has ended, which become children of this process."""
    while children := _children():
        for pid in children:
            os.kill(pid, signal.SIGKILL)
        for pid in children:
            os.waitpid(pid, 0)


def watch(caller: int, command: list[str]) -> None:
    signals: list[int] = []
    for number in (signal.SIGTERM, signal.SIGINT, signal.SIGHUP):
        signal.signal(number, lambda number, _: signals.append(number))
    # A caller that ignores it would have us lose exit statuses.
    signal.signal(signal.SIGCHLD, signal.SIG_DFL)
    _prctl(_PR_SET_CHILD_SUBREAPER, 1)

    def is_wanted() -> bool:
        # A child that the caller forked keeps the socket open, so its silence proves nothing.
        hung_up, _, _ = select.select([sys.stdin], [], [], _POLL_SECONDS)
        return not hung_up and not signals and os.getppid() == caller

    with contextlib.ExitStack() as cleanup:
        cleanup.callback(_end_orphans)
        folder = _make_folder()
        cleanup.callback(shutil.rmtree, folder, ignore_errors=True)
        server = cleanup.enter_context(_start(command, folder))
        # Nobody is left to drain it for, and it has nothing to save.
        cleanup.callback(server.kill)
        _tell(folder)
        # The folder outlasts a server that fails, since the caller reads its log.
        while is_wanted():
            if server.returncode is None and server.poll() is not None:
                _tell(server.returncode)


if __name__ == "__main__":
    try:
        watch(int(sys.argv[1]), sys.argv[2:])
    except OSError as error:
        sys.exit(f"cannot start the server: {error}")
