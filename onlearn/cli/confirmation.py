"""Asks before a change that is large, or cannot be undone."""

import os
import select
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import click

from onlearn.cli.failures import Failure
from onlearn.cli.output import note
from onlearn.cli.values import together
from onlearn.client.cluster.shard_map import names_beside, shards_at
from onlearn.client.sync import Client
from onlearn.protocol.errors import Conflict

# An answer that is piped in is there almost at once; a script's idle input never brings one.
_PIPE_SECONDS = 2.0
_NO_WAY_BACK = "It cannot be undone."

yes_option = click.option("--yes", "-y", is_flag=True, help="Do not ask.")
undo_options = together(
    click.option("--dry-run", is_flag=True, help="Only count."),
    click.option("--fork", metavar="NAME", help="First keep a copy of the model under this name."),
    yes_option,
)


def confirm(warning: str, way_back: str = _NO_WAY_BACK) -> None:
    """Returns only if the answer is yes."""
    _ask(f"{warning} {way_back}", "Go on? [y]es, [N]o: ", {"y", "yes"})


def confirm_undo(client: Client, model: str, warning: str, yes: bool, fork: str | None) -> None:
    """Returns only if the answer is yes, and after keeping a copy if one was wanted."""
    if fork is not None:
        if not yes:
            confirm(warning)
        client.fork(model, fork)
    elif not yes:
        question = "Go on? [y]es, [f]ork a copy first, [N]o: "
        answer = _ask(f"{warning} {_NO_WAY_BACK}", question, {"y", "yes", "f", "fork"})
        fork = _fork_under_free_name(client, model) if answer.startswith("f") else None
    if fork is not None:
        note(f"Kept a copy as {fork}. It holds these samples until you drop it.")


@contextmanager
def as_shown() -> Iterator[None]:
    """Around a confirmed change, which the daemon refuses if it is no longer the one that was described."""
    try:
        yield
    except Conflict as error:
        if "changed" not in error.details:
            raise
        raise Failure(
            f"nothing was changed: {error.message}; run it again for a new count, or with --yes to skip that"
        ) from None


def note_detached(reply: dict[str, Any]) -> None:
    for name in reply.get("detached", ()):
        note(f"The follower {name} cannot give up these lessons, so it stops following.")


def _fork_under_free_name(client: Client, model: str) -> str:
    names = names_beside(model, "copy", shards_at(client.endpoint))
    name = next(name for name in names if not client.models(prefix=name, limit=1)["models"])
    client.fork(model, name)
    return name


def _ask(warning: str, question: str, consent: set[str]) -> str:
    note(warning)
    print(question, end="", file=sys.stderr, flush=True)
    answer = _read_answer()
    if answer is None or not os.isatty(0):
        print(file=sys.stderr)
    if answer is None:
        raise Failure("there was no answer, so nothing was changed; pass --yes to go on without asking")
    if answer not in consent:
        raise Failure("nothing was changed")
    return answer


def _read_answer() -> str | None:
    if sys.stdin is None:
        return None
    line = b""
    # A byte at a time, to leave the rest of a script's input to its next command.
    while len(line) < 100 and select.select([0], [], [], None if os.isatty(0) else _PIPE_SECONDS)[0]:
        line += (byte := os.read(0, 1))
        if byte in (b"", b"\n"):
            break
    return line.decode(errors="replace").strip().lower() if line else None
