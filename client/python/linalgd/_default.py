"""The client that serves code which names none."""

from __future__ import annotations

from linalgd.client import Client

# At most one entry. setdefault() settles a race without a lock, which a fork could leave held.
_chosen: dict[None, Client] = {}


def default_client() -> Client:
    """The client of set_default(), or else a `Client()` that is made on the first call."""
    return _chosen.get(None) or _chosen.setdefault(None, Client())


def chosen_default() -> Client | None:
    """The default client, if there is one yet."""
    return _chosen.get(None)


def set_default(client: Client | None) -> None:
    """Chooses the client of linalgd.linalg, and of arrays that are made without a device.

    That holds for all threads. With None, the next use makes a new `Client()`. The client that
    was the default stays open.
    """
    if client is None:
        _chosen.clear()
    elif isinstance(client, Client):
        _chosen[None] = client
    else:
        raise ValueError(f"set_default: `client` is {client!r}; expected a linalgd.Client, or None")
