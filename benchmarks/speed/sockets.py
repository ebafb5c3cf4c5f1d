"""Round trips and rates through the socket, with a client of pyzmq and msgpack alone."""

import itertools
import time
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Any

import msgpack
import numpy as np
import zmq

from benchmarks.measuring import lessons, new_socket
from benchmarks.speed import peers
from benchmarks.speed.rows import Row, compared, microseconds
from onlearn import Client
from onlearn.protocol.arrays import pack_array

BATCH = 4096
_names = itertools.count()


def made(count: int, width: int = 16, labels: int = 10) -> tuple[Any, Any]:
    return lessons(np.random.default_rng(0), count, width, labels)


def new_model(client: Client, learner: str = "widrow_hoff", width: int = 16, labels: int = 10) -> str:
    client.create(name := f"model {next(_names)}", "vector", learner)
    client.learn_many(name, *made(max(1000, 10 * labels), width, labels))
    return name


class Raw:
    def __init__(self, endpoint: str) -> None:
        self._socket = new_socket(zmq.DEALER)
        self._socket.linger = self._socket.sndhwm = self._socket.rcvhwm = 0
        self._socket.connect(endpoint)

    def ask(self, request: dict[str, Any]) -> Any:
        self._socket.send(msgpack.packb(request))
        return msgpack.unpackb(self._socket.recv())

    def ask_next(self, requests: Iterator[dict[str, Any]]) -> Any:
        return self.ask(next(requests))

    def rate(self, frames: list[bytes], samples: int, in_flight: int) -> float:
        """Samples a second. The frames are made beforehand, as the peer's lines are."""
        send, receive, replies, started = self._socket.send, self._socket.recv, [], time.perf_counter()
        for frame in frames[:in_flight]:
            send(frame)
        # Topped up a few at a time, which spares both sides a wake-up per request.
        step = max(in_flight // 8, 1)
        for start in range(in_flight, len(frames), step):
            replies += [receive() for _ in range(step)]
            for frame in frames[start : start + step]:
                send(frame)
        replies += [receive() for _ in range(len(frames) - len(replies))]
        seconds = time.perf_counter() - started
        assert all(msgpack.unpackb(reply)["ok"] for reply in replies)
        return samples / seconds


def batches(
    models: list[str], count: int, width: int = 16, labels: int = 10, size: int = BATCH
) -> list[bytes]:
    xs, ys = made(count, width, labels)
    columns = [
        {"xs": pack_array(xs[at : at + size]), "ys": pack_array(ys[at : at + size])}
        for at in range(0, count, size)
    ]
    return [
        msgpack.packb({"op": "learn_many", "model": model, **each})
        for model, each in zip(itertools.cycle(models), columns)
    ]


def _beside_echoes(raw: Raw, predict: dict[str, Any], folder: Path) -> Iterator[Row]:
    # In a fair order, since one label again and again would have earlier lessons rehearsed.
    learns = [
        {**predict, "op": "learn", "x": x.tolist(), "y": int(y)} for x, y in zip(*made(500), strict=True)
    ]
    for what, requests, commits, times, bound in (
        ("predict, beside an echo", [predict], False, 3000, 1.6),
        ("durable learn, beside an echo with a commit", learns, True, 500, 1.5),
    ):
        assert raw.ask(requests[0])["ok"]
        with peers.echo(folder, commits) as endpoint:
            ours, theirs = (
                partial(microseconds, partial(each.ask_next, itertools.cycle(requests)), times)
                for each in (raw, Raw(endpoint))
            )
            yield compared(what, ours, theirs, "µs", at_most=bound)


def round_trips(client: Client, folder: Path) -> Iterator[Row]:
    raw, model, x = Raw(client.endpoint), new_model(client), made(1)[0][0].tolist()
    yield from _beside_echoes(raw, predict := {"op": "predict", "model": model, "x": x}, folder)
    yield compared(
        "the Python client's predict, beside raw pyzmq",
        partial(microseconds, partial(client.predict, model, x), 3000),
        partial(microseconds, partial(raw.ask, predict), 3000),
        "µs",
        at_most=1.3,
    )


def _beside_wabbit(raw: Raw, model_of_width: Callable[[int], str], folder: Path) -> Iterator[Row]:
    for width, bound in ((16, 15), (64, 10)):
        xs, ys = made(40_000, width)
        with peers.wabbit(folder) as wabbit:
            theirs = partial(wabbit.rate, peers.in_its_format(xs, ys))
            if width == 16:
                lesson = {"op": "learn", "model": model_of_width(width)}
                singles = [
                    msgpack.packb({**lesson, "x": x, "y": y})
                    for x, y in zip(xs.tolist(), ys.tolist(), strict=True)
                ]
                ours = partial(raw.rate, singles, len(singles), 2048)
                yield compared("pipelined single lessons, beside Vowpal Wabbit", ours, theirs, "/s", 1)
            ours = partial(raw.rate, batches([model_of_width(width)], 100 * BATCH, width), 100 * BATCH, 4)
            yield compared(
                f"packed batches, {width} features, beside Vowpal Wabbit", ours, theirs, "/s", bound
            )


def rates(client: Client, folder: Path) -> Iterator[Row]:
    return _beside_wabbit(Raw(client.endpoint), lambda width: new_model(client, width=width), folder)


def floors(client: Client, folder: Path) -> Iterator[Row]:
    """The round trips and rates of `bare.py`, which has no bounds to meet."""
    predict = {"op": "predict", "model": "bare", "x": made(1)[0][0].tolist()}
    with peers.bare(folder) as endpoint:
        raw = Raw(endpoint)
        for row in itertools.chain(_beside_echoes(raw, predict, folder), _beside_wabbit(raw, str, folder)):
            yield row._replace(what=f"bare: {row.what}", at_least=None, at_most=None)


def learners(client: Client, folder: Path) -> Iterator[Row]:
    raw, lines = Raw(client.endpoint), peers.in_its_format(*made(20_000))
    for learner in ("perceptron", "backprop", "naive_bayes"):
        model = new_model(client, learner)
        ours = partial(raw.rate, batches([model], 25 * BATCH), 25 * BATCH, 4)
        yield compared(
            f"{learner}, beside River", ours, partial(peers.river_rate, learner, *made(1000)), "/s", 10
        )
        hidden = client.describe(model)["learner"].get("hidden")
        with peers.wabbit(folder, *(["--nn", str(hidden[0])] if hidden else [])) as wabbit:
            some = lines[: lines.index(b"\n", len(lines) // 10) + 1] if hidden else lines
            yield compared(f"{learner}, beside Vowpal Wabbit", ours, partial(wabbit.rate, some), "/s", 1)


def two_models(client: Client, folder: Path) -> Iterator[Row]:
    raw, size = Raw(client.endpoint), 8 * BATCH
    for learner, count in (("widrow_hoff", 16 * size), ("backprop", 4 * size)):
        models = [new_model(client, learner) for _ in range(2)]
        two, one = (
            partial(raw.rate, batches(some, count, size=size), count, 4) for some in (models, models[:1])
        )
        yield compared(f"large batches to two {learner} models, beside one", two, one, "/s", 1.5)


def growth(client: Client, folder: Path) -> Iterator[Row]:
    raw, count = Raw(client.endpoint), 16 * BATCH

    def cost(width: int = 16, labels: int = 10, models: int = 1, size: int = BATCH) -> Any:
        names = [new_model(client, width=width, labels=labels) for _ in range(models)]
        frames = batches(names, count, width, labels, size)
        return lambda: 1e6 / raw.rate(frames, count, 4)

    usual = cost()
    yield compared("a packed lesson with 256 features, beside 16", cost(width=256), usual, "µs")
    yield compared("a packed lesson with 100 labels, beside 10", cost(labels=100), usual, "µs")
    yield compared("batches of 64 to 500 models, beside 1", cost(models=500, size=64), cost(size=64), "µs")
