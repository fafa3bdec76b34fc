"""Releases what a client drops, in batches, on a thread of its own."""

from __future__ import annotations

import atexit
import contextlib
import os
import queue
import threading
import time
import weakref
from collections.abc import Sequence
from typing import NamedTuple

from linalgd._resident.replicas import Replica
from linalgd._rpc.scope import Scope
from linalgd.errors import RpcError
from linalgd.v1.resident_pb2 import ReleaseRequest

_MOST_IN_A_REQUEST = 200
# What is not released in this time is left to expire.
_TRY_SECONDS = 5.0
# How long the end of a block, of a client or of the process waits for a server.
_WAIT_SECONDS = 2.0


class Claim(NamedTuple):
    """What a replica may hold for this client: a handle, or whatever was kept under a key."""

    replica: Replica
    name: str
    is_key: bool = False


def release(replica: Replica, claims: Sequence[Claim], scope: Scope) -> None:
    transport = replica.transport
    request = ReleaseRequest(
        handles=[claim.name for claim in claims if not claim.is_key],
        keys=[claim.name for claim in claims if claim.is_key],
    ).SerializeToString()
    transport.send(
        lambda _: transport.ask(replica.quick.release, scope, request),
        replica.quick,
        scope,
        lambda cause: (
            f"cannot reach the server at {replica.address}, which has the handle: {cause}"
        ),
    )


class Releaser:
    """drop() and stop() take no lock, since the garbage collector may call them anywhere.

    Each use of the sets is one operation, which Python makes atomic.
    """

    def __init__(self) -> None:
        self._pid = os.getpid()
        self._held: set[Claim] = set()
        self._dropped: set[Claim] = set()
        # An event is set once all that came before it is done. None ends the thread.
        self._inbox: queue.SimpleQueue[Claim | threading.Event | None] = queue.SimpleQueue()
        self._starting = threading.Lock()
        self._thread: threading.Thread | None = None
        self.is_stopped = False

    @property
    def is_started(self) -> bool:
        return self._thread is not None

    def hold(self, claim: Claim) -> None:
        with self._starting:
            if self._thread is None:
                thread = threading.Thread(target=self._work, name="linalgd-release", daemon=True)
                thread.start()
                self._thread = thread
                _STARTED.add(self)
        self._held.add(claim)

    def holds(self, claim: Claim) -> bool:
        return claim in self._held and not self.is_stopped

    def forget(self, claim: Claim) -> bool:
        """Whether it was held until now."""
        try:
            self._held.remove(claim)
        except KeyError:
            return False
        return True

    def drop(self, claim: Claim) -> None:
        if self.forget(claim):
            self.send_later(claim)

    def send_later(self, claim: Claim) -> None:
        if not claim.is_key:
            self._dropped.add(claim)
        self._inbox.put(claim)

    def is_behind(self) -> bool:
        """Whether a server still holds a handle that was dropped."""
        return bool(self._dropped)

    def catch_up(self, seconds: float = _WAIT_SECONDS) -> None:
        if self._thread is not None and not self.is_stopped and self._pid == os.getpid():
            done = threading.Event()
            self._inbox.put(done)
            done.wait(seconds)

    def stop(self) -> None:
        """Has all that is still held released."""
        self.is_stopped = True
        self._inbox.put(None)

    def join(self, seconds: float = _WAIT_SECONDS) -> None:
        if self._thread is not None and self._pid == os.getpid():
            self._thread.join(seconds)

    def _work(self) -> None:
        while self._release_batch():
            pass

    def _release_batch(self) -> bool:
        batch = [self._inbox.get()]
        while not self._inbox.empty():
            batch.append(self._inbox.get())
        claims = {item for item in batch if isinstance(item, Claim)}
        if is_last := None in batch:
            claims |= self._held.copy() | self._dropped.copy()
        # One that is out of reach would hold up the others, and it is the likeliest to be old.
        for replica in sorted({claim.replica for claim in claims}, key=lambda r: -r.since):
            own, scope = [c for c in claims if c.replica is replica], Scope(_TRY_SECONDS, False)
            for start in range(0, len(own), _MOST_IN_A_REQUEST):
                with contextlib.suppress(RpcError, ValueError):  # The latter: it is closed.
                    release(replica, own[start : start + _MOST_IN_A_REQUEST], scope)
        self._dropped.difference_update(claims)
        for item in batch:
            if isinstance(item, threading.Event):
                item.set()
        return not is_last


_STARTED: weakref.WeakSet[Releaser] = weakref.WeakSet()


@atexit.register
def _release_everything() -> None:
    releasers, deadline = list(_STARTED), time.monotonic() + _WAIT_SECONDS
    for releaser in releasers:
        releaser.stop()
    for releaser in releasers:
        releaser.join(max(deadline - time.monotonic(), 0))
