"""`onlearn predict`."""

import sys
from collections import deque
from collections.abc import Iterator
from typing import Any

import click

from onlearn.cli.failures import Failure
from onlearn.cli.feeding import Feeder
from onlearn.cli.options import connected
from onlearn.cli.output import Output, to_json
from onlearn.cli.progress import progress_bar
from onlearn.cli.readers.files import FileReader, Item
from onlearn.cli.readers.reading import Reading, reading_options
from onlearn.cli.samples import prediction_line
from onlearn.cli.target import Target
from onlearn.cli.values import json_value
from onlearn.client.batches import BATCH_SAMPLES
from onlearn.client.blocking import Client
from onlearn.client.streams import ExplainStream, PredictStream

_JSON_TOP = 5


@click.command("predict")
@click.argument("model")
@reading_options
@click.option("--user", metavar="USER", help="Whose samples these are, where a row does not say.")
@click.option("--top", type=click.IntRange(min=0), metavar="N", help="Add the N best labels' probabilities.")
@click.option("--among", metavar="LABEL", multiple=True, help="Consider only these labels; may be repeated.")
@click.option("--losses", type=json_value, metavar="JSON", help="Add the best action, given these costs.")
@click.option("--explain", is_flag=True, help="Add the features or examples that spoke for each answer.")
@click.option("--skip", type=click.IntRange(min=0), default=0, metavar="N", help="Pass over N samples first.")
@connected
def command(
    client: Client,
    output: Output,
    model: str,
    files: tuple[str, ...],
    user: str | None,
    top: int | None,
    among: tuple[str, ...],
    losses: Any,
    explain: bool,
    skip: int,
    **reading: Any,
) -> None:
    """Print a prediction for each sample in files.

    A FILE is as for learn. Labels in it are left out, and a row with an id is held for feedback.
    """
    target = Target(client, model)
    target.look_up_if_allowed()
    if explain and "explain" not in target.look_up().get("abilities", ["explain"]):
        raise Failure("this model's learner cannot explain its answers; leave out --explain")
    asking = {
        "user": user,
        "top": (_JSON_TOP if output.as_json else 0 if explain else None) if top is None else top,
        "among": [target.label(text) for text in among] or None,
        "losses": losses,
    }
    stream = PredictStream(model, asking, client.limits, BATCH_SAMPLES)
    if explain:
        stream = ExplainStream(model, asking, client.limits)
    reader = FileReader(target, Reading(**reading), needs_label=False)
    show = to_json if output.as_json else prediction_line
    sources: deque[str | None] = deque()

    def items() -> Iterator[Item]:
        position = 0
        for item in reader.read(files):
            position += item.size
            source = item.name if reader.many_media and not item.line else None
            sources.extend([source] * min(item.size, position - skip))
            yield item

    def print_predictions() -> None:
        for prediction in stream.take():
            source = sources.popleft()
            sys.stdout.write(f"{show(prediction | {'source': source} if source else prediction)}\n")
        sys.stdout.flush()
        update(reader.bytes_read, stream.done)

    # On a terminal the predictions are their own sign of progress, and a bar would be drawn over them.
    with progress_bar(files, wanted=not sys.stdout.isatty()) as update:
        feeder = Feeder(client, stream, "predicted", print_predictions)
        reader.on_idle = feeder.flush
        feeder.feed(items(), skip)
