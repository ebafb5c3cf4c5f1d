"""`onlearn history`."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from itertools import islice
from typing import Any

import click

from onlearn.cli.options import connected
from onlearn.cli.output import Output, note
from onlearn.cli.samples import preview, unpacked
from onlearn.cli.selection import given_selection, selection_options
from onlearn.cli.target import Target
from onlearn.cli.values import iso_time
from onlearn.client.blocking import Client

_PAGE = 1000
_HEADS = ["seq", "time", "id", "user", "key", "y", "predicted", "x"]


@click.command("history")
@click.argument("model")
@selection_options
@click.option(
    "--limit",
    type=click.IntRange(min=1),
    metavar="N",
    help="At most so many.  [default: 1000; all with --json or --senders]",
)
@click.option(
    "--senders",
    is_flag=True,
    help="Only count each user's and key's lessons, and the model's errors on them.",
)
@connected
def command(
    client: Client, output: Output, model: str, limit: int | None, senders: bool, **options: Any
) -> None:
    """List the samples that a model has learned, oldest first."""
    target = Target(client, model)
    # A table is laid out in memory, while JSON streams.
    most = limit or (None if output.as_json or senders else _PAGE)
    samples = _all_pages(client, model, given_selection(target, options), min(most or _PAGE, _PAGE))
    shown = islice(samples, most)
    if senders:
        _print_senders(output, shown, regresses=target.label_type is float)
        return
    output.table(shown, _HEADS, map(_row, shown))
    if limit is None and (following := next(samples, None)):
        note(f"There are more: go on with --after {following['seq'] - 1}, or raise --limit.")


def _all_pages(client: Client, model: str, selection: dict[str, Any], size: int) -> Iterator[dict[str, Any]]:
    while True:
        page = client.history(model, limit=size, **selection)
        yield from map(unpacked, page["samples"])
        if not page["more"]:
            return
        selection["after"] = page["samples"][-1]["seq"]


def _row(sample: dict[str, Any]) -> list[Any]:
    shown = {**sample, "time": iso_time(sample["time"]), "x": preview(sample["x"])}
    return [shown[head] for head in _HEADS]


def _print_senders(output: Output, samples: Iterable[dict[str, Any]], regresses: bool) -> None:
    """Most errors first, since wrong labels contradict what the model had learned from everyone else."""
    lessons: Counter[tuple[str | None, str | None]] = Counter()
    errors: defaultdict[tuple[str | None, str | None], float] = defaultdict(int)
    for sample in samples:
        sender, y, predicted = (sample["user"], sample["key"]), sample["y"], sample["predicted"]
        lessons[sender] += 1
        if y is not None and predicted is not None:
            errors[sender] += abs(y - predicted) if regresses else y != predicted
    entries: list[dict[str, Any]] = [
        {"user": user, "key": key, "lessons": count, "errors": errors[user, key]}
        for (user, key), count in lessons.items()
    ]
    entries.sort(key=lambda entry: -entry["errors"])
    form = ".3g" if regresses else ".1%"
    output.table(
        entries,
        ["user", "key", "lessons", "mean error" if regresses else "predicted otherwise"],
        (
            [each["user"], each["key"], each["lessons"], format(each["errors"] / each["lessons"], form)]
            for each in entries
        ),
    )
