"""Copies large arrays on several threads, since one reaches a fraction of the memory's speed."""

from __future__ import annotations

import collections
import contextlib
import queue
from collections.abc import Sequence

from linalgd._carriers.local import cores
from linalgd._program.elements import runs
from linalgd._rpc.threads import Threads
from linalgd.results import Array

# One thread copies this much in the time that another takes to wake.
_BYTES_FOR_A_THREAD = 768 << 10
_MOST_THREADS = 10
_RUNS_FOR_A_THREAD = 3


def copy(pairs: Sequence[tuple[Array, Array]], threads: Threads | None) -> None:
    """Each pair is a target and a source of its shape. Without `threads`, this one does all."""
    size = sum([target.nbytes for target, _ in pairs])
    count = min(size // _BYTES_FOR_A_THREAD, cores.count(), _MOST_THREADS)
    if threads is None or count < 2:
        for target, source in pairs:
            target[...] = source
        return

    left: collections.deque[tuple[Array, Array]] = collections.deque()
    for target, source in pairs:
        limit = size // (count * _RUNS_FOR_A_THREAD) // target.itemsize
        left += zip(runs(target, limit), runs(source, limit), strict=True)
    total = len(left)
    ended: queue.SimpleQueue[Exception | None] = queue.SimpleQueue()

    def work() -> None:
        with contextlib.suppress(IndexError):
            while True:
                ended.put(_copy_run(*left.popleft()))

    for _ in range(count - 1):
        threads.start(work)
    work()
    # A thread that has not woken by now has nothing to do, so nobody waits for it.
    if errors := [error for _ in range(total) if (error := ended.get())]:
        raise errors[0]


def _copy_run(target: Array, source: Array) -> Exception | None:
    try:
        target[...] = source
    except Exception as error:  # A warning of NumPy's may have been made an error.
        return error
    return None
