"""A Ray cluster on one machine. Each node has its own network and processes, and no route out."""

import os
import secrets
import shutil
import signal
import subprocess
import sys
import time
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path

_SWITCH = "10.77.0.1"
_ISOLATED = ["unshare", "--net", "--pid", "--fork", "--kill-child", "--mount-proc"]
# Ray gives up a start after a fixed 30 s, which a busy machine can exceed.
_STARTS = 3
# As a first process it has to reap orphans, and ignoring them does that.
_INIT = ["env", "--ignore-signal=CHLD", "sleep", "infinity"]
# Ray finds its own address by way of a public DNS server, even when it is given one. The variable stops
# that in the processes that `ray start` begins, but a worker's `ray start` needs the answer put in its mouth.
_RAY_START = """
import os, sys
import ray._private.services, ray.scripts.scripts
os.environ["RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER"] = "0"
own = sys.argv.pop(1)
ray._private.services.node_ip_address_from_perspective = lambda address=None: own
ray.scripts.scripts.main()
"""


def why_not_isolated() -> str | None:
    if missing := [name for name in ("unshare", "nsenter", "setpriv", "ip") if shutil.which(name) is None]:
        return f"{missing[0]} is not installed"
    devices = "ip link add switch type bridge && ip link add near type veth peer name far"
    done = subprocess.run([*_ISOLATED, "sh", "-c", devices], capture_output=True, text=True)
    return f"namespaces cannot be made: {done.stderr.strip()}" if done.returncode else None


def isolated(command: Sequence[str]) -> list[str]:
    """When that command or its caller ends, so do the namespaces and every process in them."""
    return ["setpriv", "--pdeathsig=KILL", *_ISOLATED, "sh", "-c", '"$@"; exit $?', "sh", *command]


def until(happened: Callable[[], object], what: str, seconds: float = 240) -> None:
    deadline = time.monotonic() + seconds
    while not happened():
        if time.monotonic() > deadline:
            raise TimeoutError(f"waited {seconds:g} s for {what}")
        time.sleep(0.05)


def _ip(*commands: str, inside: Sequence[str] = ()) -> None:
    subprocess.run([*inside, "ip", "-batch", "-"], input="\n".join(commands), text=True, check=True)


class Network:
    def __init__(self, scratch: Path, ray_settings: dict[str, str]) -> None:
        routes = subprocess.run(["ip", "route", "show", "table", "all"], capture_output=True, check=True)
        if routes.stdout or os.getppid() != 1:
            raise RuntimeError("Ray is started only in a new namespace; run this through `isolated`")
        self.scratch = scratch
        self.nodes: dict[str, Node] = {}
        self.ray_address = ""
        _ip(
            "link set lo up",
            "link add switch type bridge",
            f"addr add {_SWITCH}/24 dev switch",
            "link set switch up",
        )
        (scratch / "resolv.conf").touch()
        if Path("/etc/resolv.conf").exists():
            subprocess.run(["mount", "--bind", scratch / "resolv.conf", "/etc/resolv.conf"], check=True)
        # Without this file Ray's head asks the metadata addresses of three clouds, even with reports off.
        (scratch / "ray_bootstrap_config.yaml").write_text("{}\n")
        (scratch / "local").mkdir()
        passed = ("PATH", "PYTHONPATH", "NUMBA_CACHE_DIR", "NUMBA_BOUNDSCHECK")
        self.environment = {
            **{name: os.environ[name] for name in passed if name in os.environ},
            "HOME": str(scratch),
            "TMPDIR": str(scratch / "local"),
            "RAY_USAGE_STATS_ENABLED": "0",
            "RAY_AUTH_MODE": "token",
            "RAY_AUTH_TOKEN": secrets.token_hex(32),
            "OMP_NUM_THREADS": "1",
            "OPENBLAS_NUM_THREADS": "1",
            **ray_settings,
        }

    def add_head(self) -> "Node":
        """Workers that are added from now on join this one."""
        head = Node(self)
        self.ray_address = f"{head.address}:6379"
        head.start_ray("--head", "--port=6379", "--include-dashboard=false", "--num-cpus=0")
        return head

    def add_workers(self, count: int, cpus: int) -> list["Node"]:
        workers = [Node(self) for _ in range(count)]
        options = f"--address={self.ray_address}", f"--num-cpus={cpus}"
        with ThreadPoolExecutor() as threads:
            list(threads.map(lambda worker: worker.start_ray(*options), workers))
        return workers

    def node_of(self, endpoint: str) -> "Node":
        return self.nodes[endpoint.removeprefix("tcp://").rpartition(":")[0]]


class Node:
    def __init__(self, network: Network) -> None:
        number = len(network.nodes)
        self.address, self._link, self._network = f"10.77.0.{10 + number}", f"node{number}", network
        network.nodes[self.address] = self
        self._calls_out = 0
        self._holder = subprocess.Popen([*_ISOLATED, *_INIT], stderr=subprocess.DEVNULL)
        children = Path(f"/proc/{self._holder.pid}/task/{self._holder.pid}/children")
        until(children.read_text, "a node's first process")
        self._init = int(children.read_text())
        until(lambda: Path(f"/proc/{self._init}/comm").read_text() == "sleep\n", "a node's namespaces")
        self._namespace = Path(f"/proc/{self._init}/ns/pid").readlink()
        self._inside = [
            "nsenter",
            f"--target={self._init}",
            "--net",
            "--pid",
            "--mount",
            f"--wd={Path.cwd()}",
        ]
        _ip(
            f"link add {self._link} type veth peer name eth0 netns {self._init}",
            f"link set {self._link} master switch up",
        )
        _ip("link set lo up", f"addr add {self.address}/24 dev eth0", "link set eth0 up", inside=self._inside)
        # A disk of its own, or the nodes would race for the names of Ray's sockets.
        disk = network.scratch / self._link
        disk.mkdir()
        subprocess.run([*self._inside, "mount", "--bind", disk, network.scratch / "local"], check=True)

    def start(self, *command: str) -> subprocess.Popen[str]:
        return subprocess.Popen(
            [*self._inside, *command],
            env=self._network.environment,
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
        )

    def onlearn(self, *arguments: str) -> str:
        process = self.start(sys.executable, "-m", "onlearn", *arguments)
        said, _ = process.communicate()
        if process.returncode:
            raise RuntimeError(f"onlearn {' '.join(arguments)} ended with {process.returncode}:\n{said}")
        return said

    def start_ray(self, *options: str) -> None:
        for _attempt in range(_STARTS):
            process = self.start(
                *(sys.executable, "-c", _RAY_START, self.address, "start", *options),
                f"--node-ip-address={self.address}",
                "--num-gpus=0",
                # Detecting one would ask a cloud what kind it is.
                '--resources={"TPU": 0}',
                f"--object-store-memory={80 << 20}",
                "--disable-usage-stats",
            )
            said, _ = process.communicate()
            if not process.returncode:
                return
            self.signal(signal.SIGKILL, "/ray/")
        raise RuntimeError(f"Ray did not start on {self.address}:\n{said}")

    def processes(self, named: str = "") -> dict[int, int]:
        """From each process's id on the node to its id out here."""
        found = {}
        for path in Path("/proc").glob("[0-9]*"):
            with suppress(OSError):
                if (path / "ns/pid").readlink() == self._namespace and named in (
                    path / "cmdline"
                ).read_text():
                    ids = (path / "status").read_text().partition("NSpid:")[2].partition("\n")[0].split()
                    found[int(ids[-1])] = int(path.name)
        return found

    def signal(self, number: signal.Signals, named: str = "") -> None:
        for process in self.processes(named).values():
            with suppress(ProcessLookupError):
                os.kill(process, number)

    def plug(self, connected: bool) -> None:
        _ip(f"link set {self._link} {'up' if connected else 'down'}")

    def kill(self) -> None:
        self._calls_out = self.calls_out()
        os.kill(self._init, signal.SIGKILL)
        self._holder.wait()

    def calls_out(self) -> int:
        """How often a process has tried an IPv4 address beyond the switch."""
        if self._holder.returncode is not None:
            return self._calls_out
        names, values = map(str.split, Path(f"/proc/{self._init}/net/snmp").read_text().splitlines()[:2])
        return int(values[names.index("OutNoRoutes")])
