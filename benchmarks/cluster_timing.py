"""One sample's round trip to a shard, against a lone daemon on the same node with the same keys."""

import signal
import sys
import time
from collections.abc import Iterator
from pathlib import Path
from statistics import median

from benchmarks.cluster_nodes import Node
from benchmarks.measuring import Figure
from onlearn import Client

_TURNS, _REQUESTS_PER_TURN = 200, 20


def round_trips(cluster: Client, model: str, node: Node, keys: Path, key: Path) -> Iterator[Figure]:
    endpoint = f"tcp://{node.address}:5750"
    serve = ["serve", "--data", str(keys.with_name("lone")), "--listen", endpoint, "--keys", str(keys)]
    # A session of its own, as a shard has, since Linux shares the processors out by session.
    daemon = node.start("setsid", "--wait", sys.executable, "-m", "onlearn", *serve)
    with Client(endpoint, key=key, wait=240) as lone:
        for client in (lone, cluster):
            client.create(model, "vector", "perceptron")
        for op, fields in (("learn", {"y": 1}), ("predict", {})):
            times: dict[Client, list[float]] = {lone: [], cluster: []}
            for client in [*times] * _TURNS:
                for _ in range(_REQUESTS_PER_TURN):
                    began = time.perf_counter()
                    client.request(op, model=model, x=[0.5] * 16, **fields)
                    times[client].append(time.perf_counter() - began)
            one, many = (1e6 * median(each) for each in times.values())
            yield Figure(f"{op} on a lone daemon, µs", one)
            yield Figure(f"{op} on the cluster, µs", many)
            yield Figure(f"{op}, ratio", many / one, 1.2)
    node.signal(signal.SIGTERM, endpoint)
    daemon.communicate()
