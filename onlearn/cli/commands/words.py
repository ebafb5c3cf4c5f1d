"""Teaches a model of lines the words of a text."""

from hashlib import blake2b
from typing import TextIO

import click

from onlearn._text import counted
from onlearn.cli.failures import Failure
from onlearn.cli.options import connected
from onlearn.cli.output import Output
from onlearn.client.sync import Client


@click.command("words")
@click.argument("model")
@click.argument("file", type=click.File(encoding="utf-8-sig"))
@click.option("--user", help="Teach them to this user alone.")
@connected
def words_command(client: Client, output: Output, model: str, file: TextIO, user: str | None) -> None:
    """Teach a model of lines a plain text, or a list of words.

    FILE is in UTF-8, and - is standard input. A list has a word or a name on each line.
    """
    if client.describe(model)["task"] != "transcribe":
        raise Failure(f"the model {model!r} does not read lines; name one with the extractor ink_line")
    try:
        text = file.read()
    except UnicodeDecodeError:
        raise Failure(f"{file.name} is not UTF-8 text; save it as UTF-8") from None
    if not text.strip():
        raise Failure(f"{file.name} has no words")
    id = f"words-{blake2b(' '.join(text.split()).encode(), digest_size=6).hexdigest()}"
    reply = client.learn(model, {"text_only": True}, text, id=id, user=user)
    totals = {"id": id, "words": len(text.split()), "seq": reply["seq"], "duplicate": "duplicate" in reply}
    learned = f"Learned {counted(totals['words'], 'word')}, under the id {id}."
    output.result(totals, f"{model} has these words already." if totals["duplicate"] else learned)
