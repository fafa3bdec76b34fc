"""The client as its user gets it: as a wheel, or from a git repository."""

import importlib.metadata
import importlib.util
import os
import re
import shutil
import subprocess
import sys
import zipfile

import pytest

from support.environment import ROOT

SOURCE = ROOT / "client/python"

pytestmark = pytest.mark.skipif(
    not (SOURCE.is_dir() and importlib.util.find_spec("mypy")),
    reason="needs the source tree, and the tools that scripts/build installs",
)

# Under --strict, mypy also refuses an `ignore` where it finds no error.
CALLER = """
import asyncio
import sys
from typing import assert_type

import linalgd
from linalgd.results import Array

A = [[2, 0], [0, 4]]


def mistakes(client: linalgd.Client, other: linalgd.AsyncClient) -> None:
    client.det(A, timeout="1s")  # type: ignore[call-overload]
    _ = other.det(A, timeout="1s")  # type: ignore[call-overload]
    _ = other.solve_triangular(A, A)  # type: ignore[call-overload]
    other.det(A)  # type: ignore[unused-coroutine]


def handles(client: linalgd.Client) -> None:
    with client.upload(A) as a:
        assert_type(client.inv(a), Array)
        assert_type(client.inv(a, keep=True, ttl=5).reshape(-1), linalgd.Handle)
        assert_type(client.eigh(a).eigenvalues, Array)
    with client.pipeline() as p:
        lu = assert_type(p.lu_factor(a), linalgd.LUResult[linalgd.Placeholder])
        x = assert_type(p.fetch(p.lu_solve(*lu, b=A)), linalgd.Placeholder)
        kept = assert_type(p.inv(p.qr(x).Q, keep=True), linalgd.Placeholder)
        p.solve(x)  # type: ignore[call-overload]
    assert_type(x.array, Array)
    assert_type(kept.handle, linalgd.Handle)


async def main() -> None:
    async with linalgd.AsyncClient(sys.argv[1]) as client:
        print(assert_type(await client.solve(A, b=[2, 8], timeout=60), Array))
        assert_type(await client.upload(A), linalgd.Handle)
        async with client.pipeline() as p:
            assert_type(p.fetch(p.inv(A)), linalgd.Placeholder)
        assert_type(await client.eigh(A), linalgd.EighResult)
        assert_type(await client.qr(A), linalgd.QRResult)
        assert_type(await client.qr(A, "r"), Array)
        assert_type(await client.svd(A), linalgd.SVDResult)
        assert_type(await client.svd(A, compute_uv=False), Array)


with linalgd.Client(sys.argv[1]) as blocking:
    print(assert_type(blocking.svd(A, compute_uv=False), Array))
asyncio.run(main())
print(linalgd.__file__)
"""


def python(folder, *arguments):
    done = subprocess.run(
        [sys.executable, *arguments],
        cwd=folder,
        env={**os.environ, "PYTHONPATH": str(folder / "site")},
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def assert_solves(folder, server):
    """With the client in the folder's site/, and no other."""
    lines = python(folder, "-c", CALLER, server.address).splitlines()
    assert lines == ["[4. 2.]", "[1. 2.]", str(folder / "site/linalgd/__init__.py")]


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    """Holds caller.py, and the unpacked wheel in site/."""
    folder = tmp_path_factory.mktemp("wheel")
    shutil.copytree(SOURCE, folder / "source", ignore=shutil.ignore_patterns("*.egg-info"))
    python(folder, "-m", "build", "--wheel", "--no-isolation", "--outdir=.", "source")
    (wheel,) = folder.glob("linalgd-*-py3-none-any.whl")
    with zipfile.ZipFile(wheel) as archive:
        archive.extractall(folder / "site")
    (folder / "caller.py").write_text(CALLER)
    return folder


def test_it_needs_only_numpy_grpcio_and_protobuf(folder):
    (package,) = importlib.metadata.distributions(path=[str(folder / "site")])
    names = {re.match(r"[\w-]+", requirement).group() for requirement in package.requires}
    assert names == {"numpy", "grpcio", "protobuf"}


def test_it_solves(folder, shared_server):
    assert_solves(folder, shared_server)


def test_it_is_typed(folder):
    assert (folder / "site/linalgd/py.typed").exists()
    assert "Success" in python(folder, "-m", "mypy", "--strict", "caller.py")


def test_pip_installs_it_from_a_repository(shared_server, tmp_path):
    repository = tmp_path / "repository"
    shutil.copytree(SOURCE, repository / "client/python")
    shutil.copy(ROOT / ".gitignore", repository)
    env = {"PATH": os.environ["PATH"], "HOME": str(tmp_path)}
    git = ("git", "-c", "user.name=test", "-c", "user.email=test@localhost")
    for command in (["init"], ["add", "."], ["commit", "--message=The client"]):
        subprocess.run([*git, *command], cwd=repository, env=env, check=True)

    offline = ("--no-index", "--no-deps", "--no-build-isolation")
    url = f"git+{repository.as_uri()}#subdirectory=client/python"
    python(tmp_path, "-m", "pip", "install", *offline, "--target=site", url)
    assert_solves(tmp_path, shared_server)
