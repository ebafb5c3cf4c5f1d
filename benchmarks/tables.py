"""Free text in records, and a DataFrame's speed beside that of the same CSV.

    python benchmarks/tables.py DATA_FOLDER [--rows N]

Exits with status 1 if a target is missed.
"""

import resource
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Any

import click
import numpy as np
import pandas as pd
import polars as pl

# Run as a script, only this folder is on the path.
sys.path.insert(0, str(Path(__file__).resolve().parent.parent))

from benchmarks.measuring import Figure, report
from onlearn import Client
from onlearn.testing import Daemon


def tickets(client: Client, data: Path) -> Iterator[Figure]:
    """A question's first four words are its subject, and the rest its body."""

    def read(part: str) -> Any:
        frame = pd.read_csv(data / f"tickets/banking77.{part}.csv.gz")
        words = frame.pop("text").str.split()
        return frame.assign(subject=words.str[:4].str.join(" "), body=words.str[4:].str.join(" "))

    train, test = read("train"), read("test")
    choices: dict[str, dict[str, Any]] = {
        "as categories": {"recognise": False},
        "declared as text": {"fields": {"subject": "text", "body": "text"}},
        "by default": {},
    }
    for name, settings in choices.items():
        client.create("tickets", {"name": "record", **settings})
        client.learn_stream("tickets", train, label="label")
        answers = [each["label"] for each in client.predict_stream("tickets", test[["subject", "body"]])]
        yield Figure(f"tickets right, {name}, %", 100 * (test["label"] == answers).mean())
        client.drop("tickets")


def cost(daemon: Daemon, work: Callable[[], object]) -> tuple[float, float]:
    """In seconds: on the clock, and of the processors, the daemon's included."""

    def now() -> Any:
        ticks = Path(f"/proc/{daemon.process.pid}/stat").read_text().rpartition(")")[2].split()[11:13]
        children = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])
        return np.array([time.perf_counter(), time.process_time() + children + sum(map(int, ticks)) / 100])

    before = now()
    work()
    clock, processor = now() - before
    return clock, processor


def speeds(
    client: Client, daemon: Daemon, folder: Path, rows: int, extractors: list[str]
) -> Iterator[Figure]:
    """With a quick learner, beside which the way in matters most."""
    random = np.random.default_rng(0)
    numbers = pd.DataFrame(random.normal(size=(rows, 4)).round(3), columns=list("abcd"))
    numbers["label"] = (numbers["a"] > numbers["b"]).astype(int)
    towns = random.choice(["Lima", "Oslo", "Quito"], rows)
    mixed = numbers.assign(town=towns, at=pd.date_range("2030-01-01", periods=rows, freq="min"))
    for extractor in extractors:
        frame = numbers if extractor == "vector" else mixed
        frame.to_csv(path := folder / "table.csv", index=False)
        command = [sys.executable, "-m", "onlearn", "learn", "m", str(path), "--connect", daemon.endpoint]
        ways: dict[str, Callable[[], object]] = {
            "warming up": partial(client.learn_stream, "m", frame[:5000], label="label"),
            "CSV": partial(subprocess.run, command, check=True, capture_output=True),
            "pandas": partial(client.learn_stream, "m", frame, label="label"),
            "polars": partial(client.learn_stream, "m", pl.from_pandas(frame), label="label"),
        }
        costs = {}
        for way, work in ways.items():
            client.create("m", extractor, "logistic")
            costs[way] = cost(daemon, work)
            assert way == "warming up" or client.describe("m")["learned"] == rows
            client.drop("m")
        for place, measure in enumerate(("clock", "processor")):
            yield Figure(f"{extractor}, CSV, {measure} seconds", costs["CSV"][place])
            for way in ("pandas", "polars"):
                yield Figure(
                    f"{extractor}, {way} / CSV, {measure}", costs[way][place] / costs["CSV"][place], 1
                )


@click.command()
@click.argument("data", type=click.Path(exists=True, file_okay=False, path_type=Path))
@click.option("--rows", default=1_000_000)
@click.option(
    "--extractor", "extractors", multiple=True, default=["vector", "record"], help="For the speeds."
)
def main(data: Path, rows: int, extractors: list[str]) -> None:
    with (
        tempfile.TemporaryDirectory() as folder,
        Daemon(Path(folder) / "data") as daemon,
        Client(daemon.endpoint) as client,
    ):
        figures = [*tickets(client, data), *speeds(client, daemon, Path(folder), rows, extractors)]
    report(figures)


if __name__ == "__main__":
    main()
