"""Buffers that are used again, since touching, sharing and pinning one costs more than a call."""

from __future__ import annotations

import threading
from collections.abc import Callable

from linalgd._local.memory import Memory
from linalgd._transport import POLL_SECONDS, Scope

_SMALLEST_BYTES = 256 << 10


def rounded(size: int) -> int:
    """The size of a buffer for `size` bytes. A few spare ones let it serve similar parts too."""
    step = max(1 << max(size.bit_length() - 4, 0), _SMALLEST_BYTES)
    return max(-(-size // step), 1) * step


class Pool:
    """Holds at most `capacity` bytes, or one larger buffer for as long as that is lent.

    `unshare` is told of each buffer that leaves for good.
    """

    def __init__(self, unshare: Callable[[Memory], None]) -> None:
        self.capacity = 0
        self._unshare = unshare
        self._changed = threading.Condition()  # Guards all below.
        self._idle: list[Memory] = []  # The last was used last.
        self._held = 0  # Bytes, idle or lent.
        self._closed = False

    def take(self, size: int, scope: Scope) -> Memory:
        """Waits for a buffer of at least `size` bytes, which must go to put_back() or discard()."""
        with self._changed:
            while True:
                fitting = [memory for memory in reversed(self._idle) if memory.size >= size]
                if fitting:
                    memory = min(fitting, key=lambda memory: memory.size)
                    self._idle.remove(memory)
                    return memory
                wanted = rounded(size)
                while self._idle and self._held + wanted > self.capacity:
                    self.discard(self._idle.pop(0))
                if self._held == 0 or self._held + wanted <= self.capacity:
                    memory = Memory(wanted)
                    self._held += wanted
                    return memory
                self._changed.wait(POLL_SECONDS)
                scope.check()

    def put_back(self, memory: Memory) -> None:
        """For a buffer that no server will touch any more."""
        with self._changed:
            if self._closed or self._held > self.capacity:
                self.discard(memory)
            else:
                self._idle.append(memory)
                self._changed.notify()

    def discard(self, memory: Memory) -> None:
        self._unshare(memory)
        with self._changed:
            self._held -= memory.size
            self._changed.notify_all()

    def discard_idle(self) -> None:
        with self._changed:
            while self._idle:
                self.discard(self._idle.pop())

    def close(self) -> None:
        with self._changed:
            self._closed = True
            self.discard_idle()
