"""Handles among three replicas."""

import contextlib
import select
import socket

import numpy as np
import pytest
from grpc import StatusCode
from numpy.testing import assert_array_equal

import linalgd
from deploy.harness.pki import Authority
from linalgd.handle import resident_of
from support.clients import failing
from support.raw import HANG_SECONDS
from support.residents import kept, not_found, wait_until_kept
from support.server import Server, wait_until

pytestmark = pytest.mark.alone

A = np.diag([2.0, 4.0])


@pytest.fixture
def start():
    with contextlib.ExitStack() as stack:

        def start(*flags):
            flags = ("--cpu-threads=1", "--no-standby", *flags)
            return stack.enter_context(Server(*flags, devices="cpu"))

        yield start


@pytest.fixture
def replicas(start):
    return [start(f"--listen=127.0.0.{host}:0") for host in (2, 3, 4)]


def connect(replicas):
    target = "ipv4:" + ",".join(replica.address for replica in replicas)
    return linalgd.Client(target, timeout=HANG_SECONDS, retry_seconds=2, connections=2)


def holders(replicas):
    return [replica for replica in replicas if kept(replica)]


def assert_handles_work_together(client, replicas):
    handles = [client.upload(i * A) for i in range(1, 7)]
    large = client.upload(np.ones((400_000, 2, 2)))
    assert sorted(map(kept, replicas)) == [0, 0, 7]
    for i, h in enumerate(handles, start=1):
        assert_array_equal(client.solve(handles[0], h), i * np.eye(2))
        with client.pipeline() as p:
            total = p.add(p.sum(large, 0), h, keep=True)
        assert_array_equal(client.download(total.handle), 400_000 + i * A)


def test_handles_share_a_replica_and_other_calls_spread(replicas):
    with connect(replicas) as client:
        assert_handles_work_together(client, replicas)

        def each_has_answered():
            with client.pipeline() as p:
                det = p.fetch(p.det(A))
            assert det.array == client.det(A) == 8
            return all(
                replica.metric("linalgd_requests_total", op=op)
                for replica in replicas
                for op in ("det", "pipeline")
            )

        wait_until(each_has_answered, "each replica to answer")
    assert holders(replicas) == []


def test_a_handle_knows_its_replica_in_another_client(replicas):
    with connect(replicas[1:2]) as owner, connect(replicas) as all_three:
        h = owner.upload(A)
        assert [all_three.det(h) for _ in range(6)] == [8] * 6
        with connect(replicas[2:]) as stranger, not_found("WRONG_REPLICA"):
            stranger.det(h)
        all_three.release(h)
        assert holders(replicas) == []


def test_new_handles_move_when_their_replica_is_killed(replicas, start):
    with connect(replicas) as client:
        old = client.upload(A)
        (victim,) = holders(replicas)
        victim.process.kill()
        victim.process.wait()
        replicas.remove(victim)

        new = client.inv(A, keep=True)
        assert client.det(new) == 0.125
        with failing(StatusCode.UNAVAILABLE, "upload them again"):
            client.det(old)
        replicas.append(start(f"--listen={victim.address}"))
        with not_found("SERVER_RESTARTED"):
            client.det(old)
        assert_array_equal(client.matmul(client.upload(A), new), np.eye(2))


def test_an_error_names_only_the_dead_replica_that_has_the_handles(replicas):
    def in_a_pipeline(h):
        with client.pipeline() as p:
            p.fetch(p.det(h))

    with connect(replicas) as client, connect(replicas) as other:
        h = client.upload(A)
        (victim,) = holders(replicas)
        victim.process.kill()
        victim.process.wait()
        for use in (client.download, in_a_pipeline, other.det, client.release):
            with failing(StatusCode.UNAVAILABLE) as caught:
                use(h)
            details = caught.value.details
            assert [replica for replica in replicas if replica.address in details] == [victim]
            assert ("upload them again" in details) == (use != client.release)


def test_each_handle_remembers_its_own_replica(replicas):
    with connect(replicas) as client:
        old = client.upload(A)
        (first,) = holders(replicas)
        first.ctl("drain", "cpu", check=True)
        wait_until(lambda: not first.health(), "the replica to be unhealthy")
        new = client.inv(A, keep=True)
        assert (kept(first), len(holders(replicas))) == (1, 2)

        first.ctl("resume", "cpu", check=True)
        first.wait_ready()
        assert (client.det(old), client.det(new)) == (8, 0.125)
        assert client.det(client.matmul(old, old, keep=True)) == 64
        # pytest.raises would keep the frames, and so the handle, until the next collection.
        reason = None
        try:
            client.add(old, new)
        except linalgd.RpcError as error:
            reason = error.reason
        assert reason == "WRONG_REPLICA"
        del old
        wait_until_kept(first, 0)
    assert holders(replicas) == []


def test_an_address_that_the_resolver_does_not_list_is_not_dialled(start):
    with socket.create_server(("127.0.0.1", 0)) as decoy:
        flag = f"--advertise-address=127.0.0.1:{decoy.getsockname()[1]}"
        replicas = [start(flag) for _ in range(3)]
        with connect(replicas) as client:
            assert_handles_work_together(client, replicas)
        assert select.select([decoy], [], [], 0)[0] == []


@pytest.mark.parametrize("server_name", [None, "localhost"])
def test_a_dialled_replica_is_verified_by_its_name(tmp_path, server_name):
    authority = Authority(tmp_path, "named", hosts="DNS:localhost")
    flags = f"--tls-cert={authority.server.cert}", f"--tls-key={authority.server.key}"
    ctl_flags = "--tls-ca", authority.cert, "--tls-server-name=localhost"
    with Server(*flags, devices="cpu", ctl_flags=ctl_flags) as server:
        target = server.address if server_name else server.address.replace("127.0.0.1", "localhost")
        settings = {"tls_ca": authority.cert, "tls_server_name": server_name}
        with linalgd.Client(target, **settings) as client:
            h = client.upload(A)
            assert client.det(h) == 8
            assert resident_of(h).claim.replica.advertised == server.address


@pytest.mark.parametrize("matrices", [1, 100_000])
def test_a_repeated_pipeline_reaches_every_replica(replicas, matrices):
    a = np.tile(A, (matrices, 1, 1))
    target = "ipv4:" + ",".join(replica.address for replica in replicas)
    with linalgd.Client(target, timeout=HANG_SECONDS, connections=1) as client:

        def answered():
            with client.pipeline() as p:
                det = p.fetch(p.det(a))
            assert_array_equal(det.array, 8)
            return [replica.metric("linalgd_requests_total", op="pipeline") for replica in replicas]

        wait_until(lambda: min(answered()) >= 8, "each replica to answer again and again")
