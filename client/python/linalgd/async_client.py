"""The client for asyncio."""

from __future__ import annotations

import asyncio
import functools
import weakref
from collections.abc import Callable, Iterable, MutableMapping
from typing import TYPE_CHECKING, Any, TypeVar

from numpy.typing import ArrayLike

from linalgd import handle
from linalgd._async_methods import AsyncOperations
from linalgd._base import BaseClient
from linalgd._program import irregular
from linalgd._program.assembly import Assembly
from linalgd._program.call import Call
from linalgd._program.mixed import Mixed
from linalgd._program.program import Bindings, Program
from linalgd._program.recording import one_step
from linalgd._rpc.scope import Scope, deadline_exceeded
from linalgd.handle import Handle
from linalgd.pipeline import AsyncPipeline
from linalgd.reports import CallReport, Progress, ServerInfo, Status
from linalgd.results import Array

if TYPE_CHECKING:
    from typing_extensions import Self

T = TypeVar("T")


def _on_loop(progress: Progress) -> Progress:
    loop = asyncio.get_running_loop()
    return lambda done, total: loop.call_soon_threadsafe(progress, done, total)


class AsyncClient(BaseClient, AsyncOperations):
    """As Client, with the same settings, but each operation is a coroutine.

    Cancelling a task cancels its call on the server. Calls run on the client's own threads, so the
    loop stays free while arrays are copied. Any number of tasks and loops may share one client.
    """

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *error: object) -> None:
        await self.close()

    async def close(self) -> None:
        """Releases its handles and hangs up. Calls that other tasks are making fail."""
        if self._last_link.store.releaser.is_started:
            await asyncio.to_thread(self._close)  # It waits for the server.
        else:
            self._close()

    async def upload(
        self,
        a: ArrayLike,
        ttl: float | None = None,
        *,
        on_device: bool = False,
        timeout: float | None = None,
    ) -> Handle:
        """As Client.upload."""
        kept: Handle = await self._run(
            irregular.upload(a), keep=True, ttl=ttl, on_device=on_device, timeout=timeout
        )
        return kept

    async def download(
        self, h: Handle, *, timeout: float | None = None, out: Array | None = None
    ) -> Array:
        """As Client.download."""
        call = irregular.download(handle.checked("download", h))
        elements: Array = await self._run(call, timeout=timeout, out=out)
        return elements

    async def release(self, h: Handle, *, timeout: float | None = None) -> None:
        """As Client.release."""
        work = functools.partial(self._link.store.release, handle.checked("release", h))
        await self._on_thread(work, self._scope(timeout, can_abandon=True))

    def pipeline(
        self,
        *,
        timeout: float | None = None,
        check: bool = True,
        ttl: float | None = None,
        verify: bool = False,
        copy: bool = True,
        on_device: bool = False,
    ) -> AsyncPipeline:
        """As Client.pipeline, for `async with`."""
        send = functools.partial(self._run_program, timeout=timeout)
        return AsyncPipeline(send, check, ttl, verify, copy, on_device)

    async def map(
        self,
        op: str,
        /,
        *lists: Iterable[ArrayLike],
        timeout: float | None = None,
        check: bool = True,
        verify: bool = False,
        **options: Any,
    ) -> list[Any]:
        """As Client.map."""
        mixed, task = Mixed(op, lists, options), asyncio.current_task()
        self._last_calls[task] = None
        scope = self._scope(timeout, can_abandon=True)
        await self._on_thread(functools.partial(self._perform_mixed, mixed, verify), scope)
        self._last_calls[task] = mixed.report(scope.retries, scope.elapsed())
        return mixed.result(check)

    @property
    def last_call(self) -> CallReport | None:
        """How this task's last operation was served, or None if it was sent and not answered."""
        task = asyncio.current_task()
        report = None if task is None else self._last_calls.get(task)
        return None if report is None else report()

    async def status(self, *, timeout: float | None = None) -> Status:
        """The workers of one replica: the first that can be reached, healthy or not."""
        return await self._on_thread(self._status, self._scope(timeout, can_abandon=True))

    async def server_info(self, *, timeout: float | None = None) -> ServerInfo:
        """The version, limits and operations of the same replica as status()."""
        return await self._on_thread(self._server_info, self._scope(timeout, can_abandon=True))

    def _set_up(self) -> None:
        self._last_calls: MutableMapping[object, Callable[[], CallReport] | None]
        self._last_calls = weakref.WeakKeyDictionary()

    async def _run(
        self,
        call: Call[Any],
        /,
        *,
        timeout: float | None = None,
        check: bool = True,
        progress: Progress | None = None,
        **options: Any,
    ) -> Any:
        program, bindings = one_step(call, **options)
        return (await self._run_program(program, bindings, timeout, progress)).result(call, check)

    async def _run_program(
        self,
        program: Program,
        bindings: Bindings,
        timeout: float | None,
        progress: Progress | None = None,
    ) -> Assembly:
        task = asyncio.current_task()
        self._last_calls[task] = None
        scope = self._scope(timeout, can_abandon=True)
        if callable(progress):
            progress = _on_loop(progress)
        work = functools.partial(self._perform, program, bindings, progress)
        assembly = await self._on_thread(work, scope)
        self._last_calls[task] = assembly.report(scope.retries, scope.elapsed())
        return assembly

    async def _on_thread(self, work: Callable[[Scope], T], scope: Scope) -> T:
        link = self._link
        link.transport.check_open()
        job = link.callers.submit(work, scope)
        outcome = asyncio.wrap_future(job)
        try:
            await asyncio.wait([outcome], timeout=scope.remaining())
            # A job that has a thread keeps the deadline itself, and knows best what it met.
            if job.cancel():
                raise deadline_exceeded()
            return await outcome
        except asyncio.CancelledError:
            outcome.cancel()
            scope.abandon()
            raise
