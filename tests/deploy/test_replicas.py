"""Three replicas under load are restarted in turn, and one is killed, with no failed call."""

import contextlib

import pytest

import linalgd
from support.holds import PATIENT
from support.load import Load
from support.processes import freeze
from support.raw import HANG_SECONDS
from support.server import Server, wait_until

pytestmark = pytest.mark.alone

# (count, order). The last two are far beyond what gRPC's own retries would hold.
SMALL, IN_PARTS, BY_STREAM = (4, 8), (2500, 16), (1, 1040)
STREAMED_BYTES = 8 * BY_STREAM[1] ** 2


class Fleet:
    def __init__(self, stack):
        self._stack = stack
        # On addresses of their own, where no other socket takes a port while its server is down.
        self.replicas = [self._start(f"127.0.0.{host}:0") for host in (2, 3, 4)]
        target = "ipv4:" + ",".join(replica.address for replica in self.replicas)
        self.client = stack.enter_context(linalgd.Client(target, connections=2))
        self.loads = [
            stack.enter_context(Load(self.client, callers=callers, sizes=[size], pause=0.02))
            for callers, size in ((3, SMALL), (1, IN_PARTS), (1, BY_STREAM))
        ]

    def _start(self, address):
        flags = (f"--listen={address}", "--cpu-threads=1", "--no-standby", PATIENT)
        return self._stack.enter_context(Server(*flags, devices="cpu"))

    def replace(self, index):
        """Starts a replica in place of one that has ended, and waits until it has callers."""
        replica = self.replicas[index] = self._start(self.replicas[index].address)
        wait_for_callers(replica)

    def see_answers(self):
        for load in self.loads:
            load.wait_for_answers(2)

    def assert_no_call_failed(self):
        for load in self.loads:
            load.stop()
            load.assert_all_right()


def wait_for_callers(replica):
    wait_until(
        lambda: replica.received_bytes() > STREAMED_BYTES,
        "a replica to get its share",
        HANG_SECONDS,
    )


@pytest.fixture
def fleet():
    with contextlib.ExitStack() as stack:
        fleet = Fleet(stack)
        for replica in fleet.replicas:
            wait_for_callers(replica)
        yield fleet


def test_each_replica_is_restarted_in_turn(fleet):
    for index, replica in enumerate(fleet.replicas):
        assert replica.stop() == 0
        assert "giving up" not in replica.log()
        fleet.see_answers()
        fleet.replace(index)
    fleet.assert_no_call_failed()


def test_a_replica_is_killed_while_it_holds_calls_of_every_size(fleet):
    victim = fleet.replicas[1]
    # With its worker stopped, each caller in turn sends it a call and waits.
    freeze(victim.status()["workers"][0]["pid"])

    def holds_them_all():
        used = victim.metric("linalgd_host_memory_bytes", kind="used")
        return victim.metric("linalgd_calls_in_flight") >= 5 and used > STREAMED_BYTES + (1 << 20)

    wait_until(holds_them_all, "the replica to hold every caller", HANG_SECONDS)
    victim.process.kill()
    victim.process.wait()

    fleet.see_answers()
    fleet.replace(1)
    fleet.assert_no_call_failed()
