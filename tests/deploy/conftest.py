import pytest

from deploy.harness.pki import Authority


@pytest.fixture(scope="session")
def authority(tmp_path_factory):
    """The CA that servers and clients trust."""
    return Authority(tmp_path_factory.mktemp("pki"), "trusted")


@pytest.fixture(scope="session")
def other_authority(tmp_path_factory):
    """A CA that nobody trusts at first."""
    return Authority(tmp_path_factory.mktemp("pki"), "other")
