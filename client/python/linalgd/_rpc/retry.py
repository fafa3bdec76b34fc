"""Decides whether, and when, a failed RPC is sent again.

Any call may be repeated: one that keeps outputs has a key. gRPC's own retries are of no use here:
they end once a request outgrows a buffer of 256 KiB.
"""

from __future__ import annotations

import random
from dataclasses import dataclass

from grpc import StatusCode

from linalgd._rpc.grpc_errors import is_too_large, is_turned_away, is_watch_lost
from linalgd.errors import RpcError

_FIRST_DELAY_SECONDS = 0.02
_LONGEST_DELAY_SECONDS = 1.0
# An address that has never answered is more likely wrong than restarting.
_FIRST_CONTACT_SECONDS = 1.0

# What gRPC reports, depending on the moment, when a connection or its server goes away.
_BROKEN = (StatusCode.UNAVAILABLE, StatusCode.CANCELLED, StatusCode.INTERNAL, StatusCode.UNKNOWN)


@dataclass(frozen=True)
class RetrySeconds:
    """For how many seconds after an RPC's first failure of each kind it is tried again."""

    unavailable: float
    busy: float


def is_broken_connection(error: RpcError) -> bool:
    return error.reason is None and error.code in _BROKEN


def is_busy(error: RpcError) -> bool:
    if error.code is not StatusCode.RESOURCE_EXHAUSTED:
        return False
    if error.retry_after is not None:
        return error.retry_after >= 0
    # gRPC itself refused: its memory quota passes, but its limit on a message's size does not.
    return error.reason is None and not is_too_large(error)


def is_unavailable(error: RpcError) -> bool:
    return error.code is StatusCode.UNAVAILABLE or is_broken_connection(error)


def is_over_a_limit(error: RpcError) -> bool:
    """Whether this server will never take the RPC as it stands."""
    return error.code is StatusCode.RESOURCE_EXHAUSTED and not is_busy(error)


class Backoff:
    """The tries of one RPC. `deadline` and `now` are seconds on any one clock."""

    def __init__(self, seconds: RetrySeconds, deadline: float | None) -> None:
        self._seconds = seconds
        self._deadline = deadline
        self._step = _FIRST_DELAY_SECONDS
        self._busy: bool | None = None
        self._since = 0.0

    def delay(
        self, error: RpcError, now: float, has_answered: bool, was_busy: bool = False
    ) -> float | None:
        """The seconds to wait before the next try, or None to give up.

        `has_answered` is whether any server at this address has ever answered this client, and
        `was_busy` whether one has lately had no room for any of its RPCs.
        """
        still_busy = (was_busy or bool(self._busy)) and is_turned_away(error)
        busy = is_busy(error) or is_watch_lost(error) or still_busy
        if busy:
            allowed = self._seconds.busy
        elif is_unavailable(error) or error.reason == "UNKNOWN_BUFFER":  # It is shared again.
            allowed = self._seconds.unavailable
            if not has_answered and not is_turned_away(error):
                allowed = min(allowed, _FIRST_CONTACT_SECONDS)
        else:
            return None
        if busy != self._busy:
            self._busy, self._since = busy, now

        # Jitter keeps callers that failed together from coming back together.
        delay = max(error.retry_after or 0.0, 0.0) + self._step * random.uniform(0.5, 1.0)
        self._step = min(2 * self._step, _LONGEST_DELAY_SECONDS)
        if now + delay > self._since + allowed:
            return None
        if self._deadline is not None and now + delay >= self._deadline:
            return None
        return delay
