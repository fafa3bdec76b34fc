"""Runs linalgd to its end."""

import subprocess

from support.environment import bin_dir
from support.server import clean_environment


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
