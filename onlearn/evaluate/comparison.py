"""Runs an evaluation from the samples to the results."""

import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any, cast

import numpy as np

from onlearn._text import option
from onlearn.client.batches import Sample, as_lesson
from onlearn.client.sync import Client
from onlearn.evaluate.dataset import Dataset
from onlearn.evaluate.experiment import Experiment, Source, paths_in
from onlearn.evaluate.methods import Method, NewTrial, PredictThenLearn, SetAside, Split, choose, hold_out
from onlearn.evaluate.report.page import page
from onlearn.evaluate.results import Result, name_of
from onlearn.evaluate.studies import bias_and_variance, plane_of, regions, running_curve, tested_curve
from onlearn.evaluate.threshold import find_threshold
from onlearn.evaluate.trial import MODEL, Trial, create
from onlearn.evaluate.unlabelled import ObserveAll
from onlearn.io.errors import Note, unheard
from onlearn.io.files import FileReader, Item
from onlearn.io.numbers import looks_numeric
from onlearn.io.reading import Reading, check_choice
from onlearn.io.schema import Schema
from onlearn.io.spool import Spool
from onlearn.protocol.errors import Invalid, OnlearnError, Unreachable
from onlearn.protocol.requests import PluginChoice
from onlearn.testing.scratch import scratch_client

_MANY_LABELS = 20


# Is given a learner's name and how many samples it is to be sent. Its value hears how many more have been.
Progress = Callable[[str, int], AbstractContextManager[Callable[[int], None]]]


@dataclass(frozen=True)
class Results:
    """A `Result` for each learner and, for labels or values, two baselines. `results[name]` finds one."""

    summary: str
    rows: list[Result]
    # An HTML page, if one was asked for.
    report: str | None = field(repr=False)
    # Of two labels, the one that precision and recall are about.
    positive: Any = None

    def __iter__(self) -> Iterator[Result]:
        return iter(self.rows)

    def __getitem__(self, name: str) -> Result:
        return {row.name: row for row in self.rows}[name]


def compare(
    samples: Source,
    extractor: PluginChoice,
    learners: Sequence[PluginChoice] = (),
    *,
    warn: Note = unheard,
    **options: Any,
) -> Results:
    """Scores learners on the same samples, in a private daemon.

    `samples` is a file, a list of files, or pairs `(x, y)`. With no `learners`, it scores the one that the
    extractor recommends. The `options` are named after the flags of `onlearn evaluate`, such as `folds=5`.
    """
    known = {*Reading.__dataclass_fields__, *Experiment.__dataclass_fields__} - {"reading"}
    for name in options:
        check_choice("option", name, known)
    options = {name: each.item() if isinstance(each, np.generic) else each for name, each in options.items()}
    reading = Reading(**{name: options.pop(name) for name in options.keys() & Reading.__dataclass_fields__})
    learners = [learners] if isinstance(learners, str | dict) else learners
    return run(
        Experiment(samples, extractor, learners, **options, reading=reading),
        warn,
        lambda *_: nullcontext(unheard),
    )


def run(experiment: Experiment, warn: Note, progress: Progress) -> Results:
    with scratch_client(warn) as client, Spool() as spool:
        # A misspelt learner should show before the others have had their long turns.
        learners = [
            _checked(client, experiment, learner) for learner in list[Any](experiment.learners) or [None]
        ]
        dataset, training = _read(client, experiment, learners[0], spool, warn)
        unsupervised = experiment.task in ("anomaly", "cluster")
        experiment = _in_fair_order(experiment, dataset, training, unsupervised, warn)
        method = ObserveAll(experiment, dataset) if unsupervised else choose(experiment, dataset, training)
        split = method.splits[0] if isinstance(method, SetAside) and len(method.splits) == 1 else None
        split = split or hold_out(dataset, 1 / 3, experiment.seed)
        results = []
        for learner in learners:
            with progress(name_of(learner), method.work) as advance:
                new_trial = partial(Trial, client, experiment, learner, dataset, advance)
                results.append(
                    _run(Result(name_of(learner), learner), new_trial, experiment, dataset, method, split)
                )
    if unsupervised:
        return Results(method.summary, results, None)
    few = f" Only {experiment.labels} of each label were labelled; a learner that can has observed the rest."
    names = ["mean" if dataset.regresses else "majority", "no change"]
    # No text is worth guessing without its ink.
    for name, outcomes in () if dataset.transcribes else zip(names, method.baselines(), strict=True):
        curve = running_curve(outcomes) if isinstance(method, PredictThenLearn) else None
        results.append(Result(name, None, outcomes[-1], outcomes[-1].figures(), curve=curve))
    return Results(
        method.summary + few * bool(experiment.labels),
        results,
        page(experiment, dataset, method, split, results) if experiment.report else None,
        None if dataset.positive is None else dataset.labels[dataset.positive],
    )


def _checked(client: Client, experiment: Experiment, learner: Any) -> Any:
    create(client, experiment, learner)
    learner = learner or client.describe(MODEL)["learner"]["name"]
    client.drop(MODEL)
    return learner


def _read(
    client: Client, experiment: Experiment, learner: Any, spool: Spool, warn: Note
) -> tuple[Dataset, int]:
    """Also gives the number of samples that are not from `test`."""
    create(client, experiment, learner)
    description = client.describe(MODEL)
    dataset = Dataset(spool, description["task"])
    schema = Schema.of(description, label_type=experiment.label_type)
    reader = FileReader(schema, experiment.reading, needs_label=True, warn=warn)
    dataset.extend(_placed(experiment.samples, reader, experiment.skip_bad))
    training = len(dataset)
    dataset.extend(_placed([] if experiment.test is None else experiment.test, reader, experiment.skip_bad))
    client.drop(MODEL)
    if len(dataset) < 2:
        raise Invalid("an evaluation needs at least two samples")
    if (experiment.recall or experiment.precision) and dataset.positive is None:
        wanted = option("recall" if experiment.recall else "precision")
        raise Invalid(
            f"{wanted} needs exactly two labels, and these samples have {len(dataset.labels) or 'values'}"
        )
    names = list(map(str, dataset.labels))
    if experiment.task is None and len(names) > _MANY_LABELS and all(map(looks_numeric, names)):
        if 2 * len(names) > len(dataset) or not all(name.lstrip("-").isdigit() for name in names):
            raise Invalid(
                f"the labels look like measurements; pass {option('task', 'regress')}, "
                f"or else {option('task', 'classify')}"
            )
        warn(
            f"Taking the {len(names)} different numbers as labels; "
            f"to predict them, pass {option('task', 'regress')}."
        )
    return dataset, training


def _in_fair_order(
    experiment: Experiment, dataset: Dataset, training: int, unsupervised: bool, warn: Note
) -> Experiment:
    """Along a file that is sorted by label, repeating the last label is nearly always right."""
    labels, runs = len(dataset.labels), 1 + np.count_nonzero(np.diff(dataset.ys[:training]))
    if experiment.shuffle or runs == 1:
        return experiment
    if runs == labels <= training / 2 and not (unsupervised or experiment.methods):
        warn(f"The samples are sorted by label, and so shuffled; {option('delay')} 0 keeps their order.")
        return replace(experiment, shuffle=True)
    if runs <= 3 * labels and 10 * runs <= training:
        warn(
            "The samples are grouped by label. Unless they really come like that, "
            f"pass {option('shuffle', True)}."
        )
    return experiment


def _placed(source: Source, reader: FileReader, skip_bad: bool) -> Iterator[tuple[Item, Sample]]:
    if (paths := paths_in(source)) is not None:
        yield from reader.samples(paths, skip_bad)
        return
    for index, item in enumerate(cast("Iterable[Any]", source)):
        sample = as_lesson(item)
        sample = sample._replace(y=sample.y.item()) if isinstance(sample.y, np.generic) else sample
        yield Item(sample, f"the sample at index {index}"), sample


def _run(
    result: Result,
    new_trial: NewTrial,
    experiment: Experiment,
    dataset: Dataset,
    method: Method,
    split: Split,
) -> Result:
    """A learner that refuses these samples does not spoil the others' results."""
    plane = plane_of(dataset) if experiment.report else None
    started, costs = time.perf_counter(), {}

    def look(trial: Trial) -> None:
        costs["seconds"] = time.perf_counter() - started
        costs["memory"] = trial.client.describe(MODEL)["memory"]
        if plane:
            trial.fit()
            result.regions = regions(trial, dataset, plane)

    try:
        outcomes = method.run(new_trial, look)
        result.outcome, result.figures = outcomes[-1], outcomes[-1].figures() | costs
        if experiment.recall or experiment.precision:
            result.threshold = find_threshold(
                outcomes[-1], dataset.labels, experiment.recall, experiment.precision
            )
        if experiment.report and not dataset.transcribes:
            result.parts = bias_and_variance(new_trial, dataset, split, experiment.passes)
            if isinstance(method, PredictThenLearn):
                result.curve = running_curve(outcomes)
            else:
                result.curve = tested_curve(new_trial, dataset, split, experiment.passes)
    except Unreachable:
        raise
    except OnlearnError as error:
        return replace(result, error=error.message)
    return result
