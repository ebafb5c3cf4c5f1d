"""The commands for samples without labels."""

import sys
from collections import deque
from collections.abc import Iterator
from contextlib import suppress
from functools import partial
from typing import Any

import click

from onlearn._text import counted, plain, to_json
from onlearn.cli.confirmation import as_shown, confirm, yes_option
from onlearn.cli.failures import Failure
from onlearn.cli.file_options import reading_options, skip_bad_option, skip_option
from onlearn.cli.options import connected
from onlearn.cli.output import Output, note
from onlearn.cli.progress import progress_bar
from onlearn.cli.samples import prediction_line
from onlearn.cli.values import false_alarms_option, label_type_option
from onlearn.client.batches import BATCH_SAMPLES, Rows, Sample
from onlearn.client.streams import ObserveStream
from onlearn.client.sync import Client
from onlearn.io.feeder import Feeder, Skip
from onlearn.io.files import FileReader, Item, place
from onlearn.io.labels import parse_label
from onlearn.io.reading import Reading
from onlearn.io.schema import Schema
from onlearn.protocol.errors import UnknownModel

# Reasons are asked for once a batch is learned, so a small one keeps them true to its verdicts.
_EXPLAINED_BATCH = 64
_USUAL_MEMBERS = 10


@click.command("observe")
@click.argument("model")
@reading_options
@click.option("--user", metavar="USER", help="Whose samples these are, where a row does not say.")
@click.option(
    "--show",
    type=click.Choice(["anomalies", "all"]),
    help="Print each anomalous sample with the fields at fault, or a prediction for every sample.",
)
@false_alarms_option
@skip_bad_option
@skip_option
@connected
def observe_command(
    client: Client,
    output: Output,
    model: str,
    files: tuple[str, ...],
    user: str | None,
    show: str | None,
    false_alarms: float | None,
    skip_bad: bool,
    skip: Skip | None,
    **reading: Any,
) -> None:
    """Stream files of samples without labels into a model.

    A FILE is as for learn, and - is standard input. Labels in it are left out. A row with an id can get its
    label later, by feedback.
    """
    schema = Schema.of(about := client.describe(model), client)
    if "observe" not in about["abilities"]:
        raise Failure(
            "this model can make no use of samples without labels; `onlearn predict --id` holds them"
        )
    if (explains := show == "anomalies") and about["task"] != "anomaly":
        raise Failure("--show anomalies needs a model that was created with --task anomaly")
    asking, size = (
        {"user": user, "false_alarms": false_alarms},
        _EXPLAINED_BATCH if explains else BATCH_SAMPLES,
    )
    stream = ObserveStream(model, asking, client.limits, size, answers=show is not None)
    reader = FileReader(schema, Reading(**reading), False, None, note, stream.name_columns)
    start = skip.settled(client, model) if skip else 0
    waiting: deque[tuple[str, Sample]] = deque()

    def items() -> Iterator[Item]:
        position = 0
        for item in reader.read(files):
            for each in _one_by_one(item) if explains else [item]:
                position += each.size
                if explains and position > start and isinstance(each.content, Sample):
                    waiting.append((place(each.name, each.line), each.content))
                yield each

    def after_batch() -> None:
        for prediction in stream.take():
            if not explains:
                print(to_json(prediction) if output.as_json else prediction_line(prediction))
                continue
            source, sample = waiting.popleft()
            if prediction["anomalous"]:
                why = (
                    client.predict(model, sample.x, explain=True)["why"]
                    if "explain" in about["abilities"]
                    else []
                )
                found = {"value": prediction["value"], "why": why, "source": source}
                line = f"{prediction_line(found | {'value': round(found['value'], 1)})}\t{plain(sample.x)}"
                print(to_json({**found, "id": sample.id, "x": sample.x}) if output.as_json else line)
        sys.stdout.flush()
        update(reader.bytes_read, stream.done)

    with progress_bar(files, wanted=not (show and sys.stdout.isatty())) as update:
        feeder = Feeder(client, stream, "observed", after_batch, warn=note)
        reader.on_idle = feeder.flush
        feeder.feed(items(), start, skip_bad)
    sentence = f"Observed {counted(stream.done - stream.totals['duplicates'], 'sample')}"
    for count, verb, noun in (
        (stream.totals["duplicates"], "passed over", "duplicate"),
        (feeder.left_out, "left out", "bad row"),
    ):
        sentence += f", and {verb} {counted(count, noun)}" if count else ""
    if show:
        note(f"{sentence}.")
    else:
        output.result(stream.totals, f"{sentence}.")


def _one_by_one(item: Item) -> Iterator[Item]:
    if isinstance(item.content, Rows):
        yield from (
            Item(sample, item.name, item.line and item.line + at) for at, sample in enumerate(item.content)
        )
    else:
        yield item


@click.command("name-cluster")
@click.argument("model")
@click.argument("cluster", type=click.IntRange(min=0))
@click.argument("label")
@click.option("--to", required=True, metavar="MODEL", help="The classifier to teach. It is made if need be.")
@click.option(
    "--members",
    type=click.IntRange(1, 1000),
    default=_USUAL_MEMBERS,
    show_default=True,
    metavar="N",
    help="How many to label.",
)
@click.option("--relabel", is_flag=True, help="Also change those that have another label there.")
@label_type_option
@click.option("--dry-run", is_flag=True, help="Only count, and show the least typical of them.")
@yes_option
@connected
def name_cluster_command(
    client: Client,
    output: Output,
    model: str,
    cluster: int,
    label: str,
    to: str,
    members: int,
    relabel: bool,
    label_type: type | None,
    dry_run: bool,
    yes: bool,
) -> None:
    """Label a cluster's typical members in a classifier.

    `onlearn inspect MODEL` lists the clusters. It asks before it labels over ten members, or replaces a
    label.
    """
    with suppress(UnknownModel):
        label_type = Schema.of(client.describe(to), None, label_type).label_type
    y = parse_label(label, label_type or str)
    name = partial(client.name_cluster, model, cluster, y, to=to, members=members, relabel=relabel)
    shown = dict[str, Any]()
    if dry_run or not yes:
        serial = client.status(model)["serial"]
        plan = name(dry_run=True, if_serial=serial)
        shown = {"if_serial": serial, "seqs": plan["seqs"]}
        if dry_run or plan["relabelled"] or len(plan["copies"]) > _USUAL_MEMBERS:
            _show_least_typical(client, model, plan["seqs"])
            summary = f"Would label {_naming(plan, cluster, y)}"
            if dry_run:
                output.result(plan, summary)
                return
            confirm(summary, f"A rollback of {to} to seq {plan['seq']} would undo it.")
    with as_shown():
        reply = name(**shown)
    output.result(reply, f"Labelled {_naming(reply, cluster, y)}")


def _naming(reply: dict[str, Any], cluster: int, label: Any) -> str:
    where = f"the new model {reply['to']}" if reply["created"] else reply["to"]
    words = f"{counted(len(reply['copies']), 'member')} of cluster {cluster} as {plain(label)} in {where}"
    if reply["relabelled"]:
        return f"{words}, {reply['relabelled']} of them in place of another label."
    if reply["kept"]:
        return f"{words}. Another label stays on {len(reply['kept'])}; --relabel changes those too."
    return f"{words}."


def _show_least_typical(client: Client, model: str, seqs: list[int]) -> None:
    """If these suit the label, the others are likely to."""
    note("The least typical of the members:")
    for seq in seqs[-_USUAL_MEMBERS:]:
        for member in client.history(model, after=seq - 1, until=seq)["samples"]:
            note(f"  {plain(member['x'])[:100]}")
