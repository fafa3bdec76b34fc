"""The Python client of the last release works against today's server."""

import os
import shutil
import subprocess
import sys

import pytest

from support.environment import ROOT

RELEASE = "54bda8d"

CALLER = """
import sys, linalgd, numpy as np
assert linalgd.__file__.startswith(sys.argv[3]), linalgd.__file__
A = np.diag([2.0, 4.0])
for path in (None, sys.argv[2]):
    with linalgd.Client(sys.argv[1], local_socket=path, timeout=120) as client:
        assert client.solve(A, [2, 8]).tolist() == [1, 2]
        assert client.status().serving and "solve" in client.server_info().operations
        a = np.ones((12, 2**17))
        assert (client.sum(a, 1) == 2**17).all() and client.last_call.parts > 1
        assert (client.sum(a, 0) == 12).all()
        assert np.isnan(client.inv([A, 0 * A], check=False)[1]).all()
        assert client.last_call.info.tolist() == [0, 1]
        with client.upload(a) as h:
            assert (client.download(h) == a).all()
        with client.pipeline() as p:
            inverse = p.inv(A, keep=True)
            product = p.fetch(p.matmul(inverse, A))
        assert (product.array == np.eye(2)).all() and client.det(inverse.handle) == 0.125
        try:
            with client.pipeline() as p:
                p.fetch(p.pinv(p.add(A, A), -1))
        except ValueError as error:
            assert "step 1" in str(error), error
        else:
            raise AssertionError("a negative rcond was accepted")
print("right")
"""


@pytest.fixture
def released_client(tmp_path):
    """The folder that holds its package."""
    if shutil.which("git") is None:
        pytest.skip(f"needs git, to read the release {RELEASE}")
    command = ["git", "-C", ROOT, "archive", f"{RELEASE}:client/python", "linalgd"]
    archive = subprocess.run(command, capture_output=True)
    if archive.returncode:
        pytest.skip(f"needs the release, commit {RELEASE}, which this checkout's history lacks")
    subprocess.run(["tar", "-x", "-C", tmp_path], input=archive.stdout, check=True)
    return tmp_path


def test_calls_handles_and_pipelines(shared_server, released_client):
    done = subprocess.run(
        [
            sys.executable,
            "-c",
            CALLER,
            shared_server.address,
            shared_server.socket,
            released_client,
        ],
        capture_output=True,
        text=True,
        env={**os.environ, "PYTHONPATH": str(released_client)},
    )
    assert done.stdout == "right\n", done.stderr
