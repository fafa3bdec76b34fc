"""Buffers on GPUs that are used again, since making and sharing one costs more than a call."""

from __future__ import annotations

import collections
import threading
import weakref
from collections.abc import Callable

from linalgd._cuda.driver import Gpu
from linalgd._cuda.memory import DeviceMemory, in_pages

# The array libraries cannot use what lies idle here.
_MOST_IDLE_BYTES = 2 << 30
_MOST_IDLE_BUFFERS = 16
# Each takes two descriptors here, and one of the server's places for shared buffers.
_MOST_LOANS = 32


class Loan:
    """The owner of the results that lie in a buffer."""

    def __init__(self, memory: DeviceMemory) -> None:
        self.memory = memory


class DevicePool:
    """One client's. A buffer that does not come back to it is freed with its last reference."""

    def __init__(self) -> None:
        self._lock = threading.Lock()  # Guards the next.
        self._idle: list[DeviceMemory] = []  # The last was used last.
        # Loans that have ended, in which kernels may still run. Appended to without the lock.
        self._returned: collections.deque[DeviceMemory] = collections.deque()
        self._loans: weakref.WeakSet[Loan] = weakref.WeakSet()
        self._closed = False

    def take(self, gpu: Gpu, size: int, make_room: Callable[[], None]) -> DeviceMemory:
        """`make_room` frees the memory that the caller's library has cached."""
        self._collect()
        with self._lock:
            most = in_pages(size + size // 8)
            fitting = [m for m in reversed(self._idle) if m.gpu is gpu and size <= m.size <= most]
            if fitting:
                self._idle.remove(fitting[0])
                return fitting[0]
        try:
            return DeviceMemory(gpu, size)
        except MemoryError:
            self._drop_idle()
            make_room()
            return DeviceMemory(gpu, size)

    def put_back(self, memory: DeviceMemory) -> None:
        """For a buffer that nothing writes any more."""
        dropped = []  # They are freed after the lock is released.
        with self._lock:
            if not self._closed:
                self._idle.append(memory)
            while self._is_full(self._idle):
                dropped.append(self._idle.pop(0))

    def can_lend(self) -> bool:
        return len(self._loans) < _MOST_LOANS

    def lend(self, loan: Loan) -> None:
        """In place of put_back(). The buffer returns when the loan dies."""
        self._loans.add(loan)
        weakref.finalize(loan, self._note_return, loan.memory).atexit = False

    def close(self) -> None:
        self._closed = True
        self._returned.clear()
        self._drop_idle()

    def _note_return(self, memory: DeviceMemory) -> None:
        """This may run on any thread, in the middle of anything, so it takes no lock."""
        if not self._closed and not self._is_full([*self._idle, *self._returned.copy(), memory]):
            self._returned.append(memory)

    def _collect(self) -> None:
        returned = []
        while self._returned:
            try:
                returned.append(self._returned.popleft())
            except IndexError:
                break
        for gpu in {memory.gpu for memory in returned}:
            gpu.synchronize()
        for memory in returned:
            self.put_back(memory)

    def _drop_idle(self) -> None:
        with self._lock:
            dropped, self._idle = self._idle, []
        dropped.clear()

    @staticmethod
    def _is_full(buffers: list[DeviceMemory]) -> bool:
        return len(buffers) > _MOST_IDLE_BUFFERS or sum(m.size for m in buffers) > _MOST_IDLE_BYTES
