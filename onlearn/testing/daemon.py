"""A daemon that belongs to one program, such as a test or the demo."""

import atexit
import contextlib
import json
import os
import shutil
import subprocess
import sys
import tempfile
import time
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, Self

from onlearn._paths import MAX_SOCKET_PATH
from onlearn.protocol.errors import Unreachable

_POLL_SECONDS = 0.002
_ROOM_FOR_SOCKET = len("/onlearn-12345678/socket")


def socket_scratch_parent() -> str:
    """Where a temporary folder leaves room for a socket's path, which is short."""
    usual = tempfile.gettempdir()
    return usual if len(os.fsencode(usual)) + _ROOM_FOR_SOCKET <= MAX_SOCKET_PATH else "/tmp"


class Daemon:
    """Runs `onlearn serve` on `folder` as a child process, with an endpoint that outlasts restarts.

    `args` are further arguments of `serve`, and `env` adds to the environment. It compiles only what it uses.
    """

    process: subprocess.Popen[bytes]

    def __init__(
        self, folder: str | os.PathLike[str], args: Sequence[str] = (), env: Mapping[str, str] | None = None
    ) -> None:
        self.folder = Path(folder)
        self.args = args
        self.env = env
        self._scratch = Path(tempfile.mkdtemp(prefix="onlearn-", dir=socket_scratch_parent()))
        self._log = self._scratch / "log"
        self._log.touch()
        self._owner = os.getpid()
        self.endpoint = f"ipc://{self._scratch / 'socket'}"
        atexit.register(self.close)

    @property
    def running(self) -> bool:
        """Whether it has been started, and has not ended."""
        return hasattr(self, "process") and self.process.poll() is None

    def start(self, timeout: float = 120) -> Self:
        """Returns once the daemon answers. Raises `Unreachable`, with the log, if it does not."""
        if self.running:
            raise RuntimeError("this daemon is already running; stop or kill it first")
        serve = ["serve", "--data", str(self.folder), "--listen", self.endpoint, *self.args]
        with self._log.open("wb") as log:
            self.process = subprocess.Popen(
                [sys.executable, "-m", "onlearn", *serve],
                stdin=subprocess.DEVNULL,
                stdout=subprocess.DEVNULL,
                stderr=log,
                env={**_own_environment(), **(self.env or {})},
            )
        deadline = time.monotonic() + timeout
        while not any(entry.get("event") == "ready" for entry in self.logs()):
            if not self.running:
                status = self.process.returncode
                raise Unreachable(f"the daemon exited with status {status}:\n{self.log_text()}")
            if time.monotonic() > deadline:
                self.kill()
                raise Unreachable(f"the daemon was not ready after {timeout:g} s:\n{self.log_text()}")
            time.sleep(_POLL_SECONDS)
        return self

    def kill(self) -> None:
        """Ends the daemon with SIGKILL, as a crash would."""
        self.process.kill()
        self.process.wait()

    def stop(self, timeout: float = 60) -> int:
        """Sends SIGTERM and returns the exit status. A daemon that outstays `timeout` is killed."""
        self.process.terminate()
        try:
            self.process.wait(timeout)
        except subprocess.TimeoutExpired:
            self.kill()
        return self.process.returncode

    def log_text(self) -> str:
        """All that the latest run has written to standard error."""
        return self._log.read_text(encoding="utf-8", errors="replace")

    def logs(self) -> list[dict[str, Any]]:
        """The latest run's events, oldest first."""
        events = []
        for line in self.log_text().split("\n"):
            # The last line may be half written.
            with contextlib.suppress(ValueError):
                if line.startswith("{"):
                    events.append(json.loads(line))
        return events

    def close(self) -> None:
        """Stops the daemon and removes its socket and log. The data folder stays."""
        if os.getpid() != self._owner:
            return
        if self.running:
            self.stop()
        shutil.rmtree(self._scratch, ignore_errors=True)
        atexit.unregister(self.close)

    def __enter__(self) -> Self:
        try:
            return self.start()
        except BaseException:
            self.close()
            raise

    def __exit__(self, *exception: object) -> None:
        self.close()


def _own_environment() -> dict[str, str]:
    """Without what is meant for the user's real daemon, or for the program's supervisor."""
    return {
        name: text for name, text in os.environ.items() if not name.startswith(("ONLEARN_", "NOTIFY_SOCKET"))
    } | {"ONLEARN_COMPILE_AHEAD": "false"}
