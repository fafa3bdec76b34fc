"""Skips, saying why, the tests that this machine is not set up for."""

import pytest

pytest.register_assert_rewrite("support")

from support import environment  # noqa: E402


def pytest_report_header():
    return f"linalgd: {environment.bin_dir()} on {environment.device()}"


def pytest_collection_modifyitems(items):
    for item in items:
        if item.get_closest_marker("gpu") and not environment.on_gpu():
            item.add_marker(pytest.mark.skip(reason="needs a GPU: set LINALGD_TEST_DEVICE=cuda:0"))
        if item.get_closest_marker("large") and not environment.large_enabled():
            item.add_marker(pytest.mark.skip(reason="a large input: set LINALGD_TEST_LARGE=1"))


@pytest.fixture(scope="session")
def matrices():
    """The folder of public matrices."""
    folder = environment.matrices_dir()
    if folder is None:
        pytest.skip("needs the public matrices: set LINALGD_TEST_MATRICES to their folder")
    return folder
