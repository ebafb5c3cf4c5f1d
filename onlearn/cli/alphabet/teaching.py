"""Teaches a model the generated alphabet."""

from collections.abc import Iterable, Iterator, Sequence
from hashlib import blake2b

import click

from onlearn.cli.alphabet.digits import DIGITS
from onlearn.cli.alphabet.generating import variations
from onlearn.cli.alphabet.letters import CAPITALS, SMALL
from onlearn.cli.failures import Failure
from onlearn.cli.options import connected
from onlearn.cli.output import Output, counted
from onlearn.client.batches import Sample
from onlearn.client.blocking import Client
from onlearn.wire.errors import Invalid, UnknownModel

PARTS = {"digits": DIGITS, "capitals": CAPITALS, "small": SMALL}
_VARIATIONS = 16
_PLAIN_BOX = (100.0, 100.0)


def lessons(parts: Iterable[str], box: Sequence[float] = _PLAIN_BOX) -> Iterator[Sample]:
    """Mixed, for learners that mind the order. An id follows its form, so a repeat is a duplicate."""
    forms = (
        _lessons_of(label, form, box)
        for part in parts
        for label, ways in PARTS[part].items()
        for form in ways
    )
    return (sample for turn in zip(*forms, strict=True) for sample in turn)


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


@click.command("alphabet")
@click.argument("model")
@click.option(
    "--only", type=click.Choice(list(PARTS)), multiple=True, help="Teach just this part; may be repeated."
)
@connected
def command(client: Client, output: Output, model: str, only: tuple[str, ...]) -> None:
    """Teach a model generated digits and Latin letters.

    Makes MODEL with the ink extractor if there is none. Lessons that it has had already are passed over.
    """
    try:
        extractor = client.describe(model)["extractor"]
    except UnknownModel:
        client.create(model, "ink")
        extractor = {}
    try:
        client.predict(model, next(lessons(PARTS)).x)
    except Invalid:
        raise Failure(f"the model {model!r} does not take ink; name one that does, or a new one") from None
    parts = [part for part in PARTS if part in only or not only]
    samples = list(lessons(parts, extractor.get("box") or _PLAIN_BOX))
    # By their ids alone, since another release or another box may have drawn them a little differently.
    known = client.feedback_many(model, [str(each.id) for each in samples], [each.y for each in samples])
    missing = set(known["missing"])
    totals = client.learn_stream(model, (each for each in samples if each.id in missing))
    totals["samples"], totals["seq"] = len(samples), totals["seq"] or known["seq"]
    for count in ("duplicates", "corrections"):
        totals[count] += known[count]
    sentence = f"Learned {counted(totals['samples'] - totals['duplicates'], 'generated drawing')}"
    if totals["duplicates"]:
        sentence += f", and passed over {totals['duplicates']:,} that {model} had already"
    output.result(totals, f"{sentence}.")
