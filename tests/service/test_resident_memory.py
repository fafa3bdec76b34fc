"""What resident tensors and pipelines take of the server's memory."""

import numpy as np
import pytest
from numpy.testing import assert_array_equal

from linalgd.v1 import compute_pb2
from support import raw
from support.footprint import sampled
from support.raw import download, pipeline, refused, release, request, to_array, upload
from support.server import Server, wait_until

pytestmark = pytest.mark.alone

MIB = 2**20
LIMIT = 128 * MIB
SLAB = LIMIT // 64


@pytest.fixture
def wait():
    return "1s"


@pytest.fixture
def server(wait):
    flags = "--host-memory=256MiB", f"--resident-memory={LIMIT // MIB}MiB"
    with Server(*flags, f"--admission-wait={wait}") as server:
        yield server


@pytest.fixture
def caller(server):
    with raw.Caller(server.address, [("grpc.max_receive_message_length", -1)]) as caller:
        yield caller


def resident(server):
    return server.metric("linalgd_host_memory_bytes", kind="resident")


def wait_until_resident(server, size):
    wait_until(lambda: resident(server) == size, f"{size} bytes of resident slabs")


def full(*words):
    return refused("RESOURCE_EXHAUSTED", "RESIDENT_MEMORY_FULL", *words, pushback="-1")


@pytest.mark.parametrize("size", [SLAB + 8, 5_000_000, 33 * MIB])
def test_a_large_tensor_has_a_slab_of_nearly_its_size(server, caller, size):
    caller.compute(request("sum", a=np.ones(48 * MIB // 8), axis=0))  # Leaves a larger slab idle.
    handle = upload(caller, np.ones(size // 8))
    assert size <= resident(server) <= size * 9 / 8
    release(caller, handle)
    wait_until_resident(server, 0)


def test_small_tensors_share_a_slab_that_the_last_of_them_holds(server, caller):
    *others, last = (upload(caller, np.full(1000, float(i))) for i in range(20))
    assert resident(server) == SLAB
    release(caller, *others)
    assert resident(server) == SLAB
    assert_array_equal(download(caller, last), np.full(1000, 19))
    release(caller, last)
    wait_until_resident(server, 0)


def test_the_limit_counts_slabs_and_not_the_bytes_in_them(server, caller):
    handles = [upload(caller, np.ones(SLAB // 2 // 8)) for _ in range(2 * LIMIT // SLAB)]
    assert resident(server) == LIMIT
    # The last slabs may be smaller.
    halves = handles[:-2:2]
    release(caller, *halves)
    live = LIMIT - len(halves) * SLAB // 2
    assert (server.metric("linalgd_resident_bytes"), resident(server)) == (live, LIMIT)
    with full("--resident-memory"):
        upload(caller, np.ones(2 * SLAB // 8))
    assert_array_equal(download(caller, upload(caller, np.arange(9.0))), np.arange(9))


@pytest.mark.parametrize("wait", ["10m"], ids=["a wait would pass the deadline"])
def test_a_call_that_cannot_fit_beside_them_is_refused_at_once(caller):
    handles = [upload(caller, np.ones(32 * MIB // 8)) for _ in range(3)]
    column, row = np.ones((5000, 1)), np.ones((1, 5000))
    outer = request("matmul", a=column, b=row)  # 200 MB
    total = pipeline(outer, request("sum", a={"earlier": "0.product"}, axis=0))
    with full("--host-memory"):
        caller.compute(total)
    release(caller, *handles)
    assert_array_equal(to_array(caller.compute(total).steps[1].outputs["sum"]), 5000 * row[0])


def output_of(step):
    return {"earlier": f"{step}.sum"}


def counting(a, count):
    """Step i gives (i + 1) a."""
    steps = [request("add", a=output_of(i), b=output_of(0)) for i in range(count - 1)]
    return [request("sum", a=a[None], axis=0), *steps]


def test_a_long_chain_uses_the_room_of_its_earlier_steps(caller):
    a = np.arange(1_250_000.0)  # 10 MB
    reply = caller.compute(pipeline(*counting(a, 61)))
    assert_array_equal(to_array(reply.steps[-1].outputs["sum"]), 61 * a)


def test_so_does_the_info_of_steps_that_cannot_fail(caller):
    a = np.arange(1_250_000.0)
    steps = [request("add", a=output_of(i), b=np.ones(())) for i in range(60)]
    reply = caller.compute(pipeline(*counting(a, 1), *steps))
    assert_array_equal(to_array(reply.steps[-1].outputs["sum"]), a + 60)


def test_an_output_that_is_read_late_fetched_or_kept_keeps_its_room(caller):
    a = np.arange(1_250_000.0)
    late = request("add", a=output_of(59), b=output_of(1))
    message = pipeline(*counting(a, 60), late, fetch=["3.sum", "60.sum"])
    steps = caller.compute(raw.keeping(message, outputs=["5.sum"])).steps
    assert_array_equal(to_array(steps[60].outputs["sum"]), 62 * a)
    assert_array_equal(to_array(steps[3].outputs["sum"]), 4 * a)
    assert_array_equal(download(caller, steps[5].outputs["sum"].handle), 6 * a)


def test_a_handle_that_is_fetched_under_many_names_is_not_copied(server, caller, rng):
    a, count, callers = rng.standard_normal(8000), 999, 4
    steps = [request("download", a={"handle": upload(caller, a)})] * count
    message = pipeline(*steps, fetch=[f"{step}.a" for step in range(count)])
    start = compute_pb2.ComputeStreamRequest(header=message)
    with sampled(server) as footprints:
        calls = [caller.start(message) for _ in range(callers)]
        for call in calls:
            assert [step.outputs["a"].data for step in call.result().steps] == [a.tobytes()] * count
        _, *chunks = caller.stream(start)
        assert b"".join(reply.chunk.data for reply in chunks) == a.tobytes() * count
    assert max(footprints) - footprints[0] < count * a.nbytes / 2
