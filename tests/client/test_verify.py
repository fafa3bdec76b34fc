"""`verify=True` reaches the server by every route, and `last_call.verified` comes back."""

import asyncio

import numpy as np
import pytest

import linalgd
from support import ratios
from support.arrays import conditioned
from support.clients import SharingClient, StrictClient, UncutClient
from support.relay import relayed
from support.sharing import LocalServer

SMALL, CUT = (3, 4, 4), (4000, 16, 16)


@pytest.fixture(scope="module")
def server():
    with LocalServer("--verify=off") as server:
        yield server


@pytest.fixture
def client(server):
    with StrictClient(server.address) as client:
        yield client


@pytest.fixture
def relay(server):
    with relayed(server) as relay:
        yield relay


def assert_follows_verify(client, a, call):
    for options in ({"verify": True}, {}, {"verify": False}):
        ratios.check_inverse(a, call(**options))
        assert client.last_call.verified is options.get("verify", False)


@pytest.mark.parametrize("shape", [SMALL, CUT], ids=["small", "large"])
@pytest.mark.parametrize("kind", [StrictClient, UncutClient], ids=["unary", "stream"])
def test_in_messages(server, rng, kind, shape):
    a = conditioned(rng, shape)
    with kind(server.address) as client:
        assert_follows_verify(client, a, lambda **options: client.inv(a, **options))
        assert (client.last_call.parts > 1) == (kind is StrictClient and shape == CUT)


@pytest.mark.parametrize("in_place", [False, True])
def test_in_shared_memory(server, rng, in_place):
    with SharingClient(server) as client:
        a = client.empty(CUT) if in_place else np.empty(CUT)
        a[...] = conditioned(rng, CUT)
        assert_follows_verify(client, a, lambda **options: client.inv(a, **options))


@pytest.mark.parametrize("shape", [SMALL, CUT], ids=["unary", "stream"])
def test_with_handles(client, rng, shape):
    a = conditioned(rng, shape)
    with client.upload(a) as h:
        assert_follows_verify(client, a, lambda **options: client.inv(h, **options))
    with client.inv(a, keep=True, verify=True) as inverse:
        assert client.last_call.verified
        ratios.check_inverse(a, client.download(inverse))


@pytest.mark.parametrize("shape", [SMALL, CUT], ids=["unary", "stream"])
@pytest.mark.parametrize("where", ["pipeline", "step"])
def test_in_a_pipeline(client, rng, shape, where):
    a = conditioned(rng, shape)

    def run(**options):
        with client.pipeline(**options if where == "pipeline" else {}) as p:
            p.det(a, **options if where == "step" else {})
            inverse = p.fetch(p.inv(a))
        return inverse.array

    assert_follows_verify(client, a, run)


def test_under_asyncio(server):
    async def main():
        async with linalgd.AsyncClient(server.address) as client:
            h = await client.upload(np.eye(3))
            for verify in (True, False):
                for a in (np.eye(3), h):
                    await client.svd(a, verify=verify)
                    assert client.last_call.verified is verify
                async with client.pipeline(verify=verify) as p:
                    p.fetch(p.inv(h))
                assert client.last_call.verified is verify

    asyncio.run(main())


def test_a_failed_matrix_leaves_the_others_verified(client):
    client.inv([np.eye(2), np.ones((2, 2)), np.full((2, 2), np.nan)], check=False, verify=True)
    assert client.last_call.info.tolist() == [0, 2, -1]
    assert client.last_call.verified


@pytest.mark.parametrize("place", [0, 1])
def test_one_unverified_part_is_enough(relay, rng, place):
    def unverify(reply, context):
        reply.execution.verified = False

    relay.mishaps = [lambda reply, context: None] * place + [unverify]
    relay.client.inv(conditioned(rng, CUT), verify=True)
    assert relay.verifies == [True] * relay.client.last_call.parts
    assert not relay.client.last_call.verified


@pytest.mark.parametrize("value", ["all", None, 2])
def test_only_true_and_false_will_do(client, value):
    with pytest.raises(ValueError, match="`verify`"):
        client.inv(np.eye(2), verify=value)
    with pytest.raises(ValueError, match="`verify`"):
        client.pipeline(verify=value)
