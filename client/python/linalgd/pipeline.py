"""Many operations in one call."""

from __future__ import annotations

from collections.abc import Awaitable, Callable
from typing import TYPE_CHECKING, Any, TypeVar

from linalgd._core.call import Call
from linalgd._core.operations import flag
from linalgd._core.outcome import Outcome
from linalgd._core.whole import Keep, Whole, checked_ttl
from linalgd._methods import Operations
from linalgd._script import Script
from linalgd.errors import LinAlgError
from linalgd.placeholder import Placeholder

if TYPE_CHECKING:
    from typing_extensions import Self

Outputs = TypeVar("Outputs", bound=Placeholder | tuple[Placeholder, ...])


class BasePipeline(Operations[Placeholder]):
    """Each operation adds a step, and returns placeholders where a client returns arrays.

    A step takes `keep=` and `check=`. The steps run when the block ends, unless it ends with an
    exception. A step copies its arrays when it is added, and holds its handles until then.
    `verify=True` on any step is the same as on the pipeline.
    """

    def __init__(self, check: bool, ttl: float | None, verify: bool) -> None:
        self._check = check
        self._verify = flag("verify", verify)
        self._ttl = checked_ttl(ttl)
        self._script = Script()
        self._was_entered = False

    @property
    def errors(self) -> tuple[LinAlgError, ...]:
        """After the block: one for each step in which matrices failed, checked or not."""
        return tuple(self._script.errors)

    def fetch(self, outputs: Outputs) -> Outputs:
        """Has a placeholder, or all of a step's tuple, come back as `.array`. Returns `outputs`."""
        self._check_open()
        for output in outputs if isinstance(outputs, tuple) else (outputs,):
            if not isinstance(output, Placeholder):
                kind = type(output).__name__
                raise ValueError(f"fetch: `outputs` is of type {kind}; expected a step's output")
            self._script.own_slot(output, "fetch: `outputs`").is_fetched = True
        return outputs

    def _run(
        self,
        call: Call[Any],
        *,
        keep: Keep = False,
        check: bool | None = None,
        verify: bool = False,
        **others: object,
    ) -> Any:
        self._check_open()
        if others:
            raise TypeError(
                f"{call.op}: a step takes `keep`, `check` and `verify`, and no "
                f"`{next(iter(others))}`; pipeline() takes `timeout` and `ttl`"
            )
        self._verify |= flag("verify", verify)
        return self._script.add(call, keep, self._check if check is None else check)

    def _enter(self) -> None:
        if self._was_entered:
            raise ValueError("a pipeline runs once; make another with pipeline()")
        self._was_entered = True

    def _check_open(self) -> None:
        if not (self._was_entered and self._script.fate.is_open):
            raise ValueError("a pipeline takes steps only within its `with` block")


class Pipeline(BasePipeline):
    """What Client.pipeline() returns, for a `with` block."""

    def __init__(
        self, send: Callable[[Whole], Outcome], check: bool, ttl: float | None, verify: bool
    ) -> None:
        super().__init__(check, ttl, verify)
        self._send = send

    def __enter__(self) -> Self:
        self._enter()
        return self

    def __exit__(self, kind: type[BaseException] | None, *error: object) -> None:
        try:
            if kind is None and (whole := self._script.compile(self._ttl, self._verify)):
                with self._script.renumbering(whole):
                    self._script.deliver(self._send(whole))
        finally:
            self._script.end()


class AsyncPipeline(BasePipeline):
    """What AsyncClient.pipeline() returns, for an `async with` block. Steps are not awaited."""

    def __init__(
        self,
        send: Callable[[Whole], Awaitable[Outcome]],
        check: bool,
        ttl: float | None,
        verify: bool,
    ) -> None:
        super().__init__(check, ttl, verify)
        self._send = send

    async def __aenter__(self) -> Self:
        self._enter()
        return self

    async def __aexit__(self, kind: type[BaseException] | None, *error: object) -> None:
        try:
            if kind is None and (whole := self._script.compile(self._ttl, self._verify)):
                with self._script.renumbering(whole):
                    self._script.deliver(await self._send(whole))
        finally:
            self._script.end()
