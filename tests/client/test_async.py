"""The client for asyncio."""

import asyncio
import inspect
import threading

import numpy as np
import pytest
from grpc import StatusCode
from numpy.testing import assert_array_equal

import linalgd
from linalgd._link import ASYNC_CALLS
from support import holds, raw
from support.clients import failing
from support.server import wait_until
from support.sharing import LocalServer

pytestmark = pytest.mark.alone

MIB = 2**20
A = np.diag([2.0, 4.0])


@pytest.fixture(scope="module")
def server():
    with LocalServer(holds.PATIENT, devices="cpu") as server:
        yield server


def run(server, scenario, **settings):
    async def main():
        settings.setdefault("timeout", raw.HANG_SECONDS)
        async with linalgd.AsyncClient(server.address, **settings) as client:
            return await scenario(client)

    return asyncio.run(main())


async def calls_in_flight(server, condition):
    await asyncio.to_thread(
        wait_until, lambda: condition(server.metric("linalgd_calls_in_flight")), "the calls"
    )


def test_it_has_all_that_the_blocking_client_has():
    assert inspect.signature(linalgd.AsyncClient) == inspect.signature(linalgd.Client)
    names = {name for name in dir(linalgd.Client) if not name.startswith("_")}
    assert names == {name for name in dir(linalgd.AsyncClient) if not name.startswith("_")}
    for name in names - {"empty", "last_call"}:
        ours, blocking = getattr(linalgd.AsyncClient, name), getattr(linalgd.Client, name)
        assert inspect.iscoroutinefunction(ours) == (name != "pipeline"), name
        signature = str(inspect.signature(ours)).replace("AsyncPipeline", "Pipeline")
        assert (ours.__name__, signature) == (name, str(inspect.signature(blocking)))
        assert ours.__doc__


def test_results_and_errors(server):
    async def scenario(client):
        assert_array_equal(await client.solve(A, [2, 8]), [1, 2])
        assert_array_equal((await client.svd(A)).S, [4, 2])
        assert (await client.qr(A, "r")).shape == (2, 2)
        assert (await client.status()).serving
        assert "solve" in (await client.server_info()).operations
        with pytest.raises(linalgd.LinAlgError, match="singular"):
            await client.inv([A, 0 * A])
        assert client.last_call.info.tolist() == [0, 1]
        assert np.isnan(await client.inv(0 * A, check=False)).all()
        with pytest.raises(ValueError, match="square"):
            await client.inv([[1, 2]])

    run(server, scenario)


def test_each_of_many_tasks_gets_its_own_answer_and_report(server):
    async def scenario(client):
        async def add(i):
            assert client.last_call is None
            assert await client.add(i, 1) == i + 1
            await asyncio.sleep(0)
            return client.last_call.request_ids

        return await asyncio.gather(*map(add, range(3 * ASYNC_CALLS)))

    assert len(set(run(server, scenario))) == 3 * ASYNC_CALLS


def test_a_client_serves_one_loop_after_another(server):
    client = linalgd.AsyncClient(server.address, timeout=raw.HANG_SECONDS)
    assert [asyncio.run(client.det(A)) for _ in range(2)] == [8, 8]
    asyncio.run(client.close())


@pytest.mark.parametrize("is_local", [False, True], ids=["tcp", "shared memory"])
@pytest.mark.parametrize(
    "shape",
    [(2, 2), (1, MIB // 8), (12, MIB // 8), (1, 11 * MIB // 8)],
    ids=["small", "one part", "parts", "stream"],
)
def test_cancelling_the_task_cancels_the_call(server, shape, is_local):
    async def scenario(client):
        a = np.ones(shape)
        with holds.paused_workers(server):
            task = asyncio.create_task(client.sum(a, 1))
            await calls_in_flight(server, lambda count: count > 0)
            task.cancel()
            with pytest.raises(asyncio.CancelledError):
                await task
            await calls_in_flight(server, lambda count: count == 0)
        assert_array_equal(await client.sum(2 * a, 1), 2 * a.sum(1))

    run(server, scenario, timeout=None, local_socket=server.socket if is_local else None)


def test_a_call_that_waits_its_turn_keeps_its_deadline(server):
    async def scenario(client):
        with holds.paused_workers(server):
            others = asyncio.gather(*(client.det(A) for _ in range(ASYNC_CALLS)))
            await calls_in_flight(server, lambda count: count == ASYNC_CALLS)
            with failing(StatusCode.DEADLINE_EXCEEDED):
                await client.det(A, timeout=0.1)
        assert await others == [8] * ASYNC_CALLS

    run(server, scenario)


def test_a_running_call_keeps_its_deadline(server):
    with holds.paused_workers(server), failing(StatusCode.DEADLINE_EXCEEDED):
        run(server, lambda client: client.det(A, timeout=0.3))
    holds.wait_until_idle(server)


def test_closing_ends_the_calls_of_other_tasks(server):
    async def scenario(client):
        with holds.paused_workers(server):
            task = asyncio.create_task(client.det(A))
            await calls_in_flight(server, lambda count: count == 1)
            await client.close()
            with failing(StatusCode.CANCELLED):
                await task
        with pytest.raises(ValueError, match="closed"):
            await client.det(A)

    run(server, scenario)
    holds.wait_until_idle(server)


def test_progress_is_told_on_the_loop_before_the_result(server):
    async def scenario(client):
        told = []

        def progress(done, total):
            told.append((done, total, threading.current_thread()))

        await client.sum(np.ones((12, MIB // 8)), 1, progress=progress)
        assert len(told) == client.last_call.parts > 1
        assert told[-1][:2] == (12, 12)
        assert {thread for _, _, thread in told} == {threading.current_thread()}

    run(server, scenario)
