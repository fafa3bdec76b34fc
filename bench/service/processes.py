"""Child processes that end with the run, and whose every wait has a limit."""

from __future__ import annotations

import contextlib
import json
import multiprocessing
import os
import select
import subprocess
from collections.abc import Callable, Iterator
from multiprocessing.connection import Connection
from typing import Any

from bench.kernels.measure import describe
from support.environment import bin_dir
from support.server import clean_environment

# How long anything may take beyond its planned time.
HANG_SECONDS = 60.0


class ChildError(Exception):
    """A child process failed, died or did not answer."""


class Interpreter:
    """Another Python process, which runs the functions that it is sent and keeps its state."""

    def __init__(self) -> None:
        context = multiprocessing.get_context("spawn")  # Neither gRPC nor CUDA survives a fork.
        self._connection, theirs = context.Pipe()
        self._process = context.Process(target=_obey, args=(theirs,), daemon=True)
        self._process.start()
        theirs.close()

    def send(self, function: Callable[..., Any], *arguments: Any) -> None:
        self._connection.send((function, arguments))

    def receive(self, seconds: float = 0) -> Any:
        try:
            if not self._connection.poll(seconds + HANG_SECONDS):
                self.close()
                raise ChildError("a Python process of the benchmark did not answer")
            result, error = self._connection.recv()
        except (EOFError, OSError):
            raise ChildError("a Python process of the benchmark has ended") from None
        if error:
            raise ChildError(error)
        return result

    def close(self) -> None:
        self._connection.close()
        self._process.kill()
        self._process.join()


def _obey(connection: Connection) -> None:
    os.dup2(2, 1)  # What a library prints must not land in the table.
    with contextlib.suppress(EOFError, OSError, KeyboardInterrupt):
        while True:
            function, arguments = connection.recv()
            reply: tuple[Any, str | None]
            try:
                reply = function(*arguments), None
            except Exception as error:
                reply = None, describe(error)
            connection.send(reply)
    os._exit(0)  # A server's threads would keep it alive.


class Program:
    """One of our programs, running."""

    def __init__(self, process: subprocess.Popen[str], name: str) -> None:
        self._process = process
        self._name = name

    @property
    def running(self) -> bool:
        return self._process.poll() is None

    def first_line(self) -> str:
        output = self._process.stdout
        assert output is not None
        if select.select([output], [], [], HANG_SECONDS)[0] and (line := output.readline()):
            return str(line.strip())
        raise ChildError(f"{self._name} printed nothing")

    def result(self, seconds: float) -> dict[str, Any]:
        """Waits for its end, which is planned in `seconds`, and reads its output as JSON."""
        output, errors = self._process.communicate(timeout=seconds + HANG_SECONDS)
        if status := self._process.returncode:
            raise ChildError(f"{self._name} exited with {status}: {errors.strip()}")
        result: dict[str, Any] = json.loads(output)
        return result


@contextlib.contextmanager
def program(name: str, *arguments: object) -> Iterator[Program]:
    with subprocess.Popen(
        [bin_dir() / name, *map(str, arguments)],
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        text=True,
        env=clean_environment(),
    ) as process:
        try:
            yield Program(process, name)
        finally:
            process.kill()
