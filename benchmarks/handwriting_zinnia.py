"""Trains and runs Debian's zinnia (the package zinnia-utils) with its defaults."""

import resource
import subprocess
from pathlib import Path
from typing import NamedTuple

from benchmarks.datasets import Pairs

_SIDE = 1000


class Outcome(NamedTuple):
    accuracy: float
    seconds_each: float


def run_zinnia(folder: Path, name: str, train: Pairs, test: Pairs) -> Outcome:
    """A model that is in `folder` already is not trained again."""
    # Numbers stand for the labels, since zinnia keeps only a label's first 15 bytes.
    numbers = {label: str(number) for number, label in enumerate(sorted({y for _, y in train + test}))}
    model, lessons, questions, one = (folder / f"{name}.{end}" for end in ("model", "train", "test", "one"))
    for path, pairs in ((lessons, train), (questions, test), (one, test[:1])):
        path.write_text("".join(_expression(x, numbers[y]) for x, y in pairs))
    if not model.exists():
        subprocess.run(["zinnia_learn", lessons, model], check=True, capture_output=True)
    _, starting = _recognise(model, one)
    answers, seconds = _recognise(model, questions)
    right = sum(answer == numbers[y] for answer, (_, y) in zip(answers, test, strict=True))
    return Outcome(100 * right / len(test), (seconds - starting) / (len(test) - 1))


def _expression(drawing: list[list[list[float]]], label: str) -> str:
    """zinnia wants whole numbers in a known area, so each drawing is centred in a square that it fills."""
    xs, ys = zip(*(point for stroke in drawing for point in stroke), strict=True)
    scale = _SIDE / (max(max(xs) - min(xs), max(ys) - min(ys)) or 1)
    left, top = ((_SIDE - scale * (max(axis) + min(axis))) / 2 for axis in (xs, ys))
    strokes = "".join(
        f"({''.join(f'({round(left + scale * x)} {round(top + scale * y)})' for x, y in stroke)})"
        for stroke in drawing
    )
    return f"(character (value {label})(width {_SIDE})(height {_SIDE})(strokes {strokes}))\n"


def _recognise(model: Path, questions: Path) -> tuple[list[str], float]:
    """The best labels, and zinnia's processor time."""
    before = _children_seconds()
    done = subprocess.run(["zinnia", "-m", model, "-n", "1", questions], check=True, capture_output=True)
    answers = [block.split()[1] for block in done.stdout.decode().split("Answer:")[1:]]
    return answers, _children_seconds() - before


def _children_seconds() -> float:
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime
