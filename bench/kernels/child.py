"""What runs in a contender's process."""

from __future__ import annotations

import importlib
import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from multiprocessing.connection import Connection

from bench.kernels.contenders import Contender
from bench.kernels.machine import Machine, survey
from bench.kernels.measure import Cell, Measurement, Task, coming, describe
from bench.kernels.operations import of_order
from bench.kernels.stacks import Stacks

_WARM_UP_ORDER = 4
_WARM_UP_BATCH = 4


@dataclass(frozen=True)
class Profile:
    version: str
    variants: Mapping[str, Sequence[str]]


class Child:
    """Its public methods are the requests that the process answers."""

    def __init__(self, contender: Contender) -> None:
        self._contender = contender
        self._stacks = Stacks(contender.arrays)
        self._warmed: set[Task] = set()

    def measure(self, task: Task) -> Cell:
        return Measurement(self._contender, self._stacks, task).run()

    def survey(self) -> Machine:
        return survey(self._contender.arrays)

    def prepare(self, tasks: Sequence[Task]) -> None:
        """Compiles, and loads the libraries of each operation and its check by a tiny call."""
        tiny = [task for task in dict.fromkeys(map(_tiny, tasks)) if task not in self._warmed]
        self._warmed.update(tiny)
        contender = self._contender
        contender.compile([call for task in (*tiny, *tasks) for call in coming(contender, task)])
        for task in tiny:
            self.measure(task)


def _tiny(task: Task) -> Task:
    row = of_order(task.row.op, task.row.dtype, _WARM_UP_ORDER)
    return Task(row, task.variant, _WARM_UP_BATCH, _WARM_UP_BATCH, fixed=True, quick=True)


def _still_usable(contender: Contender) -> bool:
    try:
        contender.arrays.synchronize()
        contender.release()
    except Exception:
        return False
    return True


def serve(location: str, connection: Connection) -> None:
    """Answers each request with (reply, whether to go on). A reply that is text is an error."""
    os.dup2(2, 1)  # What a library prints must not land in the table.
    try:
        module, _, name = location.partition(":")
        contender: Contender = getattr(importlib.import_module(module), name)()
        child = Child(contender)
        connection.send((Profile(contender.version, contender.variants), True))
        while True:
            method, arguments = connection.recv()
            reply = getattr(child, method)(*arguments)
            connection.send((reply, _still_usable(contender)))
    except (EOFError, KeyboardInterrupt):
        pass
    except Exception as error:
        connection.send((describe(error), False))
