"""Elects the replica that holds a client's handles."""

from __future__ import annotations

import threading
import time
import weakref
from dataclasses import dataclass, field

import grpc

from linalgd._carriers.local.owner import Owner
from linalgd._rpc import admin
from linalgd._rpc.addresses import Dial, dial_for
from linalgd._rpc.channel_settings import Replicas
from linalgd._rpc.scope import Scope
from linalgd._rpc.transport import Connection, Transport


@dataclass(eq=False)
class Replica:
    """Connections that reach one server. They close when nothing refers to it any more."""

    transport: Transport
    advertised: str
    quick: Connection
    bulk: Connection
    since: float = field(default_factory=time.monotonic)
    local_socket: str | None = None
    """The path of a socket that it is known to own."""

    @property
    def address(self) -> str:
        """What its connections dial."""
        return self.advertised or self.transport.address


class Election:
    """Its methods raise grpc.RpcError or RpcError, and are meant to run under Transport.send."""

    def __init__(self, transport: Transport) -> None:
        self._transport = transport
        self._lock = threading.Lock()
        self._home: Replica | None = None
        self._is_certain = False
        self._dialled: weakref.WeakValueDictionary[Dial, Replica] = weakref.WeakValueDictionary()
        self._guests: dict[str, Replica] = {}

    def home(self, route: Connection, scope: Scope, owner: Owner | None = None) -> Replica:
        """Where new handles go: to the local socket's `owner`, or else where `route` leads."""
        if self._is_certain and (home := self._home) and (not owner or home.local_socket):
            return home
        with scope.holding(self._lock):
            if owner:
                self._home = self._elect(owner.connection(scope), scope, is_owner=True)
                self._home.local_socket = owner.path
            # Handles on two replicas cannot meet in a call, so a passing fault moves nothing.
            elif self._home is None or not (self._is_certain or self._serves(self._home, scope)):
                self._home = self._elect(route, scope, is_owner=False)
            self._is_certain = True
            return self._home

    def reach(self, replica: Replica, route: Connection, scope: Scope) -> Replica:
        """This client's own way to a handle's replica, which another client may have found."""
        if replica.transport is self._transport:
            return replica
        with scope.holding(self._lock):
            own = self._guests.get(replica.advertised) or self._dial(replica.advertised)
            if own:
                self._guests[replica.advertised] = own
        return own or self.home(route, scope)

    def address_of(self, replica: Replica) -> str:
        """Where reach() has led."""
        if replica.transport is self._transport:
            return replica.address
        own = self._guests.get(replica.advertised) or self._home
        return own.address if own else self._transport.address

    def doubt(self, replica: Replica) -> None:
        if replica is self._home:
            self._is_certain = False

    def _serves(self, replica: Replica, scope: Scope) -> bool:
        try:
            return admin.decode_status(self._transport.ask(replica.quick.get_status, scope)).serving
        except grpc.RpcError:
            scope.check()
            return False

    def _elect(self, route: Connection, scope: Scope, *, is_owner: bool) -> Replica:
        info = admin.decode_server_info(self._transport.ask(route.get_server_info, scope))
        if replica := self._dial(info.advertise_address):
            return replica
        if is_owner:
            return Replica(self._transport, "", route, route)
        # The first address is the likeliest to be reached again when a connection is retired.
        which = Replicas.RANDOM if self._home else Replicas.FIRST
        connection = self._transport.open(which, fixed_window=True)
        return Replica(self._transport, "", connection, connection)

    def _dial(self, advertised: str) -> Replica | None:
        if (dial := dial_for(self._transport.address, advertised)) is None:
            return None
        if (replica := self._dialled.get(dial)) is None:
            quick = self._transport.open(Replicas.FIRST, dial)
            bulk = self._transport.open(Replicas.FIRST, dial, fixed_window=True)
            replica = self._dialled[dial] = Replica(self._transport, advertised, quick, bulk)
        return replica
