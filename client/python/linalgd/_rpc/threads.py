"""Threads that wait for the next call, since starting one costs as much as a small RPC."""

from __future__ import annotations

import queue
import threading
from collections.abc import Callable

_IDLE_SECONDS = 10.0

Task = Callable[[], None]


class Threads:
    """Gives every task a thread at once. A thread ends when it has been idle for a while.

    A ThreadPoolExecutor would refuse work once the main thread has ended.
    """

    def __init__(self) -> None:
        self._lock = threading.Lock()
        # One inbox for each idle thread. The last has run last, and its memory is the warmest.
        self._idle: list[queue.SimpleQueue[Task | None]] = []
        self._closed = False

    def start(self, task: Task) -> None:
        """`task` must not raise."""
        with self._lock:
            inbox = self._idle.pop() if self._idle else None
        if inbox is None:
            inbox = queue.SimpleQueue()
            threading.Thread(
                target=self._work, args=(inbox,), name="linalgd-lane", daemon=True
            ).start()
        inbox.put(task)

    def close(self) -> None:
        with self._lock:
            self._closed = True
            while self._idle:
                self._idle.pop().put(None)

    def _work(self, inbox: queue.SimpleQueue[Task | None]) -> None:
        while True:
            try:
                task = inbox.get(timeout=_IDLE_SECONDS)
            except queue.Empty:
                with self._lock:
                    if inbox not in self._idle:
                        continue  # A task is on its way.
                    self._idle.remove(inbox)
                return
            if task is None:
                return
            task()
            del task  # It holds the call's arrays.
            with self._lock:
                if self._closed:
                    return
                self._idle.append(inbox)
