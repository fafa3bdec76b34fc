"""A process that draws, calls and judges the cases whose numbers it is sent."""

from __future__ import annotations

import time
import traceback
from dataclasses import dataclass
from multiprocessing.connection import Connection

import linalgd
from hunt.cases import SIZES, Case, draw_case
from hunt.judge import Finding, judge
from support.clients import Uncut

_HANG_SECONDS = 120


@dataclass
class Outcome:
    number: int
    description: str
    op: str
    order: int
    findings: list[Finding]
    devices: tuple[str, ...] = ()
    is_verified: bool = False
    call_seconds: float = 0.0


def _try_case(client: linalgd.Client, number: int, case: Case) -> Outcome:
    outcome = Outcome(number, str(case), case.form.op, case.order, [])
    structure = case.structures[0] if len(set(case.structures)) == 1 else "mixed"
    start = time.monotonic()
    try:
        outputs = case.call(client)
    except linalgd.RpcError as error:
        outcome.findings.append(Finding(structure, f"the call failed: {error}"))
        return outcome
    finally:
        outcome.call_seconds = time.monotonic() - start
    report = client.last_call
    assert report is not None
    outcome.devices, outcome.is_verified = report.devices, report.verified
    if report.attempts > 1:
        text = f"it took {report.attempts} attempts, as {', '.join(report.request_ids)}"
        outcome.findings.append(Finding(structure, text))
    outcome.findings += judge(case, outputs, report.info)
    return outcome


def serve(pipe: Connection, address: str, seed: int, sizes: str) -> None:
    """Answers each number with its Outcome, until the pipe is closed."""
    # The default number of connections, in each of many processes, would crowd the server.
    with (
        linalgd.Client(address, timeout=_HANG_SECONDS, connections=2) as cutting,
        Uncut(address, timeout=_HANG_SECONDS, connections=1) as uncut,
    ):
        while True:
            try:
                number = pipe.recv()
            except EOFError:
                return
            try:
                case = draw_case(seed, number, SIZES[sizes])
                outcome = _try_case(uncut if case.is_uncut else cutting, number, case)
            except Exception:
                # It counts as a failure, and the other cases still get their time on the GPU.
                finding = Finding("unknown", traceback.format_exc())
                outcome = Outcome(number, "the hunt itself failed", "unknown", 0, [finding])
            pipe.send(outcome)
