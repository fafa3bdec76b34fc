"""Runs each contender in a process of its own.

Peers do fail on this grid, and after a sticky CUDA error a process cannot use the GPU again. So
a contender that has lost its context, crashed or overrun is replaced before its next task. The
processes are forks of one that has imported PyTorch but never touched the GPU, which takes
seconds off each replacement.
"""

from __future__ import annotations

import multiprocessing
import multiprocessing.forkserver
import os
from collections.abc import Sequence
from contextlib import suppress
from typing import Any
from unittest import mock

from bench.kernels.child import Profile, serve
from bench.kernels.machine import Machine
from bench.kernels.measure import LARGE_ORDER, Cell, Task

_START_SECONDS = 180.0
_PREPARING_SECONDS = 90.0
# The time limit is this many times as long for a large matrix, and while libraries still load.
_SLOW_FACTOR = 3
# The LAPACK peer runs a thread a core itself, and nothing else computes on the host.
ONE_THREAD = {f"{library}_NUM_THREADS": "1" for library in ("OMP", "OPENBLAS", "MKL")}


class ContenderError(Exception):
    """A contender could not start, died or did not answer."""


class ContenderProcess:
    """Starts the class at `location`, "module:Class", without waiting until it is ready."""

    def __init__(self, location: str, task_seconds: float) -> None:
        self.task_seconds = task_seconds
        self._location = location
        self._profile: Profile | None = None
        self._start()

    @property
    def ended(self) -> bool:
        return self._connection.closed

    def profile(self) -> Profile:
        """Waits until the contender is ready, starting it again if it has ended."""
        if self.ended:
            self._start()
        if self._profile is None:
            self._profile = self._receive(_START_SECONDS)
        return self._profile

    def prepare(self, tasks: Sequence[Task]) -> None:
        self._ask(_PREPARING_SECONDS, "prepare", tasks)

    def measure(self, task: Task) -> Cell:
        slow = self.ended or not self._has_answered or task.row.n >= LARGE_ORDER
        try:
            cell: Cell = self._ask(
                self.task_seconds * (_SLOW_FACTOR if slow else 1), "measure", task
            )
        except ContenderError as error:
            return Cell("error", task.variant, task.batch, note=str(error))
        return cell

    def survey(self) -> Machine:
        machine: Machine = self._ask(_START_SECONDS, "survey")
        return machine

    def close(self) -> None:
        self._connection.close()
        self._process.kill()
        self._process.join()

    def _start(self) -> None:
        context = multiprocessing.get_context("forkserver")
        context.set_forkserver_preload(["numpy", "torch", serve.__module__])
        with mock.patch.dict(os.environ, ONE_THREAD):
            multiprocessing.forkserver.ensure_running()
        self._connection, theirs = context.Pipe()
        with theirs:
            self._process = context.Process(
                target=serve, args=(self._location, theirs), daemon=True
            )
            self._process.start()
        self._profile = None
        self._has_answered = False

    def _ask(self, seconds: float, method: str, *arguments: object) -> Any:
        self.profile()
        with suppress(OSError):  # A dead process is reported below.
            self._connection.send((method, arguments))
        reply = self._receive(seconds)
        self._has_answered = True
        return reply

    def _receive(self, seconds: float) -> Any:
        try:
            if not self._connection.poll(seconds):
                self.close()
                raise ContenderError(f"no answer within {seconds:g} s")
            reply, usable = self._connection.recv()
        except (EOFError, OSError):
            self._process.join(5)
            self.close()
            status = self._process.exitcode
            raise ContenderError(f"its process ended with status {status}") from None
        if not usable:
            self.close()
        if isinstance(reply, str):
            raise ContenderError(reply)
        return reply
