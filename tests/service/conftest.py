import pytest

from support import raw
from support.clients import ROUTES


@pytest.fixture(params=ROUTES)
def routed_client(request, shared_server):
    """A client that cuts large batches, as usual, and then one that does not."""
    with ROUTES[request.param](shared_server.address) as client:
        yield client


@pytest.fixture(scope="session")
def caller(shared_server):
    with raw.Caller(shared_server.address) as caller:
        yield caller
