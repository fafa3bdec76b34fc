"""Runs a linalgd of the test's own, on loopback."""

from __future__ import annotations

import json
import os
import subprocess
import tempfile
import time
import urllib.request
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any

from prometheus_client.parser import text_string_to_metric_families
from prometheus_client.samples import Sample

from support.environment import bin_dir, device

_START_SECONDS = 60.0
_STOP_SECONDS = 40.0
# It ignores the environment's proxy. To make one loads the system's certificates, which is slow.
_OPENER = urllib.request.build_opener(urllib.request.ProxyHandler({}))


def wait_until(condition: Callable[[], object], what: str, timeout: float = 30.0) -> None:
    """Polls until `condition()` is true; `what` names it in the failure."""
    deadline = time.monotonic() + timeout
    while not condition():
        if time.monotonic() > deadline:
            raise AssertionError(f"waited {timeout:g} s for {what}")
        time.sleep(0.02)


def clean_environment(extra: Mapping[str, str] | None = None) -> dict[str, str]:
    """This process's environment, less the variables that our programs read as flags."""
    kept = {name: value for name, value in os.environ.items() if not name.startswith("LINALGD_")}
    return {**kept, **(extra or {})}


class Server:
    """A server that starts when it is made and ends with its `with` block, or with stop().

    Ports are chosen by the system unless `flags` name them. `devices` defaults to the device
    under test. `ctl_flags` are the credentials that ctl(), status() and health() use. With
    `wait`, every worker is ready on return; without it the server is merely listening.
    """

    def __init__(
        self,
        *flags: object,
        devices: str | None = None,
        env: Mapping[str, str] | None = None,
        wait: bool = True,
        ctl_flags: Sequence[object] = (),
        program: Path | None = None,
    ) -> None:
        self._folder = tempfile.TemporaryDirectory(prefix="linalgd-test-")
        self._log_path = Path(self._folder.name, "log")
        self._final_log: str | None = None
        self._ctl_flags = [str(flag) for flag in ctl_flags]
        address_file = Path(self._folder.name, "addresses.json")

        arguments = [str(flag) for flag in flags]
        named = {argument.partition("=")[0] for argument in arguments}
        self._can_ask_health = "--tls-cert" not in named or bool(ctl_flags)
        defaults = {
            "--listen": "127.0.0.1:0",
            "--metrics-listen": "127.0.0.1:0",
            "--devices": devices or device(),
            "--address-file": str(address_file),
        }
        arguments += [f"{flag}={value}" for flag, value in defaults.items() if flag not in named]
        with self._log_path.open("wb") as log:
            self.process = subprocess.Popen(
                [program or bin_dir() / "linalgd", *arguments],
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                env=clean_environment(env),
            )
        self.pid = self.process.pid
        try:
            self._wait_for(address_file.exists, "the server to listen")
            addresses = json.loads(address_file.read_text())
            self.address: str = addresses["listen"]
            self.metrics_address: str = addresses.get("metrics") or ""
            self.health_address: str = addresses.get("health") or ""
            if wait:
                self.wait_ready()
        except BaseException:
            self.process.kill()
            self.stop()
            raise

    def __enter__(self) -> Server:
        return self

    def __exit__(self, kind: object, error: object, traceback: object) -> None:
        self.stop()
        if error is not None:
            print(f"The log of linalgd {self.pid}:\n{self.log()}")

    def wait_ready(self) -> None:
        """Waits until every worker is ready and the health service says so."""

        def workers_ready() -> bool:
            states = self.samples("linalgd_worker_state", state="ready")
            return bool(states) and all(sample.value == 1 for sample in states)

        if self.metrics_address:
            self._wait_for(workers_ready, "every worker to be ready")
        if self._can_ask_health:
            self._wait_for(self.health, "the server to be healthy")

    def log(self) -> str:
        """Everything that the server and its workers have printed, also after stop()."""
        if self._final_log is not None:
            return self._final_log
        return self._log_path.read_text(errors="replace")

    def ctl(self, *args: object, check: bool = False) -> subprocess.CompletedProcess[str]:
        """Runs linalgctl against this server. With `check`, it must exit with 0."""
        command = [str(bin_dir() / "linalgctl"), "--server", self.address, *self._ctl_flags]
        result = subprocess.run(
            [*command, *map(str, args)],
            capture_output=True,
            text=True,
            timeout=120,
            env=clean_environment(),
        )
        assert not check or result.returncode == 0, result.stdout + result.stderr
        return result

    def status(self) -> dict[str, Any]:
        """What `linalgctl status --json` prints."""
        status: dict[str, Any] = json.loads(self.ctl("status", "--json", check=True).stdout)
        return status

    def health(self, service: str = "") -> bool:
        """Whether the health service answers SERVING."""
        return self.ctl("health", *(["--service", service] if service else [])).returncode == 0

    def metrics_text(self) -> str:
        with _OPENER.open(f"http://{self.metrics_address}/metrics", timeout=10) as page:
            text: str = page.read().decode()
        return text

    def samples(self, name: str, /, **labels: object) -> list[Sample]:
        """The series of this name that have these labels."""
        # To parse the whole page would take far longer than to fetch it.
        lines = [line for line in self.metrics_text().splitlines() if line.startswith(name)]
        return [
            sample
            for family in text_string_to_metric_families("\n".join(lines))
            for sample in family.samples
            if sample.name == name
            and all(sample.labels.get(label) == str(value) for label, value in labels.items())
        ]

    def metric(self, name: str, /, **labels: object) -> float:
        """The sum of samples(). There must be one, so that a misspelt name cannot read as 0."""
        samples = self.samples(name, **labels)
        assert samples, f"the server has no series {name} with the labels {labels}"
        return sum(sample.value for sample in samples)

    def requests(self, **labels: object) -> float:
        """How many calls with these labels have ended. Unlike metric(), it needs no series."""
        return sum(sample.value for sample in self.samples("linalgd_requests_total", **labels))

    def verification_failures(self) -> Counter[tuple[str, str]]:
        """The matrices that have missed their check, by operation and cause."""
        counts: Counter[tuple[str, str]] = Counter()
        for sample in self.samples("linalgd_verification_failures_total"):
            counts[sample.labels["op"], sample.labels["cause"]] += int(sample.value)
        return +counts

    def received_bytes(self) -> float:
        return self.metric("linalgd_transferred_bytes_total", direction="in")

    def stop(self) -> int:
        """Sends SIGTERM, waits, and returns the exit status. It may be called again."""
        if self._final_log is None:
            self.process.terminate()
            try:
                self.process.wait(_STOP_SECONDS)
            except subprocess.TimeoutExpired:
                self.process.kill()
                self.process.wait()
                raise AssertionError(f"linalgd ignored SIGTERM:\n{self.log()}") from None
            finally:
                self._final_log = self.log()
                self._folder.cleanup()
        return self.process.returncode

    def _wait_for(self, condition: Callable[[], object], what: str) -> None:
        deadline = time.monotonic() + _START_SECONDS
        while not condition():
            status = self.process.poll()
            assert status is None, f"linalgd exited with {status}:\n{self.log()}"
            assert time.monotonic() < deadline, f"gave up waiting for {what}:\n{self.log()}"
            time.sleep(0.02)
