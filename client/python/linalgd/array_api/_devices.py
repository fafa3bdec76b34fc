"""Chooses the client on which an array lives."""

from __future__ import annotations

import contextlib
import contextvars
from collections.abc import Iterable, Iterator

from linalgd._default import default_client
from linalgd.array_api._graph import Node
from linalgd.client import Client

# While compile() traces: the call's device, or None if its arguments do not tell.
_traced: contextvars.ContextVar[tuple[Client | None, ...]] = contextvars.ContextVar(
    "linalgd_traced_device", default=()
)


@contextlib.contextmanager
def tracing_on(client: Client | None) -> Iterator[None]:
    token = _traced.set((client,))
    try:
        yield
    finally:
        _traced.reset(token)


def is_tracing() -> bool:
    return bool(_traced.get())


def choose(device: object) -> Client | None:
    """The client that a `device` argument means. It is None only while compile() traces."""
    if isinstance(device, Client):
        return device
    if device is not None:
        raise ValueError(f"`device` is {device!r}; expected a linalgd.Client, or None")
    return traced[0] if (traced := _traced.get()) else default_client()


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
