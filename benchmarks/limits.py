"""Tries each default limit from just below and just above, on a daemon capped at 2 GiB.

Only `model_bytes` is lowered to suit that cap, since a model that grows is copied.

python -m benchmarks.limits
"""

import io
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import msgpack
import numpy as np
import zmq
from PIL import Image

from benchmarks.measuring import cap_memory, memory, new_socket
from onlearn import Client, Limits
from onlearn.protocol.arrays import pack_array
from onlearn.testing import Daemon

Request = dict[str, Any]
LIMITS = Limits()


def of_bytes(size: int) -> Request:
    request = {"op": "predict", "model": "request_bytes", "x": "a" * 70_000}
    return {**request, "x": "a" * (70_000 + size - len(msgpack.packb(request)))}


def of_depth(depth: int) -> Request:
    x: Any = 1
    for _ in range(depth - 1):
        x = [x]
    return {"op": "predict", "x": x}


def of_pixels(count: int) -> Request:
    file = io.BytesIO()
    Image.new("1", (10_000, -(-count // 10_000))).save(file, "PNG")
    return {"op": "learn", "x": file.getvalue(), "y": 0}


def batch(rows: int, width: int = 1, labels: int = 2) -> Request:
    xs = np.random.default_rng(0).integers(255, size=(rows, width), dtype=np.uint8)
    return {"op": "learn_many", "xs": pack_array(xs), "ys": pack_array(np.arange(rows) % labels)}


def of_points(count: int) -> Request:
    return {"op": "learn", "x": [pack_array(np.random.default_rng(0).random((count, 2)))], "y": 0}


# A limit, the extractor to try it on, and a request of a given size in its unit.
CASES: list[tuple[str, int, str, Callable[[int], Request]]] = [
    ("request_bytes", LIMITS.request_bytes, "text", of_bytes),
    ("request_values", LIMITS.request_values, "vector", lambda n: {"op": "predict", "x": [1] * (n - 7)}),
    ("request_depth", LIMITS.request_depth, "vector", of_depth),
    ("batch_samples", LIMITS.batch_samples, "vector", batch),
    ("batch_numbers", LIMITS.batch_numbers // 1024, "vector", lambda rows: batch(rows, 1024)),
    ("vector_numbers", LIMITS.vector_numbers, "vector", lambda width: batch(1, width)),
    ("drawing_points", LIMITS.drawing_points, "ink", of_points),
    ("image_pixels", LIMITS.image_pixels, "pixels", of_pixels),
    ("labels", LIMITS.labels, "vector", lambda count: batch(count, 1, count)),
]


def attempt(socket: zmq.Socket[bytes], request: Request) -> tuple[str, float]:
    frame, started = msgpack.packb(request), time.perf_counter()
    socket.send(frame)
    reply = msgpack.unpackb(socket.recv())
    return reply.get("error", {"code": "ok"})["code"], time.perf_counter() - started


def show(name: str, below: str, above: str, seconds: float) -> bool:
    # Nothing is nested as deep as the limit, so there the lower request is still no sample.
    met = below == ("invalid" if name == "request_depth" else "ok") and above == "too_large" and seconds < 1
    verdict = "met" if met else "MISSED"
    print(f"{name:16} at the limit: {below:9} past it: {above:9} in {seconds:6.3f} s  {verdict}")
    return met


def try_memory(client: Client, socket: zmq.Socket[bytes]) -> bool:
    """Adds labels of a million weights each until one is too many."""
    client.create("model_bytes", "vector", "widrow_hoff", history={"samples": 1000})
    outcomes = [("none", 0.0)]
    while outcomes[-1][0] in ("none", "ok"):
        lesson = {**batch(1, LIMITS.vector_numbers), "model": "model_bytes", "ys": [len(outcomes)]}
        outcomes.append(attempt(socket, lesson))
    client.drop("model_bytes")
    return show("model_bytes", outcomes[-2][0], *outcomes[-1])


def try_models(client: Client, socket: zmq.Socket[bytes]) -> bool:
    create = {"op": "create", "extractor": "vector", "learner": "widrow_hoff"}
    with new_socket(zmq.DEALER) as dealer:
        dealer.connect(client.endpoint)
        for start in range(0, LIMITS.models - 1, 500):
            numbers = range(start, min(start + 500, LIMITS.models - 1))
            for number in numbers:
                dealer.send(msgpack.packb({**create, "model": str(number)}))
            for _ in numbers:
                dealer.recv()
    below, _ = attempt(socket, {**create, "model": "the last"})
    return show("models", below, *attempt(socket, {**create, "model": "one more"}))


def main(folder: Path) -> None:
    with (
        Daemon(folder, ["--memory-budget", "1GiB", "--limit", "model_bytes=512MiB"]) as daemon,
        Client(daemon.endpoint) as client,
        new_socket(zmq.REQ) as socket,
    ):
        cap_memory(daemon)
        socket.connect(daemon.endpoint)
        met = []
        for name, limit, extractor, request in CASES:
            client.create(name, extractor, "widrow_hoff")
            below, _ = attempt(socket, {**request(limit), "model": name})
            client.drop(name)
            client.create(name, extractor, "widrow_hoff")
            met.append(show(name, below, *attempt(socket, {**request(limit + 1), "model": name})))
            client.drop(name)
        met += [try_memory(client, socket), try_models(client, socket)]
        print(f"peak memory: {memory(daemon, 'VmHWM'):.0f} MiB")
    sys.exit(0 if all(met) else 1)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        main(Path(scratch) / "data")
