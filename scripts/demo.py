"""Starts a server, kills its worker under load, and shows that no call failed."""

from __future__ import annotations

import argparse
import os
import signal
import sys
import time

from faults.rig import Rig
from support.load import Load
from support.server import wait_until

_CALLERS = 16
_SIZES = ((1, 4), (16, 16), (2, 64))
_SECONDS_OF_LOAD = 1.0
_SECONDS_STOPPED = 0.05


def heading(text: str) -> None:
    print(f"\n== {text}", flush=True)


def show_status(rig: Rig) -> None:
    rig.settle()
    print(rig.ctl("status", check=True).stdout, end="")


def solve_one(rig: Rig) -> None:
    a, b = [[3, 1], [1, 2]], [9, 8]
    print(f'>>> linalgd.Client("{rig.address}").solve({a}, {b})')
    print(repr(rig.client.solve(a, b)))


def kill_under_load(rig: Rig) -> Load:
    with Load(rig.address, callers=_CALLERS, sizes=_SIZES, pause=0) as load:
        time.sleep(_SECONDS_OF_LOAD)
        worker = rig.workers()[0]
        print(f"{len(load.answers):,} calls so far. Now kill -9 {worker.pid}, on {worker.device}.")
        print(f"It is stopped {1000 * _SECONDS_STOPPED:.0f} ms before, so that it dies with calls.")
        os.kill(worker.pid, signal.SIGSTOP)
        time.sleep(_SECONDS_STOPPED)
        os.kill(worker.pid, signal.SIGKILL)
        wait_until(lambda: rig.metric("linalgd_recovery_duration_seconds_count"), "the recovery")
        time.sleep(_SECONDS_OF_LOAD)
    return load


def report(rig: Rig, load: Load) -> None:
    interrupted = sum(answer.attempts > 1 for answer in load.answers)
    recovery = rig.metric("linalgd_recovery_duration_seconds_sum")
    slowest = max((answer.received - answer.sent for answer in load.answers), default=0)
    print(f"right answers:    {len(load.answers):,}")
    print(f"failed or wrong:  {len(load.failures):,}")
    print(f"run again:        {interrupted:,}")
    print(f"recovery took:    {1000 * recovery:,.1f} ms from when the server saw the loss")
    print(f"the slowest call: {1000 * slowest:,.1f} ms")


def main() -> int:
    parser = argparse.ArgumentParser(prog="scripts/demo", description=__doc__)
    parser.add_argument("--devices", default="auto", help="as linalgd's (default: %(default)s)")
    devices = parser.parse_args().devices
    try:
        heading("Starting a server")
        with Rig(devices=devices, inject=False) as rig:
            show_status(rig)
            heading("One call")
            solve_one(rig)
            heading(f"{_CALLERS} callers check every answer, and never retry")
            load = kill_under_load(rig)
            heading("The standby has taken over, and has a new standby")
            show_status(rig)
            heading("What the callers saw")
            report(rig, load)
            load.assert_all_right()
    except (AssertionError, OSError) as error:
        print(f"scripts/demo: {error}", file=sys.stderr)
        return 1
    return 0


if __name__ == "__main__":
    sys.exit(main())
