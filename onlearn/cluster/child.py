"""One run of a shard's daemon, as its keeper sees it."""

import json
import subprocess
import sys
import threading
from contextlib import suppress

import msgspec
import structlog

from onlearn.client.sync import Client
from onlearn.cluster.daemon import Post
from onlearn.protocol.errors import OnlearnError

log = structlog.get_logger()


class Child:
    def __init__(self, post: Post) -> None:
        self._post = post
        self.process = subprocess.Popen(
            [sys.executable, "-m", "onlearn.cluster.daemon", msgspec.json.encode(post).decode()],
            stdin=subprocess.DEVNULL,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.PIPE,
        )
        # Set once it listens, or has ended.
        self.started = threading.Event()
        self.endpoint: str | None = None
        self.refusal: str | None = None
        self.pings = Client(
            post.listen[0], key="", timeout=post.run.patience, wait=min(1.0, post.run.patience)
        )
        threading.Thread(target=self._relay_log, name="log", daemon=True).start()

    def answers(self) -> bool:
        try:
            self.pings.ping()
        except OnlearnError as error:
            return error.code != "unreachable"
        return True

    def ends_within(self, seconds: float) -> bool:
        with suppress(subprocess.TimeoutExpired):
            self.process.wait(seconds)
        return self.process.returncode is not None

    def _relay_log(self) -> None:
        assert self.process.stderr is not None
        with self.process.stderr as lines:
            for line in lines:
                try:
                    event = {**json.loads(line), "shard": self._post.shard}
                except (ValueError, TypeError):
                    with suppress(OSError):
                        log.warning("stray_output", shard=self._post.shard)
                    # Python's own last words, such as a failed import: no request has been read yet.
                    if not self.started.is_set():
                        self.refusal = line.decode(errors="replace").strip()
                    continue
                if event.get("event") == "ready":
                    self.endpoint = event["endpoints"][-1]
                    self.started.set()
                elif event.get("event") == "start_refused":
                    self.refusal = event["cause"]
                # The log's reader may have gone with Ray, and the daemon must not wait for it.
                with suppress(OSError):
                    print(json.dumps(event), file=sys.stderr, flush=True)
        self.started.set()
