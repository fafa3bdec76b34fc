"""Today's client works against a server that has only what the last release had."""

import grpc
import numpy as np
import pytest
from numpy.testing import assert_array_equal

from linalgd.v1 import tensor_pb2
from support.relay import Relay, relayed

A = np.diag([2.0, 4.0])
RELEASED_STEPS = 1024
LATER_FIELDS = {"verify", "remember", "rerun", "view", "items"}


def is_released(message):
    for field, value in message.ListFields():
        if field.name in LATER_FIELDS or (field.name == "dtype" and value > tensor_pb2.DTYPE_INT32):
            return False
        if field.message_type:
            items = [value] if hasattr(value, "ListFields") else value
            if not all(map(is_released, items)):
                return False
    return True


class OlderRelay(Relay):
    """Has no ComputeMany. While it `is_older`, it hides and refuses the rest of what is new."""

    is_older = True

    def GetServerInfo(self, request, context):
        info = super().GetServerInfo(request, context)
        if self.is_older:
            info.ClearField("shares_any_call")
            info.ClearField("array_steps")
            info.limits.max_many_call_bytes = info.limits.program_cache_bytes = 0
            info.limits.max_mixed_items = 0
            info.limits.max_pipeline_steps = RELEASED_STEPS
        return info

    def _note(self, rpc, request, context):
        if self.is_older and not is_released(request):
            context.set_trailing_metadata([("linalgd-reason", "UNKNOWN_FIELD")])
            context.abort(grpc.StatusCode.INVALID_ARGUMENT, "the server is older than the client")
        super()._note(rpc, request, context)


@pytest.fixture
def relay(shared_server):
    with relayed(shared_server, OlderRelay) as relay:
        yield relay


def inverts_narrow_types(client):
    for dtype, wide in (("f2", "f4"), ("i2", "f8")):
        assert_array_equal(client.inv(A.astype(dtype)), np.linalg.inv(A).astype(wide), strict=True)
    return True


def reruns_a_pipeline(client):
    for k in range(4):
        with client.pipeline() as p:
            total = p.fetch(p.add(*[k * A] * 2))
        assert_array_equal(total.array, 2 * k * A)
    return True


def maps_mixed_sizes(client):
    a = [A, np.eye(3), 2 * A.astype("i2"), 4 * A]
    x = client.map("solve", a, [each @ np.arange(len(each)) for each in a])
    assert [each.tolist() for each in x] == [[0, 1], [0, 1, 2], [0, 1], [0, 1]]
    return True


def test_mixed_sizes_go_as_a_stack_for_each_shape(relay):
    assert maps_mixed_sizes(relay.client)
    assert relay.rpcs == ["Compute"] * 3


def test_pipelines_are_sent_whole(relay):
    assert reruns_a_pipeline(relay.client)
    assert relay.rpcs == ["Compute"] * 4


def test_narrow_types_are_widened_by_the_client(relay):
    client, samples = relay.client, np.tile(A, (20_000, 1, 1)).astype("i2")
    assert client.server_info().array_steps == ()
    assert inverts_narrow_types(client)
    assert_array_equal(client.matmul(samples, samples), samples @ A, strict=True)
    with client.pipeline() as p:
        single, double = p.fetch((p.add(samples, A.astype("c8")), p.add(samples, samples)))
    assert_array_equal(single.array, 2 * samples.astype("c8"), strict=True)
    assert_array_equal(double.array, 2.0 * samples, strict=True)
    with client.upload(A.astype("f2")) as h:
        assert_array_equal(client.download(h), A.astype("f4"), strict=True)


@pytest.mark.parametrize("works", [inverts_narrow_types, reruns_a_pipeline, maps_mixed_sizes])
def test_a_server_that_comes_back_older(relay, works):
    relay.is_older = False
    assert works(relay.client)
    relay.is_older = True
    assert works(relay.client)
