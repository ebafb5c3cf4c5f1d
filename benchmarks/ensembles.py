"""knn, centroid and the learners made of learners: accuracy beside scikit-learn and River, and growth.

    python benchmarks/ensembles.py DATA_FOLDER

Exits with status 1 if a target is missed.
"""

import json
import sys
import tempfile
import time
import warnings
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import click
import msgspec
import numpy as np

from onlearn import Client
from onlearn.sdk import Chunk, Context, Vectors
from onlearn.sdk._assembly import assemble
from onlearn.sdk.registry import Registry
from onlearn.store.state_format import encode_state
from onlearn.testing import Daemon

# Run as a script, only this folder is on the path.
sys.path.insert(0, str(Path(__file__).resolve().parent.parent))

from benchmarks import ensembles_peers as peers
from benchmarks.measuring import lessons
from benchmarks.streams_data import Stream, load

# A name, and how many of its first rows are used.
TABLES = {"segments": 2310, "phishing": 1250, "adult": 3000, "letter": 3000, "abalone": 4177}
STREAMS = {"segments": 2310, "phishing": 1250, "elec2": 3000, "noaa": 3000}
# Points of accuracy, or percent of the peer's error.
MOST_BEHIND = 2.0

CAPACITY, EARLY, TIMED, CHUNK, MOST_GROWTH = 2000, 10_000, 6000, 500, 1.5
NEAREST = {"name": "knn", "capacity": CAPACITY}
GROWING: dict[str, dict[str, Any]] = {
    "knn": NEAREST,
    "knn, kd-tree": {**NEAREST, "index": "kd_tree"},
    "knn, edit": {**NEAREST, "reduce": "edit"},
    "knn, condense": {**NEAREST, "reduce": "condense", "capacity": 200},
    "adaboost of stumps": {"name": "adaboost", "learner": peers.STUMP, "capacity": CAPACITY},
    "stacking": {"name": "stacking", "learners": ["widrow_hoff", NEAREST, "backprop"]},
    **{
        name: {"name": name}
        for name in ("centroid", "one_vs_rest", "one_vs_one", "ecoc", "bagging", "adaboost", "select")
    },
}


def first_rows(folder: Path, sizes: dict[str, int]) -> list[Stream]:
    streams = (load(folder, name) for name in sizes)
    return [Stream(each.name, each.rows[: sizes[each.name]], each.ys[: sizes[each.name]]) for each in streams]


def held_out_answers(client: Client, learner: dict[str, Any], stream: Stream) -> list[Any]:
    answers, table = [], peers.as_table(stream)
    for train, test in peers.halves(stream):
        client.create("model", "vector", learner, task="regress" if stream.regresses else "classify")
        client.learn_many("model", table[train], stream.ys[train])
        client.fit("model")
        answers += client.predict_many("model", table[test])["values" if stream.regresses else "labels"]
        client.drop("model")
    return answers


def streamed_answers(client: Client, learner: dict[str, Any], stream: Stream) -> list[Any]:
    client.create("model", "record", learner)
    answers: list[Any] = client.learn_many("model", stream.rows, stream.ys)["labels"]
    client.drop("model")
    return answers


def verdict(line: str, met: bool) -> bool:
    click.echo(f"{line}  {'met' if met else 'MISSED'}")
    return met


def compare(client: Client, folder: Path, only: str, known: dict[str, float]) -> Iterator[bool]:
    for peer, pairings, sizes, own_run, peer_run in (
        ("scikit-learn", peers.with_scikit_learn(), TABLES, held_out_answers, peers.held_out_answers),
        ("River", peers.with_river(), STREAMS, streamed_answers, peers.streamed_answers),
    ):
        click.echo(f"\n{'':44}{'onlearn':>8}{peer:>14}{'behind':>8}  (at most {MOST_BEHIND:g})")
        streams = first_rows(folder, sizes)
        for pairing in (pairing for pairing in pairings if only in pairing.title):
            for stream in (stream for stream in streams if stream.regresses == pairing.regresses):
                if (key := f"{peer}: {pairing.title}: {stream.name}") not in known:
                    known[key] = stream.figure(peer_run(pairing, stream))
                own, theirs = stream.figure(own_run(client, pairing.learner, stream)), known[key]
                behind = 100 * (own / theirs - 1) if stream.regresses else theirs - own
                line = f"{pairing.title:35}{stream.name:9}{own:8.2f}{theirs:14.2f}{behind:8.2f}"
                yield verdict(line, behind <= MOST_BEHIND)


def growth(only: str) -> Iterator[bool]:
    """In this process. A young and an old learner take turns, so that the machine's moods hit both alike."""
    click.echo(f"\n{'10× the samples':24}{'state, KiB':>18}{'CPU µs a sample':>20}  (at most {MOST_GROWTH}×)")
    classes = Registry().learners
    rows, ys = lessons(np.random.default_rng(0), 10 * EARLY, width=8, labels=4)
    chunk = Chunk(
        Vectors(rows.astype(np.float64)), ys.astype(np.float64), np.ones(len(ys)), np.zeros_like(ys)
    )
    for title, choice in ((title, dict(choice)) for title, choice in GROWING.items() if only in title):
        plugin = classes[choice.pop("name")]
        pair = [
            assemble(plugin, msgspec.convert(choice, plugin.Settings), Context(Vectors)) for _ in range(2)
        ]
        for learner, age in zip(pair, (EARLY, 10 * EARLY), strict=True):
            learner.grow(4)
            for at in range(0, age - TIMED, CHUNK):
                learner.learn(chunk[at : at + CHUNK])
        micros = [0.0, 0.0]
        for at in range(len(chunk) - TIMED, len(chunk), CHUNK):
            for place, learner in enumerate(pair):
                began = time.process_time()
                learner.learn(chunk[at : at + CHUNK])
                micros[place] += (time.process_time() - began) / TIMED * 1e6
        sizes = [sum(map(len, encode_state(learner.state()))) / 1024 for learner in pair]
        line = f"{title:24}{sizes[0]:9.0f} → {sizes[1]:6.0f}{micros[0]:11.1f} → {micros[1]:6.1f}"
        yield verdict(line, sizes[1] <= MOST_GROWTH * sizes[0] and micros[1] <= MOST_GROWTH * micros[0])


@click.command(help=__doc__)
@click.argument("data_folder", type=click.Path(exists=True, file_okay=False, path_type=Path))
@click.option("--part", type=click.Choice(["accuracy", "growth"]), help="Runs only this part.")
@click.option("--only", default="", help="Runs only the learners whose title holds this text.")
@click.option(
    "--peers", "cache", type=click.Path(path_type=Path), help="Keeps the peers' figures in this file."
)
def main(data_folder: Path, part: str | None, only: str, cache: Path | None) -> None:
    # scikit-learn warns of each constant column.
    warnings.simplefilter("ignore")
    verdicts: list[bool] = []
    if part != "growth":
        known = json.loads(cache.read_text()) if cache and cache.exists() else {}
        with (
            tempfile.TemporaryDirectory() as scratch,
            Daemon(scratch) as daemon,
            Client(daemon.endpoint) as client,
        ):
            verdicts += compare(client, data_folder, only, known)
        if cache:
            cache.write_text(json.dumps(known))
    if part != "accuracy":
        verdicts += growth(only)
    sys.exit(0 if all(verdicts) else 1)


if __name__ == "__main__":
    main()
