"""The six example programs on the server."""

import os
import signal
import subprocess
import sys

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import linalgd.array_api as xp
from faults.rig import Rig
from support.holds import PATIENT
from support.processes import freeze
from support.raw import HANG_SECONDS
from support.workloads import small
from workloads import WORKLOADS
from workloads.running import difference, on_linalgd, on_numpy

each_program = pytest.mark.parametrize("name", WORKLOADS)

# Numbers travel with every step: those in the source, and a 0 and a NaN for `solve`.
MOST_CONSTANT_BYTES = 32


def assert_match(problem, outputs, expected):
    assert [(a.shape, a.dtype) for a in outputs] == [(a.shape, a.dtype) for a in expected]
    assert not expected or difference(outputs, expected) <= problem.tolerance


def fetched(arrays):
    return tuple(map(np.asarray, arrays))


@each_program
def test_it_matches_numpy(client, rng, name):
    problem = small(name)
    ours, theirs = on_linalgd(problem, client), on_numpy(problem)
    for _ in range(4):
        inputs = problem.draw(rng)
        outputs = ours(inputs)
        assert {type(output) for output in outputs} == {np.ndarray}
        assert_match(problem, outputs, theirs(inputs))
    assert_match(problem, fetched(ours.state), theirs.state)


@each_program
def test_it_matches_numpy_uncompiled(client, rng, name):
    problem = small(name)
    given = (problem.fixed, problem.state, problem.draw(rng))
    ours = problem.step(xp, *[tuple(xp.asarray(a, device=client) for a in part) for part in given])
    for arrays, expected in zip(ours, problem.step(np, *given), strict=True):
        assert_match(problem, fetched(arrays), expected)


@each_program
def test_a_step_is_one_request_that_moves_its_inputs_and_outputs(shared_server, client, rng, name):
    def counts():
        sent = shared_server.metric("linalgd_transferred_bytes_total", direction="out")
        return np.array([shared_server.requests(), shared_server.received_bytes(), sent])

    problem = small(name)
    run = on_linalgd(problem, client)
    for _ in range(4):
        inputs, before = problem.draw(rng), counts()
        outputs = run(inputs)
        requests, bytes_in, bytes_out = counts() - before
        assert requests == 1
        assert 0 <= bytes_in - sum(a.nbytes for a in inputs) <= MOST_CONSTANT_BYTES
        assert bytes_out == sum(a.nbytes for a in outputs)


@pytest.fixture(scope="module")
def rig():
    with Rig("--cpu-threads=2", PATIENT) as rig:
        yield rig


@pytest.mark.alone
@each_program
def test_a_killed_worker_changes_no_result(rig, rng, background, name):
    problem = small(name)
    inputs = [problem.draw(rng) for _ in range(4)]
    rig.settle()
    calm = on_linalgd(problem, rig.client)
    expected = [*map(calm, inputs), fetched(calm.state)]

    run = on_linalgd(problem, rig.client)
    found = [run(inputs[0])]
    (first,) = rig.settle()
    os.kill(first.pid, signal.SIGKILL)
    found.append(run(inputs[1]))

    (second,) = rig.settle()
    freeze(second.pid)
    running = background(lambda: (run(inputs[2]), rig.client.last_call))
    try:
        rig.wait_for_held_call(whole=False)
    finally:
        os.kill(second.pid, signal.SIGKILL)
    outputs, report = running.result(HANG_SECONDS)
    assert (report.attempts, report.devices) == (2, (second.device,))
    found += [outputs, run(inputs[3]), fetched(run.state)]

    assert rig.workers()[0].restarts == first.restarts + 2
    for arrays, others in zip(found, expected, strict=True):
        for pair in zip(arrays, others, strict=True):
            assert_array_equal(*pair)


def run_command(server, *arguments):
    env = {**os.environ, "PYTHONPATH": os.pathsep.join(sys.path), "OPENBLAS_NUM_THREADS": "1"}
    command = [sys.executable, "-m", "workloads", f"--server={server.address}", *arguments]
    done = subprocess.run(command, capture_output=True, text=True, env=env)
    print(done.stdout, done.stderr)
    assert done.returncode == 0
    return [(row.split()[0], row.split()[-1]) for row in done.stdout.splitlines()[1:]]


def test_the_command(shared_server):
    rows = run_command(shared_server, "--scale=0.001", "imaging", "tracking")
    assert rows == [("imaging", "matches"), ("tracking", "matches")]


@pytest.mark.large
def test_full_size(shared_server):
    """With `pytest -s`, it shows the times."""
    rows = run_command(shared_server, "--jobs=7", f"--local-socket={shared_server.socket}")
    assert rows == [(name, "matches") for name in WORKLOADS]
