"""Claims a shard, and keeps its daemon running on this node until the cluster stops or another claims it.

It needs only the shared storage. So it outlives Ray, whose workers end when their head stays away.
"""

import os
import sys
import tempfile
import threading
import time
from contextlib import closing, suppress
from pathlib import Path

import structlog

from onlearn.client.cluster.shard_map import Cluster, Run, ShardEntry
from onlearn.cluster.child import Child
from onlearn.cluster.daemon import Post
from onlearn.cluster.errors import ClusterRefused, Superseded
from onlearn.cluster.folder import ClusterFolder
from onlearn.cluster.generations import claim, inherit, remove_older
from onlearn.protocol.errors import Unreachable
from onlearn.testing.daemon import socket_scratch_parent

log = structlog.get_logger()

# What it writes to standard output, for its actor.
ALIVE, DONE = b".", b"!"
_TICK_SECONDS = 0.25
_LONGEST_PAUSE = 30.0


class Keeper:
    def __init__(self, folder: ClusterFolder, cluster: Cluster, run: Run, shard: int, host: str) -> None:
        self._folder, self._cluster, self._run, self._shard = folder, cluster, run, shard
        self._host = f"[{host}]" if ":" in host else host
        self._own = claim(folder.shard(cluster, shard))
        self._inherited = False

    def keep(self) -> None:
        """Returns when the cluster has been told to stop. Raises `Superseded` if the shard moves."""
        pause = _TICK_SECONDS
        with tempfile.TemporaryDirectory(prefix="onlearn-", dir=socket_scratch_parent()) as scratch:
            listen = [f"ipc://{scratch}/socket", f"tcp://{self._host}:*"]
            post = Post(self._run, self._shard, self._cluster.shards, str(self._own.path), listen)
            while self._wanted():
                began = time.monotonic()
                if (problem := self._inherit() or self._serve(post)) is None:
                    break
                log.error("shard_failed", cause=problem)
                self._own.confirm()
                self._publish(problem=problem)
                # A daemon that cannot stay up is tried less and less often.
                pause = 0 if time.monotonic() - began > _LONGEST_PAUSE else pause
                resume, pause = time.monotonic() + pause, min(2 * pause + _TICK_SECONDS, _LONGEST_PAUSE)
                while time.monotonic() < resume and self._wanted():
                    time.sleep(_TICK_SECONDS)
        self._publish()
        self._own.release()

    def _wanted(self) -> bool:
        self._own.confirm()
        try:
            return self._folder.cluster().run == self._run
        except Unreachable:
            # A map that cannot be read is no order to stop.
            return True

    def _inherit(self) -> str | None:
        if not self._inherited:
            began = time.monotonic()
            self._publish()
            try:
                inherit(self._own)
            except (OSError, ClusterRefused) as error:
                if self._own.data.exists():
                    # Only its sync failed, and that is never tried twice.
                    raise
                return f"the shard's data cannot be taken over: {error}"
            self._inherited = True
            log.info("shard_claimed", generation=self._own.number, seconds=time.monotonic() - began)
        if not remove_older(self._own):
            log.warning("shard_residue", generation=self._own.number)
        return None

    def _serve(self, post: Post) -> str | None:
        """Runs one daemon to its end. Gives what went wrong, or None if the cluster is stopping."""
        child = Child(post)
        try:
            with closing(child.pings):
                return self._watch(child)
        finally:
            child.process.kill()
            if not child.ends_within(self._run.patience):
                # It is stuck in the kernel with our files open, so only a new generation can go on.
                raise Superseded

    def _watch(self, child: Child) -> str | None:
        published, heard = False, 0.0
        while self._wanted():
            if not published:
                if child.started.wait(_TICK_SECONDS):
                    if child.endpoint is None:
                        return child.refusal or "the daemon ended as it started; see the node's log"
                    self._publish(child.endpoint, child.process.pid)
                    published, heard = True, time.monotonic()
            elif child.ends_within(_TICK_SECONDS):
                return f"the daemon ended with status {child.process.returncode}"
            elif child.answers():
                heard = time.monotonic()
            elif time.monotonic() - heard >= self._run.patience:
                return f"the daemon gave no answer for {self._run.patience:g} s"
        child.process.terminate()
        # Its last snapshots may take long. `down` decides how long to wait, and a new claim ends the wait.
        while not child.ends_within(_TICK_SECONDS):
            self._own.confirm()
        return None

    def _publish(self, endpoint: str = "", process: int | None = None, problem: str | None = None) -> None:
        self._folder.publish(
            self._cluster, self._shard, ShardEntry(self._own.number, endpoint, process, problem)
        )


def _tell(sign: bytes) -> None:
    with suppress(OSError):
        os.write(sys.stdout.fileno(), sign)


def _beat() -> None:
    while True:
        _tell(ALIVE)
        time.sleep(_TICK_SECONDS)


def main(root: str, run: str, shard: str, host: str) -> None:
    os.umask(0o077)
    os.set_blocking(sys.stdout.fileno(), False)
    threading.Thread(target=_beat, name="beat", daemon=True).start()
    structlog.configure(
        processors=[
            structlog.contextvars.merge_contextvars,
            structlog.processors.add_log_level,
            structlog.processors.TimeStamper(fmt="iso", utc=True),
            structlog.processors.JSONRenderer(),
        ],
        logger_factory=structlog.PrintLoggerFactory(sys.stderr),
    )
    structlog.contextvars.bind_contextvars(shard=int(shard))
    folder = ClusterFolder(Path(root))
    try:
        cluster = folder.cluster()
        if cluster.run is not None and cluster.run.id == run:
            Keeper(folder, cluster, cluster.run, int(shard), host).keep()
        _tell(DONE)
    except Superseded:
        log.warning("shard_left")
    except (OSError, Unreachable) as error:
        log.error("shard_failed", cause=str(error))


if __name__ == "__main__":
    main(*sys.argv[1:])
