"""Finds and runs the outside programs that these tests use."""

import contextlib
import os
import shutil
import socket
import subprocess
import urllib.request

import psutil
import pytest

from support.environment import ROOT, in_ci

_FOLDERS = [ROOT / ".deps/ops/bin", ROOT / ".deps/env/bin", ROOT / ".venv/bin"]


def unavailable(reason):
    """Skips the test, except in CI, where every check must run."""
    if in_ci():
        pytest.fail(reason, pytrace=False)
    pytest.skip(reason)


def tool(name):
    """The path of a program, preferring the pinned copy in the checkout."""
    folders = [*map(str, _FOLDERS), os.environ["PATH"], "/usr/sbin"]
    return shutil.which(name, path=os.pathsep.join(folders)) or unavailable(
        f"needs {name}: scripts/test installs the deployment tools"
    )


def run(*command, check=True, launcher=(), timeout=120, **options):
    command = (*launcher, *command)
    result = subprocess.run(
        list(map(str, command)), capture_output=True, text=True, timeout=timeout, **options
    )
    assert not check or result.returncode == 0, result.stdout + result.stderr
    return result


@contextlib.contextmanager
def background(log_path, *command, launcher=(), **options):
    """Runs a program for the length of the block, and shows its log if the block fails."""
    command = (*launcher, *command)
    with open(log_path, "wb") as log:
        process = subprocess.Popen(
            list(map(str, command)), stdin=subprocess.DEVNULL, stdout=log, stderr=log, **options
        )
    try:
        yield process
    except BaseException:
        print(f"The end of {log_path}:\n{log_path.read_text(errors='replace')[-4000:]}")
        raise
    finally:
        # A container's server is not the program itself, and would outlive it.
        if process.poll() is None:
            with contextlib.suppress(psutil.NoSuchProcess):
                for child in psutil.Process(process.pid).children(recursive=True):
                    with contextlib.suppress(psutil.NoSuchProcess):
                        child.kill()
        process.kill()
        process.wait()


def free_ports(count):
    """Distinct loopback ports, for programs that cannot report a port of their own choice."""
    with contextlib.ExitStack() as stack:
        sockets = [
            stack.enter_context(socket.create_server(("127.0.0.1", 0))) for _ in range(count)
        ]
        return [each.getsockname()[1] for each in sockets]


def direct_opener(*handlers):
    """An HTTP client that ignores the environment's proxy."""
    return urllib.request.build_opener(urllib.request.ProxyHandler({}), *handlers)
