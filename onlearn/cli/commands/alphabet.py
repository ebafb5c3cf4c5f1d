"""Teaches a model the generated alphabet."""

from typing import Any

import click

from onlearn._text import counted
from onlearn.cli.failures import Failure
from onlearn.cli.options import connected
from onlearn.cli.output import Output
from onlearn.client.sync import Client
from onlearn.datasets.alphabet import PARTS, PLAIN_BOX, PLAIN_PARTS, lessons, starter
from onlearn.protocol.boxes import boxed
from onlearn.protocol.errors import Invalid, UnknownModel

_ONLY_SYMBOLS = "--only is for single symbols; a starter of lines is whole, and `pattern` narrows its answers"


@click.command("alphabet")
@click.argument("model")
@click.option(
    "--only", type=click.Choice(list(PARTS)), multiple=True, help="Teach just this part; may be repeated."
)
@click.option("--lines", is_flag=True, help="Make a model that reads whole lines.")
@connected
def alphabet_command(client: Client, output: Output, model: str, only: tuple[str, ...], lines: bool) -> None:
    """Teach a model generated digits, letters and marks, or give a model of lines its starter.

    Makes MODEL if there is none, for single symbols unless you give --lines. Lessons that it has had already
    are passed over.
    """
    if lines and only:
        raise Failure(_ONLY_SYMBOLS)
    try:
        description = client.describe(model)
    except UnknownModel:
        client.create(model, "ink_line" if lines else "ink")
        description = client.describe(model)
    if description["task"] == "transcribe":
        if only:
            raise Failure(_ONLY_SYMBOLS)
        _give_starter(client, output, model)
    elif lines:
        raise Failure(f"the model {model!r} does not read lines; name one that does, or a new one")
    else:
        _teach_symbols(client, output, model, only, description["extractor"])


def _give_starter(client: Client, output: Output, model: str) -> None:
    lesson = starter()
    reply = client.learn(model, lesson.x, lesson.y, id=lesson.id)
    had_it = "duplicate" in reply
    totals = {"samples": 1, "duplicates": int(had_it), "corrections": 0, "seq": reply["seq"], "id": lesson.id}
    output.result(totals, f"{model} has {lesson.id} already." if had_it else f"Learned {lesson.id}.")


def _teach_symbols(
    client: Client, output: Output, model: str, only: tuple[str, ...], extractor: dict[str, Any]
) -> None:
    try:
        client.predict(model, next(lessons(PARTS)).x)
    except Invalid:
        raise Failure(f"the model {model!r} does not take ink; name one that does, or a new one") from None
    # Where accents and sizes hardly show, the further symbols would only be taken for the plain ones.
    sees_all = extractor["name"] == "ink" and extractor["reading"] > 1
    parts = [part for part in PARTS if part in (only or (PARTS if sees_all else PLAIN_PARTS))]
    box = extractor.get("box") or PLAIN_BOX
    samples = [each._replace(x=boxed(each.x, box) if sees_all else each.x) for each in lessons(parts, box)]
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
