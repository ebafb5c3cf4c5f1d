"""`history`, `forget` and `rollback`."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from functools import partial
from itertools import islice
from typing import Any

import click

from onlearn._text import counted
from onlearn.cli.confirmation import as_shown, confirm_undo, note_detached, undo_options
from onlearn.cli.options import connected
from onlearn.cli.output import Output, note
from onlearn.cli.samples import preview, unpacked
from onlearn.cli.selection import given_selection, selection_options
from onlearn.cli.values import SEQ, iso_time, unix_time
from onlearn.client.sync import Client

_PAGE = 1000
# Only a text that was taught for its words is longer.
_LONGEST_LABEL = 1024
_HEADS = ["seq", "time", "id", "user", "key", "y", "predicted", "x"]
_ERROR_COLUMNS = {"regress": ("mean error", ".3g"), "transcribe": ("characters misread", ".1%")}
_INCOMPLETE = 3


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
def history_command(
    client: Client, output: Output, model: str, limit: int | None, senders: bool, **options: Any
) -> None:
    """List the samples that a model has learned, oldest first."""
    # A table is laid out in memory, while JSON streams.
    most = limit or (None if output.as_json or senders else _PAGE)
    samples = _history_pages(
        client, model, given_selection(client, model, options), min(most or _PAGE, _PAGE)
    )
    shown = islice(samples, most)
    if senders:
        _print_senders(output, shown, client.describe(model)["task"])
        return
    output.table(shown, _HEADS, map(_history_row, shown))
    if limit is None and (following := next(samples, None)):
        note(f"There are more: go on with --after {following['seq'] - 1}, or raise --limit.")


def _history_pages(
    client: Client, model: str, selection: dict[str, Any], size: int
) -> Iterator[dict[str, Any]]:
    while True:
        page = client.history(model, limit=size, **selection)
        yield from map(unpacked, page["samples"])
        if not page["more"]:
            return
        selection["after"] = page["samples"][-1]["seq"]


def _history_row(sample: dict[str, Any]) -> list[Any]:
    shown = {**sample, "time": iso_time(sample["time"]), "x": preview(sample["x"])}
    if isinstance(sample["y"], str) and len(sample["y"]) > _LONGEST_LABEL:
        shown["y"] = preview(sample["y"])
    return [shown[head] for head in _HEADS]


def _print_senders(output: Output, samples: Iterable[dict[str, Any]], task: str) -> None:
    """Most errors first, since wrong labels contradict what the model had learned from everyone else."""
    lessons: Counter[tuple[str | None, str | None]] = Counter()
    errors: defaultdict[tuple[str | None, str | None], float] = defaultdict(int)
    for sample in samples:
        sender, y, predicted = (sample["user"], sample["key"]), sample["y"], sample["predicted"]
        lessons[sender] += 1
        if counts := sample.get("errors"):
            errors[sender] += counts["wrong_characters"] / counts["characters"]
        elif y is not None and predicted is not None:
            errors[sender] += abs(y - predicted) if task == "regress" else y != predicted
    entries: list[dict[str, Any]] = [
        {"user": user, "key": key, "lessons": count, "errors": errors[user, key]}
        for (user, key), count in lessons.items()
    ]
    entries.sort(key=lambda entry: -entry["errors"])
    head, form = _ERROR_COLUMNS.get(task, ("predicted otherwise", ".1%"))
    output.table(
        entries,
        ["user", "key", "lessons", head],
        (
            [each["user"], each["key"], each["lessons"], format(each["errors"] / each["lessons"], form)]
            for each in entries
        ),
    )


@click.command("forget")
@click.argument("model")
@selection_options
@click.option(
    "--rebuild",
    is_flag=True,
    help="If samples that have left the history may match, retrain from the history alone. All that have "
    "left it are then lost.",
)
@undo_options
@connected
def forget_command(
    client: Client,
    output: Output,
    model: str,
    rebuild: bool,
    dry_run: bool,
    fork: str | None,
    yes: bool,
    **options: Any,
) -> None:
    """Erase samples, and all that a model learned from them.

    A sample must match every option that is given. The exit status is 3 if something of them may remain.
    """
    if not (selection := given_selection(client, model, options)):
        raise click.UsageError("say which samples to forget, for example with --id, --user or --label")
    forget = partial(client.forget, model, rebuild=rebuild, **selection)
    warning, shown = "", dict[str, Any]()
    if dry_run or not yes:
        serial = client.status(model)["serial"]
        reply = forget(dry_run=True, if_serial=serial)
        shown = {"if_serial": serial, "if_seq": reply["seq"], "if_held": reply.get("held_version", 0)}
        warning = f"This erases {_forgotten(reply)} from {model}."
        warning += _rebuilding(reply, rebuild, "It gives")
        if dry_run:
            sentence = (
                f"Would erase {_forgotten(reply)} from {model}.{_rebuilding(reply, rebuild, 'It would give')}"
            )
            _report(output, reply, sentence, rebuild)
            return
    confirm_undo(client, model, warning, yes, fork)
    with as_shown():
        reply = forget(**shown)
    if "complete" not in reply:
        # It was sent twice, and the first reply was lost.
        left = forget(dry_run=True, rebuild=False)
        reply |= {
            name: left[name] for name in ("complete", "remains", "rebuild_loses", "copies") if name in left
        }
    whole = " Nothing of them remains." if reply["complete"] else ""
    _report(
        output,
        reply,
        f"Erased {_forgotten(reply)} from {model}.{_rebuilding(reply, rebuild, 'It gave')}{whole}",
        rebuild,
    )
    if not reply["complete"]:
        raise SystemExit(_INCOMPLETE)


def _rebuilding(reply: dict[str, Any], rebuild: bool, gives: str) -> str:
    lost = rebuild and reply.get("rebuild_loses")
    return f" {gives} up the {counted(lost, 'sample')} from before its history." if lost else ""


def _forgotten(reply: dict[str, Any]) -> str:
    if "forgotten" not in reply:
        return "the samples"
    held = f" and {counted(reply['held'], 'held sample')}" if reply["held"] else ""
    followers = f" ({reply['in_followers']:,} in its followers)" if reply.get("in_followers") else ""
    copies = "".join(
        f" (and {each['forgotten']:,} copied to {each['model']})"
        for each in reply.get("copies", ())
        if each["forgotten"]
    )
    return counted(reply["forgotten"], "sample") + held + followers + copies


def _report(output: Output, reply: dict[str, Any], sentence: str, rebuild: bool) -> None:
    output.result(reply, sentence)
    note_detached(reply)
    if reply.get("missing"):
        note(f"These ids matched nothing: {', '.join(reply['missing'])}. A user's ids need --user.")
    if reply["complete"]:
        return
    verb = "remains" if reply["remains"] == "yes" else "may remain"
    unsure = [each["model"] for each in reply.get("copies", ()) if not each["complete"]]
    if unsure:
        note(
            f"It is not complete: copies may remain in {', '.join(unsure)}. Forget them there with --rebuild."
        )
    if reply["rebuild_loses"] and not rebuild:
        lost = counted(reply["rebuild_loses"], "sample")
        note(
            f"It is not complete: something of them {verb} from before the history. --rebuild finishes it by "
            f"retraining from the history alone, which gives up {lost}."
        )
    elif not unsure:
        note(f"It is not complete: something of them {verb}, in a follower or a damaged file; see the log.")


@click.command("rollback")
@click.argument("model")
@click.option("--to", type=SEQ, metavar="SEQ", help="Keep the lessons up to and including this seq.")
@click.option("--before", type=unix_time, metavar="TIME", help="Keep the lessons before this ISO 8601 time.")
@undo_options
@connected
def rollback_command(
    client: Client,
    output: Output,
    model: str,
    to: int | None,
    before: float | None,
    dry_run: bool,
    fork: str | None,
    yes: bool,
) -> None:
    """Make a model what it was at an earlier point."""
    if (to is None) == (before is None):
        raise click.UsageError("give either --to or --before")
    warning, shown = "", dict[str, Any]()
    if dry_run or not yes:
        status = client.status(model)
        reply = client.rollback(model, to=to, before=before, dry_run=True, if_serial=status["serial"])
        shown = {"if_serial": status["serial"], "if_seq": reply["seq"]}
        followers = [name for name in status["followers"] if name not in reply.get("detached", ())]
        warning = f"This removes {_undone(reply)} from {' and from '.join([model, *followers])}."
        note_detached(reply)
        if dry_run:
            output.result(reply, f"Would undo {_undone(reply)} of {model}.")
            return
    confirm_undo(client, model, warning, yes, fork)
    with as_shown():
        reply = client.rollback(model, to=to, before=before, **shown)
    output.result(reply, f"Undid {_undone(reply)} of {model}.")
    if yes:
        note_detached(reply)


def _undone(reply: dict[str, Any]) -> str:
    return counted(reply["undone"], "lesson") if "undone" in reply else "the later lessons"
