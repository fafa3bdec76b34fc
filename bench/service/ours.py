"""linalgd, timed from the Python client and from linalgctl."""

from __future__ import annotations

import contextlib
import statistics
import tempfile
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import linalgd
from bench.kernels.arrays import Array
from bench.service.problems import Problem, WrongAnswerError
from bench.service.processes import HANG_SECONDS, Program, program
from bench.service.report import STAGES, Stages
from bench.service.timing import Work
from support.server import Server, wait_until

CONNECTIONS = 8


@dataclass(frozen=True)
class Timed:
    """A call's median time, and the server's account of it."""

    seconds: float
    stages: Stages


@dataclass(frozen=True)
class Loaded(Timed):
    """What `linalgctl bench` adds."""

    p99_seconds: float
    calls_per_second: float
    bytes_per_call: int


def check_served_by(device: str, devices: Sequence[str], attempts: int) -> None:
    if list(devices) != [device] or attempts != 1:
        served = f"{', '.join(devices)} in {attempts} attempts"
        raise WrongAnswerError(f"served by {served}, not by {device} in one")


class Service:
    """A server with one worker on `device`, and the ways to time it."""

    def __init__(self, device: str, *flags: str) -> None:
        self.device = device
        self._folder = tempfile.TemporaryDirectory(prefix="linalgd-bench-")
        self.socket = str(Path(self._folder.name, "socket"))
        self.server = Server("--local-socket", self.socket, *flags, devices=device)
        try:
            # A standby that is still starting would take cores from the first row.
            wait_until(lambda: self.server.metric("linalgd_standby_ready"), "the standby")
        except BaseException:
            self.close()
            raise

    def close(self) -> None:
        with self._folder:
            self.server.stop()

    def client(self, *, local: bool = False, token: str | None = None) -> linalgd.Client:
        settings: dict[str, Any] = {"local_socket": self.socket} if local else {}
        return linalgd.Client(self.server.address, timeout=HANG_SECONDS, token=token, **settings)

    def model(self) -> str:
        return self.server.samples("linalgd_device_info")[0].labels["model"]

    def check_served(self, devices: Sequence[str], attempts: int) -> None:
        check_served_by(self.device, devices, attempts)

    def work(
        self, client: linalgd.Client, problem: Problem, operands: Sequence[Array] = ()
    ) -> Work:
        """`operands` are copies of the problem's own, in other memory."""
        method, arguments = getattr(client, problem.op), operands or problem.operands

        def check(answer: Any) -> None:
            assert client.last_call is not None
            self.check_served(client.last_call.devices, client.last_call.attempts)
            problem.check(answer)

        return Work(lambda: method(*arguments), check)

    def time(self, work: Work, seconds: float) -> Timed:
        work.warm_up(seconds)
        before = self._stage_totals()
        times = work.times(seconds)
        stages = {
            stage: (total - before[stage][0]) / (count - before[stage][1])
            for stage, (total, count) in self._stage_totals().items()
            if count > before[stage][1]
        }
        return Timed(statistics.median(times), stages)

    def time_python(self, problem: Problem, seconds: float, *, local: bool = False) -> Timed:
        with self.client(local=local) as client:
            return self.time(self.work(client, problem), seconds)

    @contextlib.contextmanager
    def start_cpp(
        self, shape: Sequence[int], seconds: float, callers: int = 1, *, local: bool = False
    ) -> Iterator[Program]:
        with program(
            *("linalgctl", "--server", self.server.address, "bench", "solve", "--json"),
            *("--shape", ",".join(map(str, shape)), "--duration", f"{round(1000 * seconds)}ms"),
            *("--concurrency", callers, "--connections", CONNECTIONS),
            *(("--local-socket", self.socket) if local else ()),
        ) as running:
            yield running

    def finish_cpp(self, running: Program, seconds: float) -> Loaded:
        result = running.result(seconds)
        self.check_served(result["devices"], result["attempts"])
        return Loaded(
            seconds=result["latency_seconds"]["p50"],
            stages=result["stage_seconds"],
            p99_seconds=result["latency_seconds"]["p99"],
            calls_per_second=result["calls_per_second"],
            bytes_per_call=result["bytes_per_call"],
        )

    def time_cpp(
        self, shape: Sequence[int], seconds: float, callers: int = 1, *, local: bool = False
    ) -> Loaded:
        with self.start_cpp(shape, seconds, callers, local=local) as running:
            return self.finish_cpp(running, seconds)

    def _stage_totals(self) -> dict[str, tuple[float, float]]:
        """Each stage's seconds and RPCs since the server started."""
        sums, counts = (
            {
                sample.labels["stage"]: sample.value
                for sample in self.server.samples(f"linalgd_stage_duration_seconds_{kind}")
            }
            for kind in ("sum", "count")
        )
        return {stage: (sums[stage], counts[stage]) for stage in STAGES}
