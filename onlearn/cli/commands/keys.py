"""`onlearn keys`. It works on the keys folder, whether or not a daemon is running."""

from datetime import UTC, datetime
from pathlib import Path
from typing import get_args

import click
from msgspec.structs import asdict

from onlearn.cli.options import json_option
from onlearn.cli.output import Output
from onlearn.protocol.requests import Name, Role
from onlearn.protocol.validation import checked
from onlearn.server.auth.keyring import Keyring

_folder_option = click.option(
    "--keys",
    "folder",
    metavar="DIR",
    required=True,
    envvar="ONLEARN_KEYS",
    show_envvar=True,
    type=click.Path(file_okay=False, path_type=Path),
    help="The folder that `onlearn serve --keys` is given.",
)


@click.group("keys")
def keys_command() -> None:
    """Make, list and revoke the keys that admit clients over TCP."""


@keys_command.command("make")
@click.argument("name")
@click.option("--role", required=True, type=click.Choice(get_args(Role)), help="What it may do.")
@click.option("--prefix", default="", metavar="TEXT", help="Confine it to models whose names begin so.")
@click.option(
    "--out",
    metavar="FILE",
    required=True,
    type=click.Path(dir_okay=False, path_type=Path),
    help="The new file for the client, which passes it as --key.",
)
@_folder_option
@json_option
def make(name: str, role: Role, prefix: str, out: Path, folder: Path, as_json: bool) -> None:
    """Make a client's key, and the daemon's own if it has none yet."""
    checked(name, Name, "the key's name")
    key = Keyring(folder).make(name, role, prefix, out)
    Output(as_json).result(asdict(key), f"Made the key {name} in {out}. Keep that file secret.")


@keys_command.command("list")
@_folder_option
@json_option
def list_(folder: Path, as_json: bool) -> None:
    """List the keys, revoked ones too."""
    keys = Keyring(folder).clients()
    rows = ([key.name, key.role, key.prefix or None, _day(key.made), _day(key.revoked)] for key in keys)
    Output(as_json).table(map(asdict, keys), ["key", "role", "prefix", "made", "revoked"], rows)


@keys_command.command("revoke")
@click.argument("name")
@_folder_option
@json_option
def revoke(name: str, folder: Path, as_json: bool) -> None:
    """Shut a key out at once, on its open connections too."""
    key = Keyring(folder).revoke(name)
    Output(as_json).result(asdict(key), f"Revoked {name}. `onlearn forget --sent-by` removes what it taught.")


def _day(time: float | None) -> str | None:
    return datetime.fromtimestamp(time, UTC).date().isoformat() if time else None
