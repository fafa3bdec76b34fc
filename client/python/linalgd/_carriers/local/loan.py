"""A buffer that holds a call's results for as long as the caller keeps them."""

from __future__ import annotations

import weakref
from collections.abc import Callable

import numpy as np
from numpy.typing import NDArray

from linalgd._carriers.local.memory import Memory, fork_count


class _Loan:
    """The base of the results. It hides their memory, so no later call is given it to read."""

    def __init__(self, memory: Memory) -> None:
        self._memory = memory
        self.__array_interface__ = memory.__array_interface__


def lend(memory: Memory, returned: Callable[[Memory, bool], None]) -> NDArray[np.uint8]:
    """The bytes of `memory`. When their last view dies, `returned` hears if it may be used again.

    That may be on any thread, in the middle of anything, so `returned` must take no lock.
    """
    loan, forks = _Loan(memory), fork_count()
    # A forked child still has the results, and would see them overwritten.
    weakref.finalize(loan, lambda: returned(memory, fork_count() == forks)).atexit = False
    return np.asarray(loan)
