"""Chooses the client on which an array lives."""

from __future__ import annotations

import contextlib
import contextvars
import weakref
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field

from linalgd._default import chosen_default, default_client
from linalgd._program.call import DType
from linalgd.array_api._graph import Node
from linalgd.client import Client


@dataclass(slots=True)
class Tracing:
    """What compile() knows while it traces."""

    client: Client | None
    """The call's device, or None if its arguments do not tell."""
    narrowed: list[tuple[Node, DType]] = field(default_factory=list)
    """Each integer that has been given a narrower type, which its values must fit."""


_tracing: contextvars.ContextVar[Tracing | None] = contextvars.ContextVar(
    "linalgd_tracing", default=None
)
# The clients of the arrays that this process has pickled or unpickled.
_pickled: weakref.WeakSet[Client] = weakref.WeakSet()


@contextlib.contextmanager
def tracing_on(client: Client | None) -> Iterator[Tracing]:
    token = _tracing.set(tracing := Tracing(client))
    try:
        yield tracing
    finally:
        _tracing.reset(token)


def is_tracing() -> bool:
    return _tracing.get() is not None


def note_narrowing(node: Node, dtype: DType) -> None:
    if tracing := _tracing.get():
        tracing.narrowed.append((node, dtype))


def for_pickle(client: Client) -> Client:
    """An open client with these settings, so that arrays which were together can meet again."""
    for known in (chosen_default(), *_pickled, client):
        if known and known._settings == client._settings and not known._link.transport.is_closed:
            _pickled.add(known)
            return known
    return client


def choose(device: object) -> Client | None:
    """The client that a `device` argument means. It is None only while compile() traces."""
    if isinstance(device, Client):
        return device
    if device is not None:
        raise ValueError(f"`device` is {device!r}; expected a linalgd.Client, or None")
    return tracing.client if (tracing := _tracing.get()) else default_client()


def shared_by(name: str, nodes: Iterable[Node], client: Client | None = None) -> Client | None:
    """The one client of all that have one."""
    for node in nodes:
        if client is None:
            client = node.client
        elif node.client is not client and node.client is not None:
            raise ValueError(
                f"{name}: the arrays are on two devices, {client!r} and {node.client!r}; each "
                "client is a device of its own, so move one array with to_device()"
            )
    return client
