"""Callers keep and use device tensors under pressure, while workers are killed and GPUs drained."""

import contextlib
import os
import signal
import threading
import time

import numpy as np
import pytest
from numpy.testing import assert_array_equal

from support import emulator
from support.clients import connect
from support.device_tensors import device_files, large, wait_until_empty
from support.holds import wait_until_idle
from support.sharing import LocalServer

pytestmark = pytest.mark.alone

ROUNDS = 6


def add_at_random(client, seed, done):
    """Returns how many sums it made. The arrays stay exact, since each sum takes a fresh one."""
    rng, sums = np.random.default_rng(seed), 0
    arrays = [large(rng) for _ in range(3)]
    handles = [client.upload(a, on_device=True) for a in arrays]
    while not done.is_set():
        first, second = rng.choice(3, 2, replace=False)
        fresh = large(rng)
        with client.pipeline(on_device=True) as p:
            both = p.add(p.add(handles[first], handles[second]), handles[second], alpha=-1)
            total = p.fetch(p.add(both, fresh, keep=True))
        arrays[first], handles[first] = arrays[first] + fresh, total.handle
        assert_array_equal(total.array, arrays[first])
        assert_array_equal(client.download(handles[second]), arrays[second])
        sums += 1
    return sums


def test_no_call_fails_and_nothing_is_left(background):
    settings, done = emulator.settings() | {"devices": "cuda:0,cuda:1"}, threading.Event()
    with LocalServer("--device-memory=8MiB", **settings) as server:
        with connect(server) as local, connect(server, local_socket=None) as remote:
            clients = local, remote, remote
            callers = [background(add_at_random, c, seed, done) for seed, c in enumerate(clients)]
            try:
                for number in range(ROUNDS):
                    time.sleep(0.3)
                    worker = remote.status().workers[number % 2]
                    with contextlib.suppress(ProcessLookupError):
                        if worker.pid:
                            os.kill(worker.pid, signal.SIGKILL)
                    time.sleep(0.3)
                    assert "It is free" in server.ctl("drain", worker.device, check=True).stdout
                    server.ctl("resume", worker.device, check=True)
            finally:
                done.set()
            assert all(caller.result() for caller in callers)
        wait_until_idle(server)
        wait_until_empty(server)
        assert device_files(server.pid) == 0
        assert server.metric("linalgd_device_tensors_moved_total") > 0
        assert server.metric("linalgd_device_tensors_lost_total") == 0
