"""The hunt, briefly. On a GPU it is worth minutes: see `python -m hunt --help`."""

import os
import signal
import subprocess
import sys

import numpy as np
import pytest

from hunt.cases import SIZES, MixedCase, draw_case
from hunt.problems import OPERATIONS
from hunt.run import MOST_LOST_WORKERS, hunt
from hunt.structures import STRUCTURES
from support import emulator, environment
from support.server import Server, wait_until


def assert_clean(report):
    print(report.table())
    assert not report.has_failed, "\n".join(map(report.describe, report.failures))
    assert report.is_complete
    # Only a matrix on which LAPACK itself misses goes unverified.
    assert sum(outcome.is_verified for outcome in report.outcomes) > 0.9 * report.wanted


def test_the_device_gives_no_wrong_answer():
    with Server("--verify=all") as server:
        assert_clean(hunt(server, 1, range(400)))


def test_the_emulated_kernels_give_no_wrong_answer():
    with Server("--verify=all", **emulator.settings()) as server:
        report = hunt(server, 2, range(600), sizes="small")
    assert_clean(report)
    assert sum(each.devices == ("cuda:0",) for each in report.outcomes) > 0.9 * report.wanted


def test_the_draw_repeats_and_reaches_everything():
    cases = [draw_case(3, number, SIZES["small"]) for number in range(400)]
    assert {case.form.op for case in cases} == set(OPERATIONS)
    assert {name for case in cases for name in case.structures} == set(STRUCTURES)
    assert len({case.dtype for case in cases}) == 4
    mixed = [case for case in cases if isinstance(case, MixedCase)]
    assert {"eigh", "svd"} <= {case.form.op for case in mixed}
    shapes = [{next(iter(p.operands.values())).shape for p in case.problems} for case in mixed]
    assert sum(len(each) > 1 for each in shapes) > 0.8 * len(mixed)
    for number in (399, 7):
        again = draw_case(3, number, SIZES["small"])
        np.testing.assert_equal(again.operands(), cases[number].operands())
        assert str(again) == str(cases[number]) != str(draw_case(4, number, SIZES["small"]))


@pytest.mark.alone
def test_it_stops_at_the_third_lost_worker(background):
    def kill_workers():
        wait_until(server.requests, "the hunt to begin")
        for lost in range(MOST_LOST_WORKERS):
            wait_until(lambda lost=lost: serving(lost), "a worker to serve")
            os.kill(serving(lost), signal.SIGKILL)

    def serving(restarts):
        (worker,) = server.status()["workers"]
        return worker["state"] == "ready" and worker["restarts"] == restarts and worker["pid"]

    with Server(devices="cpu") as server:
        killing = background(kill_workers)
        report = hunt(server, 1, range(10**9), sizes="small", processes=1, seconds=120)
        killing.result()
    assert report.seconds < 120
    assert report.has_failed
    assert report.lost_workers == MOST_LOST_WORKERS
    assert sum("worker fault" in line for line in report.faults) == MOST_LOST_WORKERS


@pytest.mark.parametrize(
    ("flags", "status", "cases"),
    [(["--only", "5", "8"], 0, "2 of 2"), (["--seconds", "0"], 3, "0 of 1000")],
)
def test_the_command_prints_its_table(flags, status, cases):
    done = subprocess.run(
        [sys.executable, "-m", "hunt", "--sizes=small", "--processes=1", "--devices=cpu", *flags],
        cwd=environment.ROOT / "tests",
        capture_output=True,
        text=True,
    )
    assert done.returncode == status, done.stdout + done.stderr
    assert cases in done.stdout
