"""`onlearn backup`."""

from itertools import count
from pathlib import Path
from typing import Any
from zipfile import ZipFile

import click
import msgspec

from onlearn.cli.backup_file import INDEX, RECEIPTS, Index
from onlearn.cli.failures import Failure
from onlearn.cli.options import connected
from onlearn.cli.output import Output, counted, note
from onlearn.client.blocking import Client
from onlearn.client.transfers import written_whole
from onlearn.wire.errors import Conflict, Unavailable, UnknownModel

_PASSES = 10


@click.command("backup")
@click.argument("file", type=click.Path(dir_okay=False, path_type=Path))
@connected
def command(client: Client, output: Output, file: Path) -> None:
    """Write all models of a running daemon to one file.

    It holds every change that was acknowledged before the command began.
    """
    if file == Path("-"):
        raise click.BadParameter("a backup goes to a file, not to standard output", param_hint="FILE")
    with written_whole(file) as target, ZipFile(target, "w") as backup:
        # First, so that after a restore no change counts as applied that the models lack.
        backup.writestr(RECEIPTS, client.request("receipts")["data"])
        members, unavailable = _add_models(client, backup)
        backup.writestr(INDEX, msgspec.json.encode(Index(1, members)))
    reply = {"models": len(members), "left_out": sorted(unavailable)}
    output.result(reply, f"Backed up {counted(len(members), 'model')} to {file}.")
    for problem in unavailable.values():
        note(problem)
    if unavailable:
        raise Failure(f"the backup lacks {counted(len(unavailable), 'model')}")


def _add_models(client: Client, backup: ZipFile) -> tuple[dict[str, str], dict[str, str]]:
    """Goes over the models again if some were renamed meanwhile, so that none is missed or mistaken."""
    members: dict[str, str] = {}
    unavailable: dict[str, str] = {}
    numbers = count(1)
    listed = _listing(client)
    # Followers first, so that none is ahead of its leader.
    wanted = sorted(listed, key=lambda name: "follows" not in listed[name])
    for _ in range(_PASSES):
        failed = set()
        for name in wanted:
            member = f"models/{next(numbers)}"
            members.pop(name, None)
            try:
                with backup.open(member, "w", force_zip64=True) as file:
                    client.export_model(name, file)
                members[name] = member
            except Unavailable as error:
                unavailable[name] = error.message
            except (UnknownModel, Conflict):
                failed.add(name)
        earlier, listed = listed, _listing(client)
        newest = max((entry["serial"] for entry in earlier.values()), default=0)
        # A model that was made under a new name since the backup began need not be in it.
        wanted = [
            name
            for name, entry in listed.items()
            if name in failed
            or (entry["serial"] != earlier[name]["serial"] if name in earlier else entry["serial"] <= newest)
        ]
        listed = {name: entry for name, entry in listed.items() if name in earlier or name in wanted}
        if not wanted:
            kept = {name: member for name, member in members.items() if name in listed}
            return kept, {
                name: why for name, why in unavailable.items() if name in listed and name not in kept
            }
    raise Failure("models were renamed or rewritten all through the backup; try again")


def _listing(client: Client) -> dict[str, dict[str, Any]]:
    listed: dict[str, dict[str, Any]] = {}
    while True:
        page = client.request("models", after=next(reversed(listed), ""), limit=100_000)
        listed.update((entry["model"], entry) for entry in page["models"])
        if not page["more"]:
            return listed
