"""A row's own server and processes, which are killed at its end with their calls unfinished."""

from __future__ import annotations

import contextlib
import json
import secrets
import tempfile
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from bench.crowd.callers import Callers
from bench.crowd.problems import Problem
from bench.service.ours import Service
from bench.service.problems import WrongAnswerError
from bench.service.served import check_no_restart


@dataclass(frozen=True)
class Stage:
    service: Service
    # By tenant. It is empty if the server has no tenants' file.
    tokens: Mapping[str, str]
    callers: Sequence[Callers]


@contextlib.contextmanager
def staged(
    device: str, weights: Mapping[str, int], *work: tuple[type[Problem], Sequence[int]]
) -> Iterator[Stage]:
    """A server with tenants of these weights, and a process for each problem of `work`."""
    tokens = {name: secrets.token_hex(16) for name in weights}
    with contextlib.ExitStack() as stack:
        callers = [stack.enter_context(contextlib.closing(Callers(*each))) for each in work]
        flags = []
        if weights:
            file = Path(stack.enter_context(tempfile.TemporaryDirectory()), "tenants.yaml")
            tenants = {name: {"tokens": [tokens[name]], "weight": weights[name]} for name in tokens}
            file.write_text(json.dumps({"tenants": tenants}))
            flags.append(f"--tenants-file={file}")
        service = stack.enter_context(contextlib.closing(Service(device, *flags)))
        stack.callback(service.server.process.kill)
        for each in callers:
            each.wait_until_prepared()

        yield Stage(service, tokens, callers)

        # Calls that are still under way have no reply that could tell of these.
        check_no_restart(service)
        if service.server.metric("linalgd_cpu_rescues_total"):
            raise WrongAnswerError("calls were sent to the rescue process")
