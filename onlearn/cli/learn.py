"""`onlearn learn`."""

from collections.abc import Sequence
from typing import Any

import click

from onlearn.cli.feeding import Feeder
from onlearn.cli.options import connected
from onlearn.cli.output import Output, counted, note
from onlearn.cli.passes import Passes, Spool, good_samples, passes_options
from onlearn.cli.progress import progress_bar
from onlearn.cli.readers.files import FileReader
from onlearn.cli.readers.reading import Reading, reading_options
from onlearn.cli.resuming import Skip, skip_option
from onlearn.cli.target import Target
from onlearn.cli.values import label_type_option
from onlearn.client.batches import BATCH_SAMPLES
from onlearn.client.blocking import Client
from onlearn.client.streams import LearnStream


@click.command("learn")
@click.argument("model")
@reading_options
@click.option("--as", "as_label", metavar="LABEL", help="Give every sample this label.")
@label_type_option
@click.option("--user", metavar="USER", help="Whose samples these are, where a row does not say.")
@passes_options
@skip_option
@connected
def command(
    client: Client,
    output: Output,
    model: str,
    files: tuple[str, ...],
    as_label: str | None,
    label_type: str | None,
    user: str | None,
    epochs: int,
    shuffle: bool,
    seed: int,
    skip_bad: bool,
    skip: Skip | None,
    **reading: Any,
) -> None:
    """Stream files of samples into a model.

    A FILE is CSV, TSV, ARFF, JSON Lines or LIBSVM, or holds mail, drawings or images, and may be gzipped.
    Mail and images may be folders. - is standard input.
    """
    target = Target(client, model, label_type)
    # A missing daemon or model should show now, not once a slow pipe has spoken.
    target.look_up()
    y = None if as_label is None else target.label(as_label)
    reader = FileReader(target, Reading(**reading), needs_label=True, as_label=y)
    stream = LearnStream(model, user, client.limits, BATCH_SAMPLES)
    target.on_columns = stream.name_columns
    start = skip.settled(client, model) if skip else 0
    left_out = 0

    if epochs == 1 and not shuffle:
        with progress_bar(files) as update:
            feeder = Feeder(client, stream, "learned", lambda: update(reader.bytes_read, stream.done))
            reader.on_idle = feeder.flush
            feeder.feed(reader.read(files), start, skip_bad)
            left_out = feeder.left_out
    else:
        with Spool() as spool:
            _fill(spool, reader, files, user, skip_bad)
            with progress_bar([], total=epochs * len(spool)) as update:
                feeder = Feeder(client, stream, "learned", lambda: update(start + stream.done, stream.done))
                feeder.feed(spool.passes(Passes(epochs, shuffle, seed)), start)

    output.result(stream.totals, _summary(stream.totals, epochs, left_out))
    if stream.done and "fit" in target.look_up().get("abilities", ()):
        note("This learner trains in batches, now and then; `onlearn fit` makes it train on all of them now.")


def _fill(spool: Spool, reader: FileReader, files: Sequence[str], user: str | None, skip_bad: bool) -> None:
    with progress_bar(files) as update:
        for item, sample in good_samples(reader.read(files), skip_bad):
            spool.add(item, sample._replace(user=user) if user and sample.user is None else sample)
            if len(spool) % 1000 == 0:
                update(reader.bytes_read, len(spool))


def _summary(totals: dict[str, Any], epochs: int, left_out: int) -> str:
    sentence = f"Learned {counted(totals['samples'] - totals['duplicates'], 'sample')}"
    if epochs > 1:
        sentence += f" in {epochs:,} epochs"
    if totals["corrections"]:
        sentence += f", including {counted(totals['corrections'], 'correction')}"
    if totals["duplicates"]:
        sentence += f", and passed over {counted(totals['duplicates'], 'duplicate')}"
    if left_out:
        sentence += f", and left out {counted(left_out, 'bad row')}"
    return f"{sentence}."
