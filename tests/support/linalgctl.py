"""Runs linalgctl in a folder of the test's own."""

import subprocess

import numpy as np

from support.environment import bin_dir
from support.server import clean_environment


class Shell:
    def __init__(self, address, folder):
        self.folder = folder
        self.command = [str(bin_dir() / "linalgctl"), "--server", address]

    def run(self, *arguments, status=0, **options):
        done = subprocess.run(
            [*self.command, *map(str, arguments)],
            cwd=self.folder,
            env=clean_environment(),
            timeout=120,
            **{"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True, **options},
        )
        assert done.returncode == status, done.stderr
        return done

    def refusal(self, *arguments):
        """The message for bad input."""
        return self.run(*arguments, status=2).stderr

    def write(self, name, content):
        """Saves text, bytes or an array, and returns its name."""
        path = self.folder / name
        if isinstance(content, str | bytes):
            path.write_bytes(content.encode() if isinstance(content, str) else content)
        else:
            np.save(path, content)
        return name

    def result(self, *arguments, **options):
        """The operation's first output."""
        self.run(*arguments, "-o", "result.npy", **options)
        return np.load(self.folder / "result.npy")

    def read(self, name, *flags, **options):
        """The array that linalgctl sees in a file: its sum with a zero of the narrowest type."""
        zero = self.write("zero.npy", np.float32(0))
        return self.result("add", name, zero, *flags, **options)

    def names(self):
        return sorted(path.name for path in self.folder.iterdir())
