"""Fixtures that give any project's tests a running daemon.

pytest loads this module wherever onlearn is installed, so it imports the client only when a test asks.
"""

from collections.abc import Iterator
from typing import TYPE_CHECKING

import pytest

if TYPE_CHECKING:
    from onlearn.client.sync import Client
    from onlearn.testing.daemon import Daemon


@pytest.fixture(scope="session")
def onlearn_daemon(tmp_path_factory: pytest.TempPathFactory) -> Iterator["Daemon"]:
    """A daemon on a temporary folder, shared by the session. It has `endpoint`, `kill()` and `start()`."""
    from onlearn.testing.daemon import Daemon

    with Daemon(tmp_path_factory.mktemp("onlearn") / "data") as daemon:
        yield daemon


@pytest.fixture
def onlearn_client(onlearn_daemon: "Daemon") -> Iterator["Client"]:
    """A client of `onlearn_daemon`, which has no models when the test begins."""
    from onlearn.client.sync import Client

    if not onlearn_daemon.running:
        onlearn_daemon.start()
    with Client(onlearn_daemon.endpoint, key="") as client:
        while models := client.models()["models"]:
            for entry in models:
                client.drop(entry["model"])
        yield client
