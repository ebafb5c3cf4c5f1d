"""`onlearn predict`."""

import sys
from typing import Any

import click

from onlearn.cli.feeding import Feeder, file_options
from onlearn.cli.options import connected
from onlearn.cli.output import Output, to_json
from onlearn.cli.readers.files import FileReader
from onlearn.cli.readers.table import Columns
from onlearn.cli.samples import prediction_line
from onlearn.cli.target import Target
from onlearn.cli.values import json_value
from onlearn.client.batches import BATCH_SAMPLES
from onlearn.client.blocking import Client
from onlearn.client.streams import PredictStream

_JSON_TOP = 5


@click.command("predict")
@click.argument("model")
@file_options
@click.option("--top", type=click.IntRange(min=0), metavar="N", help="Add the N best labels' probabilities.")
@click.option("--among", metavar="LABEL", multiple=True, help="Consider only these labels; may be repeated.")
@click.option("--losses", type=json_value, metavar="JSON", help="Add the best action, given these costs.")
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
    **columns: Any,
) -> None:
    """Print a prediction for each sample in files.

    A FILE is as for learn. Labels in it are left out, and a sample with an id is held for feedback.
    """
    target = Target(client, model)
    asking = {
        "user": user,
        "top": _JSON_TOP if top is None and output.as_json else top,
        "among": [target.label(text) for text in among] or None,
        "losses": losses,
    }
    stream = PredictStream(model, asking, client.limits, BATCH_SAMPLES)
    show = to_json if output.as_json else prediction_line

    def print_predictions() -> None:
        sys.stdout.writelines(f"{show(prediction)}\n" for prediction in stream.take())
        sys.stdout.flush()

    reader = FileReader(target, Columns(**columns), needs_label=False)
    # On a terminal the predictions are their own sign of progress, and a bar would be drawn over them.
    Feeder(client, stream, "predicted", print_predictions).feed(
        files, reader.read, show_bar=not sys.stdout.isatty()
    )
