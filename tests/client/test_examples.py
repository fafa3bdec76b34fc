"""The programs in client/examples."""

import json
import os
import shutil
import sys
from pathlib import Path

import pytest

from support.environment import ROOT
from support.server import Server

tools = pytest.importorskip("deploy.harness.tools", reason="needs the source tree")

EXAMPLES = ROOT / "client/examples"
WITH_TESTS_OF_THEIR_OWN = ("kalman.py", "dask_replicas.py")
SCRIPTS = sorted(
    path for path in EXAMPLES.glob("python/*.py") if path.name not in WITH_TESTS_OF_THEIR_OWN
)
PYTHON_OUTPUTS = {
    "solve.py": "solve: 1 of 20000 matrices failed: matrix [7] is singular (info 1)\n"
    "19999 systems solved\n",
    "solve_async.py": "2 3 with the determinant 5\n",
    "stubs_only.py": "6400000 bytes; the last inverse is [[0.4, -0.2], [-0.2, 0.6]]\n",
}


def with_path(*folders):
    return {**os.environ, "PATH": os.pathsep.join([*map(str, folders), os.environ["PATH"]])}


@pytest.mark.parametrize("script", SCRIPTS, ids=lambda path: path.name)
def test_python(shared_server, script):
    output = tools.run(sys.executable, script, shared_server.address).stdout
    assert output == PYTHON_OUTPUTS[script.name]


def test_dask_spreads_its_blocks_over_two_replicas():
    with Server() as first, Server(devices="cpu") as second:
        script = EXAMPLES / "python/dask_replicas.py"
        output = tools.run(sys.executable, script, first.address, second.address).stdout
        assert output == "16000 of 16000 matrices have the right singular values\n"
        for server in (first, second):
            assert server.metric("linalgd_matrices_total", op="svdvals", outcome="ok") == 8000


def test_cpp(shared_server):
    program = os.environ.get("LINALGD_TEST_EXAMPLE")
    if not program:
        tools.unavailable("needs the example, which scripts/test builds on the installed client")
    assert tools.run(program, shared_server.address).stdout == "2 3 with the determinant 5\n"


def test_grpcurl(shared_server):
    env = with_path(Path(tools.tool("grpcurl")).parent)
    output = tools.run(EXAMPLES / "grpcurl/solve.sh", shared_server.address, env=env).stdout
    reply, end = json.JSONDecoder().raw_decode(output)
    assert reply["outputs"]["x"]["values"] == pytest.approx([2, 3])
    assert output[end:] == "\nThe product has 8000000 bytes.\n"


def test_go(shared_server, tmp_path):
    go = ROOT / ".deps/go"
    debian = go / "debian/usr"
    if not debian.is_dir():
        tools.unavailable("needs Go and its gRPC: run scripts/environments/install-go")
    # The libraries are plain source trees, which Go finds only with modules turned off.
    env = with_path(go / "bin", debian / "bin", Path(tools.tool("protoc")).parent) | {
        "GO111MODULE": "off",
        "GOPATH": os.pathsep.join([str(tmp_path), str(debian / "share/gocode")]),
        "GOCACHE": str(go / "cache"),
        "CGO_ENABLED": "0",
    }
    project = shutil.copytree(EXAMPLES / "go", tmp_path / "src/example")

    def run(*command):
        return tools.run(*command, cwd=project, env=env).stdout

    assert run("gofmt", "-l", "main.go") == ""
    run("./generate-stubs", ROOT / "proto")
    assert run("go", "run", ".", shared_server.address) == "4800000 bytes; the last x is 2 3\n"
