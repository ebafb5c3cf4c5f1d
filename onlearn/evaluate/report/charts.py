"""The report's charts."""

from collections.abc import Callable
from itertools import groupby, repeat
from typing import Any

import numpy as np

from onlearn._text import plain
from onlearn.evaluate.dataset import Dataset, Floats
from onlearn.evaluate.outcome import Outcome
from onlearn.evaluate.ranking import MeanRanking, Ranking
from onlearn.evaluate.report.drawing import Axis, Chart, colour, label, percent, short, svg, text
from onlearn.evaluate.results import Result
from onlearn.evaluate.studies import GRID, Curve, Plane

WIDE = 1020
BASELINE_STYLES = ['class="baseline"', 'class="baseline dotted"']
MOST_LABELS = 30
_MOST_DOTS = 600
_BINS = 10
# From low values to high ones.
BANDS = ["#3b4cc0", "#5f8ee8", "#8fc1dd", "#b9c98f", "#f2c14e", "#ee8434", "#c92a2a"]

# The learners that have an outcome, each with its colour.
Coloured = list[tuple[str, Result, Outcome]]


def learning_curves(curves: list[tuple[str, str, Curve]], regresses: bool) -> str:
    """Takes each curve with its style and name."""
    heights = [curve.losses if regresses else 1 - curve.losses for _, _, curve in curves]
    values = np.concatenate(heights)
    if regresses:
        # The wild first guesses would flatten all the rest.
        typical = [np.nanmedian(each) for each in heights if not np.isnan(each).all()]
        up = Axis.around("mean absolute error", np.append(values.clip(max=2 * max(typical, default=1)), 0))
    else:
        up = Axis.around("accuracy", values, percent)
    across = Axis("samples learned", 0, max(curve.samples[-1] for _, _, curve in curves))
    chart = Chart("Learning curves", across, up, WIDE, 340)
    for (style, name, curve), height in reversed(list(zip(curves, heights, strict=True))):
        chart.line(curve.samples, height, style, name)
    return chart.svg()


def roc(learners: Coloured) -> str:
    chart = Chart("ROC curves", Axis("false positive rate"), Axis("true positive rate"))
    chart.diagonal()
    return _with_rankings(chart, learners, lambda ranking: ranking.roc)


def precision_and_recall(learners: Coloured) -> str:
    def steps(ranking: Ranking | MeanRanking) -> tuple[Floats, Floats]:
        recall, precision = ranking.recall_and_precision
        return np.append(0, recall).repeat(2)[1:-1], precision.repeat(2)

    return _with_rankings(
        Chart("Precision-recall curves", Axis("recall"), Axis("precision")), learners, steps
    )


def _with_rankings(
    chart: Chart, learners: Coloured, line: Callable[[Ranking | MeanRanking], tuple[Floats, Floats]]
) -> str:
    for stroke, result, outcome in reversed(learners):
        if ranking := outcome.ranking:
            chart.line(*line(ranking), f'stroke="{stroke}"', result.name)
    return chart.svg()


def calibration(learners: Coloured) -> str:
    chart = Chart("Calibration", Axis("stated probability"), Axis("share that came true"))
    chart.diagonal()
    for stroke, result, outcome in reversed(learners):
        known = ~np.isnan(outcome.confidence)
        stated = outcome.confidence[known]
        true = (outcome.truth == (outcome.predicted if outcome.positive is None else outcome.positive))[known]
        bins = (stated * _BINS).astype(np.int64).clip(0, _BINS - 1)
        counts = np.bincount(bins, minlength=_BINS)
        full = counts >= (5 if len(stated) > 50 else 1)
        xs, ys = (np.bincount(bins, values, _BINS)[full] / counts[full] for values in (stated, true))
        chart.line(xs, ys, f'stroke="{stroke}"', result.name)
        chart.dots(xs, ys, repeat(stroke), 3)
    return chart.svg()


def confusion(outcome: Outcome, labels: list[Any], fill: str) -> str:
    counts = np.bincount(outcome.truth.astype(np.int64), minlength=len(labels))
    commonest = np.argsort(-counts, kind="stable")[:MOST_LABELS].tolist()
    kept = sorted(commonest, key=lambda number: natural_order(labels[number]))
    names = [labels[number] for number in kept] + ["(others)"] * (len(kept) < len(labels))
    places = np.full(len(labels), len(kept))
    places[kept] = np.arange(len(kept))
    answered = ~np.isnan(outcome.predicted)
    matrix = np.zeros((len(names), len(names)), np.int64)
    np.add.at(
        matrix, tuple(places[side[answered].astype(int)] for side in (outcome.truth, outcome.predicted)), 1
    )

    room = 6.3 * min(max(len(plain(name)) for name in names), 16)
    left = 30 + room
    cell = max(min((330 - left) / len(names), 90), 17 if len(names) > 12 else 28)
    side, turned = cell * len(names), room > cell
    parts = []
    for row, name in enumerate(names):
        middle = (row + 0.5) * cell
        parts.append(label(left - 7, middle + 4, name, "end", longest=16))
        if turned:
            parts.append(label(left + middle + 4, side + 7, name, "end", turn=-90, longest=16))
        else:
            parts.append(label(left + middle, side + 16, name, longest=16))
        for column in np.flatnonzero(matrix[row]):
            count, x = matrix[row, column], left + column * cell
            depth = (count / matrix[row].sum()) ** 0.7
            parts.append(
                f'<rect x="{x + 0.5:.1f}" y="{row * cell + 0.5:.1f}" width="{cell - 1:.1f}" '
                f'height="{cell - 1:.1f}" rx="2" fill="{fill}" opacity="{0.06 + 0.94 * depth:.2f}">'
                f"<title>{count:,} × {text(name)} taken for {text(names[column])}</title></rect>"
            )
            if 6 * len(f"{count:,}") < cell:
                kind = "count deep" if depth > 0.6 else "count"
                parts.append(label(x + cell / 2, middle + 4, f"{count:,}", kind=kind))
    bottom = side + (room + 26 if turned else 36)
    parts.append(f'<path class="grid" d="M{left:.1f} 0.5h{side:.1f}v{side:.1f}H{left:.1f}Z"/>')
    parts.append(label(left + side / 2, bottom, "predicted", kind="axis"))
    parts.append(label(12, side / 2, "true", kind="axis", turn=-90))
    return svg("Confusion matrix", round(left + side + 4), round(bottom + 6), parts)


def natural_order(name: Any) -> tuple[int, str]:
    """Puts 2 before 10."""
    shown = plain(name)
    return len(shown) if shown.isdigit() else 1 << 20, shown


def predicted_against_true(outcome: Outcome, fill: str) -> str:
    across = Axis.around("true value", outcome.truth)
    chart = Chart("Predicted against true values", across, across._replace(title="predicted value"))
    chart.diagonal()
    shown = _thinned(len(outcome.truth))
    chart.dots(outcome.truth[shown], outcome.predicted[shown], repeat(fill), 2.2, "cloud")
    return chart.svg()


def error_parts(learners: Coloured, regresses: bool) -> str:
    rows = [(fill, result.name, result.parts) for fill, result, _ in learners if result.parts]
    left = 14 + 6.5 * min(max(len(name) for _, name, _ in rows), 40)
    scale = (WIDE - left - 250) / (max(sum(parts) for _, _, parts in rows) or 1)
    show: Callable[[float], str] = (
        (lambda value: short(float(f"{value:.4g}"))) if regresses else "{:.1%}".format
    )
    marks = []
    for row, (fill, name, (bias, variance)) in enumerate(rows):
        top = 30 * row + 4
        marks.append(label(left - 10, top + 14, name, "end", "axis", longest=40))
        for start, size, opacity in ((0.0, bias, 1), (bias, variance, 0.35)):
            marks.append(
                f'<rect x="{left + start * scale:.1f}" y="{top}" width="{size * scale:.1f}" height="20" '
                f'fill="{fill}" opacity="{opacity}"/>'
            )
        words = f"{show(bias)} bias + {show(variance)} variance"
        marks.append(label(left + (bias + variance) * scale + 8, top + 14, words, "start"))
    return svg("Bias and variance", WIDE, 30 * len(rows), marks)


def band_edges(dataset: Dataset) -> Floats:
    return np.quantile(dataset.ys, np.arange(1, len(BANDS)) / len(BANDS))


def decision_regions(answers: Floats, dataset: Dataset, plane: Plane) -> str:
    across, up = map(Axis, dataset.axes or ["x[0]", "x[1]"], *plane)
    chart = Chart("Decision regions", across, up)
    edges = band_edges(dataset)

    def fill(value: float) -> str:
        if np.isnan(value):
            return "none"
        return BANDS[edges.searchsorted(value)] if dataset.regresses else colour(int(value))

    paths: dict[str, list[str]] = {}
    for row, values in enumerate(answers.tolist()):
        column = 0
        for shade, run in groupby(values, fill):
            length = len(list(run))
            paths.setdefault(shade, []).append(f"M{column} {row}h{length}v1h-{length}z")
            column += length
    place = f"translate({chart.left} {chart.top}) scale({chart.width / GRID:.4f} {chart.height / GRID:.4f})"
    areas = "".join(f'<path fill="{shade}" d="{"".join(runs)}"/>' for shade, runs in paths.items())
    chart.marks.append(f'<g class="regions" transform="{place}">{areas}</g>')
    points, shown = dataset.points, _thinned(len(dataset))
    assert points is not None
    chart.dots(points[shown, 0], points[shown, 1], map(fill, dataset.ys[shown]), 2.3)
    return chart.svg(grid=False)


def _thinned(count: int) -> Any:
    return np.random.default_rng(0).permutation(count)[:_MOST_DOTS]
