"""Leads calls to the replica that has their handles, and makes handles of what they keep."""

from __future__ import annotations

import secrets
import weakref
from collections.abc import Callable
from dataclasses import dataclass, field

from linalgd._carriers.local.owner import Owner
from linalgd._program.assembly import Assembly
from linalgd._program.program import Bindings
from linalgd._resident.releaser import Claim, Releaser, release
from linalgd._resident.replicas import Election, Replica
from linalgd._rpc.retry import is_unavailable
from linalgd._rpc.scope import Scope
from linalgd._rpc.transport import Connection, Transport
from linalgd.errors import RpcError
from linalgd.handle import Handle, Resident, resident_of

_NO_ROOM = ("RESIDENT_MEMORY_FULL", "TOO_MANY_HANDLES")
_CATCH_UP_SECONDS = 5.0


class HandleStore:
    """One client's handles."""

    def __init__(self, transport: Transport) -> None:
        self._transport = transport
        self.election = Election(transport)
        self.releaser = Releaser()
        weakref.finalize(self, self.releaser.stop).atexit = False

    def close(self) -> None:
        """Comes before the transport is closed."""
        if not self.releaser.is_stopped:
            self.releaser.stop()
            self.releaser.join()

    def release(self, handle: Handle, scope: Scope) -> None:
        self._transport.check_open()
        resident = resident_of(handle)
        if not (resident.retire() and resident.releaser.holds(resident.claim)):
            return

        def reach(route: Connection) -> Replica:
            return self.election.reach(resident.claim.replica, route, scope)

        resident.releaser.forget(resident.claim)
        try:
            replica = resident.claim.replica
            if replica.transport is not self._transport:
                replica = self._transport.send(reach, self._transport.quick, scope)
            release(replica, [resident.claim], scope)
        except BaseException:
            resident.releaser.send_later(resident.claim)
            raise


def replica_of(bindings: Bindings) -> Replica | None:
    """Where a call's handles are, if it has any."""
    return resident_of(bindings.handles[0]).claim.replica if bindings.handles else None


@dataclass
class Placement:
    """Where one call that uses or keeps handles goes. It keeps them with the `owner`, if any."""

    store: HandleStore
    origin: Replica | None
    owner: Owner | None
    assembly: Assembly
    _latest: Replica | None = None
    # A key for each replica that was tried, since two of them may prove to be one server.
    _keys: dict[Replica, Claim] = field(default_factory=dict)

    def run(self, send: Callable[[], None], scope: Scope) -> None:
        """Makes the call, and gives its assembly the handles. A failure leaves nothing behind."""
        releaser = self.store.releaser
        was_behind = releaser.is_behind()
        try:
            try:
                send()
            except RpcError as error:
                if not (was_behind and error.reason in _NO_ROOM):
                    raise
                releaser.catch_up(scope.at_most(_CATCH_UP_SECONDS))
                send()
            if self._keys and (replica := self._latest):
                for output, tensor in self.assembly.program.kept.items():
                    claim = Claim(replica, self.assembly.handle_ids[output])
                    resident = Resident(
                        claim, tensor._replace(is_handle=True), releaser, self.store
                    )
                    self.assembly.handles[output] = Handle(resident, tensor.shape, tensor.dtype)
                releaser.forget(self._keys[replica])
        finally:
            for key in self._keys.values():
                releaser.drop(key)

    def locate(self, route: Connection, scope: Scope) -> tuple[Replica, str]:
        """The replica for the next try, and the key for what that keeps."""
        election, releaser = self.store.election, self.store.releaser
        if self.origin:
            replica = self._latest = election.reach(self.origin, route, scope)
        else:
            replica = self._latest = election.home(route, scope, self.owner)
        if not self.assembly.program.kept:
            return replica, ""
        if replica not in self._keys:
            self._keys[replica] = Claim(replica, secrets.token_hex(16), is_key=True)
            releaser.hold(self._keys[replica])
        if releaser.is_stopped:
            raise ValueError("the client is closed")
        return replica, self._keys[replica].name

    def note_failure(self, error: RpcError) -> None:
        if self._latest and is_unavailable(error):
            self.store.election.doubt(self._latest)

    def describe_loss(self, cause: str) -> str:
        assert self.origin
        return (
            f"cannot reach the server at {self.store.election.address_of(self.origin)}, which has "
            f"this call's handles: {cause}; if it does not come back, upload them again"
        )
