"""A private server, as its caller holds it: by a socket to the process that watches over it."""

from __future__ import annotations

import contextlib
import os
import shutil
import socket
import subprocess
import sys
from collections.abc import Mapping, Sequence
from pathlib import Path

from linalgd import _serve_watcher as watcher

_LAST_LINES = 10
# A worker that is stuck in the GPU's driver may take longer, and is left to the watcher.
_STOP_SECONDS = 10.0


class ServerProcess:
    def __init__(self, command: Sequence[str], environment: Mapping[str, str]) -> None:
        """Starts it, and does not wait until it listens."""
        self._pid = os.getpid()
        self._folder: Path | None = None
        self._socket, theirs = socket.socketpair()
        with theirs:
            self._watcher = subprocess.Popen(
                [sys.executable, "-I", "-S", watcher.__file__, str(self._pid), *command],
                stdin=theirs.fileno(),
                stdout=theirs.fileno(),
                stderr=theirs.fileno(),
                env=environment,
                # Out of reach of Ctrl-C, and of a signal that kills the caller's whole group.
                start_new_session=True,
            )

    def path(self, name: str) -> Path:
        """Of a file in the server's folder."""
        if self._folder is None:
            self._socket.settimeout(None)
            with self._socket.makefile("rb", buffering=0) as stream:
                line = stream.readline()
                if not line.startswith(b"/"):
                    said = (line + stream.read()).decode(errors="replace").strip()
                    raise RuntimeError(f"serve: {said or 'the server was killed as it started'}")
            self._folder = Path(line.decode().strip())
        return self._folder / name

    def exit_status(self, seconds: float) -> int | None:
        """Waits so long for the server to end. As in subprocess, a signal gives a negative one."""
        self._socket.settimeout(seconds)
        try:
            said = self._socket.recv(4096).decode(errors="replace").strip()
        except TimeoutError:
            return None
        if not said.lstrip("-").isdigit():
            raise RuntimeError(f"serve: the process that watches the server ended. {said}".strip())
        return int(said)

    def log(self) -> list[str]:
        return self.path(watcher.LOG).read_text("utf-8", "replace").splitlines()

    def last_words(self) -> str:
        return "\n".join(self.log()[-_LAST_LINES:])

    def stop(self) -> None:
        """Returns when its processes and files are gone. In a forked child it does nothing."""
        if self._pid != os.getpid() or self._socket.fileno() < 0:
            return
        # Unlike close(), this hangs up the copies that forked children have too.
        with contextlib.suppress(OSError):
            self._socket.shutdown(socket.SHUT_RDWR)
        self._socket.close()
        with contextlib.suppress(subprocess.TimeoutExpired):
            self._watcher.wait(_STOP_SECONDS)
        if self._watcher.returncode != 0 and self._folder is not None:
            shutil.rmtree(self._folder, ignore_errors=True)
