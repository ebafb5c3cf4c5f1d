import pytest

from tests.gateways.console.running import Console


@pytest.fixture(scope="session")
def shared_console(onlearn_daemon):
    allowed = ["--allow-host", "Console.Example.org:443", "--allow-origin", "https://App.example.org:443/"]
    with Console(onlearn_daemon.endpoint, *allowed) as running:
        yield running


@pytest.fixture
def client(onlearn_client):
    return onlearn_client


@pytest.fixture
def console(shared_console, client):
    """A console whose daemon has no models."""
    return shared_console
