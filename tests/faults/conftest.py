from concurrent.futures import ThreadPoolExecutor

import pytest

from faults.programs import WorkerFolder


@pytest.fixture
def folder(tmp_path):
    return WorkerFolder(tmp_path)


@pytest.fixture
def background():
    """Starts a function on a thread, and returns its future."""
    with ThreadPoolExecutor() as pool:
        yield pool.submit
