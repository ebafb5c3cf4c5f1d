"""The commands that learn and predict."""

import sys
from collections import deque
from collections.abc import Iterator, Sequence
from contextlib import ExitStack
from pathlib import Path
from typing import Any

import click

from onlearn._text import counted, to_json
from onlearn.cli.failures import Failure
from onlearn.cli.file_options import passes_options, reading_options, skip_option
from onlearn.cli.numeric_labels import NumericLabelCheck
from onlearn.cli.options import connected
from onlearn.cli.output import Output, note
from onlearn.cli.progress import progress_bar
from onlearn.cli.samples import prediction_line, preview, unpacked
from onlearn.cli.scores import MOST_LABELS, ScoreSheet
from onlearn.cli.values import false_alarms_option, json_value, label_type_option, user_option
from onlearn.client.batches import BATCH_SAMPLES, Rows, Sample
from onlearn.client.streams import ExplainStream, LearnStream, PredictStream, new_source
from onlearn.client.sync import Client
from onlearn.io.feeder import Feeder, Skip
from onlearn.io.files import FileReader, Item
from onlearn.io.labels import parse_label
from onlearn.io.reading import Reading
from onlearn.io.schema import Schema
from onlearn.io.spool import Passes, Spool
from onlearn.protocol.epochs import MOST_EPOCHS
from onlearn.protocol.errors import Forbidden, Invalid

_JSON_TOP = 5
# Mail folders show where each message is now, so any run may take back what an earlier one taught.
_MAIL_FOLDERS = "mail folders"


@click.command("learn")
@click.argument("model")
@reading_options
@click.option("--as", "as_label", metavar="LABEL", help="Give every sample this label.")
@label_type_option
@click.option("--user", metavar="USER", help="Whose samples these are, where a row does not say.")
@click.option("--relabel", is_flag=True, help="Also go back to labels that have been corrected since.")
@passes_options
@skip_option
@connected
def learn_command(
    client: Client,
    output: Output,
    model: str,
    files: tuple[str, ...],
    as_label: str | None,
    label_type: type | None,
    user: str | None,
    relabel: bool,
    epochs: int,
    shuffle: bool,
    seed: int,
    skip_bad: bool,
    skip: Skip | None,
    **reading: Any,
) -> None:
    """Stream files of samples into a model.

    A FILE is CSV, TSV, a workbook, Parquet, ARFF, JSON Lines or LIBSVM, or holds mail, drawings or images,
    and may be gzipped. Mail and images may be folders. - is standard input. With --id, a file of only ids
    and labels is feedback on held samples.
    """
    # A missing daemon or model should show now, not once a slow pipe has spoken.
    schema = Schema.of(about := client.describe(model), client, label_type)
    y = None if as_label is None else parse_label(as_label, schema.label_type)
    source = None if relabel else _MAIL_FOLDERS if about["sample_type"] == "message" else new_source()
    stream = LearnStream(
        model, user, client.limits, BATCH_SAMPLES, source=source, epochs=min(epochs, MOST_EPOCHS)
    )
    reader = FileReader(schema, Reading(**reading), True, y, note, stream.name_columns)
    start = skip.settled(client, model) if skip else 0
    left_out = 0
    watch = NumericLabelCheck(about["task"] == "classify" and not about["labels"] and label_type is None)

    if epochs == 1 and not shuffle:
        with progress_bar(files) as update:
            feeder = Feeder(
                client, stream, "learned", lambda: update(reader.bytes_read, stream.done), warn=note
            )
            reader.on_idle = feeder.flush
            feeder.feed(map(watch, reader.read(files)), start, skip_bad)
            left_out = feeder.left_out
    else:
        with Spool() as spool:
            try:
                _fill(spool, reader, files, user, skip_bad, watch)
            except Invalid as error:
                raise Failure(f"{error} (0 samples learned before it, since all are read first)") from None
            with progress_bar([], total=epochs * len(spool)) as update:
                feeder = Feeder(client, stream, "learned", lambda: update(start + stream.done, stream.done))
                feeder.feed(spool.passes(Passes(epochs, shuffle, seed)), start)

    is_batch_learner = "fit" in about["abilities"] and about["task"] in ("classify", "regress")
    if is_batch_learner and stream.totals["samples"] > stream.totals["duplicates"]:
        _fit(client, model, stream.totals)
    output.result(stream.totals, _summary(stream.totals, epochs, left_out))
    if outdated := stream.totals.get("outdated"):
        note(f"Passed over {counted(outdated, 'label')} that a correction has replaced; --relabel goes back.")
    if missing := stream.totals.get("missing"):
        listed = ", ".join(missing[:5]) + (", ..." if len(missing) > 5 else "")
        unknown = f"no sample is held or learned under {counted(len(missing), 'id')} ({listed})"
        if not stream.totals["samples"]:
            raise Failure(f"{unknown}; `onlearn predict --id` holds them")
        note(f"Left out: {unknown}.")


def _fit(client: Client, model: str, totals: dict[str, Any]) -> None:
    """A batch learner answers from its last fit, which may lack a third of the file and whole labels."""
    try:
        totals["seq"] = client.fit(model).get("seq", totals["seq"])
    except Forbidden:
        note("This learner trains in batches; `onlearn fit`, with an admin key, brings it up to date.")


def _fill(
    spool: Spool,
    reader: FileReader,
    files: Sequence[str],
    user: str | None,
    skip_bad: bool,
    watch: NumericLabelCheck,
) -> None:
    with progress_bar(files) as update:
        for item, sample in reader.samples(files, skip_bad):
            if sample.x is None:
                raise Invalid(
                    f"{item.place()}: feedback is given once, in order; leave out --epochs and --shuffle"
                )
            watch(item)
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


@click.command("predict")
@click.argument("model")
@reading_options
@click.option("--user", metavar="USER", help="Whose samples these are, where a row does not say.")
@click.option("--top", type=click.IntRange(min=0), metavar="N", help="Add the N best labels' probabilities.")
@click.option("--among", metavar="LABEL", multiple=True, help="Consider only these labels; may be repeated.")
@click.option("--losses", type=json_value, metavar="JSON", help="Add the best action, given these costs.")
@click.option("--explain", is_flag=True, help="Add the features or examples that spoke for each answer.")
@click.option(
    "--interval",
    type=click.FloatRange(0.01, 0.99),
    metavar="SHARE",
    help="Add a range that holds this share of true values, such as 0.9.",
)
@false_alarms_option
@click.option("--pattern", metavar="REGEX", help="For lines: what the whole reading must match.")
@click.option("--before", metavar="TEXT", help="For lines: the words that came before.")
@click.option("--default", metavar="LABEL", help="Teach this to a held row that gets no other label in time.")
@click.option(
    "--output",
    "target",
    type=click.Path(dir_okay=False, writable=True, allow_dash=True),
    metavar="FILE",
    help="Write CSV, with the ids and each label's probability; - is standard output.",
)
@click.option("--skip", type=click.IntRange(min=0), default=0, metavar="N", help="Pass over N samples first.")
@connected
def predict_command(
    client: Client,
    output: Output,
    model: str,
    files: tuple[str, ...],
    user: str | None,
    top: int | None,
    among: tuple[str, ...],
    losses: Any,
    explain: bool,
    interval: float | None,
    false_alarms: float | None,
    pattern: str | None,
    before: str | None,
    default: str | None,
    target: str | None,
    skip: int,
    **reading: Any,
) -> None:
    """Print a prediction for each sample in files.

    A FILE is as for learn. Labels in it are left out, and a row with an id is held for feedback.
    """
    if target and target != "-" and not Path(target).parent.is_dir():
        raise click.BadParameter(f"there is no folder {str(Path(target).parent)!r}", param_hint="--output")
    if target and Path(target).suffix.lower() in (".xlsx", ".xls", ".ods", ".parquet", ".gz"):
        raise click.BadParameter("this writes plain CSV; end the name in .csv", param_hint="--output")
    if target and output.as_json:
        raise click.UsageError("--output writes CSV and --json writes JSON; choose one")
    if (
        target
        and target != "-"
        and Path(target).exists()
        and any(Path(target).samefile(each) for each in files if each != "-")
    ):
        raise click.BadParameter("the predictions would overwrite the samples", param_hint="--output")
    try:
        schema = Schema.of(about := client.describe(model), client)
        if explain and "explain" not in about["abilities"]:
            raise Failure("this model's learner cannot explain its answers; leave out --explain")
    except Forbidden:
        if target:
            raise Failure("--output needs a key that may describe the model; use --json") from None
        # A key that may only predict can still send samples that need no knowledge of the model.
        schema = Schema(no_tables='a table needs a key that may describe the model; use JSON Lines with "x"')
    if top is None:
        top = MOST_LABELS if target else _JSON_TOP if output.as_json else 0 if explain else None
    asking = {
        "user": user,
        "top": top,
        "interval": interval,
        "false_alarms": false_alarms,
        "pattern": pattern,
        "before": before,
        "default": None if default is None else parse_label(default, schema.label_type),
        "among": [parse_label(text, schema.label_type) for text in among] or None,
        "losses": losses,
    }
    stream = PredictStream(model, asking, client.limits, BATCH_SAMPLES)
    if explain:
        stream = ExplainStream(model, asking, client.limits)
    reader = FileReader(schema, Reading(**reading), needs_label=False, warn=note)
    show = to_json if output.as_json else prediction_line
    # Of each sample that waits for its prediction: its id, and its file where only that tells it from others.
    waiting: deque[tuple[str | None, str | None]] = deque()
    sheet: ScoreSheet | None = None

    def items() -> Iterator[Item]:
        position = 0
        for item in reader.read(files):
            position += item.size
            source = item.name if reader.many_media and not item.line else None
            if (count := min(item.size, position - skip)) > 0:
                waiting.extend((id, source) for id in _ids(item)[-count:])
            yield item

    def open_sheet(path: str, source: str | None) -> ScoreSheet:
        """Only once there is something to write, so that a refused command leaves an earlier file alone."""
        # After a stop, the rest goes below what was written.
        goes_on = bool(skip) and (path == "-" or Path(path).exists())
        file = opened.enter_context(click.open_file(path, "a" if goes_on else "w", encoding="utf-8"))
        new = ScoreSheet(file, about, asking | {"explain": explain}, reader.id_name or (source and "source"))
        if not goes_on:
            new.write(new.header)
        return new

    def print_predictions() -> None:
        nonlocal sheet
        for prediction in stream.take():
            id, source = waiting.popleft()
            if target:
                sheet = sheet or open_sheet(target, source)
                sheet.add(id or source, prediction)
            else:
                sys.stdout.write(f"{show(prediction | {'source': source} if source else prediction)}\n")
        sys.stdout.flush()
        update(reader.bytes_read, stream.done)

    # On a terminal the predictions are their own sign of progress, and a bar would be drawn over them.
    wanted = target not in (None, "-") or not sys.stdout.isatty()
    with progress_bar(files, wanted=wanted) as update, ExitStack() as opened:
        feeder = Feeder(client, stream, "predicted", print_predictions)
        reader.on_idle = feeder.flush
        feeder.feed(items(), skip)
        if target and not sheet:
            open_sheet(target, None)
    if target not in (None, "-"):
        note(f"Wrote {counted(stream.done, 'prediction')} to {target}.")


def _ids(item: Item) -> list[str | None]:
    if isinstance(item.content, Rows):
        return item.content.ids or [None] * item.size
    return [item.content.id if isinstance(item.content, Sample) else None]


@click.command("append")
@click.argument("model")
@click.argument("id")
@click.argument("x", type=json_value, required=False)
@click.option("--at", type=click.IntRange(min=0), metavar="N", help="First keep only the first N pieces.")
@user_option
@connected
def append_command(
    client: Client, output: Output, model: str, id: str, x: Any, at: int | None, user: str | None
) -> None:
    """Add a piece to a held sample, and predict.

    X is JSON: a list or quoted text. --at without X is undo.
    """
    reply = client.append(model, id, x, at=at, user=user)
    print(to_json(reply) if output.as_json else prediction_line(reply))


@click.command("held")
@click.argument("model")
@click.option(
    "--limit",
    type=click.IntRange(min=1),
    default=100,
    metavar="N",
    show_default=True,
    help="At most so many.",
)
@click.option("--user", metavar="USER", help="Only this user's samples.")
@connected
def held_command(client: Client, output: Output, model: str, limit: int, user: str | None) -> None:
    """List the samples that wait for a label, those that would teach most first."""
    samples = [unpacked(sample) for sample in client.held(model, limit=limit, user=user)["samples"]]
    output.table(samples, ["id", "user", "predicted", "probability", "x"], map(_held_row, samples))


def _held_row(sample: dict[str, Any]) -> list[Any]:
    probability = f"{sample['scores'][0][1]:.3f}" if sample.get("scores") else None
    predicted = sample.get("value", sample.get("label"))
    return [sample["id"], sample["user"], predicted, probability, preview(sample["x"])]


@click.command("feedback")
@click.argument("model")
@click.argument("id")
@click.argument("label", required=False)
@click.option("--take-back", is_flag=True, help="Take the sample's lesson back, with no new label.")
@click.option("--weight", type=float, metavar="NUMBER", help="How much the lesson counts.  [default: 1]")
@user_option
@label_type_option
@connected
def feedback_command(
    client: Client,
    output: Output,
    model: str,
    id: str,
    label: str | None,
    take_back: bool,
    weight: float | None,
    user: str | None,
    label_type: type | None,
) -> None:
    """Label a held sample, or correct a learned one.

    Put -- before a negative LABEL.
    """
    if take_back == (label is not None):
        raise click.UsageError("give either a LABEL or --take-back")
    y = (
        None
        if label is None
        else parse_label(label, Schema.of(client.describe(model), None, label_type).label_type)
    )
    reply = client.feedback(model, id, y, weight=weight, user=user)
    if take_back:
        sentence = f"Took back the lesson of {id}."
    elif reply.get("duplicate"):
        sentence = f"{id} is already learned as {label}."
    else:
        sentence = f"Corrected {id} to {label}." if reply.get("corrected") else f"Learned {id} as {label}."
    output.result(reply, sentence)


@click.command("discard")
@click.argument("model")
@click.argument("id")
@user_option
@connected
def discard_command(client: Client, output: Output, model: str, id: str, user: str | None) -> None:
    """Let go of a held sample."""
    output.result(client.discard(model, id, user=user), f"Discarded {id}.")


@click.command("fit")
@click.argument("model")
@connected
def fit_command(client: Client, output: Output, model: str) -> None:
    """Make a batch learner train now on all that it keeps."""
    reply = client.fit(model)
    output.result(reply, f"{model} is up to date at seq {reply['seq']}.")
