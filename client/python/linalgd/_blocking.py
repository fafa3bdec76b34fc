"""The part of the blocking client that does not depend on the operation."""

from __future__ import annotations

import threading
from types import TracebackType
from typing import TYPE_CHECKING, Any

from linalgd._base import BaseClient
from linalgd._core import operations
from linalgd._core.call import Call
from linalgd._core.outcome import Outcome
from linalgd._core.whole import Keep, Whole, keeps
from linalgd._keeper import single
from linalgd.reports import CallReport, Progress, ServerInfo, Status

if TYPE_CHECKING:
    from typing_extensions import Self


class _PerThread(threading.local):
    last_call: CallReport | None = None


class BlockingClient(BaseClient):
    def __enter__(self) -> Self:
        return self

    def __exit__(
        self,
        kind: type[BaseException] | None,
        error: BaseException | None,
        traceback: TracebackType | None,
    ) -> None:
        self.close()

    def close(self) -> None:
        """Releases its handles and hangs up. Calls of other threads fail with CANCELLED."""
        self._close()

    @property
    def last_call(self) -> CallReport | None:
        """How this thread's last operation was served, or None if it was sent and not answered."""
        return self._per_thread.last_call

    def status(self, *, timeout: float | None = None) -> Status:
        """The workers of one replica: the first that can be reached, healthy or not."""
        return self._status(self._scope(timeout))

    def server_info(self, *, timeout: float | None = None) -> ServerInfo:
        """The version, limits and operations of the same replica as status()."""
        return self._server_info(self._scope(timeout))

    def _set_up(self) -> None:
        self._per_thread = _PerThread()

    def _run(
        self,
        call: Call[Any],
        *,
        timeout: float | None = None,
        check: bool = True,
        progress: Progress | None = None,
        keep: Keep = False,
        ttl: float | None = None,
        verify: bool = False,
    ) -> Any:
        call.verify = verify is not False and operations.flag("verify", verify)
        if call.remotes or ((keep is not False or ttl is not None) and keeps(call, keep, ttl)):
            return self._run_whole(single(call, keep, ttl), timeout, progress).result(check)
        self._per_thread.last_call = None
        scope = self._scope(timeout)
        assembly = self._perform(call, scope, progress)
        self._per_thread.last_call = assembly.report(scope.retries, scope.elapsed())
        return assembly.result(check)

    def _run_whole(
        self, whole: Whole, timeout: float | None, progress: Progress | None = None
    ) -> Outcome:
        self._per_thread.last_call = None
        scope = self._scope(timeout)
        outcome = self._perform_whole(whole, scope, progress)
        self._per_thread.last_call = outcome.report(scope.retries, scope.elapsed())
        return outcome
