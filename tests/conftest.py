"""Shared fixtures. Skips, saying why, the tests that this machine is not set up for."""

import os
import zlib
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

pytest.register_assert_rewrite("support")

from support import environment  # noqa: E402
from support.clients import StrictClient  # noqa: E402
from support.sharing import LocalServer  # noqa: E402

# These suites time programs, or interrupt them midway.
ALONE_FOLDERS = ("bench", "cli")


def pytest_addoption(parser):
    parser.addoption(
        "--alone",
        choices=("only", "omit"),
        help="run only the tests that must run alone, or omit them",
    )


def pytest_report_header():
    return f"linalgd: {environment.bin_dir()} on {environment.device()}"


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(config, items):
    for item in items:
        marks = {mark.name for mark in item.iter_markers()}
        if marks & {"gpu", "large"} or item.path.parent.name in ALONE_FOLDERS:
            item.add_marker(pytest.mark.alone)
        if item.get_closest_marker("gpu") and not environment.on_gpu():
            item.add_marker(pytest.mark.skip(reason="needs a GPU: set LINALGD_TEST_DEVICE=cuda:0"))
        if item.get_closest_marker("large") and not environment.large_enabled():
            item.add_marker(pytest.mark.skip(reason="a large input: set LINALGD_TEST_LARGE=1"))
    if alone := config.getoption("alone", None):
        groups = {"only": [], "omit": []}
        for item in items:
            groups["only" if item.get_closest_marker("alone") else "omit"].append(item)
        items[:] = groups.pop(alone)
        config.hook.pytest_deselected(items=groups.popitem()[1])


@pytest.fixture(autouse=True)
def _environment_is_left_as_found():
    """A variable that a test leaves behind would fail whichever test happens to follow."""
    before = dict(os.environ)
    yield
    changed = {name for name, _ in before.items() ^ os.environ.items()} - {"PYTEST_CURRENT_TEST"}
    assert not changed, f"the test left these variables changed: {changed}"


@pytest.fixture(scope="session")
def matrices():
    """The folder of public matrices."""
    folder = environment.matrices_dir()
    if folder is None:
        pytest.skip("needs the public matrices: set LINALGD_TEST_MATRICES to their folder")
    return folder


@pytest.fixture
def rng(request):
    """Random numbers seeded by the test's name, so that a test repeats when it is run alone."""
    return np.random.default_rng(zlib.crc32(request.node.name.encode()))


@pytest.fixture
def background():
    """Starts a function on a thread, and returns its future."""
    with ThreadPoolExecutor() as pool:
        yield pool.submit


@pytest.fixture(scope="session")
def shared_server():
    """One server on the device under test, for all tests that need no flags and do it no harm."""
    with LocalServer() as server:
        yield server
        assert server.metric("linalgd_worker_restarts_total") == 0, server.log()


@pytest.fixture(scope="session")
def client(shared_server):
    with StrictClient(shared_server.address) as client:
        yield client
