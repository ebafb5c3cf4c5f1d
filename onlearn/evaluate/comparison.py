"""Runs an evaluation from the files to the table."""

import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from onlearn.cli.commands.evaluate import Experiment
from onlearn.cli.failures import Failure
from onlearn.cli.model_schema import ModelSchema
from onlearn.cli.output import Output, note
from onlearn.cli.progress import progress_bar
from onlearn.cli.scratch_daemon import scratch_client
from onlearn.client.errors import Unreachable
from onlearn.client.sync import Client
from onlearn.evaluate import studies
from onlearn.evaluate.dataset import Dataset
from onlearn.evaluate.methods import Method, NewTrial, PredictThenLearn, SetAside, Split, choose, hold_out
from onlearn.evaluate.report.page import page
from onlearn.evaluate.results import Result, heads, name_of, shown
from onlearn.evaluate.trial import MODEL, Trial, create
from onlearn.io.files import FileReader
from onlearn.io.numbers import looks_numeric
from onlearn.io.spool import Spool, good_samples
from onlearn.protocol.errors import OnlearnError

_MANY_LABELS = 20


def compare(experiment: Experiment, output: Output) -> None:
    with scratch_client() as client, Spool() as spool:
        # A misspelt learner should show before the others have had their long turns.
        learners = [_checked(client, experiment, learner) for learner in experiment.learners or [None]]
        dataset, training = _read(client, experiment, learners[0], spool)
        method = choose(experiment, dataset, training)
        split = method.splits[0] if isinstance(method, SetAside) and len(method.splits) == 1 else None
        split = split or hold_out(dataset, 1 / 3, experiment.passes.seed)
        results = []
        for learner in learners:
            with _progress(name_of(learner), method.work) as advance:
                new_trial = partial(Trial, client, experiment, learner, dataset, advance)
                results.append(
                    _run(Result(name_of(learner), learner), new_trial, experiment, dataset, method, split)
                )

    for name, outcomes in zip(
        ["mean" if dataset.regresses else "majority", "no change"], method.baselines(), strict=True
    ):
        curve = studies.running_curve(outcomes) if isinstance(method, PredictThenLearn) else None
        results.append(Result(name, None, outcomes[-1], outcomes[-1].figures(), curve=curve))
    _print(output, method, results)
    if experiment.report:
        experiment.report.write_text(page(experiment, dataset, method, split, results), encoding="utf-8")
        note(f"Wrote {experiment.report}.")
    if failed := [f"{result.name}: {result.error}" for result in results if result.error]:
        raise Failure("; ".join(failed))


def _checked(client: Client, experiment: Experiment, learner: Any) -> Any:
    create(client, experiment, learner)
    learner = learner or client.describe(MODEL)["learner"]["name"]
    client.drop(MODEL)
    return learner


def _read(client: Client, experiment: Experiment, learner: Any, spool: Spool) -> tuple[Dataset, int]:
    """Also gives the number of samples that are not from `--test`."""
    dataset = Dataset(spool, experiment.task == "regress")
    create(client, experiment, learner)
    reader = FileReader(
        ModelSchema(client, MODEL, experiment.label_type), experiment.reading, needs_label=True
    )
    dataset.extend(good_samples(reader.read(experiment.files), experiment.skip_bad))
    training = len(dataset)
    dataset.extend(good_samples(reader.read(experiment.test), experiment.skip_bad))
    client.drop(MODEL)
    if len(dataset) < 2:
        raise Failure("an evaluation needs at least two samples")
    names = list(map(str, dataset.labels))
    if experiment.task is None and len(names) > _MANY_LABELS and all(map(looks_numeric, names)):
        if 2 * len(names) > len(dataset) or not all(name.lstrip("-").isdigit() for name in names):
            raise Failure("the labels look like measurements; pass --task regress, or else --task classify")
        note(f"Taking the {len(names)} different numbers as labels; to predict them, pass --task regress.")
    runs = 1 + np.count_nonzero(np.diff(dataset.ys[:training]))
    if not experiment.passes.shuffle and 1 < runs <= 3 * len(names) and 10 * runs <= training:
        note("The samples are grouped by label. Unless they really come like that, pass --shuffle.")
    return dataset, training


@contextmanager
def _progress(name: str, work: int) -> Iterator[Callable[[int], None]]:
    done = 0

    def advance(count: int) -> None:
        nonlocal done
        done += count
        update(done, done)

    with progress_bar([], total=work, title=name) as update:
        yield advance


def _run(
    result: Result,
    new_trial: NewTrial,
    experiment: Experiment,
    dataset: Dataset,
    method: Method,
    split: Split,
) -> Result:
    """A learner that refuses these samples does not spoil the others' results."""
    plane = studies.plane_of(dataset) if experiment.report else None
    started, costs = time.perf_counter(), {}

    def look(trial: Trial) -> None:
        costs["seconds"] = time.perf_counter() - started
        costs["memory"] = trial.client.describe(MODEL)["memory"]
        if plane:
            trial.fit()
            result.regions = studies.regions(trial, dataset, plane)

    try:
        outcomes = method.run(new_trial, look)
        result.outcome, result.figures = outcomes[-1], outcomes[-1].figures() | costs
        if experiment.report:
            result.parts = studies.bias_and_variance(new_trial, dataset, split, experiment.passes)
            if isinstance(method, PredictThenLearn):
                result.curve = studies.running_curve(outcomes)
            else:
                result.curve = studies.tested_curve(new_trial, dataset, split, experiment.passes)
    except (Failure, OnlearnError) as error:
        cause = error if isinstance(error, OnlearnError) else error.__cause__
        if cause is None or isinstance(cause, Unreachable):
            raise
        return replace(result, error=error.message)
    return result


def _print(output: Output, method: Method, results: list[Result]) -> None:
    columns = heads(results)
    if not output.as_json:
        print(f"{method.summary}\n")
    rows = (
        [
            result.name + " (failed)" * (result.outcome is None),
            *(shown(key, result.figures.get(key)) for key in columns),
        ]
        for result in results
    )
    output.table((result.as_json() for result in results), ["learner", *columns.values()], rows)
    sys.stdout.flush()
