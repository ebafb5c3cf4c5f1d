"""`onlearn rollback`."""

from typing import Any

import click

from onlearn.cli.confirmation import confirm_undo, note_detached, undo_options
from onlearn.cli.options import connected
from onlearn.cli.output import Output, counted
from onlearn.cli.values import SEQ, unix_time
from onlearn.client.blocking import Client


@click.command("rollback")
@click.argument("model")
@click.option("--to", type=SEQ, metavar="SEQ", help="Keep the lessons up to and including this seq.")
@click.option("--before", type=unix_time, metavar="TIME", help="Keep the lessons before this ISO 8601 time.")
@undo_options
@connected
def command(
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
    warning = ""
    if dry_run or not yes:
        reply = client.rollback(model, to=to, before=before, dry_run=True)
        warning = f"This removes {_count(reply)} from {model}, and any that arrive before you answer."
        note_detached(reply)
        if dry_run:
            output.result(reply, f"Would undo {_count(reply)} of {model}.")
            return
    confirm_undo(client, model, warning, yes, fork)
    reply = client.rollback(model, to=to, before=before)
    output.result(reply, f"Undid {_count(reply)} of {model}.")
    if yes:
        note_detached(reply)


def _count(reply: dict[str, Any]) -> str:
    return counted(reply["undone"], "lesson") if "undone" in reply else "the later lessons"
