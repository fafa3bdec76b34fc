"""Tensors that stay on the server."""

from __future__ import annotations

import asyncio
from typing import TYPE_CHECKING, Any, NoReturn

import grpc

from linalgd._core.remote import Remote
from linalgd._core.whole import Reference
from linalgd._resident.releaser import Claim, Releaser
from linalgd.errors import RpcError

if TYPE_CHECKING:
    from typing_extensions import Self


class Resident:
    """One tensor on a server, which is released with the last of its views.

    It refers to its `owner`, so that it outlasts a client that is dropped without being closed.
    """

    __slots__ = ("claim", "owner", "releaser")

    def __init__(self, claim: Claim, releaser: Releaser, owner: object) -> None:
        self.claim = claim
        self.releaser = releaser
        self.owner = owner
        releaser.hold(claim)

    def __del__(self) -> None:
        self.releaser.drop(self.claim)


class Handle(Remote[Resident]):
    """A tensor on the server, from upload() or `keep=`. It never changes, and is any operand.

    It lasts until it is released, its `with` block ends, it and its reshaped views are dropped, its
    client closes, or it has gone unused for its lifetime. To release a view releases them all.
    """

    __slots__ = ()

    @property
    def id(self) -> str:
        """Its name in the gRPC API. Whoever knows it can read the tensor."""
        return self._source.claim.name

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        self._source.releaser.drop(self._source.claim)
        if not _is_on_a_loop():
            self._source.releaser.catch_up()

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *error: object) -> None:
        self._source.releaser.drop(self._source.claim)
        await asyncio.to_thread(self._source.releaser.catch_up)

    def __array__(self, *args: object, **kwargs: object) -> NoReturn:
        raise TypeError("a handle's elements are on the server; get them with download()")

    def __copy__(self) -> Self:
        return self

    def __deepcopy__(self, memo: object) -> Self:
        return self

    def __reduce__(self) -> NoReturn:
        raise TypeError("a handle ends with its client, so it cannot be pickled; download() it")


def checked(method: str, value: object) -> Handle:
    if not isinstance(value, Handle):
        raise ValueError(f"{method}: `h` is of type {type(value).__name__}; expected a Handle")
    return value


def resident_of(handle: Remote[Any]) -> Resident:
    resident: Resident = handle._source
    return resident


def refer_to(op: str, name: str, handle: Handle) -> Reference:
    resident = handle._source
    # The server may not have heard of the release yet.
    if not resident.releaser.holds(resident.claim):
        details = f"{op}: `{name}` is a handle that was released"
        raise RpcError(grpc.StatusCode.NOT_FOUND, details, "HANDLE_RELEASED")
    return Reference(name, handle.dtype, handle.shape, handle=handle.id)


def _is_on_a_loop() -> bool:
    try:
        asyncio.get_running_loop()
    except RuntimeError:
        return False
    return True
