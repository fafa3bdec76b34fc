"""Tensors that stay on the server."""

from __future__ import annotations

import asyncio
import threading
from typing import TYPE_CHECKING, Any, NoReturn

from linalgd._program.program import Parameter
from linalgd._program.remote import Remote
from linalgd._resident.releaser import Claim, Releaser

if TYPE_CHECKING:
    from typing_extensions import Self


class Resident:
    """One tensor on a server, which is released with the last of its views.

    It refers to its `owner`, so that it outlasts a client that is dropped without being closed.
    While a pipeline has it pinned, a release refuses new uses and leaves it on the server.
    """

    __slots__ = ("_is_retired", "_lock", "_pins", "claim", "owner", "releaser", "tensor")

    def __init__(self, claim: Claim, tensor: Parameter, releaser: Releaser, owner: object) -> None:
        self.claim = claim
        self.tensor = tensor
        self.releaser = releaser
        self.owner = owner
        self._lock = threading.Lock()
        self._pins = 0
        self._is_retired = False
        releaser.hold(claim)

    def __del__(self) -> None:
        self.releaser.drop(self.claim)

    @property
    def is_usable(self) -> bool:
        return not self._is_retired and self.releaser.holds(self.claim)

    def pin(self) -> None:
        with self._lock:
            self._pins += 1

    def unpin(self) -> None:
        with self._lock:
            self._pins -= 1
            if self._is_retired and not self._pins:
                self.releaser.drop(self.claim)

    def retire(self) -> bool:
        """Whether it may be released now. Otherwise the last unpin() has that done."""
        with self._lock:
            self._is_retired = True
            return not self._pins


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
        if self._source.retire():
            self._source.releaser.drop(self._source.claim)
            if not _is_on_a_loop():
                self._source.releaser.catch_up()

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *error: object) -> None:
        if self._source.retire():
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


def _is_on_a_loop() -> bool:
    try:
        asyncio.get_running_loop()
    except RuntimeError:
        return False
    return True
