"""Teaches two models in a private daemon, kills it, and checks that nothing was lost."""

import tempfile
from collections.abc import Callable
from pathlib import Path
from random import Random
from typing import Any, NamedTuple

import click

from onlearn.cli.failures import Failure
from onlearn.cli.options import json_option
from onlearn.cli.output import Output, note
from onlearn.client.sync import Client
from onlearn.datasets.drawings import drawing
from onlearn.datasets.messages import message
from onlearn.testing.daemon import Daemon

_MILESTONES = (10, 30, 100, 300, 1000)
_PROBES = 100
_BAR = 30


class _Subject(NamedTuple):
    model: str
    title: str
    extractor: str
    learner: str | None
    generate: Callable[[Random], tuple[Any, str]]


_SUBJECTS = [
    _Subject("digits", "pen strokes of ten digits", "ink", None, drawing),
    _Subject("inbox", "spam and ham", "mail", "naive_bayes", message),
]


@click.command("demo")
@click.option("--console", is_flag=True, help="Open the web console on working models instead.")
@json_option
def demo_command(console: bool, as_json: bool) -> None:
    """Watch two models learn generated data and survive a crash."""
    output = Output(as_json)
    note(
        "Starting a private daemon. All the data here is generated, so the figures say nothing of real data."
    )
    note("The first run on a machine takes longer, while the learners compile.")
    with (
        tempfile.TemporaryDirectory(prefix="onlearn-demo-") as folder,
        Daemon(Path(folder) / "data") as daemon,
        Client(daemon.endpoint, key="") as client,
    ):
        if console:
            from onlearn.cli.commands.demo_console import show

            show(client, output)
        else:
            _tour(daemon, client, output)


def _tour(daemon: Daemon, client: Client, output: Output) -> None:
    for subject in _SUBJECTS:
        _teach(client, output, subject)
    before = [_examine(client, subject) for subject in _SUBJECTS]

    _heading(output, f"Killing the daemon (process {daemon.process.pid}) with SIGKILL, and starting it again")
    daemon.kill()
    daemon.start()
    for subject, expected in zip(_SUBJECTS, before, strict=True):
        _compare(output, subject.model, expected, _examine(client, subject))


def _heading(output: Output, text: str) -> None:
    if not output.as_json:
        print(f"\n{text}", flush=True)


def _teach(client: Client, output: Output, subject: _Subject) -> None:
    _heading(output, f"Model {subject.model}: generated {subject.title}, each predicted before it is learned")
    client.create(subject.model, subject.extractor, subject.learner)
    random, taught = Random(1), 0
    for milestone in _MILESTONES:
        xs, ys = zip(*(subject.generate(random) for _ in range(milestone - taught)), strict=True)
        predicted = client.learn_many(subject.model, xs, ys)["labels"]
        accuracy = sum(guess == y for guess, y in zip(predicted, ys, strict=True)) / len(ys)
        bar = ("#" * round(accuracy * _BAR)).ljust(_BAR, ".")
        output.result(
            {"model": subject.model, "samples": milestone, "accuracy": accuracy},
            f"  samples {taught + 1:>3} to {milestone:>4}  {bar}  {accuracy:6.1%} right",
        )
        taught = milestone


def _examine(client: Client, subject: _Subject) -> tuple[int, list[Any]]:
    """How many samples the model has learned, and its scores for some that it has not seen."""
    random = Random(2)
    xs = [subject.generate(random)[0] for _ in range(_PROBES)]
    return client.describe(subject.model)["learned"], client.predict_many(subject.model, xs, top=10)["scores"]


def _compare(output: Output, model: str, before: tuple[int, list[Any]], after: tuple[int, list[Any]]) -> None:
    same = sum(old == new for old, new in zip(before[1], after[1], strict=True))
    output.result(
        {"model": model, "learned_before": before[0], "learned": after[0], "probes": _PROBES, "same": same},
        f"  {model} still has {after[0]:,} of {before[0]:,} lessons, "
        f"and scores {same} of {_PROBES} new samples exactly as before",
    )
    if after != before:
        raise Failure(f"{model} changed across the restart, which is a bug in onlearn")
