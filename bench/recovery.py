"""Times how long callers wait after a one-off fault, with a standby and without.

Four callers make small calls, and every answer is checked. The clock starts when the faulting
call is sent. The device "answers again" at the first answer that must have come from the new
process: to a call that was run again, or to one sent after the server reported the restart. The
"interrupted calls" are the faulting one and those that shared its worker; the last of them counts.

With --device-tensors, one server with a standby and 4 GiB of --host-memory holds that much on its
device alone, and every element of it is checked after each fault.

The exit status is 1 if a call failed or was wrong, and does not depend on the targets.
"""

from __future__ import annotations

import argparse
import dataclasses
import itertools
import os
import signal
import statistics
import sys
import time
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass

import grpc

import linalgd
from bench import flags
from bench.markdown import table
from faults.rig import DEVICE_FAULTS, Rig, error_label
from linalgd import array_api as xp
from support.load import Answer, Load
from support.server import wait_until

_MOST_FAULTS = 5
_POLL_SECONDS = 0.002
_KILL = "kill"
_LARGEST_TENSOR_MIB = 1024


@dataclass(frozen=True)
class Recovery:
    """Seconds from a fault."""

    device: float
    calls: float


@dataclass(frozen=True)
class Mode:
    name: str
    flags: tuple[str, ...]
    target: Recovery


MODES = (
    Mode("standby", (), Recovery(device=0.3, calls=0.5)),
    Mode("no standby", ("--no-standby",), Recovery(device=1.0, calls=1.0)),
)
WITH_TENSORS = Mode("device tensors", ("--host-memory=4GiB",), Recovery(device=0.4, calls=0.5))


class Holdings:
    """Arrays on the device. Each counts up from its own number, so no two elements can swap."""

    def __init__(self, client: linalgd.Client, mib: int) -> None:
        self._client = client
        count = -(-mib // _LARGEST_TENSOR_MIB) if mib else 0
        self._length = (mib << 17) // max(count, 1)
        self._arrays = [self._expected(number) for number in range(count)]
        for array in self._arrays:
            xp.compute(array)
        self.check()

    def check(self) -> None:
        for number, array in enumerate(self._arrays):
            if not xp.all(array == self._expected(number)):
                raise AssertionError(f"device tensor {number} has changed")
        status = self._client.status()
        if status.workers[0].device != "cpu" and status.device_tensors != len(self._arrays):
            raise AssertionError(f"{status.device_tensors} tensors are on the device alone")

    def _expected(self, number: int) -> xp.Array:
        return xp.arange(self._length, dtype=xp.int64, device=self._client) + number


def _kill(rig: Rig, pid: int) -> Answer:
    """As Rig.inject(): the first answer that is sure to come from the next process."""
    sent = time.monotonic()
    os.kill(pid, signal.SIGKILL)
    return dataclasses.replace(rig.solve(), sent=sent, attempts=2)


def time_fault(rig: Rig, kind: str) -> Recovery:
    (before,), faults = rig.settle(), rig.faults()
    with Load(rig.address) as load, ThreadPoolExecutor(1) as pool:
        load.wait_for_answers(100)
        if kind == _KILL:
            fault = pool.submit(_kill, rig, before.pid)
        else:
            fault = pool.submit(rig.inject, kind, once=True)
        while not fault.done() and rig.workers()[0].restarts == before.restarts:
            time.sleep(_POLL_SECONDS)
        probe = rig.solve()
        faulting = fault.result()
        load.wait_for_answers()
    load.assert_all_right()

    answers = [*load.answers, probe, faulting]
    if kind == _KILL:  # It is counted when the process has been reaped.
        wait_until(lambda: rig.faults() != faults, "the server to count the kill")
    if (counted := rig.faults() - faults) != {"killed" if kind == _KILL else error_label(kind): 1}:
        raise AssertionError(f"one {kind} was sent, but the server counted {dict(counted)}")
    if any(answer.devices != (before.device,) for answer in answers):
        raise AssertionError(f"not every answer came from {before.device}")
    replayed = [answer.received for answer in answers if answer.attempts > 1]
    return Recovery(
        device=min(probe.received, *replayed) - faulting.sent, calls=max(replayed) - faulting.sent
    )


def _milliseconds(seconds: float) -> str:
    return f"{1000 * seconds:,.0f} ms"


def to_markdown(results: dict[Mode, list[Recovery]]) -> str:
    rows = []
    for mode, recoveries in results.items():
        for until, times, target in (
            ("the device answers again", [r.device for r in recoveries], mode.target.device),
            ("interrupted calls are answered", [r.calls for r in recoveries], mode.target.calls),
        ):
            figures = map(_milliseconds, (statistics.median(times), max(times), target))
            met = f"{sum(seconds <= target for seconds in times)} of {len(times)}"
            rows.append([mode.name, until, *figures, met])
    header = ["server", "from the fault until", "median", "worst", "GPU target", "met"]
    return table(header, rows, labels=2)


def parse_arguments(arguments: Sequence[str]) -> argparse.Namespace:
    parser = flags.parser_of("recovery", __doc__)
    flags.add_device(parser)
    parser.add_argument(
        "--kind",
        choices=(*DEVICE_FAULTS, "crash", _KILL),
        help="default: the real faults in turn, or crash on the CPU; with tensors, a kill too",
    )
    parser.add_argument(
        "--faults",
        type=int,
        choices=range(1, _MOST_FAULTS + 1),
        default=_MOST_FAULTS,
        help="for each server (default: %(default)s)",
    )
    parser.add_argument(
        "--device-tensors", type=flags.positive, default=0, metavar="MIB", help="such as 40960"
    )
    options = parser.parse_args(arguments)
    if options.device == "cpu" and options.kind in DEVICE_FAULTS:
        parser.error(f"{options.kind} needs a GPU")
    usual = ("crash",) if options.device == "cpu" else DEVICE_FAULTS
    kill = (_KILL,) if options.device_tensors else ()
    options.kinds = (options.kind,) if options.kind else usual + kill
    return options


def main(arguments: Sequence[str]) -> int:
    options = parse_arguments(arguments)
    modes = (WITH_TENSORS,) if options.device_tensors else MODES
    results: dict[Mode, list[Recovery]] = {mode: [] for mode in modes}
    try:
        for mode in modes:
            with Rig(*mode.flags, devices=options.device) as rig:
                model = rig.workers()[0].model
                holdings = Holdings(rig.client, options.device_tensors)
                for kind in itertools.islice(itertools.cycle(options.kinds), options.faults):
                    recovery = time_fault(rig, kind)
                    holdings.check()
                    results[mode].append(recovery)
                    device, calls = map(_milliseconds, (recovery.device, recovery.calls))
                    print(f"{mode.name}, {kind}: device {device}, calls {calls}", file=sys.stderr)
    except (AssertionError, OSError, grpc.RpcError, linalgd.RpcError) as error:
        print(f"bench/run: {error}", file=sys.stderr)
        return 1
    kinds = ", ".join(options.kinds[: options.faults])
    print(f"{options.device} ({model}); {kinds}; every answer was right.\n")
    print(to_markdown(results))
    return 0
