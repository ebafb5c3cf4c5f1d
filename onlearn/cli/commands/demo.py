"""Teaches three models in a private daemon, kills it, and checks that nothing was lost."""

import tempfile
from pathlib import Path
from random import Random
from typing import Any, NamedTuple

import click

from onlearn.cli.commands.demo_ink import picture
from onlearn.cli.failures import Failure
from onlearn.cli.options import json_option
from onlearn.cli.output import Output, note
from onlearn.client.sync import Client
from onlearn.datasets.alphabet import starter
from onlearn.datasets.hands import Hand
from onlearn.datasets.messages import message
from onlearn.datasets.readings import reading
from onlearn.testing.daemon import Daemon

_WRITTEN, _MEANT = "meet Zoe at ten", "meet Zoë at ten"
_MILESTONES = (10, 30, 100, 300, 1000)
_OBSERVED = 1000
_PROBES = 100
_BAR = 30


class _Probe(NamedTuple):
    """Samples that a model is asked about, before and after the crash."""

    model: str
    xs: list[Any]
    user: str | None = None


@click.command("demo")
@click.option("--console", is_flag=True, help="Open the web console on working models instead.")
@json_option
def demo_command(console: bool, as_json: bool) -> None:
    """Watch models learn generated data, survive a crash, and forget a lesson."""
    output = Output(as_json)
    note(
        "Starting a private daemon. All the data here is generated, so the figures say nothing of real data."
    )
    note("The first run on a machine takes about a minute, while the learners compile.")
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
    ink = _write(_WRITTEN, seed=1)
    probes = [_teach_inbox(client, output), _watch_pumps(client, output), _correct_line(client, output, ink)]
    before = [_examine(client, probe) for probe in probes]

    _say(output, f"\nKilling the daemon (process {daemon.process.pid}) with SIGKILL, and starting it again")
    daemon.kill()
    daemon.start()
    for probe, expected in zip(probes, before, strict=True):
        _compare(output, probe.model, expected, _examine(client, probe))

    _say(output, "\nUndoing Ann's correction")
    _read(client, output, ink, "ann", "before the undo")
    client.forget("notes", user="ann")
    _read(client, output, ink, "ann", "after it")


def _say(output: Output, text: str) -> None:
    if not output.as_json:
        print(text, flush=True)


def _teach_inbox(client: Client, output: Output) -> _Probe:
    _say(output, "\nModel inbox: spam and ham, each predicted before it is learned")
    client.create("inbox", "mail", "naive_bayes")
    random, taught = Random(1), 0
    for milestone in _MILESTONES:
        xs, ys = zip(*(message(random) for _ in range(milestone - taught)), strict=True)
        predicted = client.learn_many("inbox", xs, ys)["labels"]
        accuracy = sum(guess == y for guess, y in zip(predicted, ys, strict=True)) / len(ys)
        bar = ("#" * round(accuracy * _BAR)).ljust(_BAR, ".")
        output.result(
            {"model": "inbox", "samples": milestone, "accuracy": accuracy},
            f"  samples {taught + 1:>3} to {milestone:>4}  {bar}  {accuracy:6.1%} right",
        )
        taught = milestone
    return _Probe("inbox", [message(random)[0] for _ in range(_PROBES)])


def _watch_pumps(client: Client, output: Output) -> _Probe:
    _say(output, f"\nModel pumps: it learns what is normal from {_OBSERVED:,} readings with no labels")
    client.create("pumps", "record", task="anomaly")
    random = Random(1)
    client.observe_many("pumps", [reading(random)[0] for _ in range(_OBSERVED)])
    usual = [reading(random)[0] for _ in range(_PROBES)]
    shaking = [{**x, "vibration": x["vibration"] + 8} for x in usual]
    for kind, xs in ("usual", usual), ("shaking", shaking):
        flagged = sum(each["anomalous"] for each in client.predict_stream("pumps", xs))
        output.result(
            {"model": "pumps", "readings": kind, "probes": len(xs), "flagged": flagged},
            f"  it flags {flagged} of {len(xs)} new readings of {kind} pumps",
        )
    field = client.predict("pumps", shaking[0], explain=True)["why"][0][0]
    output.result({"model": "pumps", "why": field}, f"  asked why, it names the field {field!r}")
    return _Probe("pumps", usual)


def _write(text: str, seed: int) -> list[Any]:
    return [stroke.tolist() for stroke in Hand(Random(seed)).write(text)]


def _correct_line(client: Client, output: Output, ink: list[Any]) -> _Probe:
    _say(output, f"\nModel notes: a handwritten line\n\n{picture(ink)}\n")
    client.create("notes", "ink_line")
    lesson = starter()
    client.learn("notes", lesson.x, lesson.y)
    _read(client, output, ink, "ann", "at first")
    _say(output, f"  Ann corrects that to {_MEANT!r}")
    client.learn("notes", ink, _MEANT, user="ann")
    _read(client, output, ink, "ann", "now")
    _read(client, output, ink, "bob", "still")
    return _Probe("notes", [_write(_WRITTEN, seed) for seed in range(2, 12)], "ann")


def _read(client: Client, output: Output, ink: list[Any], user: str, when: str) -> None:
    label = client.predict("notes", ink, user=user)["label"]
    output.result(
        {"model": "notes", "user": user, "label": label}, f"  {when}, for {user.title()} it reads {label!r}"
    )


def _examine(client: Client, probe: _Probe) -> tuple[int, list[Any]]:
    """How many samples the model has learned, and its predictions for some that it has not seen."""
    predictions = list(client.predict_stream(probe.model, probe.xs, user=probe.user, top=10))
    return client.describe(probe.model)["learned"], predictions


def _compare(output: Output, model: str, before: tuple[int, list[Any]], after: tuple[int, list[Any]]) -> None:
    same, probes = sum(old == new for old, new in zip(before[1], after[1], strict=True)), len(after[1])
    output.result(
        {"model": model, "learned_before": before[0], "learned": after[0], "probes": probes, "same": same},
        f"  {model} still has {after[0]:,} of {before[0]:,} lessons, "
        f"and scores {same} of {probes} new samples exactly as before",
    )
    if after != before:
        raise Failure(f"{model} changed across the restart, which is a bug in onlearn")
