"""Teaches a model the generated alphabet."""

import click

from onlearn._text import counted
from onlearn.cli.failures import Failure
from onlearn.cli.options import connected
from onlearn.cli.output import Output
from onlearn.client.sync import Client
from onlearn.datasets.alphabet import PARTS, PLAIN_BOX, lessons
from onlearn.protocol.errors import Invalid, UnknownModel


@click.command("alphabet")
@click.argument("model")
@click.option(
    "--only", type=click.Choice(list(PARTS)), multiple=True, help="Teach just this part; may be repeated."
)
@connected
def alphabet_command(client: Client, output: Output, model: str, only: tuple[str, ...]) -> None:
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
    samples = list(lessons(parts, extractor.get("box") or PLAIN_BOX))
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
