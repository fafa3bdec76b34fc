"""Runs SciPy's functions in a process for each core.

Threads would not do: some of SciPy's wrappers of LAPACK hold Python's lock, and so do the loops
around them. A contender's process is a daemon, to which `multiprocessing` allows no children.
"""

from __future__ import annotations

import contextlib
import mmap
import os
import pickle
import subprocess
import sys
import tempfile
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from bench.kernels import on_host
from bench.kernels.arrays import Array

# Of the memory that a process shares with its parent. Only what is touched takes room.
_ROOM_BYTES = 4 << 30
_ALIGNMENT = 64
# Freed memory stays with the process, so that SciPy's time has no page faults in it.
_KEEP_MEMORY = {"MALLOC_MMAP_MAX_": "0", "MALLOC_TRIM_THRESHOLD_": str(_ROOM_BYTES)}


class _Place(NamedTuple):
    """An array in the shared memory."""

    offset: int
    shape: tuple[int, ...]
    dtype: np.dtype[Any]

    def view(self, room: mmap.mmap) -> Array:
        return np.ndarray(self.shape, self.dtype, room, self.offset)

    def end(self, room: mmap.mmap) -> int:
        return self.offset + int(self.view(room).nbytes // _ALIGNMENT + 1) * _ALIGNMENT


class _Process:
    """It ends when its parent does."""

    def __init__(self) -> None:
        with tempfile.TemporaryFile() as file:
            file.truncate(_ROOM_BYTES)
            self.room = mmap.mmap(file.fileno(), _ROOM_BYTES)
            self._child: Any = subprocess.Popen(
                [sys.executable, "-c", f"from {__name__} import serve; serve({file.fileno()})"],
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                pass_fds=[file.fileno()],
                env=os.environ | _KEEP_MEMORY | {"PYTHONPATH": os.pathsep.join(sys.path)},
            )

    def ask(self, op: str | None, share: _Place) -> None:
        """To compute `op` of the share, or else to put the last outputs after it."""
        pickle.dump((op, share), self._child.stdin)
        self._child.stdin.flush()

    def answer(self) -> Any:
        return pickle.load(self._child.stdout)

    def close(self) -> None:
        self._child.communicate()


class HostPool:
    """Holds one stack at a time, of which each process has a share."""

    def __init__(self, cores: int) -> None:
        self._processes = [_Process() for _ in range(cores)]
        self._shares: dict[_Process, _Place] = {}

    def load(self, a: Array) -> None:
        self._shares = {}
        shares = np.array_split(a, min(len(self._processes), len(a)))
        for process, share in zip(self._processes, shares, strict=False):
            self._shares[process] = _Place(0, share.shape, share.dtype)
            self._shares[process].view(process.room)[...] = share

    def run(self, op: str) -> None:
        self._ask_all(op)

    def outputs(self) -> list[list[Array]]:
        """Of the last run, for each share. They last until the pool's next use."""
        return [
            [place.view(process.room) for place in places]
            for process, places in zip(self._shares, self._ask_all(None), strict=True)
        ]

    def close(self) -> None:
        for process in self._processes:
            process.close()

    def _ask_all(self, op: str | None) -> list[Sequence[_Place]]:
        for process, share in self._shares.items():
            process.ask(op, share)
        answers = [process.answer() for process in self._shares]
        for answer in answers:
            if isinstance(answer, Exception):
                raise answer
        return answers


def _put(results: Sequence[Sequence[Array]], room: mmap.mmap, last: _Place) -> list[_Place]:
    places = []
    for output in zip(*results, strict=True):
        last = _Place(last.end(room), (len(output), *output[0].shape), output[0].dtype)
        np.stack(output, out=last.view(room))
        places.append(last)
    return places


def serve(descriptor: int) -> None:
    room = mmap.mmap(descriptor, _ROOM_BYTES)
    results: list[Sequence[Array]] = []
    with contextlib.suppress(EOFError, BrokenPipeError, KeyboardInterrupt):
        while True:
            op, share = pickle.load(sys.stdin.buffer)
            answer: Any = []
            try:
                if op is None:
                    answer = _put(results, room, share)
                    results = []
                else:
                    results = list(map(on_host.FUNCTIONS[op], share.view(room)))
            except Exception as error:
                answer = error
            pickle.dump(answer, sys.stdout.buffer)
            sys.stdout.flush()
