"""The report: one HTML page with no scripts, which loads nothing."""

from collections.abc import Iterable, Iterator
from importlib.resources import files
from itertools import pairwise
from pathlib import Path

import numpy as np

from onlearn._text import counted
from onlearn.evaluate.dataset import Dataset
from onlearn.evaluate.experiment import Experiment, paths_in
from onlearn.evaluate.methods import Method, PredictThenLearn, Split
from onlearn.evaluate.outcome import mean
from onlearn.evaluate.report import charts
from onlearn.evaluate.report.charts import Coloured
from onlearn.evaluate.report.drawing import colour, text
from onlearn.evaluate.results import LOWER_IS_BETTER, Result, heads, name_of, shown
from onlearn.evaluate.studies import ROUNDS, Curve, plane_of, trained_per_round
from onlearn.protocol.version import VERSION


def page(
    experiment: Experiment, dataset: Dataset, method: Method, split: Split, results: list[Result]
) -> str:
    names = (
        "standard input" if path == "-" else Path(path).name or path
        for path in paths_in(experiment.samples) or ["samples"]
    )
    title = text(", ".join(names), 200)
    task = "regression" if dataset.regresses else counted(len(dataset.labels), "label")
    task = "transcription" if dataset.transcribes else task
    learners = [
        (colour(number), result, result.outcome)
        for number, result in enumerate(results)
        if result.learner is not None and result.outcome
    ]
    sections = [_table(results)]
    if learners and not dataset.transcribes:
        sections += _sections(dataset, method, split, learners, results[-2:])
    return f"""<!doctype html>
<html lang="en">
<head>
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'">
<title>Evaluation of {title}</title>
<style>{files(__package__).joinpath("report.css").read_text(encoding="utf-8")}</style>
</head>
<body>
<header>
<p class="kicker">onlearn evaluate</p>
<h1>{title}</h1>
<p>{text(method.summary)} Extractor {text(name_of(experiment.extractor))}, {task}.</p>
</header>
<main>{"".join(sections)}</main>
<footer>onlearn {VERSION}, seed {experiment.passes.seed}</footer>
</body>
</html>
"""


def _sections(
    dataset: Dataset, method: Method, split: Split, learners: Coloured, baselines: list[Result]
) -> Iterator[str]:
    legend = [_key(fill, result.name) for fill, result, _ in learners]
    if any(result.curve for _, result, _ in learners):
        yield _curves(dataset, isinstance(method, PredictThenLearn), learners, baselines, legend)
    if plane := plane_of(dataset):
        figures = [
            _figure(_key(fill, result.name), charts.decision_regions(result.regions, dataset, plane))
            for fill, result, _ in learners
            if result.regions is not None
        ]
        about = "What each learner's last model answers across the plane, under a part of the samples."
        yield _section("Decision regions", about, _label_keys(dataset), _row(figures))
    if dataset.regresses:
        figures = [
            _figure(_key(fill, result.name), charts.predicted_against_true(outcome, fill))
            for fill, result, outcome in learners
        ]
        yield _section(
            "Predicted against true", "A perfect learner stays on the diagonal.", [], _row(figures)
        )
    else:
        yield _probabilities(dataset, learners, legend)
        figures = [
            _figure(_key(fill, result.name), charts.confusion(outcome, dataset.labels, fill))
            for fill, result, outcome in learners
        ]
        about = "Each row is a true label. The deeper a cell, the larger its share of the row."
        yield _section("Confusion matrix", about, [], _row(figures))
    if any(result.parts for _, result, _ in learners):
        error = "mean squared error" if dataset.regresses else "error rate"
        about = (
            f"The {error} of {ROUNDS} models, each "
            f"trained on {counted(trained_per_round(split), 'random sample')} and tested on the same "
            "others. Variance is the part that comes of their disagreeing, which more data or bagging "
            "reduces. Bias is the rest, noise included."
        )
        yield _section("Bias and variance", about, [], _wide(charts.error_parts(learners, dataset.regresses)))


def _curves(
    dataset: Dataset, running: bool, learners: Coloured, baselines: list[Result], legend: list[str]
) -> str:
    curves = [(f'stroke="{fill}"', result.name, result.curve) for fill, result, _ in learners if result.curve]
    ends = np.array([0, curves[0][2].samples[-1]])
    for style, result in zip(charts.BASELINE_STYLES, baselines, strict=True):
        assert result.outcome
        level = Curve(ends, np.full(2, mean(result.outcome.losses), np.float64))
        curves.append((style, result.name, result.curve or level))
        legend = [*legend, f'<span class="key"><i {style}></i>{result.name}</span>']
    about = "A moving average of the predictions made before each lesson."
    if not running:
        about = "The score on samples that are set aside, as one model learns more of the others."
    return _section(
        "Learning curves", about, legend, _wide(charts.learning_curves(curves, dataset.regresses))
    )


def _probabilities(dataset: Dataset, learners: Coloured, legend: list[str]) -> str:
    about = "Every label against the rest, pooled. Calibration is of the predicted label."
    if dataset.positive is not None:
        about = f"The positive label is <b>{text(dataset.labels[dataset.positive], 80)}</b>."
    figures = [
        _figure("ROC", charts.roc(learners)),
        _figure("Precision and recall", charts.precision_and_recall(learners)),
        _figure("Calibration", charts.calibration(learners)),
    ]
    about += " Probabilities that mean what they say lie on the calibration chart's diagonal."
    return _section("Ranking and probabilities", about, legend, _row(figures))


def _table(results: list[Result]) -> str:
    columns, rows = heads(results), []
    best = {}
    for key in columns.keys() - {"memory", "seconds"}:
        values = [value for result in results if (value := result.figures.get(key)) is not None]
        best[key] = (min if key in LOWER_IS_BETTER else max)(values) if len(values) > 1 else np.nan
    for number, result in enumerate(results):
        cells = [
            f"<td{' class=best' * (value == best.get(key, np.nan))}>{shown(key, value)}</td>"
            for key, value in ((key, result.figures.get(key)) for key in columns)
        ]
        if result.outcome is None:
            cells = [f'<td class="failed" colspan="{len(columns)}">{text(result.error)}</td>']
        if result.learner is None:
            rows.append(f'<tr class="plain"><th>{result.name} baseline</th>{"".join(cells)}</tr>')
        else:
            rows.append(f"<tr><th>{_key(colour(number), result.name)}</th>{''.join(cells)}</tr>")
    head = "".join(f"<th>{name}</th>" for name in ["learner", *columns.values()])
    table = f"<table><thead><tr>{head}</tr></thead><tbody>{''.join(rows)}</tbody></table>"
    return f"<section>{_wide(table)}</section>"


def _label_keys(dataset: Dataset) -> list[str]:
    if not dataset.regresses:
        numbered = sorted(
            enumerate(dataset.labels[: charts.MOST_LABELS]), key=lambda each: charts.natural_order(each[1])
        )
        return [_key(colour(number), name) for number, name in numbered]
    edges = [dataset.ys.min(), *charts.band_edges(dataset), dataset.ys.max()]
    return [
        _key(fill, f"{low:.3g} to {high:.3g}")
        for fill, (low, high) in zip(charts.BANDS, pairwise(edges), strict=True)
    ]


def _key(fill: str, name: object) -> str:
    return f'<span class="key"><i style="background:{fill}"></i>{text(name, 120)}</span>'


def _figure(caption: str, chart: str) -> str:
    return f"<figure><figcaption>{caption}</figcaption>{chart}</figure>"


def _row(figures: Iterable[str]) -> str:
    return f'<div class="row">{"".join(figures)}</div>'


def _wide(content: str) -> str:
    return f'<div class="wide">{content}</div>'


def _section(title: str, about: str, legend: list[str], content: str) -> str:
    keys = f'<p class="legend">{"".join(legend)}</p>' if legend else ""
    return f"<section><h2>{title}</h2><p>{about}</p>{keys}{content}</section>"
