import pytest

from tests.client.relay import Relay


@pytest.fixture
def client(onlearn_client):
    """A client of a daemon with one empty model, "m"."""
    onlearn_client.create("m", "vector", "widrow_hoff")
    return onlearn_client


@pytest.fixture
def relay(onlearn_daemon, client):
    relay = Relay(onlearn_daemon.endpoint)
    yield relay
    relay.close()


@pytest.fixture
def nowhere(onlearn_daemon):
    """An endpoint in the daemon's private folder on which nothing listens."""
    return f"{onlearn_daemon.endpoint}-0"
