"""A log that nobody reads costs lines, and not calls."""

import contextlib
import json
import os
import re
import subprocess

import grpc
import numpy as np

from support import raw
from support.environment import bin_dir
from support.server import clean_environment, wait_until

# Enough for the pipe and for the server's own queue, several times over.
LINES = 12_000


@contextlib.contextmanager
def logging_to_a_pipe(folder):
    addresses = folder / "addresses.json"
    flags = ["--listen=127.0.0.1:0", "--metrics-listen=off", "--devices=cpu", "--log-level=debug"]
    command = [bin_dir() / "linalgd", *flags, f"--address-file={addresses}"]
    with subprocess.Popen(command, stderr=subprocess.PIPE, env=clean_environment()) as process:
        try:
            wait_until(addresses.exists, "the server to listen")
            with raw.Caller(json.loads(addresses.read_text())["listen"]) as caller:
                yield process, caller
        finally:
            process.kill()


def cause_lines(caller, count):
    bad = raw.request("det", a=np.ones((2, 3)))
    for _ in range(count // 100):
        calls = [caller.start(bad, timeout=20) for _ in range(100)]
        assert {call.code() for call in calls} == {grpc.StatusCode.INVALID_ARGUMENT}


def test_calls_go_on_and_the_log_says_what_it_lost(tmp_path):
    with logging_to_a_pipe(tmp_path) as (process, caller):
        cause_lines(caller, LINES)
        assert raw.to_array(caller.compute(raw.request("det", a=np.eye(2))).outputs["det"]) == 1

        os.set_blocking(process.stderr.fileno(), False)
        log = bytearray()

        def has_all():
            log.extend(process.stderr.read() or b"")
            dropped = sum(map(int, re.findall(rb"lines_dropped=(\d+)\n", log)))
            return dropped > 0 and log.count(b"call failed") + dropped >= LINES

        wait_until(has_all, "each line to be written or counted")


def test_the_server_stops_although_its_log_is_stuck(tmp_path):
    with logging_to_a_pipe(tmp_path) as (process, caller):
        cause_lines(caller, 1000)
        process.terminate()
        assert process.wait(raw.HANG_SECONDS) == 0
