"""The lessons of the starter alphabet, and the starter of a model of lines."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from hashlib import blake2b
from importlib.resources import files
from itertools import zip_longest
from typing import NamedTuple

from onlearn.client.batches import Sample
from onlearn.datasets.accented import ACCENTED
from onlearn.datasets.digits import DIGITS
from onlearn.datasets.letters import CAPITALS, SMALL
from onlearn.datasets.marks import ASCII_MARKS
from onlearn.datasets.variations import variations


class Part(NamedTuple):
    forms: Mapping[str, tuple[str, ...]]
    # Of each form.
    variations: int = 16
    # Less for rarer symbols, so that a doubtful stroke is a 1 before it is a | or a /.
    weight: float | None = None
    # Whether some hands leave the pen down between strokes. That would make a line of a colon.
    may_join: bool = True


PLAIN_PARTS = {"digits": Part(DIGITS), "capitals": Part(CAPITALS), "small": Part(SMALL)}
PARTS = PLAIN_PARTS | {
    "marks": Part(ASCII_MARKS, weight=0.6, may_join=False),
    "accented": Part(ACCENTED, variations=8, weight=0.6, may_join=False),
}
PLAIN_BOX = (100.0, 100.0)


def lessons(parts: Iterable[str], box: Sequence[float] = PLAIN_BOX) -> Iterator[Sample]:
    """Mixed, for learners that mind the order. An id follows its form, so a repeat is a duplicate.

    They are drawn in `box`, which is not part of the samples.
    """
    forms = (
        _lessons_of(label, form, part, box)
        for part in map(PARTS.__getitem__, parts)
        for label, ways in part.forms.items()
        for form in ways
    )
    return (sample for turn in zip_longest(*forms) for sample in turn if sample)


def starter() -> Sample:
    """It brings its weights along, so a replay finds them whatever starter a later release has."""
    data = files(__package__).joinpath("lines.starter").read_bytes()
    name = f"starter-{blake2b(data, digest_size=6).hexdigest()}"
    return Sample({"starter": data}, name, name)


def _lessons_of(label: str, form: str, part: Part, box: Sequence[float]) -> Iterator[Sample]:
    left, top, width, height = (0, 0, *box)[-4:]
    name = blake2b(form.encode(), digest_size=4).hexdigest()
    for number, drawing in enumerate(variations(form, part.variations, part.may_join)):
        # The letters keep their shape in an area that is not square.
        strokes = [
            [[left + width / 2 + (x - 0.5) * height, top + y * height] for x, y in stroke]
            for stroke in drawing
        ]
        yield Sample(strokes, label, f"alphabet-{label}-{name}-{number}", part.weight)
