"""Takes a stream's next messages on another thread, while the caller copies the last one."""

from __future__ import annotations

import queue
from collections.abc import Generator, Iterable

from linalgd._rpc.threads import Threads

# How many messages wait for the caller at most.
_AHEAD = 3


def read_ahead(messages: Iterable[bytes], threads: Threads) -> Generator[bytes]:
    """The caller must close the result, and end `messages` if they have not ended."""
    taken: queue.SimpleQueue[bytes | BaseException | None] = queue.SimpleQueue()
    go_on: queue.SimpleQueue[bool] = queue.SimpleQueue()

    def read() -> None:
        try:
            for count, message in enumerate(messages, start=1):
                taken.put(message)
                if count >= _AHEAD and not go_on.get():
                    return
            taken.put(None)
        except BaseException as error:
            taken.put(error)

    try:
        threads.start(read)
        while isinstance(item := taken.get(), bytes):
            go_on.put(True)
            yield item
        if item is not None:
            raise item
    finally:
        go_on.put(False)
