import pytest

from faults.programs import WorkerFolder


@pytest.fixture
def folder(tmp_path):
    return WorkerFolder(tmp_path)
