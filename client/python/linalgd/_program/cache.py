"""Has the server remember the pipelines that a client repeats, and reruns them by their digests."""

from __future__ import annotations

import weakref
from collections.abc import Callable
from dataclasses import dataclass

from linalgd._program.encoding import Encoding, Request
from linalgd.errors import RpcError
from linalgd.v1.compute_pb2 import ComputeResponse

# The server has dropped the program, or is an older replica that caches none.
_MISSES = ("UNKNOWN_PROGRAM", "UNKNOWN_FIELD")


@dataclass(slots=True)
class _Entry:
    digest: bytes = b""  # Empty until the server has given one.
    misses: int = 0
    whole_calls: int = 0  # Still to go before the next rerun.


class ProgramCache:
    """A pipeline goes plainly the first time, so that one which never comes again evicts none.

    The call after a miss may go to the next replica, and leave this one as it was. So each further
    miss sends one more call whole, until they reach all the way round.
    """

    def __init__(self) -> None:
        self._entries: weakref.WeakKeyDictionary[Encoding, _Entry] = weakref.WeakKeyDictionary()

    def send(self, request: Request, carry: Callable[[Request], ComputeResponse]) -> None:
        entry = self._entries.get(request.encoding)
        is_cached = entry is not None or request.bindings.will_repeat
        entry = entry or _Entry()
        request.digest = b"" if entry.whole_calls else entry.digest
        request.remember = is_cached and not request.digest
        entry.whole_calls = max(entry.whole_calls - 1, 0)
        try:
            reply = carry(request)
        except RpcError as error:
            if not is_cached or error.reason not in _MISSES:
                raise
            entry.whole_calls, entry.misses = entry.misses, entry.misses + 1
            request.digest, request.remember = b"", error.reason == "UNKNOWN_PROGRAM"
            reply = carry(request)
        if not request.digest:
            entry.digest = reply.program
            self._entries[request.encoding] = entry
