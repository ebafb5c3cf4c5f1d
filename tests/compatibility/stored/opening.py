"""Runs a daemon on a release's unpacked files."""

from contextlib import contextmanager

from onlearn import Client
from onlearn.testing import Daemon
from tests.support.daemons import events


@contextmanager
def serving(files):
    """Gives the daemon, its owner's client, and a client with the stored key."""
    arguments = ["--config", str(files / "onlearn.toml"), "--listen", "tcp://127.0.0.1:*"]
    with Daemon(files / "data", arguments) as daemon, Client(daemon.endpoint) as owner:
        (ready,) = events(daemon, "ready")
        with Client(ready["endpoints"][-1], key=files / "shop.key") as keyed:
            yield daemon, owner, keyed
