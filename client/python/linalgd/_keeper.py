"""Sends whole calls to the replica that has their handles, and makes handles of what they keep."""

from __future__ import annotations

import functools
import secrets
import weakref
from typing import Any

import grpc

from linalgd._core import whole_wire
from linalgd._core.call import Call, DType, Shape
from linalgd._core.outcome import Outcome
from linalgd._core.whole import Step, Whole, checked_ttl, keeps, kept_names
from linalgd._messages import QUICK_BYTES, read_stream
from linalgd._resident.releaser import Claim, Releaser, release
from linalgd._resident.replicas import Election, Replica
from linalgd._scope import Scope
from linalgd._transport import Connection, Transport, is_unavailable
from linalgd.errors import RpcError
from linalgd.handle import Handle, Resident, refer_to, resident_of
from linalgd.reports import Limits

_NO_ROOM = ("RESIDENT_MEMORY_FULL", "TOO_MANY_HANDLES")
_CATCH_UP_SECONDS = 5.0


def single(call: Call[Any], keep: object, ttl: object) -> Whole:
    """One operation as a whole call."""
    kept = kept_names(call, keep) if keeps(call, keep, ttl) else []
    references = []
    for remote in call.remotes:
        if not isinstance(remote.tensor, Handle):
            raise ValueError(
                f"{call.op}: `{remote.name}` is a pipeline's placeholder; call the pipeline's own "
                f"{call.op}(), or after its block pass the placeholder's `.array` or `.handle`"
            )
        references.append(refer_to(call.op, remote))
    fetched = [output.name for output in call.outputs if output.name not in kept]
    handles = [remote.tensor for remote in call.remotes]
    steps = [Step(call, references, fetched, kept)]
    return Whole(steps, handles, checked_ttl(ttl), is_pipeline=False, verify=call.verify)


class Keeper:
    """One client's handles."""

    def __init__(self, transport: Transport) -> None:
        self._transport = transport
        self._election = Election(transport)
        self.releaser = Releaser()
        weakref.finalize(self, self.releaser.stop).atexit = False

    def close(self) -> None:
        """Comes before the transport is closed."""
        if not self.releaser.is_stopped:
            self.releaser.stop()
            self.releaser.join()

    def perform(self, whole: Whole, limits: Limits, scope: Scope) -> Outcome:
        outcome = Outcome(whole)
        # A key for each replica that was tried, since two of them may prove to be one server.
        keys: dict[Replica, Claim] = {}
        rpc = functools.partial(self._try, whole, whole.chunk_bytes(limits), outcome, keys, scope)
        describe = functools.partial(self._describe_loss, whole) if whole.handles else None
        send = functools.partial(self._transport.send, rpc, self._transport.quick, scope, describe)
        was_behind = self.releaser.is_behind()
        try:
            try:
                replica = send()
            except RpcError as error:
                if not (was_behind and error.reason in _NO_ROOM):
                    raise
                self.releaser.catch_up(scope.at_most(_CATCH_UP_SECONDS))
                replica = send()
            if whole.keeps:
                outcome.make_handles(functools.partial(self._make_handle, replica))
                self.releaser.forget(keys[replica])
            return outcome
        finally:
            for key in keys.values():
                self.releaser.drop(key)

    def release(self, handle: Handle, scope: Scope) -> None:
        self._transport.check_open()
        resident = resident_of(handle)
        if not (resident.retire() and resident.releaser.holds(resident.claim)):
            return

        def reach(route: Connection) -> Replica:
            return self._election.reach(resident.claim.replica, route, scope)

        resident.releaser.forget(resident.claim)
        try:
            replica = resident.claim.replica
            if replica.transport is not self._transport:
                replica = self._transport.send(reach, self._transport.quick, scope)
            release(replica, [resident.claim], scope)
        except BaseException:
            resident.releaser.send_later(resident.claim)
            raise

    def _describe_loss(self, whole: Whole, cause: str) -> str:
        address = self._election.address_of(resident_of(whole.handles[0]).claim.replica)
        return (
            f"cannot reach the server at {address}, which has this call's handles: {cause}; "
            "if it does not come back, upload them again"
        )

    def _make_handle(self, replica: Replica, name: str, shape: Shape, dtype: DType) -> Handle:
        return Handle(Resident(Claim(replica, name), self.releaser, self), shape, dtype)

    def _try(
        self,
        whole: Whole,
        chunk_bytes: int | None,
        outcome: Outcome,
        keys: dict[Replica, Claim],
        scope: Scope,
        route: Connection,
    ) -> Replica:
        """Returns the replica that answered."""
        if whole.handles:
            replica = resident_of(whole.handles[0]).claim.replica
            replica = self._election.reach(replica, route, scope)
        elif whole.keeps:
            replica = self._election.home(route, scope)
        else:
            # It leaves nothing behind, so any replica will do.
            if route is self._transport.quick and whole.moved_bytes() > QUICK_BYTES:
                route = self._transport.next_bulk()
            replica = Replica(self._transport, "", route, route)
        key = self._key(replica, keys) if whole.keeps else ""
        try:
            if chunk_bytes is None:
                request = whole_wire.encode_request(whole, key)
                connection = replica.quick if whole.moved_bytes() <= QUICK_BYTES else replica.bulk
                message = self._transport.ask(connection.compute, scope, request)
                outcome.receive(*whole_wire.decode_reply(whole, message))
            else:
                requests = whole_wire.encode_stream(whole, key, chunk_bytes)
                with self._transport.stream(replica.bulk, requests, scope) as replies:
                    outcome.receive(*read_stream(replies))
        except grpc.RpcError as failure:
            if is_unavailable(failure):
                self._election.doubt(replica)
            raise
        return replica

    def _key(self, replica: Replica, keys: dict[Replica, Claim]) -> str:
        if replica not in keys:
            keys[replica] = Claim(replica, secrets.token_hex(16), is_key=True)
            self.releaser.hold(keys[replica])
        if self.releaser.is_stopped:
            raise ValueError("the client is closed")
        return keys[replica].name
