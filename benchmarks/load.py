"""A polite client beside many, flooding and deaf ones, with keys over loopback TCP and a cap of 2 GiB.

python -m benchmarks.load              its latency beside each
python -m benchmarks.load --soak 20    memory and open files over so many minutes of them all
"""

import argparse
import itertools
import multiprocessing
import resource
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from multiprocessing.synchronize import Event
from pathlib import Path
from typing import Any, NamedTuple

import msgpack
import numpy as np
import zmq

from benchmarks.measuring import Figure, cap_memory, lessons, memory, new_socket, report
from onlearn import Client, OnlearnError
from onlearn.client.keys import find_key
from onlearn.protocol.arrays import pack_array
from onlearn.server.auth.keyring import Keyring
from onlearn.testing import Daemon

CONNECTIONS, SECONDS = 1000, 10.0
X = [0.5] * 16
BOUNDS: Any = {"history": {"samples": 20_000}, "hold": {"samples": 2000}}


class Door(NamedTuple):
    endpoint: str
    key: Path

    def client(self) -> Client:
        return Client(self.endpoint, key=self.key, wait=60)

    def socket(self, queued: int = 1000) -> zmq.Socket[bytes]:
        key, socket = find_key(self.key), new_socket(zmq.DEALER)
        assert key is not None
        socket.curve_serverkey = key.server.encode()
        socket.curve_publickey, socket.curve_secretkey = key.public.encode(), key.secret.encode()
        socket.linger, socket.sndtimeo, socket.rcvtimeo = 0, 100, 120_000
        socket.sndhwm = socket.rcvhwm = queued
        socket.connect(self.endpoint)
        return socket


def pour(door: Door, stop: Event, request: dict[str, Any], reads: bool) -> None:
    """Sends as fast as it can, whatever the answers."""
    frame = msgpack.packb(request)
    with door.socket(1000 if len(frame) < 10_000 else 2) as socket:
        while not stop.is_set():
            with suppress(zmq.Again):
                socket.send(frame)
                while reads:
                    socket.recv(zmq.DONTWAIT)


def flood_lessons(door: Door, stop: Event) -> None:
    pour(door, stop, {"op": "learn", "model": "shared", "x": X, "y": 1}, reads=True)


def flood_batches(door: Door, stop: Event) -> None:
    xs, ys = lessons(np.random.default_rng(0), 65_536, width=64)
    pour(
        door,
        stop,
        {"op": "learn_many", "model": "other", "xs": pack_array(xs), "ys": pack_array(ys)},
        reads=True,
    )


def never_read(door: Door, stop: Event) -> None:
    pour(door, stop, {"op": "predict_many", "model": "shared", "xs": [X] * 20, "top": 10}, reads=False)


def come_and_go(door: Door, stop: Event) -> None:
    """A connection and a model for each round, with held samples, a bad request and an undo."""
    random = np.random.default_rng(0)
    for number in itertools.takewhile(lambda _: not stop.is_set(), itertools.count()):
        with door.client() as client:
            name = f"passing {number}"
            client.create(name, "vector", "widrow_hoff")
            client.learn_many(name, *lessons(random, 200), user="someone")
            client.predict_many("shared", lessons(random, 50)[0], ids=[f"{number} {n}" for n in range(50)])
            with suppress(OnlearnError):
                client.learn(name, "no vector", 1)
            client.forget(name, user="someone", label=3)
            client.drop(name)


@contextmanager
def beside(door: Door, *others: Callable[[Door, Event], None]) -> Iterator[None]:
    context = multiprocessing.get_context("spawn")
    stop = context.Event()
    processes = [context.Process(target=other, args=(door, stop)) for other in others]
    for process in processes:
        process.start()
    try:
        yield
        assert all(process.is_alive() for process in processes)
    finally:
        stop.set()
        for process in processes:
            process.join()


def be_polite(client: Client, seconds: float) -> tuple[list[float], list[float]]:
    """The milliseconds of each prediction and each lesson."""
    predictions, taught, end = list[float](), list[float](), time.monotonic() + seconds
    while time.monotonic() < end:
        for op, times, fields in (("predict", predictions, {}), ("learn", taught, {"y": 1})):
            started = time.perf_counter()
            client.request(op, model="shared", x=X, **fields)
            times.append(1000 * (time.perf_counter() - started))
        time.sleep(0.005)
    return predictions, taught


def latencies(what: str, client: Client, daemon: Daemon) -> list[Figure]:
    predictions, taught = be_polite(client, SECONDS)
    return [
        Figure(f"{what}: predict, 99th percentile, ms", np.percentile(predictions, 99)),
        Figure("  learn, 99th percentile, ms", np.percentile(taught, 99)),
        Figure("  the daemon's memory, MiB", memory(daemon), 2048),
    ]


@contextmanager
def crowd(door: Door) -> Iterator[int]:
    """Gives the number of connections, all open at once, whose lesson was acknowledged."""
    with ExitStack() as opened:
        sockets = [opened.enter_context(door.socket()) for _ in range(CONNECTIONS)]
        for socket in sockets:
            socket.send(msgpack.packb({"op": "learn", "model": "shared", "x": X, "y": 1}))
        yield sum(msgpack.unpackb(socket.recv())["ok"] for socket in sockets)


def compare(door: Door, client: Client, daemon: Daemon) -> list[Figure]:
    figures = latencies("alone", client, daemon)
    with crowd(door) as served:
        figures += [Figure(f"of {CONNECTIONS} connections, not served", CONNECTIONS - served, 0)]
        figures += latencies("beside them", client, daemon)
    for what, other in (
        ("beside a flood of lessons to its model", flood_lessons),
        ("beside a flood of 16 MiB batches to another", flood_batches),
        ("beside one that never reads", never_read),
    ):
        with beside(door, other):
            be_polite(client, SECONDS / 2)
            figures += latencies(what, client, daemon)
        while client.stats()["queue"]["requests"]:
            time.sleep(0.1)
    return figures


def soak(door: Door, client: Client, daemon: Daemon, minutes: float) -> list[Figure]:
    """Each round has the crowd, and each kind of rude client in turn."""
    readings, end = [], time.monotonic() + 60 * minutes
    with beside(door, come_and_go):
        while time.monotonic() < end:
            with crowd(door):
                for other in (flood_lessons, never_read, flood_batches):
                    with beside(door, other):
                        be_polite(client, SECONDS / 2)
                    be_polite(client, SECONDS / 2)
                    readings.append(
                        (memory(daemon), len(list(Path(f"/proc/{daemon.process.pid}/fd").iterdir())))
                    )
            print(f"{readings[-1][0]:.0f} MiB, {readings[-1][1]} open files", flush=True)
    _, second, _, last = (np.median(quarter, axis=0) for quarter in np.array_split(np.array(readings), 4))
    return [
        Figure("memory in the second quarter, MiB", second[0]),
        Figure("  in the last, as a multiple", last[0] / second[0], 1.1),
        Figure("  peak, MiB", memory(daemon, "VmHWM"), 2048),
        Figure("open files in the second quarter", second[1]),
        Figure("  in the last, as a multiple", last[1] / second[1], 1.02),
    ]


def main(folder: Path, minutes: float | None) -> None:
    resource.setrlimit(resource.RLIMIT_NOFILE, (resource.getrlimit(resource.RLIMIT_NOFILE)[1],) * 2)
    zmq.Context.instance().set(zmq.MAX_SOCKETS, 2 * CONNECTIONS)
    Keyring(folder / "keys").make("client", "admin", "", folder / "key")
    arguments = ["--keys", str(folder / "keys"), "--listen", "tcp://127.0.0.1:*", "--memory-budget", "1GiB"]
    with Daemon(folder / "data", arguments) as daemon:
        cap_memory(daemon)
        door = Door(daemon.logs()[-1]["endpoints"][1], folder / "key")
        with door.client() as client:
            for name, width in (("shared", 16), ("other", 64)):
                client.create(name, "vector", "widrow_hoff", **BOUNDS)
                client.learn_many(name, *lessons(np.random.default_rng(0), 1000, width))
            be_polite(client, 1)
            figures = soak(door, client, daemon, minutes) if minutes else compare(door, client, daemon)
            bugs = sum("exception" in entry for entry in daemon.logs())
        report([*figures, Figure("tracebacks in the log", bugs, 0)])


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--soak", type=float, metavar="MINUTES")
    with tempfile.TemporaryDirectory() as scratch:
        main(Path(scratch), parser.parse_args().soak)
