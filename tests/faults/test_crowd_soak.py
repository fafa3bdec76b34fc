"""100 clients of several tenants call, while certificates change and workers are killed."""

import contextlib
import itertools
import os
import random
import signal
import time

import pytest

from faults.crowd import Crowd, Fickle, Hasty, Keeper, Member
from support import footprint, holds, raw
from support.residents import wait_until_kept
from support.server import wait_until
from support.tenants import TenantServer, file_text, replace_file, token

pytest.importorskip("deploy.harness", reason="needs tests/deploy, which the archive lacks")

from deploy.harness.pki import Authority
from deploy.harness.rpc import Caller
from deploy.harness.volume import SecretVolume

pytestmark = pytest.mark.alone

SEED = 1
# A slow machine starts no round after so many seconds, once it has done the fewest.
ROUNDS, FEWEST_ROUNDS, SECONDS = 16, 4, 25
ANSWERS_IN_A_ROUND = 100
MIB = 1 << 20
BUDGET = 96 * MIB
TENANTS = {
    "research": {"weight": 3},
    "web": {"max_calls": 8},
    "batch": {"host_memory": "32MiB", "weight": 0.5},
    "billing": {"certificates": ["billing"], "max_handles": 64},
}
# Calls that are merged, that are cut into pieces, and that go in parts or by stream.
SMALL = ((1, 4), (8, 16), (4, 48))
MEDIUM = ((2, 200), (40, 64), (1, 4))
LARGE = ((1500, 32), (1, 1200))
# How many, their habit, their sizes and their longest pause.
CLIENTS = (
    (50, Member, SMALL, 1.0),
    (12, Member, MEDIUM, 2.0),
    (4, Member, LARGE, 5.0),
    (10, Keeper, SMALL + MEDIUM, 2.0),
    (10, Hasty, MEDIUM, 2.0),
    (2, Hasty, LARGE, 5.0),
    (10, Fickle, SMALL + MEDIUM, 2.0),
    (2, Fickle, LARGE, 5.0),
)


class Site(TenantServer):
    """A server under mutual TLS. Its certificate is from either of two authorities."""

    def __init__(self, folder):
        self._authorities = [Authority(folder, name) for name in ("first", "second")]
        self._trusted = folder / "both.crt"
        self._trusted.write_text("".join(each.cert.read_text() for each in self._authorities))
        first = self._authorities[0]
        self._billing = first.issue_client("billing")
        self._volume = SecretVolume(
            folder / "secrets",
            {"cert": first.server.cert, "key": first.server.key, "ca": first.cert},
        )
        super().__init__(
            TENANTS,
            f"--tls-cert={self._volume / 'cert'}",
            f"--tls-key={self._volume / 'key'}",
            f"--tls-client-ca={self._volume / 'ca'}",
            f"--host-memory={BUDGET}",
            "--cpu-threads=2",
            "--max-connection-age=10s",
            holds.PATIENT,
            ctl_flags=[
                *("--tls-ca", self._trusted),
                *("--tls-cert", first.client.cert, "--tls-key", first.client.key),
            ],
        )

    def settings(self, name):
        """For a client of this tenant."""
        by_certificate = name == "billing"
        identity = self._billing if by_certificate else self._authorities[0].client
        return {
            "token": token("stranger" if by_certificate else name),
            "tls_ca": self._trusted,
            "tls_cert": identity.cert,
            "tls_key": identity.key,
        }

    def rotate(self, number):
        """Turns to the other authority, and waits until a caller who has only that is answered."""
        authority = self._authorities[number % 2]
        identity = authority.issue_server(f"server-{number}")
        clients = self._trusted if number % 2 else authority.cert
        self._volume.update({"cert": identity.cert, "key": identity.key, "ca": clients})
        probe = Caller(authority.cert, authority.client)
        wait_until(lambda: probe.health(self.address), "the new certificate", raw.HANG_SECONDS)

    def spoil_certificate(self):
        self._volume.update({"cert": ""})

    def kill_worker(self, *, with_standby):
        """The worker is stopped until calls pile up, so that it dies with some of them."""
        self.wait_ready()
        (worker,) = self.status()["workers"]
        pid, standby = worker["pid"], worker["standby_pid"]
        # The server may have replaced it meanwhile, for work that nobody waited for.
        with contextlib.suppress(ProcessLookupError):
            if with_standby and standby:
                os.kill(standby, signal.SIGKILL)
            if pid:
                os.kill(pid, signal.SIGSTOP)
                wait_until(lambda: self.metric("linalgd_queue_depth"), "calls to queue")
                os.kill(pid, signal.SIGKILL)


def gather(site):
    tenants = itertools.cycle([*TENANTS, "stranger"])
    habits = [habit for count, *habit in CLIENTS for _ in range(count)]
    return [
        kind(site.address, site.settings(next(tenants)), sizes, pause, seed=[SEED, number])
        for number, (kind, sizes, pause) in enumerate(habits)
    ]


def wait_for_answers(crowd):
    goal = crowd.outcomes()["right"] + ANSWERS_IN_A_ROUND
    wait_until(lambda: crowd.outcomes()["right"] >= goal, "more answers", raw.HANG_SECONDS)


def batter(site, crowd):
    rng, end = random.Random(SEED), time.monotonic() + SECONDS
    for number in range(1, ROUNDS + 1):
        if number > FEWEST_ROUNDS and time.monotonic() > end:
            break
        if rng.random() < 0.3:
            site.spoil_certificate()
        research = {"weight": rng.uniform(0.1, 10), "max_calls": rng.randrange(4, 64)}
        replace_file(site.file, file_text({**TENANTS, "research": research}))
        wait_for_answers(crowd)
        site.kill_worker(with_standby=rng.random() < 0.25)
        site.rotate(number)
    wait_for_answers(crowd)
    wait_until(lambda: all(each.outcomes for each in crowd.members), "every client's call")


def test_a_crowd_gets_right_answers_within_bounded_memory(tmp_path):
    with Site(tmp_path) as site:
        with footprint.sampled(site, interval=0.2) as samples, Crowd(gather(site)) as crowd:
            batter(site, crowd)
        outcomes = crowd.outcomes()
        print(f"{dict(outcomes)}; {max(samples) / MIB:.0f} MiB at the peak")

        assert BUDGET / 2 < max(samples) < BUDGET + footprint.OVERHEAD
        assert len(crowd.members) == 100
        assert all(outcomes[name] for name in ("right after a replay", "late", "cancelled"))
        assert site.metric("linalgd_device_faults_total", error="killed") >= FEWEST_ROUNDS / 2
        assert site.metric("linalgd_cpu_rescues_total") == 0
        assert "device quarantined" not in site.log()

        wait_until_kept(site, 0)
        holds.wait_until_idle(site)
        assert site.metric("linalgd_admission_queue_depth") == 0
        for name in (*TENANTS, "unnamed"):
            assert site.of(name, "device_seconds_total") > 0, name
            assert site.of(name, "calls_in_flight") == 0, name
        wait_until(lambda: site.metric("linalgd_tenant_memory_bytes") == 0, "tenants' memory")
