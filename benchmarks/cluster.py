"""A head and two workers under load: what each fault loses, and how long it stops a shard.

python -m benchmarks.cluster [round-trips] [faults] [short]

It needs root, for namespaces, and starts Ray only inside them.
"""

import argparse
import os
import signal
import subprocess
import sys
import tempfile
import time
import traceback
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

from benchmarks.cluster_load import Load, model_on
from benchmarks.cluster_nodes import Network, Node, isolated, until, why_not_isolated
from benchmarks.cluster_timing import round_trips
from benchmarks.measuring import MIB, Figure, report
from onlearn import Client
from onlearn.cluster.control import ShardStatus, status
from onlearn.cluster.folder import ClusterFolder
from onlearn.server.auth.keyring import Keyring
from onlearn.testing import Daemon

_SHARDS = 2
_DAEMON = "onlearn.cluster.daemon"
# Checks come sooner but may take as long as ever, so that a busy machine is not taken for a dead one.
_SHORT = {"RAY_health_check_period_ms": "300"}


class Trial:
    def __init__(self, scratch: Path, short: bool) -> None:
        self._short = short
        self._network = Network(scratch, _SHORT if short else {})
        self._folder = ClusterFolder(scratch / "cluster")
        self._keys, self._key = scratch / "keys", scratch / "client.key"
        Keyring(self._keys).make("client", "admin", "", self._key)
        self._client = Client(f"cluster://{self._folder.root}", key=self._key)
        self._start_ray()
        self._up("--shards", str(_SHARDS))

    def figures(self, parts: list[str]) -> Iterator[Figure]:
        yield Figure("workers that have a shard", len(set(self._hosts())))
        if "round-trips" in parts:
            model = model_on(0, _SHARDS, "timed")
            yield from round_trips(self._client, model, self._hosts()[0], self._keys, self._key)
        if parts != ["round-trips"]:
            yield from self._faults()
        calls = sum(node.calls_out() for node in self._network.nodes.values())
        yield Figure("attempts to reach an outside address", calls, 0)

    def _faults(self) -> Iterator[Figure]:
        load = Load(self._client, _SHARDS, pause=0.01 if self._short else 0.001)
        load.flows()
        for what, named in (("keeper", "onlearn.cluster.keeper"), ("actor", "ray::Shard")):
            process = min(self._hosts()[0].processes(named).values())
            pages = int(Path(f"/proc/{process}/statm").read_text().split()[1])
            yield Figure(f"memory of a shard's {what}, MiB", pages * os.sysconf("SC_PAGESIZE") / MIB)
        kill_daemon = partial(self._signal_daemon, signal.SIGKILL)
        yield Figure("daemon killed, s", load.recovery(kill_daemon))
        yield from self._frozen_with_keeper(load)
        if self._short:
            yield Figure("node killed, s", load.recovery(self._leaving_worker().kill))
        else:
            yield from self._slow_faults(load)
        yield Figure("head killed, and Ray ends on the workers, s", load.recovery(self._lose_ray))
        yield Figure("daemon killed without Ray, s", load.recovery(kill_daemon))
        if not self._short:
            yield Figure("a new Ray takes over, s", load.recovery(self._replace_ray))
        load.stop()
        acknowledged, lost, doubled = load.audit()
        yield Figure("samples acknowledged", acknowledged)
        yield Figure("samples known as repeats", len(load.repeats))
        yield Figure("samples lost", lost, 0)
        yield Figure("samples applied twice", doubled, 0)
        with Daemon(self._network.scratch / "twin") as daemon, Client(daemon.endpoint) as twin:
            yield from load.courses.audit(twin)
        self._workers[-1].onlearn("cluster", "down", str(self._folder.root), "--without-ray")
        for shard in status(self._folder):
            self._workers[-1].onlearn("check", "--data", shard.data)

    def _slow_faults(self, load: Load) -> Iterator[Figure]:
        yield Figure("daemon frozen for 1 s, s", load.recovery(self._freeze_briefly))
        yield Figure("daemon stays frozen, s", load.recovery(partial(self._signal_daemon, signal.SIGSTOP)))
        yield Figure("node killed, s", load.recovery(self._leaving_worker().kill))
        node = self._leaving_worker()
        freeze, thaw = (partial(node.signal, each) for each in (signal.SIGSTOP, signal.SIGCONT))
        yield from self._absence(load, "node frozen", node, freeze, thaw)
        node = self._leaving_worker()
        yield from self._absence(
            load, "node cut off", node, partial(node.plug, False), partial(node.plug, True)
        )
        self._replace_workers()
        yield Figure("down, reshard to 3 and up, s", load.recovery(self._reshard))

    def _frozen_with_keeper(self, load: Load) -> Iterator[Figure]:
        """Nobody kills this daemon, so it wakes with requests in hand after its shard has moved."""
        node, daemon = self._daemon()
        keeper = int(Path(f"/proc/{daemon}/stat").read_text().rpartition(")")[2].split()[1])

        def send(number: signal.Signals) -> None:
            os.kill(keeper, number)
            os.kill(daemon, number)

        freeze, thaw = (partial(send, each) for each in (signal.SIGSTOP, signal.SIGCONT))
        yield from self._absence(load, "daemon and keeper frozen", node, freeze, thaw, {daemon})

    def _absence(
        self,
        load: Load,
        what: str,
        node: Node,
        leave: Callable[[], None],
        come_back: Callable[[], None],
        daemons: set[int] | None = None,
    ) -> Iterator[Figure]:
        old = daemons or set(node.processes(_DAEMON).values())

        def wake() -> None:
            come_back()
            until(lambda: old.isdisjoint(node.processes(_DAEMON).values()), "the old daemon to end")

        yield Figure(f"{what}, s", load.recovery(leave))
        yield Figure(f"{what} and back, s", load.recovery(wake))

    def _start_ray(self) -> None:
        self._head = self._network.add_head()
        self._workers = self._network.add_workers(2, cpus=_SHARDS)

    def _up(self, *options: str) -> None:
        patience = ["--patience", "5"] if self._short else []
        self._head.onlearn(
            "cluster", "up", str(self._folder.root), "--keys", str(self._keys), *patience, *options
        )

    def _serving(self) -> list[ShardStatus]:
        shards: list[ShardStatus] = []

        def all_serve() -> bool:
            shards[:] = status(self._folder)
            return all(shard.state == "serving" for shard in shards)

        until(all_serve, "all shards")
        return shards

    def _hosts(self) -> list[Node]:
        return [self._network.node_of(shard.endpoint or "") for shard in self._serving()]

    def _daemon(self) -> tuple[Node, int]:
        """The first shard's."""
        shard = self._serving()[0]
        node = self._network.node_of(shard.endpoint or "")
        return node, node.processes(_DAEMON)[shard.process or 0]

    def _signal_daemon(self, number: signal.Signals) -> int:
        _, daemon = self._daemon()
        os.kill(daemon, number)
        return daemon

    def _freeze_briefly(self) -> None:
        daemon = self._signal_daemon(signal.SIGSTOP)
        time.sleep(1)
        os.kill(daemon, signal.SIGCONT)

    def _replace_workers(self) -> None:
        """Ray never takes back a node that it has given up."""
        self._workers += self._network.add_workers(2 - len(self._workers), cpus=_SHARDS)

    def _leaving_worker(self) -> Node:
        self._replace_workers()
        node = self._hosts()[0]
        self._workers.remove(node)
        return node

    def _reshard(self) -> None:
        self._head.onlearn("cluster", "down", str(self._folder.root), "--ray", self._network.ray_address)
        self._head.onlearn("cluster", "reshard", str(self._folder.root), "--shards", "3")
        # The address that KubeRay gives its head.
        self._up("--ray", "127.0.0.1:6379")

    def _lose_ray(self) -> None:
        self._head.kill()
        for node in self._workers:
            if self._short:
                # Left alone, it would do this itself after a minute.
                node.signal(signal.SIGKILL, "raylet/raylet")
            until(partial(lambda node: not node.processes("ray::Shard"), node), "the actors to end")

    def _replace_ray(self) -> None:
        self._start_ray()
        self._up()
        until(lambda: set(self._hosts()) <= set(self._workers), "the shards to move")


def _run_inside(scratch: Path, parts: list[str]) -> None:
    figures = []
    try:
        for figure in Trial(scratch, "short" in parts).figures(parts):
            print(f"{time.strftime('%X')} {figure.what}: {figure.value:.3f}", file=sys.stderr)
            figures.append(figure)
    except Exception:
        for log in scratch.glob("node*/ray/session_2*/logs/*.err"):
            print(log, log.read_text()[-3000:], sep="\n", file=sys.stderr)
        traceback.print_exc()
        # The load's threads would wait for ever.
        os._exit(1)
    report(figures)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", default=["round-trips", "faults"])
    parser.add_argument("--inside", type=Path, help=argparse.SUPPRESS)
    arguments = parser.parse_args()
    if not set(arguments.parts) <= {"round-trips", "faults", "short"}:
        parser.error("the parts are round-trips, faults and short")
    if arguments.inside:
        _run_inside(arguments.inside, arguments.parts)
    if problem := why_not_isolated():
        sys.exit(problem)
    # Ray's sockets lie in it, so its path must be short.
    with tempfile.TemporaryDirectory(dir="/tmp") as scratch:
        again = [sys.executable, "-m", "benchmarks.cluster", *sys.argv[1:], "--inside", scratch]
        sys.exit(subprocess.run(isolated(again)).returncode)


if __name__ == "__main__":
    main()
