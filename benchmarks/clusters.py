"""The task `cluster` beside River's clusterers with their defaults. None is told the number of groups.

Each learns a shuffled set in one pass, and then assigns its samples.

python -m benchmarks.clusters DATA
"""

import argparse
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
from river import cluster, preprocessing
from sklearn.metrics import adjusted_rand_score

from benchmarks.datasets import drawings, numeric_records
from benchmarks.streams_data import Verdict, report
from onlearn import Client
from onlearn.testing import Daemon

SETS = ("segments", "letter", "outdoor", "pendigits")
PEERS = ("KMeans", "STREAMKMeans", "CluStream", "DBSTREAM", "DenStream")
# Some of the peers take minutes for more.
SAMPLES, ASSIGNED, POINTS = 4000, 1000, 8


def resampled(strokes: Any) -> Any:
    """Eight points along the pen's path, in its bounding box: the usual form of pendigits."""
    path = np.concatenate([np.array(stroke, float)[:, :2] for stroke in strokes])
    along = np.append(0, np.linalg.norm(np.diff(path, axis=0), axis=1).cumsum())
    points = np.array([np.interp(np.linspace(0, along[-1], POINTS), along, axis) for axis in path.T]).T
    return ((points - points.min(axis=0)) / np.ptp(points, axis=0).clip(1e-9)).ravel()


def read(data: Path, name: str) -> tuple[Any, Any]:
    if name == "pendigits":
        pairs = [(resampled(strokes), y) for strokes, y in drawings(data, name, "train")]
    else:
        pairs = [(list(x.values()), y) for x, y in numeric_records(data, name)]
    order = np.random.default_rng(0).permutation(len(pairs))[:SAMPLES]
    return np.array([x for x, _ in pairs])[order], np.array([y for _, y in pairs])[order]


def by_river(name: str, rows: Any) -> list[int]:
    kind = getattr(cluster, name)
    peer = preprocessing.StandardScaler() | (kind(seed=0) if name in PEERS[:3] else kind())
    records = [dict(enumerate(row)) for row in rows.tolist()]
    for record in records:
        peer.learn_one(record)
    return [peer.predict_one(record) for record in records[-ASSIGNED:]]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--peers", nargs="*", default=PEERS, choices=PEERS)
    arguments = parser.parse_args()
    table = []
    with (
        TemporaryDirectory() as folder,
        Daemon(folder) as daemon,
        Client(daemon.endpoint, timeout=300) as client,
    ):
        for name in SETS:
            rows, truths = read(arguments.data, name)
            client.create(name, "vector", task="cluster")
            client.observe_many(name, rows)
            answers = {"onlearn": client.predict_many(name, rows[-ASSIGNED:])["labels"]}
            answers |= {peer: by_river(peer, rows) for peer in arguments.peers}
            table.append([adjusted_rand_score(truths[-ASSIGNED:], each) for each in answers.values()])
            cells = (
                f"{who} {index:.3f} ({len(set(answers[who]))})"
                for who, index in zip(answers, table[-1], strict=True)
            )
            print(f"{name} ({len(set(truths))}):", ", ".join(cells), flush=True)
    own, *peers = np.mean(table, axis=0).tolist()
    best, peer = max(zip(peers, arguments.peers, strict=True), default=(0.0, "no peer"))
    report([Verdict("mean adjusted Rand index", f"{own:.3f}", f"over {best:.3f} ({peer})", own > best)])


if __name__ == "__main__":
    main()
