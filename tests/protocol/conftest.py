import pytest

from onlearn.testing import Daemon
from tests.protocol.raw import SOCKETS, Connection


@pytest.fixture(scope="session")
def shared_daemon(tmp_path_factory):
    with Daemon(tmp_path_factory.mktemp("protocol") / "data") as daemon:
        yield daemon


@pytest.fixture(params=SOCKETS)
def client(shared_daemon, request):
    """A test that takes this runs once over each kind of socket."""
    with Connection(shared_daemon.endpoint, request.param) as connection:
        yield connection


@pytest.fixture
def dealer(shared_daemon):
    with Connection(shared_daemon.endpoint) as connection:
        yield connection
