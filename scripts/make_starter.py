"""Trains the starter of line models on generated ink alone. It takes about ten minutes on one core.

python scripts/make_starter.py onlearn/datasets/lines.starter
"""

import argparse
from collections.abc import Iterator
from itertools import islice
from pathlib import Path

from onlearn.datasets.hands import FORMS
from onlearn.datasets.lines import lines, prose, words
from onlearn_plugins.ink.line import InkLine
from onlearn_plugins.lines.chance import seeded
from onlearn_plugins.lines.frames import Singles
from onlearn_plugins.lines.kept import KeptLines, Line
from onlearn_plugins.lines.starter import Starter
from onlearn_plugins.lines.training import FRAMES, Trainer, frames_for

_LINES_GIVEN = 400
# How often each band of words is counted.
_TIMES = (8, 3, 1, 1, 1)


def generated(seed: int) -> Iterator[Line]:
    extractor = InkLine(InkLine.Settings())
    for strokes, text in lines(seed):
        yield Line.of(extractor.extract(strokes).steps[0], text)


def language() -> str:
    bands = words()
    listed = [word for band, times in zip(bands, _TIMES, strict=True) for word in band * times]
    common = [*bands[0], *bands[1]]
    return "\n".join([*prose(), *listed, *map(str.capitalize, common), *map(str.upper, common), *numbers()])


def numbers() -> Iterator[str]:
    """So that digits and signs are not taken for slips."""
    return (
        text for _, text in islice(lines(2), 2000) if not text.replace(" ", "").isalpha() and len(text) < 12
    )


def train(steps: int) -> Starter:
    """Each line is seen once. The rate falls to nothing over the last two thirds."""
    trainer, source, chance = Trainer(seed=0, capacity=1), generated(0), seeded(1)
    trainer.grow(" " + "".join(FORMS))
    for step in range(steps):
        batch, frames = list[Line](), list[Singles]()
        while sum(map(len, frames)) < FRAMES:
            batch.append(next(source))
            frames.append(frames_for(batch[-1], chance))
        trainer.descend(batch, frames, chance, min(1.5 * (1 - step / steps), 1))
        if step % 500 == 0:
            print(f"step {step:,} of {steps:,}", flush=True)
    given = KeptLines(_LINES_GIVEN)
    for line in islice(generated(1), _LINES_GIVEN):
        given.add(line)
    return Starter(trainer.alphabet, trainer.weights, given, language())


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("output", type=Path)
    parser.add_argument("--steps", type=int, default=7000)
    arguments = parser.parse_args()
    arguments.output.write_bytes(train(arguments.steps).to_bytes())
