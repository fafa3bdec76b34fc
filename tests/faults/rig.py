"""A server to bring workers down in. The recovery benchmark and the demo use it too."""

from __future__ import annotations

import time
from collections import Counter
from collections.abc import Callable, Sequence
from functools import cached_property
from typing import Any, NamedTuple

import grpc
import numpy as np

import linalgd
from linalgd.v1 import admin_pb2, compute_pb2
from support.load import Answer, Systems, make_stub, plain_channel
from support.raw import HANG_SECONDS, to_array
from support.server import Server, wait_until

DEVICE_FAULTS = ("illegal-address", "illegal-instruction", "assert")
HOST_FAULTS = ("crash", "hang")

_SYSTEMS = Systems.random(np.random.default_rng(1), count=3, order=5)


class Refusal(NamedTuple):
    code: str
    reason: str | None
    details: str


def error_label(kind: str) -> str:
    """What logs and metrics call an injected fault."""
    return "overrun" if kind == "hang" else kind.replace("-", "_")


def refusal(call: Callable[..., object], *args: object, **options: object) -> Refusal:
    """Makes a call that must fail."""
    try:
        result = call(*args, **options)
    except grpc.RpcError as error:
        trailers: dict[str, Any] = dict(error.trailing_metadata() or ())  # type: ignore[arg-type]
        return Refusal(error.code().name, trailers.get("linalgd-reason"), error.details() or "")
    raise AssertionError(f"the call did not fail: {result}")


class Rig(Server):
    """A Server with calls that are never retried, and a status that is quick to poll."""

    def __init__(self, *flags: object, inject: bool = True, **options: Any) -> None:
        self._has_standbys = "--no-standby" not in flags
        self._to_close: list[grpc.Channel | linalgd.Client] = []
        super().__init__(*flags, *(["--allow-fault-injection"] if inject else []), **options)

    def __enter__(self) -> Rig:
        return self

    @cached_property
    def stub(self) -> Any:
        channel = plain_channel(self.address)
        self._to_close.append(channel)
        return make_stub(channel)

    @cached_property
    def client(self) -> linalgd.Client:
        client = linalgd.Client(self.address, timeout=HANG_SECONDS, retry_seconds=0, busy_seconds=0)
        self._to_close.append(client)
        return client

    def stop(self) -> int:
        while self._to_close:
            self._to_close.pop().close()
        return super().stop()

    def workers(self) -> tuple[linalgd.WorkerStatus, ...]:
        return self.client.status().workers

    def settle(self) -> tuple[linalgd.WorkerStatus, ...]:
        """Waits until every worker is ready and has its standby, and returns them."""
        workers = self.workers()

        def settled() -> bool:
            nonlocal workers
            workers = self.workers()
            return all(
                worker.state == "ready" and (worker.standby_pid or not self._has_standbys)
                for worker in workers
            )

        wait_until(settled, "every worker and standby to be ready", HANG_SECONDS)
        return workers

    def wait_for_held_call(self, *, whole: bool = True) -> None:
        """Waits until the server has one call, and has handed a worker the `whole` or a piece."""
        # A call is admitted a moment before it is queued, so one look is not enough.
        for _ in range(2):
            time.sleep(0.02)
            wait_until(
                lambda: (
                    self.metric("linalgd_calls_in_flight") == 1
                    and (self.metric("linalgd_queue_depth") == 0 or not whole)
                ),
                "a worker to hold the call",
            )

    def faults(self) -> Counter[str]:
        """The counts of linalgd_device_faults_total that are not 0, by their `error`."""
        counts: Counter[str] = Counter()
        for sample in self.samples("linalgd_device_faults_total"):
            counts[sample.labels["error"]] += int(sample.value)
        return +counts

    def solve(self) -> Answer:
        """Makes a small call, and checks its answer."""
        sent = time.monotonic()
        return _checked(self.stub.Compute(_SYSTEMS.request(), timeout=HANG_SECONDS), sent)

    def inject(self, kind: str, *, once: bool, metadata: Sequence[tuple[str, str]] = ()) -> Answer:
        """The same call with a fault, whose `kind` is spelt as for linalgctl."""
        name = "FAULT_KIND_" + kind.upper().replace("-", "_")
        request = admin_pb2.InjectFaultRequest(kind=name, once=once, call=_SYSTEMS.request())
        sent = time.monotonic()
        response = self.stub.InjectFault(request, timeout=HANG_SECONDS, metadata=metadata)
        return _checked(response.reply, sent)


def _checked(reply: compute_pb2.ComputeResponse, sent: float) -> Answer:
    execution = reply.execution
    answer = Answer(sent, time.monotonic(), execution.attempts, tuple(execution.devices))
    if not _SYSTEMS.solved_by(to_array(reply.outputs["x"])):
        raise AssertionError(f"a wrong answer: {answer}")
    return answer
