"""Tells type checkers that `keep=` changes what an operation returns, and makes coroutines."""

from __future__ import annotations

import functools
from collections.abc import Callable, Coroutine
from typing import Any, Concatenate, Literal, ParamSpec, Protocol, TypeVar, cast, overload

from linalgd._program.call import Keep
from linalgd.handle import Handle
from linalgd.placeholder import Placeholder
from linalgd.results import Array

P = ParamSpec("P")
R = TypeVar("R")
R_co = TypeVar("R_co", covariant=True)


class Bound(Protocol[P, R_co]):
    """No keyword can be added to a ParamSpec, so the arguments beside `keep` go unchecked."""

    @overload
    def __call__(self, *args: P.args, **kwargs: P.kwargs) -> R_co: ...
    @overload
    def __call__(
        self: Bound[..., Array], *args: Any, keep: Literal[True], **kwargs: Any
    ) -> Handle: ...
    @overload
    def __call__(
        self: Bound[..., Placeholder], *args: Any, keep: Keep, **kwargs: Any
    ) -> Placeholder: ...
    @overload
    def __call__(self, *args: Any, keep: Keep, **kwargs: Any) -> Any: ...


class Method(Protocol[P, R_co]):
    @overload
    def __get__(self, instance: None, owner: type, /) -> Method[P, R_co]: ...
    @overload
    def __get__(self, instance: object, owner: type, /) -> Bound[P, R_co]: ...


def keepable(operation: Callable[Concatenate[Any, P], R]) -> Method[P, R]:
    return cast("Method[P, R]", operation)


def awaitable(typed: Method[P, R]) -> Method[P, Coroutine[Any, Any, R]]:
    """An operation of Client returns whatever `_run` does, and here that is a coroutine."""
    operation: Any = typed

    @functools.wraps(operation)
    async def method(self: object, /, *args: Any, **kwargs: Any) -> Any:
        return await operation(self, *args, **kwargs)

    method.__qualname__ = f"AsyncClient.{operation.__name__}"
    return cast("Method[P, Coroutine[Any, Any, R]]", method)
