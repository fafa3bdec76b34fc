"""Workers are killed and stopped at random under load."""

import contextlib
import os
import random
import signal
import time

import pytest

from faults.rig import Rig
from support import processes
from support.load import Load
from support.server import wait_until

pytestmark = pytest.mark.alone

CALLERS = 32
# Small calls that are merged, and large ones that are cut into pieces.
SIZES = ((1, 4), (1, 4), (8, 16), (4, 48), (2, 200), (40, 64))
WARM_UP_BLOWS = 40
BLOWS = 200
MIB = 1 << 20


def pick_victim(rig, rng, struck):
    """A process that serves, is starting or stands by, and has not been struck."""
    pids = []

    def found():
        for worker in rig.workers():
            listed = (worker.pid, worker.pid, worker.pid, worker.standby_pid)
            pids.extend(pid for pid in listed if pid and pid not in struck)
        return pids

    wait_until(found, "a new worker process")
    return rng.choice(pids)


def batter(rig, blows, seed):
    rng = random.Random(seed)
    struck = set()
    with Load(rig.address, callers=CALLERS, sizes=SIZES, pause=0.02, seed=seed) as load:
        while len(struck) < blows:
            # Most blows meet a server at work, and some one that is still recovering.
            if rng.random() < 0.7:
                load.wait_for_answers(CALLERS)
            time.sleep(rng.uniform(0, 0.03))
            pid = pick_victim(rig, rng, struck)
            with contextlib.suppress(ProcessLookupError):
                os.kill(pid, rng.choice((signal.SIGKILL, signal.SIGKILL, signal.SIGSTOP)))
                struck.add(pid)
        wait_until(lambda: not struck & processes.children(rig.pid), "the victims to be reaped")
        load.wait_for_answers(CALLERS)
    load.assert_all_right()
    return load.answers


def wait_for_rest(rig):
    """Nothing is left of the calls, and the only children are the workers and their standbys."""

    def children_are_listed():
        listed = {pid for worker in rig.settle() for pid in (worker.pid, worker.standby_pid)}
        return processes.children(rig.pid) == listed

    wait_until(children_are_listed, "stray children to go")
    wait_until(lambda: rig.metric("linalgd_calls_in_flight") == 0, "the calls to end")
    wait_until(lambda: rig.metric("linalgd_host_memory_bytes", kind="used") == 0, "a free arena")


def test_kills_and_stops_cost_no_call_and_leak_nothing():
    with Rig("--heartbeat-timeout=400ms", "--cpu-threads=2", devices="cpu,cpu") as rig:
        answers = batter(rig, WARM_UP_BLOWS, seed=1)
        wait_for_rest(rig)
        first_slabs, others = processes.descriptors(rig.pid)
        memory = processes.private_bytes(rig.pid)

        answers += batter(rig, BLOWS - WARM_UP_BLOWS, seed=2)
        wait_for_rest(rig)
        wait_until(lambda: processes.descriptors(rig.pid)[1] <= others, "descriptors to close")
        # A new peak of calls may add a slab at any time, so the arena is bounded, not level: no
        # segment is outside it, and the callers' largest calls together are a third of the bound.
        wait_until(
            lambda: (
                sum(processes.descriptors(rig.pid)[0])
                == rig.metric("linalgd_host_memory_bytes", kind="mapped")
            ),
            "every open segment to be the arena's",
        )
        slabs, _ = processes.descriptors(rig.pid)
        growth = processes.private_bytes(rig.pid) - memory
        replayed = sum(answer.attempts > 1 for answer in answers)
        print(f"{len(answers)} calls, {replayed} run again; {memory} bytes grew by {growth}")
        print(f"{len(first_slabs)} slabs became {len(slabs)}, of {sum(slabs)} bytes")
        assert sum(slabs) <= 128 * MIB
        # What malloc keeps of the calls under way varies by most of this from one rest to the next.
        assert growth < 48 * MIB

        faults = rig.faults()
        assert set(faults) == {"killed", "unresponsive"}
        assert faults.total() >= BLOWS
        assert replayed >= BLOWS / 10
        assert rig.metric("linalgd_cpu_rescues_total") == 0
        assert "device quarantined" not in rig.log()
