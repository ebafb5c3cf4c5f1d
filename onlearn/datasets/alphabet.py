"""The lessons of the starter alphabet, and the starter of a model of lines."""

from collections.abc import Iterable, Iterator, Sequence
from hashlib import blake2b
from importlib.resources import files

from onlearn.client.batches import Sample
from onlearn.datasets.digits import DIGITS
from onlearn.datasets.letters import CAPITALS, SMALL
from onlearn.datasets.variations import variations

PARTS = {"digits": DIGITS, "capitals": CAPITALS, "small": SMALL}


PLAIN_BOX = (100.0, 100.0)


_VARIATIONS = 16


def lessons(parts: Iterable[str], box: Sequence[float] = PLAIN_BOX) -> Iterator[Sample]:
    """Mixed, for learners that mind the order. An id follows its form, so a repeat is a duplicate."""
    forms = (
        _lessons_of(label, form, box)
        for part in parts
        for label, ways in PARTS[part].items()
        for form in ways
    )
    return (sample for turn in zip(*forms, strict=True) for sample in turn)


def starter() -> Sample:
    """It brings its weights along, so a replay finds them whatever starter a later release has."""
    data = files(__package__).joinpath("lines.starter").read_bytes()
    name = f"starter-{blake2b(data, digest_size=6).hexdigest()}"
    return Sample({"starter": data}, name, name)


def _lessons_of(label: str, form: str, box: Sequence[float]) -> Iterator[Sample]:
    left, top, width, height = (0, 0, *box)[-4:]
    name = blake2b(form.encode(), digest_size=4).hexdigest()
    for number, drawing in enumerate(variations(form, _VARIATIONS)):
        # The letters keep their shape in an area that is not square.
        strokes = [
            [[left + width / 2 + (x - 0.5) * height, top + y * height] for x, y in stroke]
            for stroke in drawing
        ]
        yield Sample(strokes, label, f"alphabet-{label}-{name}-{number}")
