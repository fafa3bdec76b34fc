"""Runs the parts of one call side by side."""

from __future__ import annotations

import queue
import secrets
from collections.abc import Callable

from linalgd._rpc.scope import Scope
from linalgd._rpc.threads import Threads


def run_lanes(threads: Threads, scope: Scope, count: int, work: Callable[[], None]) -> None:
    """Runs `work` on `count` threads, the caller's among them. The first error cancels the rest."""
    scope.group = scope.group or secrets.token_hex(16)
    scope.can_abandon |= count > 1
    errors: list[BaseException] = []
    ended: queue.SimpleQueue[None] = queue.SimpleQueue()

    def lane(caught: type[BaseException] = BaseException) -> None:
        try:
            work()
        except caught as error:
            errors.append(error)
            scope.cancel()
        ended.put(None)

    try:
        for _ in range(count - 1):
            threads.start(lane)
        lane(Exception)
        for _ in range(count):
            ended.get()
    except BaseException:
        scope.cancel()  # After Ctrl-C, the other lanes are still at work.
        raise
    if errors:
        scope.resume()  # Every lane has ended, and the call may start over.
        raise errors[0]
