"""Runs each contender in a process of its own.

Peers do fail on this grid, and after a sticky CUDA error a process cannot use the GPU again. So
a contender that has lost its context, crashed or overrun is replaced before its next task. Only
one process works at a time.
"""

from __future__ import annotations

import importlib
import os
import socket
import subprocess
import sys
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from multiprocessing.connection import Connection
from typing import Any

from bench.kernels.contenders import Contender
from bench.kernels.machine import Machine, survey
from bench.kernels.measure import Cell, Measurement, Task, describe

_CHILD = f"from {__name__} import serve; serve({{!r}}, {{}})"
_START_SECONDS = 180.0
# The LAPACK peer runs a thread a core itself, and nothing else computes on the host.
_ONE_THREAD = {f"{library}_NUM_THREADS": "1" for library in ("OMP", "OPENBLAS", "MKL")}


class ContenderError(Exception):
    """A contender could not start, died or did not answer."""


@dataclass(frozen=True)
class Profile:
    version: str
    variants: Mapping[str, Sequence[str]]


class ContenderProcess:
    """Starts the class at `location`, "module:Class", without waiting for it."""

    def __init__(self, location: str, task_seconds: float) -> None:
        self._location = location
        self._task_seconds = task_seconds
        self._profile: Profile | None = None
        self._start()

    def profile(self) -> Profile:
        """Waits until the contender is ready, starting it again if it has ended."""
        if self._connection.closed:
            self._start()
        if self._profile is None:
            self._profile = self._receive(_START_SECONDS)
        return self._profile

    def measure(self, task: Task) -> Cell:
        try:
            cell: Cell = self._ask(task)
        except ContenderError as error:
            return Cell("error", task.variant, task.batch, note=str(error))
        return cell

    def survey(self) -> Machine:
        machine: Machine = self._ask(None)
        return machine

    def close(self) -> None:
        self._connection.close()
        self._process.kill()
        self._process.wait()

    def _start(self) -> None:
        ours, theirs = socket.socketpair()
        with theirs:
            self._process = subprocess.Popen(
                [sys.executable, "-c", _CHILD.format(self._location, theirs.fileno())],
                pass_fds=[theirs.fileno()],
                stdin=subprocess.DEVNULL,
                stdout=2,  # What a library prints must not land in the table.
                env={**os.environ, **_ONE_THREAD, "PYTHONPATH": os.pathsep.join(sys.path)},
            )
        self._connection = Connection(ours.detach())
        self._profile = None

    def _ask(self, request: Task | None) -> Any:
        self.profile()
        with suppress(OSError):  # A dead process is reported below.
            self._connection.send(request)
        return self._receive(self._task_seconds)

    def _receive(self, seconds: float) -> Any:
        try:
            if not self._connection.poll(seconds):
                self.close()
                raise ContenderError(f"no answer within {seconds:g} s")
            reply, usable = self._connection.recv()
        except (EOFError, OSError):
            with suppress(subprocess.TimeoutExpired):
                self._process.wait(5)
            self.close()
            status = self._process.returncode
            raise ContenderError(f"its process ended with status {status}") from None
        if not usable:
            self.close()
        if isinstance(reply, str):
            raise ContenderError(reply)
        return reply


def _still_usable(contender: Contender) -> bool:
    try:
        contender.arrays.synchronize()
        contender.release()
    except Exception:
        return False
    return True


def serve(location: str, descriptor: int) -> None:
    """Answers each request with (reply, whether to go on). A reply that is text is an error."""
    connection = Connection(descriptor)
    try:
        module, _, name = location.partition(":")
        contender: Contender = getattr(importlib.import_module(module), name)()
        connection.send((Profile(contender.version, contender.variants), True))
        while True:
            task = connection.recv()
            reply = Measurement(contender, task).run() if task else survey(contender.arrays)
            connection.send((reply, _still_usable(contender)))
    except (EOFError, KeyboardInterrupt):
        pass
    except Exception as error:
        connection.send((describe(error), False))
