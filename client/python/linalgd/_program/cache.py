"""Has the server remember the pipelines that a client repeats, and reruns them by their digests."""

from __future__ import annotations

import weakref
from collections.abc import Callable

from linalgd._program.encoding import Encoding, Request
from linalgd.errors import RpcError
from linalgd.v1.compute_pb2 import ComputeResponse

# The server has dropped the program, or is an older replica that caches none.
_MISSES = ("UNKNOWN_PROGRAM", "UNKNOWN_FIELD")


class ProgramCache:
    """A pipeline goes plainly the first time, so that one which never comes again evicts none."""

    def __init__(self) -> None:
        # A digest is empty until the server has given one.
        self._digests: weakref.WeakKeyDictionary[Encoding, bytes] = weakref.WeakKeyDictionary()

    def send(self, request: Request, carry: Callable[[Request], ComputeResponse]) -> None:
        digest = self._digests.get(request.encoding)
        if digest is None and request.bindings.will_repeat:
            digest = b""
        request.digest, request.remember = digest or b"", digest == b""
        try:
            reply = carry(request)
        except RpcError as error:
            if digest is None or error.reason not in _MISSES:
                raise
            request.digest, request.remember = b"", error.reason == "UNKNOWN_PROGRAM"
            reply = carry(request)
        if not request.digest:
            self._digests[request.encoding] = reply.program
