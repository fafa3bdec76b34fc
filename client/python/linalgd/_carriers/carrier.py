"""What all carriers have in common."""

from __future__ import annotations

from typing import Protocol

from linalgd._program.assembly import Assembly
from linalgd._program.encoding import Request
from linalgd._rpc.scope import Scope
from linalgd._rpc.transport import Connection
from linalgd.v1.compute_pb2 import ComputeResponse


class DeclinedError(Exception):
    """This carrier does not take the request, and the next one is to try at once."""


class Carrier(Protocol):
    def carry(
        self, request: Request, route: Connection, assembly: Assembly, scope: Scope, /
    ) -> ComputeResponse:
        """Makes one try, and has `assembly` receive the reply. It need not use `route`."""
