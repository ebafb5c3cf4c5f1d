"""`onlearn learn`."""

from collections.abc import Iterable
from typing import Any

import click

from onlearn.cli.feeding import Feeder, file_options
from onlearn.cli.options import connected
from onlearn.cli.output import Output, counted
from onlearn.cli.readers.files import FileReader
from onlearn.cli.readers.lines import Lines
from onlearn.cli.readers.table import Columns
from onlearn.cli.target import Target
from onlearn.cli.values import label_type_option
from onlearn.client.batches import BATCH_SAMPLES, Sample
from onlearn.client.blocking import Client
from onlearn.client.streams import LearnStream


@click.command("learn")
@click.argument("model")
@file_options
@click.option("--as", "as_label", metavar="LABEL", help="Give every sample this label.")
@label_type_option
@connected
def command(
    client: Client,
    output: Output,
    model: str,
    files: tuple[str, ...],
    user: str | None,
    as_label: str | None,
    label_type: str | None,
    **columns: Any,
) -> None:
    """Stream files of samples into a model.

    A FILE is CSV with a header, or JSON Lines with x and y and optionally id, weight and user.
    - is standard input.
    """
    target = Target(client, model, label_type)
    # A missing daemon or model should show now, not once a slow pipe has spoken.
    target.look_up()
    y = None if as_label is None else target.label(as_label)
    reader = FileReader(target, Columns(**columns), needs_label=y is None)

    def read(lines: Lines) -> Iterable[Sample]:
        samples = reader.read(lines)
        return samples if y is None else (sample._replace(y=y) for sample in samples)

    stream = LearnStream(model, user, client.limits, BATCH_SAMPLES)
    Feeder(client, stream, "learned").feed(files, read, show_bar=True)
    totals = stream.totals
    sentence = f"Learned {counted(totals['samples'] - totals['duplicates'], 'sample')}"
    if totals["corrections"]:
        sentence += f", including {counted(totals['corrections'], 'correction')}"
    if totals["duplicates"]:
        sentence += f", and passed over {counted(totals['duplicates'], 'duplicate')}"
    output.result(totals, f"{sentence}.")
