"""The task `anomaly` beside River's half-space trees. Each sample is scored before it is learned.

python -m benchmarks.anomalies DATA
"""

import argparse
import csv
import gzip
import time
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
from river import anomaly, preprocessing
from sklearn.metrics import roc_auc_score

from benchmarks.measuring import cpu_seconds
from benchmarks.streams_data import Verdict, report
from onlearn import Client
from onlearn.client.batches import BATCH_SAMPLES
from onlearn.sdk import Chunk, Context, Vectors, build_learner
from onlearn.testing import Daemon

SETS = ("annthyroid", "cardio", "mammography", "pageblocks", "satimage-2", "vowels")
# These have no known anomalies, but they drift.
IN_TIME_ORDER = ("elec2", "noaa")
RATES = (0.05, 0.01)
# A batch is as large as the clients make it for a stream.
BATCH = BATCH_SAMPLES
UNSCORED, REVIEWED = 256, 100


def read(path: Path) -> tuple[Any, Any]:
    with gzip.open(path, "rt", newline="") as file:
        _, *lines = csv.reader(file)
    table = np.array(lines, float)
    return np.ascontiguousarray(table[:, :-1]), table[:, -1] > 0


def by_onlearn(daemon: Daemon, client: Client, name: str, rows: Any) -> tuple[Any, float]:
    """The values, and the CPU time of the daemon and the client, with every sample made durable."""
    client.create(name, "vector", task="anomaly")
    started = cpu_seconds(daemon) + time.process_time()
    batches = [client.observe_many(name, rows[at : at + BATCH]) for at in range(0, len(rows), BATCH)]
    seconds = cpu_seconds(daemon) + time.process_time() - started
    return np.array([value for batch in batches for value in batch["values"]][UNSCORED:]), seconds


def with_confirmations(client: Client, name: str, rows: Any, truths: Any, rate: float) -> Any:
    """The verdicts, where somebody looks at the alarms now and then and labels the true ones."""
    client.create(name, "vector", task="anomaly", false_alarms=rate)
    flags = np.zeros(len(rows), bool)
    for at in range(0, len(rows), REVIEWED):
        places = np.arange(at, min(at + REVIEWED, len(rows)))
        ids = places.astype(str)
        flags[places] = client.observe_many(name, rows[places], ids=ids.tolist())["anomalous"]
        if confirmed := ids[flags[places] & truths[places]].tolist():
            client.feedback_many(name, confirmed, [True] * len(confirmed))
    return flags


def learner_seconds(rows: Any) -> float:
    """As River is timed: in this process, with nothing made durable."""
    learner, count = build_learner("outliers", Context(Vectors, "anomaly")), len(rows)
    samples = Chunk(Vectors(rows), np.full(count, -1.0), np.ones(count), np.zeros(count, np.int64))
    started = time.process_time()
    for at in range(0, count, BATCH):
        learner.observe(samples[at : at + BATCH])
    return time.process_time() - started


def by_river(rows: Any) -> tuple[Any, float]:
    peer, scores = preprocessing.MinMaxScaler() | anomaly.HalfSpaceTrees(seed=0), []
    records, started = [dict(enumerate(row)) for row in rows.tolist()], time.process_time()
    for record in records:
        scores.append(peer.score_one(record))
        peer.learn_one(record)
    return np.array(scores[UNSCORED:]), time.process_time() - started


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    sets = parser.parse_args().data / "anomalies"
    figures, verdicts = [], []
    with (
        TemporaryDirectory() as folder,
        Daemon(folder) as daemon,
        Client(daemon.endpoint, timeout=300) as client,
    ):
        by_onlearn(daemon, client, "compiling", rows := np.random.default_rng(0).normal(size=(1000, 3)))
        learner_seconds(rows)
        for name in SETS:
            rows, truths = read(sets / f"{name}.csv.gz")
            (values, seconds), (peers, peer_seconds) = by_onlearn(daemon, client, name, rows), by_river(rows)
            areas = [100 * roc_auc_score(truths[UNSCORED:], each) for each in (values, peers)]
            figures.append([*areas, seconds, learner_seconds(rows), peer_seconds, len(rows)])
            print(
                f"{name}: ROC area {areas[0]:.1f}, River {areas[1]:.1f}; "
                f"{peer_seconds / seconds:.1f} times its rate"
            )
            clean, _ = by_onlearn(daemon, client, f"{name}, clean", rows[~truths])
            is_normal, limits = ~truths[UNSCORED:], -np.log10(RATES)
            alarms = {
                "as it is": [values[is_normal] > limit for limit in limits],
                "with its alarms confirmed": [
                    with_confirmations(client, f"{name}, {rate}", rows, truths, rate)[UNSCORED:][is_normal]
                    for rate in RATES
                ],
                "without its anomalies": [clean > limit for limit in limits],
            }
            for stream, flags in alarms.items():
                ratios = [float(each.mean()) / rate for each, rate in zip(flags, RATES, strict=True)]
                shown = ", ".join(
                    f"{ratio * rate:.2%} for {rate:.0%}" for ratio, rate in zip(ratios, RATES, strict=True)
                )
                met = all(0.5 <= ratio <= 2 for ratio in ratios)
                verdicts.append(Verdict(f"false alarms, {name} {stream}", shown, "within a factor of 2", met))
        for name in IN_TIME_ORDER:
            values, _ = by_onlearn(daemon, client, name, read(sets.parent / f"streams/{name}.csv.gz")[0])
            print(f"{name}, in time order: {(values > 2).mean():.1%} flagged for 1%")
    area, peer_area, served, alone, peer_seconds, count = np.mean(figures, axis=0).tolist()
    for subject, seconds in ("rate of the learner", alone), ("rate through the daemon", served):
        speed = f"{count / seconds:,.0f} a CPU second, {peer_seconds / seconds:.1f} times River's"
        verdicts.append(Verdict(subject, speed, "10 times", peer_seconds >= 10 * seconds))
    verdicts.append(Verdict("mean ROC area", f"{area:.1f}, River {peer_area:.1f}", "89", area >= 89))
    report(verdicts)


if __name__ == "__main__":
    main()
