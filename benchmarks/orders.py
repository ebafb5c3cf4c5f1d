"""Whether the order of the lessons decides the answers: three quarters are taught, and the rest is asked.

    python -m benchmarks.orders DATA_FOLDER [--learner NAME] [--seed N]

Exits with status 1 if a target is missed.
"""

from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import click
import numpy as np

from benchmarks.streams_data import LABELLED, VALUED, Stream, Verdict, load, report
from benchmarks.streams_onlearn import Bench, bench

MOST_LOST, MOST_ERROR, MOST_FLAGGED = 3.0, 1.1, 2.0
BLOCK, RARE = 1000, 0.01
# The streams of two labels that keep thirty rare rows in the quarter that is asked.
THINNED = ("elec2", "noaa", "shuttle", "adult")


def part(stream: Stream, places: list[int]) -> Stream:
    return Stream(stream.name, [stream.rows[at] for at in places], [stream.ys[at] for at in places])


def split(stream: Stream, seed: int) -> tuple[Stream, Stream]:
    """The lessons, shuffled, and the questions."""
    places = np.random.default_rng(seed).permutation(len(stream.ys)).tolist()
    return part(stream, places[len(places) // 4 :]), part(stream, places[: len(places) // 4])


def orders(lessons: Stream) -> Iterator[tuple[str, Stream]]:
    places, label = range(len(lessons.ys)), lessons.ys.__getitem__
    yield "shuffled", lessons
    yield "sorted", part(lessons, sorted(places, key=label))
    yield "reversed", part(lessons, sorted(places, key=label, reverse=True))
    yield "blocks", part(lessons, sorted(places, key=lambda at: (at // BLOCK, label(at))))


def in_each_order(
    daemon: Bench, learner: str, lessons: Stream, questions: Stream, alarms: Counter[str]
) -> dict[str, list[Any]]:
    answers = {}
    for order, ordered in orders(lessons):
        model = daemon.create("record", learner, "regress" if lessons.regresses else "classify")
        daemon.teach(model, ordered.rows, ordered.ys)
        answers[order] = daemon.ask(model, questions.rows)
        raised = daemon.client.describe(model)["alarms"]
        alarms.update(f"{alarm['alarm']} on {lessons.name}, {order}" for alarm in raised)
        daemon.client.drop(model)
    return answers


def lost(questions: Stream, answers: dict[str, list[Any]]) -> Verdict:
    figures = {order: questions.figure(each) for order, each in answers.items()}
    fair, digits = figures["shuffled"], 3 if questions.regresses else 2
    shown = ", ".join(f"{order} {figure:.{digits}f}" for order, figure in figures.items())
    if questions.regresses:
        met = max(figures.values()) <= MOST_ERROR * fair
        return Verdict(questions.name, shown, f"≤ {MOST_ERROR} × shuffled", met)
    return Verdict(
        questions.name, shown, f"≥ shuffled − {MOST_LOST:g}", min(figures.values()) >= fair - MOST_LOST
    )


def thinned(stream: Stream, seed: int) -> Stream:
    """Its rarer label is `True`, in one row of a hundred."""
    (common, count), (_, rarer) = Counter(stream.ys).most_common()
    kept = np.random.default_rng(seed).random(len(stream.ys)) < RARE / (1 - RARE) * count / rarer
    some = part(stream, [at for at, y in enumerate(stream.ys) if y == common or kept[at]])
    return Stream(f"{stream.name}, 1% positive", some.rows, [y != common for y in some.ys])


def after_disputes(daemon: Bench, learner: str, lessons: Stream, questions: Stream) -> list[Any]:
    """Each block is learned as negative, and its positives are then corrected."""
    model = daemon.create("record", learner)
    for start in range(0, len(lessons.ys), BLOCK):
        rows, ys = lessons.rows[start : start + BLOCK], lessons.ys[start : start + BLOCK]
        ids = [str(start + at) for at in range(len(ys))]
        daemon.client.learn_many(model, rows, [False] * len(ys), ids=ids)
        if disputed := [id for id, y in zip(ids, ys, strict=True) if y]:
            daemon.client.feedback_many(model, disputed, [True] * len(disputed))
    return daemon.ask(model, questions.rows)


def flagged(questions: Stream, answers: dict[str, list[Any]]) -> Verdict:
    ratios = {order: sum(each) / sum(questions.ys) for order, each in answers.items()}
    shown = ", ".join(f"{order} {ratio:.2f}" for order, ratio in ratios.items())
    target = f"flagged ≤ {MOST_FLAGGED:g} × their rate"
    return Verdict(questions.name, shown, target, max(ratios.values()) <= MOST_FLAGGED)


@click.command(help=__doc__)
@click.argument("data_folder", type=click.Path(exists=True, file_okay=False, path_type=Path))
@click.option("--learner", default="auto", show_default=True)
@click.option("--seed", default=0, show_default=True, help="Decides the shuffle and the quarter.")
@click.option("--only", multiple=True, type=click.Choice(LABELLED + VALUED), help="Just this stream.")
def main(data_folder: Path, learner: str, seed: int, only: tuple[str, ...]) -> None:
    verdicts, rare, alarms = [], [], Counter[str]()
    with bench() as daemon:
        for name in only or LABELLED + VALUED:
            click.echo(f"measuring {name}", err=True)
            stream = load(data_folder, name)
            lessons, questions = split(stream, seed)
            verdicts.append(lost(questions, in_each_order(daemon, learner, lessons, questions, alarms)))
            if name in THINNED:
                lessons, questions = split(thinned(stream, seed), seed + 1)
                answers = in_each_order(daemon, learner, lessons, questions, alarms)
                answers["disputed"] = after_disputes(daemon, learner, lessons, questions)
                rare.append(flagged(questions, answers))
    # Nothing changes in lessons that were drawn at random, so any alarm is false.
    quiet = Verdict("alarms", "; ".join(alarms) or "none", "none", not alarms)
    report([*verdicts, *rare, quiet])


if __name__ == "__main__":
    main()
