"""Buffers that are used again, since touching, sharing and pinning one costs more than a call."""

from __future__ import annotations

import collections
import threading
from collections.abc import Callable

import numpy as np
from numpy.typing import NDArray

from linalgd._carriers.local import loan
from linalgd._carriers.local.memory import Memory
from linalgd._rpc.scope import POLL_SECONDS, Scope

_SMALLEST_BYTES = 256 << 10
# A loop holds its last result while it computes the next. One that keeps them all gets copies.
MOST_LOANS = 3


def rounded(size: int) -> int:
    """The size of a buffer for `size` bytes. A few spare ones let it serve similar parts too."""
    step = max(1 << max(size.bit_length() - 4, 0), _SMALLEST_BYTES)
    return max(-(-size // step), 1) * step


class Pool:
    """Holds at most `capacity` bytes, or one larger buffer for as long as a call uses that.

    Buffers on loan are apart from that. `unshare` is told of each buffer that leaves for good.
    """

    def __init__(self, unshare: Callable[[Memory], None]) -> None:
        self.capacity = 0
        self._unshare = unshare
        self._changed = threading.Condition()  # Guards all below.
        self._idle: list[Memory] = []  # The last was used last.
        self._held = 0  # Bytes, idle or in use.
        self._closed = False
        self._loans = 0
        # Loans that have ended, and whether each is reusable. Appended to without the lock.
        self._returned: collections.deque[tuple[Memory, bool]] = collections.deque()

    def take(self, size: int, scope: Scope) -> Memory:
        """Waits for a buffer of at least `size` bytes, which must go to put_back() or discard()."""
        with self._changed:
            while True:
                self._collect()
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

    def can_lend(self) -> bool:
        with self._changed:
            self._collect()
            return self._loans < MOST_LOANS

    def lend(self, memory: Memory) -> NDArray[np.uint8] | None:
        """In place of put_back(): its bytes, for the caller to keep. None if too many are out."""
        with self._changed:
            if not self.can_lend():
                return None
            self._loans += 1
            self._held -= memory.size
            self._changed.notify_all()
            return loan.lend(memory, self._note_return)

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
            self._collect()
            self.discard_idle()

    def _note_return(self, memory: Memory, is_reusable: bool) -> None:
        if not self._closed:
            self._returned.append((memory, is_reusable))

    def _collect(self) -> None:
        while self._returned:
            memory, is_reusable = self._returned.popleft()
            self._loans -= 1
            self._held += memory.size
            while is_reusable and self._idle and self._held > self.capacity:
                self.discard(self._idle.pop(0))
            (self.put_back if is_reusable else self.discard)(memory)
