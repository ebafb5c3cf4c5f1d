"""An estimator's tie to its model."""

import io
import os
import secrets
import tempfile
import threading
import weakref
from contextlib import ExitStack, suppress
from functools import cache
from multiprocessing.util import Finalize
from pathlib import Path
from typing import Any

from onlearn.client.sync import Client
from onlearn.protocol.errors import OnlearnError
from onlearn.testing.daemon import Daemon

_starting = threading.Lock()


@cache
def _private_client(process: int) -> Client:
    """One daemon serves all of a process's estimators, and ends with it."""
    running = ExitStack()
    # Unlike `atexit`, this also runs in the workers of a parallel search.
    Finalize(None, running.close, exitpriority=0)
    folder = running.enter_context(tempfile.TemporaryDirectory(prefix="onlearn-"))
    daemon = running.enter_context(Daemon(Path(folder) / "data"))
    return Client(daemon.endpoint, key="")


class ModelLink:
    """With a `name`, the model is the daemon's and stays there.

    Without, it is this object's own: it is copied and pickled with it, and dropped with it. Unless there is
    an `endpoint`, it then lives in a private daemon.
    """

    def __init__(self, name: str | None, endpoint: str | None) -> None:
        self._given = name, endpoint
        self.is_own = name is None
        self.name = name or f"estimator-{secrets.token_hex(8)}"
        if name is None and endpoint is None:
            with _starting:
                self.client = _private_client(os.getpid())
        else:
            self.client = Client(endpoint)
        if self.is_own:
            weakref.finalize(self, _drop, self.client, self.name, os.getpid()).atexit = endpoint is not None

    def __getstate__(self) -> tuple[Any, ...]:
        export = io.BytesIO()
        if self.is_own:
            self.client.export_model(self.name, export)
        return *self._given, export.getvalue()

    def __setstate__(self, state: tuple[Any, ...]) -> None:
        name, endpoint, export = state
        ModelLink.__init__(self, name, endpoint)
        if self.is_own:
            self.client.import_model(self.name, io.BytesIO(export))


def _drop(client: Client, name: str, owner: int) -> None:
    if os.getpid() == owner:
        with suppress(OnlearnError):
            client.drop(name)
