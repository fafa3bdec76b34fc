"""Many operations in one call."""

from __future__ import annotations

from collections.abc import Awaitable, Callable
from typing import TYPE_CHECKING, Any, Generic, TypeVar

from linalgd._methods import Operations
from linalgd._program.arguments import flag
from linalgd._program.assembly import Assembly
from linalgd._program.call import Call, Keep
from linalgd._program.out import Out, entries
from linalgd._program.program import Bindings, Program
from linalgd._program.recording import Recording
from linalgd.errors import LinAlgError
from linalgd.placeholder import Placeholder

if TYPE_CHECKING:
    from typing_extensions import Self

Sent = TypeVar("Sent")
Outputs = TypeVar("Outputs", bound=Placeholder | tuple[Placeholder, ...])


class BasePipeline(Operations[Placeholder], Generic[Sent]):
    """Each operation adds a step, and returns placeholders where a client returns arrays.

    A step takes `keep=` and `check=`. The steps run when the block ends, unless it ends with an
    exception. A step holds its handles until then, and copies its arrays when it is added unless
    the pipeline has `copy=False`. `verify=True` or `on_device=True` on any step is the same as on
    the pipeline.
    """

    def __init__(
        self,
        send: Callable[[Program, Bindings], Sent],
        check: bool,
        ttl: float | None,
        verify: bool,
        copy: bool,
        on_device: bool,
    ) -> None:
        self._send = send
        self._check = check
        self._recording = Recording(ttl, verify, copy, on_device)
        self._was_entered = False

    @property
    def errors(self) -> tuple[LinAlgError, ...]:
        """After the block: one for each step in which matrices failed, checked or not."""
        return tuple(self._recording.errors)

    def fetch(self, outputs: Outputs, *, out: Out = None) -> Outputs:
        """Has a placeholder, or all of a step's tuple, come back as `.array`. Returns `outputs`.

        `out` is as in CallOptions, and is written when the block ends.
        """
        self._check_open()
        each = outputs if isinstance(outputs, tuple) else (outputs,)
        arrays = [None] * len(each) if out is None else entries("fetch", out, len(each))
        for output, array in zip(each, arrays, strict=True):
            if not isinstance(output, Placeholder):
                kind = type(output).__name__
                raise ValueError(f"fetch: `outputs` is of type {kind}; expected a step's output")
            self._recording.fetch(output, array)
        return outputs

    def _run(
        self,
        call: Call[Any],
        /,
        *,
        keep: Keep = False,
        check: bool | None = None,
        verify: bool = False,
        on_device: bool = False,
        **others: object,
    ) -> Any:
        self._check_open()
        if others:
            raise TypeError(
                f"{call.op}: a step takes `keep`, `on_device`, `check` and `verify`, and no "
                f"`{next(iter(others))}`; pipeline() takes `timeout` and `ttl`, and fetch() `out`"
            )
        self._recording.bindings.verify |= flag("verify", verify)
        self._recording.bindings.on_device |= flag("on_device", on_device)
        return self._recording.add(call, keep, self._check if check is None else check)

    def _enter(self) -> None:
        if self._was_entered:
            raise ValueError("a pipeline runs once; make another with pipeline()")
        self._was_entered = True

    def _check_open(self) -> None:
        if not (self._was_entered and self._recording.state.is_open):
            raise ValueError("a pipeline takes steps only within its `with` block")


class Pipeline(BasePipeline[Assembly]):
    """What Client.pipeline() returns, for a `with` block."""

    def __enter__(self) -> Self:
        self._enter()
        return self

    def __exit__(self, kind: type[BaseException] | None, *error: object) -> None:
        try:
            if kind is None and (program := self._recording.program()):
                self._recording.deliver(self._send(program, self._recording.bindings))
        finally:
            self._recording.end()


class AsyncPipeline(BasePipeline[Awaitable[Assembly]]):
    """What AsyncClient.pipeline() returns, for an `async with` block. Steps are not awaited."""

    async def __aenter__(self) -> Self:
        self._enter()
        return self

    async def __aexit__(self, kind: type[BaseException] | None, *error: object) -> None:
        try:
            if kind is None and (program := self._recording.program()):
                self._recording.deliver(await self._send(program, self._recording.bindings))
        finally:
            self._recording.end()
