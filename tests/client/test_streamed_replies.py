"""Which whole calls go by stream, and how their replies are read."""

import contextlib
import itertools
import threading

import pytest
from numpy.testing import assert_array_equal

from linalgd._rpc.read_ahead import read_ahead
from linalgd._rpc.threads import Threads
from support import raw
from support.clients import StrictClient
from support.relay import relayed
from support.server import Server, wait_until

pytestmark = pytest.mark.alone

MIB = 2**20


@pytest.fixture(scope="module")
def server():
    with Server() as server:
        yield server


@pytest.mark.parametrize(
    ("count", "size", "fetches_all", "rpc"),
    [
        (1, MIB, True, "Compute"),
        (1, MIB + 16, True, "ComputeStream"),
        (1, 4 * MIB, False, "Compute"),
        (64, MIB // 16, True, "Compute"),
    ],
    ids=["a reply of one chunk", "of two", "a small reply", "many small tensors"],
)
def test_a_reply_of_large_tensors_is_streamed(server, rng, count, size, fetches_all, rpc):
    arrays = rng.integers(0, 9, (count, 2, size // 16)).astype(float)
    with relayed(server) as relay:
        with relay.client.pipeline() as p:
            steps = [p.add(a, 1.0) if fetches_all else p.sum(a, 1) for a in arrays]
            p.fetch(tuple(steps))
        assert relay.rpcs == [rpc]
    assert_array_equal([step.array for step in steps], arrays + 1 if fetches_all else arrays.sum(2))


def test_a_reply_of_very_many_chunks(rng):
    a = rng.standard_normal(8 * MIB)
    with Server("--max-message-size=64KiB") as server, StrictClient(server.address) as client:
        assert_array_equal(client.download(client.upload(a)), a)


@pytest.fixture
def threads():
    with contextlib.closing(Threads()) as threads:
        yield threads


def test_an_error_follows_the_messages_before_it(threads):
    def messages():
        yield from (bytes([i]) for i in range(9))
        raise KeyError("staged")

    ahead = read_ahead(messages(), threads)
    assert b"".join(itertools.islice(ahead, 9)) == bytes(range(9))
    with pytest.raises(KeyError, match="staged"):
        next(ahead)


def test_a_few_messages_are_read_ahead_and_closing_ends_that(threads):
    read, dropped = [], threading.Event()

    def messages():
        try:
            for i in range(99):
                read.append(i)
                yield b""
        finally:
            dropped.set()

    ahead = read_ahead(messages(), threads)
    next(ahead)
    wait_until(lambda: len(read) >= 4, "three more messages")
    ahead.close()
    assert dropped.wait(raw.HANG_SECONDS)
    assert len(read) == 4
