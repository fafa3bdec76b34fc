"""linalgd.serve(), from the two wheels in an environment of their own."""

import contextlib
import gc
import importlib.util
import os
import pickle
import re
import shlex
import shutil
import signal
import stat
import subprocess
import sys
import sysconfig
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import psutil
import pytest

import linalgd
from linalgd import _serve
from support.environment import ROOT, bin_dir
from support.server import wait_until

pytestmark = [
    pytest.mark.skipif(
        not ((ROOT / "server/wheel").is_dir() and (ROOT / ".deps/env/bin/patchelf").exists()),
        reason="needs the source tree, and the tools that scripts/build installs",
    ),
    pytest.mark.skipif(not (bin_dir() / "linalgd").exists(), reason="needs scripts/build"),
]

# What the manylinux tags let a wheel take from the system, and NVIDIA's libraries.
FOREIGN = re.compile(r"(lib(c|m|dl|rt|pthread|resolv|util)\.so|ld-linux|libcu(blas|so|sp)|libnvJ)")

# Its forked child lives until the test closes their input.
FORKING_CALLER = """
import os, sys, linalgd
client = linalgd.serve("cpu")
if os.fork() == 0:
    os.setsid()
    print(os.getpid(), flush=True)
    sys.stdin.read()
    os._exit(0)
sys.stdin.read()
"""

CALLER_WHOSE_CHILD_CLOSES = """
import os, linalgd
client = linalgd.serve("cpu")
if (child := os.fork()) == 0:
    client.close()
    del client
    os._exit(0)
assert os.waitpid(child, 0)[1] == 0
kept = client.upload([[3.0]])
print(client.det(kept))
"""


def run(*command, **options):
    done = subprocess.run(list(map(str, command)), capture_output=True, text=True, **options)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


@pytest.fixture(scope="module")
def venv(tmp_path_factory):
    folder = tmp_path_factory.mktemp("serve")
    venv, env = folder / "venv", {**os.environ, "LINALGD_BIN_DIR": str(bin_dir())}
    env.pop("PYTHONPATH", None)
    run(ROOT / "scripts/package", "--wheels", folder, env=env)
    client, server = wheels = sorted(folder.glob("*.whl"))
    assert client.name == f"linalgd-{linalgd.__version__}-py3-none-any.whl"
    tag = "py3-none-manylinux_2_28_x86_64"
    assert server.name == f"linalgd_server-{linalgd.__version__}-{tag}.whl"

    run(sys.executable, "-m", "venv", "--without-pip", venv)
    started = time.monotonic()
    pip = (sys.executable, "-m", "pip", "--python", venv / "bin/python")
    run(*pip, "install", "--no-index", "--no-deps", *wheels, env=env)
    print(f"installed {server.stat().st_size / 1e6:.0f} MB in {time.monotonic() - started:.1f} s")
    # For NumPy, grpcio and protobuf. The .pth files there, which name the checkout, are not read.
    (site_of(venv) / "dependencies.pth").write_text(sysconfig.get_path("purelib"))
    yield venv
    shutil.rmtree(folder)


def site_of(venv):
    return next(venv.glob("lib/python3*/site-packages"))


@pytest.fixture
def scratch(monkeypatch):
    """Where servers make their folders. pytest's own paths are too long for sockets."""
    with tempfile.TemporaryDirectory(dir="/tmp") as name:
        monkeypatch.setenv("TMPDIR", name)
        yield Path(name)


@pytest.fixture
def outside(venv, scratch):
    """Options for a process that knows nothing of the checkout."""
    return {"cwd": "/", "env": {"PATH": str(venv / "bin"), "TMPDIR": str(scratch)}}


@pytest.fixture
def package(venv, scratch, monkeypatch):
    """Lets this process serve from the installed package."""
    source = site_of(venv) / "linalgd_server/__init__.py"
    spec = importlib.util.spec_from_file_location("linalgd_server", source)
    module = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    monkeypatch.setitem(sys.modules, "linalgd_server", module)
    return module


def family_of(client):
    """The watcher, the server and its workers."""
    watcher = psutil.Process(client.status().workers[0].pid).parent().parent()
    return [watcher, *watcher.children(recursive=True)]


def living(processes):
    found = []
    for process in processes:
        with contextlib.suppress(psutil.NoSuchProcess):
            if process.is_running() and process.status() != psutil.STATUS_ZOMBIE:
                found.append(process)
    return found


def test_the_readmes_first_answer(venv, outside, scratch):
    (line,) = re.findall(
        r"^    (python -c .*linalgd\.serve.*)", (ROOT / "README.md").read_text(), re.M
    )
    *command, code = shlex.split(line)
    started = time.monotonic()
    output = run(*command, f"{code}; print(linalgd.__file__)", **outside)
    print(f"answered and ended in {time.monotonic() - started:.1f} s")
    assert output.splitlines() == ["[2. 3.]", str(site_of(venv) / "linalgd/__init__.py")]
    assert list(scratch.iterdir()) == []


def test_the_commands(package, outside, scratch):
    assert linalgd.__version__ in run("linalgd", "--version", **outside)
    with linalgd.serve("cpu"):
        (socket,) = scratch.glob("*/grpc")
        assert "SERVING" in run("linalgctl", "--server", f"unix:{socket}", "status", **outside)


def libraries_of(program):
    found = re.findall(r"^\t(\S+) => (\S+)", run(shutil.which("ldd"), program, env={}), re.M)
    return {name: Path(path).resolve() for name, path in found}


def test_the_wheel_has_its_libraries(package):
    for name in ("linalgd", "linalgctl", "linalgd-cpu-worker"):
        libraries = libraries_of(package.program(name))
        own = {path.parent for name, path in libraries.items() if not FOREIGN.match(name)}
        assert own == {package.program(name).parents[1] / "lib"}


@pytest.mark.skipif(not (bin_dir() / "linalgd-cuda-worker").exists(), reason="needs a CUDA build")
def test_the_cuda_worker_looks_where_nvidias_wheels_install(package, venv):
    folder, names = site_of(venv) / "nvidia/cu13/lib", ("libcublas.so.13", "libcusolver.so.12")
    folder.mkdir(parents=True)
    try:
        for name in names:  # Any library will do to be found.
            shutil.copy(site_of(venv) / "linalgd_server/lib/libz.so.1", folder / name)
        libraries = libraries_of(package.program("linalgd-cuda-worker"))
    finally:
        shutil.rmtree(site_of(venv) / "nvidia")
    assert [libraries[name].parent for name in names] == [folder.resolve()] * 2


def test_nvidias_wheels_may_lie_elsewhere_on_the_path(package, tmp_path, monkeypatch):
    folder = tmp_path / "nvidia/cu13/lib"
    folder.mkdir(parents=True)
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setenv("LD_LIBRARY_PATH", "/chosen")
    paths = package.environment()["LD_LIBRARY_PATH"].split(":")
    assert paths[0] == "/chosen"
    assert str(folder.resolve()) in paths


def test_it_is_private_and_shares_memory(package, scratch, monkeypatch):
    monkeypatch.setenv("LINALGD_HEALTH_LISTEN", "127.0.0.1:0")
    with linalgd.serve(["cpu"], host_memory="256MiB", no_standby=True, verify=None) as client:
        (folder,) = scratch.iterdir()
        assert stat.S_IMODE(folder.stat().st_mode) == 0o700
        family = family_of(client)
        assert [port for member in family for port in member.net_connections("inet")] == []
        assert {"--host-memory=256MiB", "--no-standby=true"} <= set(family[1].cmdline())

        a = client.empty((100_000, 1, 1))
        a[...] = 4
        assert (client.inv(a) == 0.25).all()
        assert client._link.sharing.owner._leases
    assert living(family) == []
    assert list(scratch.iterdir()) == []


def test_it_ends_with_its_client_and_not_with_a_thread_or_a_copy(package, scratch):
    with ThreadPoolExecutor() as pool:
        client = pool.submit(linalgd.serve, "cpu").result()
    with pickle.loads(pickle.dumps(client)) as twin:
        assert twin.det([[2]]) == 2
    assert client.det([[3]]) == pytest.approx(3)

    family = family_of(client)
    del client
    gc.collect()
    assert living(family) == []
    assert list(scratch.iterdir()) == []


def test_nothing_outlives_a_killed_caller_though_its_forked_child_does(outside, scratch):
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    command = ["python", "-c", FORKING_CALLER]
    with subprocess.Popen(command, start_new_session=True, **pipes, **outside) as caller:
        child = psutil.Process(int(caller.stdout.readline()))
        family = set(psutil.Process(caller.pid).children(recursive=True)) - {child}
        assert len(family) >= 3
        assert list(scratch.iterdir())

        os.killpg(caller.pid, signal.SIGKILL)
        wait_until(lambda: not living(family), "the server's processes to end")
        assert list(scratch.iterdir()) == []
        assert living([child])


def test_a_forked_child_does_not_end_it(outside, scratch):
    assert float(run("python", "-c", CALLER_WHOSE_CHILD_CLOSES, **outside)) == pytest.approx(3)
    assert list(scratch.iterdir()) == []


def test_it_ends_with_a_killed_watcher(package, scratch):
    with linalgd.serve("cpu") as client:
        family = family_of(client)
        family[0].kill()
        wait_until(lambda: not living(family), "the server's processes to end")
    assert list(scratch.iterdir()) == []


def test_a_temporary_folder_too_long_for_sockets(package, scratch, monkeypatch):
    (long := scratch / ("x" * 120)).mkdir()
    monkeypatch.setenv("TMPDIR", str(long))
    with linalgd.serve("cpu") as client:
        assert client.det([[2]]) == 2


def test_without_the_package(monkeypatch):
    monkeypatch.setitem(sys.modules, "linalgd_server", None)
    with pytest.raises(ModuleNotFoundError, match=r"linalgd-server is not installed.*scripts/pack"):
        linalgd.serve()


@pytest.mark.parametrize(
    ("flags", "error", "words"),
    [
        ({"colour": "red"}, ValueError, "not expected: --colour=red"),
        ({"host_memory": "plenty"}, ValueError, "--host-memory"),
        ({"devices": "abacus"}, ValueError, "is not cpu, cuda"),
        ({"devices": ""}, ValueError, "expected a value"),
        ({"listen": "127.0.0.1:0"}, ValueError, "`listen` cannot be set"),
        ({"worker_dir": "/nonexistent"}, RuntimeError, "cannot run /nonexistent/linalgd-cpu-w"),
    ],
)
def test_errors_say_what_is_wrong_and_leave_nothing(package, scratch, flags, error, words):
    before = psutil.Process().children()
    with pytest.raises(error, match=words):
        linalgd.serve(**{"devices": "cpu", **flags})
    assert set(psutil.Process().children()) <= set(before)
    assert list(scratch.iterdir()) == []


def test_a_package_without_its_program(package, scratch, monkeypatch):
    monkeypatch.setattr(package, "program", lambda name: scratch / name)
    with pytest.raises(RuntimeError, match=r"cannot start the server.*No such file.*linalgd"):
        linalgd.serve()
    assert list(scratch.iterdir()) == []


def test_missing_cuda_libraries_are_named(package, tmp_path, monkeypatch):
    (tmp_path / "linalgd-cpu-worker").symlink_to(package.program("linalgd-cpu-worker"))
    worker = tmp_path / "linalgd-cuda-worker"
    complaint = "error while loading shared libraries: libcublas.so.13"
    worker.write_text(f"#!/bin/sh\necho '{complaint}'\nexit 127\n")
    worker.chmod(0o755)
    words = r"(?s)libcublas\.so\.13.*`cuda` extra"
    with pytest.raises(RuntimeError, match=words):
        linalgd.serve("cuda", worker_dir=tmp_path)

    monkeypatch.setattr(_serve, "_DRIVER_FILES", [worker])
    monkeypatch.delenv("CUDA_VISIBLE_DEVICES", raising=False)
    with pytest.warns(RuntimeWarning, match=words), linalgd.serve(worker_dir=tmp_path) as client:
        assert client.status().workers[0].device == "cpu"
