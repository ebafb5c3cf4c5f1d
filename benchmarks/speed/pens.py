"""Pens that send `append` sixty times a second."""

import itertools
import multiprocessing
import selectors
import tempfile
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from multiprocessing.synchronize import Event
from pathlib import Path
from typing import Any

import msgpack
import numpy as np
import zmq

from benchmarks.datasets import drawings
from benchmarks.measuring import new_socket
from benchmarks.speed.rows import Row, microseconds
from benchmarks.speed.sockets import made, new_model
from onlearn import Client
from onlearn.testing import Daemon

SECONDS, FRAME = 10, 1 / 60
_EVENTS, _READABLE, _MORE = int(zmq.EVENTS), int(zmq.POLLIN), int(zmq.SNDMORE)


def _appends(model: str, name: str, written: list[Any]) -> Iterator[bytes]:
    for number, (strokes, _) in enumerate(itertools.cycle(written)):
        for at, stroke in enumerate(strokes):
            for length in range(1, len(stroke) + 1):
                yield msgpack.packb(
                    {
                        "op": "append",
                        "model": model,
                        "id": f"{name} {number}",
                        "at": at,
                        "x": [stroke[:length]],
                    }
                )


def write(
    endpoint: str, pens: int, written: list[Any], what: str, model: str = "digits", seconds: int = SECONDS
) -> Row:
    """Each pen has a connection and keeps its beat, answered or not. Time counts from the beat."""
    sockets = [new_socket(zmq.DEALER) for _ in range(pens)]
    frames = [
        list(itertools.islice(_appends(model, f"{what} {pen}", written[pen::pens]), seconds * 60))
        for pen in range(pens)
    ]
    # Not ZeroMQ's poller, which asks every socket each time and would take a core from the daemon.
    ready, waits, total = selectors.DefaultSelector(), list[float](), pens * seconds * 60
    for socket in sockets:
        socket.connect(endpoint)
        ready.register(socket.FD, selectors.EVENT_READ, socket)

    def take_replies(socket: zmq.Socket[bytes]) -> None:
        """After a send too, which may use up the socket's signal."""
        while socket.get(_EVENTS) & _READABLE:  # type: ignore[operator]
            number, reply = socket.recv(), socket.recv()
            waits.append(time.perf_counter() - start - int.from_bytes(number) * FRAME / pens)
            assert msgpack.unpackb(reply)["ok"]

    sent, start = 0, time.perf_counter() + 0.2
    while len(waits) < total:
        while sent < total and time.perf_counter() >= start + sent * FRAME / pens:
            (socket := sockets[sent % pens]).send(sent.to_bytes(4), _MORE)
            socket.send(frames[sent % pens][sent // pens])
            take_replies(socket)
            sent += 1
        for key, _ in ready.select(0.001):
            take_replies(key.data)
    ready.close()
    for socket in sockets:
        socket.close()
    slowest = 1000 * float(np.percentile(waits, 99))
    return Row(f"{what}, 99th percentile", slowest, None, "ms", slowest, at_most=16)


def _keep_busy(endpoint: str, learner: str, ready: Event, stop: Event) -> None:
    xs, ys = made(65_536 if learner == "widrow_hoff" else 2000)
    with Client(endpoint) as client:
        client.create(learner, "vector", learner)
        while not stop.is_set():
            client.learn_many(learner, xs, ys)
            client.fit(learner)
            client.snapshot(learner)
            ready.set()
        client.drop(learner)


def _teach_digits(client: Client, data: Path) -> list[Any]:
    client.create("digits", "ink", "nearest_hull")
    client.learn_stream("digits", drawings(data, "pendigits", "train"))
    written = drawings(data, "pendigits", "test")
    client.append("digits", "first", written[0][0], at=0)
    client.snapshot("digits")
    return written


def _beside_compiling(data: Path) -> Row:
    with (
        tempfile.TemporaryDirectory() as folder,
        Daemon(Path(folder) / "data", env={"NUMBA_CACHE_DIR": f"{folder}/kernels"}) as daemon,
        Client(daemon.endpoint) as client,
        ThreadPoolExecutor() as threads,
    ):
        written = _teach_digits(client, data)
        threads.submit(new_model, client, "auto")
        return write(client.endpoint, 1, written, "a pen while another model compiles")


def _up_to_capacity(client: Client, written: list[Any]) -> Iterator[Row]:
    served = 0
    while (row := write(client.endpoint, served + 10, written, f"{served + 10} pens")).met:
        served += 10
        yield row
    yield row._replace(at_most=None)
    yield Row("pens that are answered within 16 ms", served, None, "", served, at_least=100)
    count, name = 2 * max(served, 10), "twice as many pens"
    yield write(client.endpoint, count, written, name)._replace(at_most=100)
    # Each pen's first drawing is finished, and must be held whole.
    for pen in range(count):
        (held,) = client.request("held", model="digits", id=f"{name} {pen} 0")["samples"]
        assert held["x"] == written[pen][0]


def _floor(client: Client, written: list[Any]) -> Row:
    """No joining of pens could do better than a batch of their drawings, which is not even held."""
    drawings = [strokes for strokes, _ in written[:1000]]
    each = microseconds(partial(client.predict_many, "digits", drawings), 5) / len(drawings)
    return Row("pens that one thread could serve at a batch's cost", 1e6 * FRAME / each, None, "", each)


def pens(client: Client, data: Path) -> Iterator[Row]:
    written = _teach_digits(client, data)
    yield from _up_to_capacity(client, written)
    yield _floor(client, written)
    context = multiprocessing.get_context("spawn")
    stop, ready = context.Event(), {learner: context.Event() for learner in ("widrow_hoff", "svm")}
    others = [
        context.Process(target=_keep_busy, args=(client.endpoint, *each, stop)) for each in ready.items()
    ]
    for other in others:
        other.start()
    try:
        assert all(event.wait(300) for event in ready.values())
        yield write(client.endpoint, 1, written, "a pen beside batches, refits and snapshots")
    finally:
        stop.set()
        for other in others:
            other.join()
    yield _beside_compiling(data)
