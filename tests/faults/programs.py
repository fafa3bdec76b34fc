"""Stand-ins for the worker programs, and a way to run linalgd to its end."""

import shlex
import subprocess

from support.environment import bin_dir
from support.server import clean_environment

UUIDS = ("GPU-00000000-aaaa", "GPU-11111111-bbbb")
MODEL = "Pretend GPU"


def run_linalgd(*flags):
    """For --check and for starts that fail. The result's `stdout` has both streams."""
    ports = ["--listen=127.0.0.1:0", "--metrics-listen=127.0.0.1:0"]
    return subprocess.run(
        [bin_dir() / "linalgd", *ports, *map(str, flags)],
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
        timeout=120,
        env=clean_environment(),
    )


def failing(message, status=1):
    """Shell commands that end a program with these last words."""
    return f"echo {shlex.quote(message)} >&2; exit {status}"


class WorkerFolder:
    """A --worker-dir. It has a working CPU worker, and no CUDA worker until one is added."""

    def __init__(self, path):
        self.path = path
        self.flag = f"--worker-dir={path}"
        self.write("cpu")

    def write(self, kind, prelude=""):
        """Makes a worker program that runs these shell commands, and then the real CPU worker."""
        real = shlex.quote(str(bin_dir() / "linalgd-cpu-worker"))
        draft = self.path / "draft"
        draft.write_text(f'#!/bin/sh\n{prelude}\nexec {real} "$@"\n')
        draft.chmod(0o755)
        draft.replace(self.program(kind))

    def program(self, kind):
        return self.path / f"linalgd-{kind}-worker"

    def add_gpus(self, broken=None, uuids=UUIDS, exclusive=None):
        """Pretends to have GPUs, of which the UUID `exclusive` allows only one process.

        `broken` maps a UUID to why its worker cannot start.
        """
        lines = ["driver\t13.1", "runtime\t13.0", "libraries\tcuBLAS 1.2.3, cuSOLVER 4.5.6"]
        for index, uuid in enumerate(uuids):
            mode = "\texclusive" if uuid == exclusive else ""
            lines.append(f"device\t{index}\t{uuid}\t{MODEL}{mode}")
        cases = [f"--list) printf '%s\\n' {shlex.join(lines)}; exit;;"]
        cases += [f"*{uuid}*) {failing(why)};;" for uuid, why in (broken or {}).items()]
        self.write("cuda", "\n".join(['case "$*" in', *cases, "esac"]))
