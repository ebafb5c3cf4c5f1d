"""`onlearn cluster`."""

from itertools import count
from pathlib import Path
from typing import TYPE_CHECKING

import click
import msgspec

from onlearn._text import counted
from onlearn.cli.options import json_option
from onlearn.cli.output import Output, note
from onlearn.client.cluster.shard_map import MAX_SHARDS, Run
from onlearn.client.settings import CLUSTER
from onlearn.protocol.errors import Unreachable

if TYPE_CHECKING:
    from onlearn.cluster.folder import ClusterFolder

_FOLDER = click.Path(file_okay=False, path_type=Path)
_SHARDS = click.IntRange(1, MAX_SHARDS)
_MODELS_PER_NOTE = 10_000

_root_argument = click.argument("root", metavar="FOLDER", type=_FOLDER)
_ray_option = click.option(
    "--ray",
    metavar="HOST:PORT",
    envvar="RAY_ADDRESS",
    default="auto",
    help="Ray's head, if not that of the Ray on this machine.",
)
_wait_option = click.option(
    "--wait",
    metavar="SECONDS",
    type=click.FloatRange(min=0),
    default=300.0,
    show_default=True,
    help="How long to wait for the shards.",
)


@click.group("cluster")
def cluster_command() -> None:
    """Spread the models over many daemons, on Ray.

    FOLDER is on storage that every node reaches by the same path.
    """


@cluster_command.command("up")
@_root_argument
@click.option("--shards", metavar="N", type=_SHARDS, help="The number of daemons of a new cluster.")
@click.option(
    "--keys",
    metavar="DIR",
    type=_FOLDER,
    envvar="ONLEARN_KEYS",
    help="Admit only the keys that `onlearn keys` made here.",
)
@click.option(
    "--insecure", is_flag=True, envvar="ONLEARN_INSECURE", help="Listen on the network without keys."
)
@click.option(
    "--config",
    metavar="FILE",
    type=click.Path(path_type=Path),
    envvar="ONLEARN_CONFIG",
    help="Every daemon's settings.",
)
@click.option(
    "--cpus",
    metavar="N",
    type=click.FloatRange(min=0.001),
    default=1.0,
    show_default=True,
    help="How many of Ray's CPUs a shard takes.",
)
@click.option(
    "--patience",
    metavar="SECONDS",
    type=click.FloatRange(1, 3600),
    default=10.0,
    show_default=True,
    help="How long a daemon may be silent before it is replaced.",
)
@_ray_option
@_wait_option
@json_option
def up(
    root: Path,
    shards: int | None,
    keys: Path | None,
    insecure: bool,
    config: Path | None,
    cpus: float,
    patience: float,
    ray: str,
    wait: float,
    as_json: bool,
) -> None:
    """Start the shards on a running Ray, from one of its nodes."""
    from onlearn.cluster import control

    config_path, keys_path = (str(path.absolute()) if path else None for path in (config, keys))
    folder = _folder(root)
    cluster = control.up(folder, shards, Run("", config_path, keys_path, insecure, patience), ray, cpus, wait)
    endpoint = f"{CLUSTER}{folder.root}"
    Output(as_json).result(
        {"endpoint": endpoint, "shards": cluster.shards},
        f"Serving {counted(cluster.shards, 'shard')} at {endpoint}",
    )


@cluster_command.command("status")
@_root_argument
@json_option
def status(root: Path, as_json: bool) -> None:
    """Show where each shard is. Exits with 75 unless all serve."""
    from onlearn.cluster import control

    folder = _folder(root)
    shards = control.status(folder)
    Output(as_json).table(
        map(msgspec.to_builtins, shards),
        ["shard", "state", "generation", "endpoint", "process", "problem"],
        (
            [each.shard, each.state, each.generation, each.endpoint, each.process, each.problem]
            for each in shards
        ),
    )
    if absent := sum(each.state != "serving" for each in shards):
        raise Unreachable(f"not serving: {absent} of {counted(len(shards), 'shard')}")


@cluster_command.command("down")
@_root_argument
@_ray_option
@click.option("--without-ray", is_flag=True, help="Stop only the daemons, as when Ray's head is gone.")
@_wait_option
@json_option
def down(root: Path, ray: str, without_ray: bool, wait: float, as_json: bool) -> None:
    """Stop the shards. The models stay in FOLDER."""
    from onlearn.cluster import control

    folder = _folder(root)
    fenced = [each.shard for each in control.down(folder, None if without_ray else ray, wait)]
    for shard in fenced:
        note(f"Shard {shard} did not confirm its stop, and was fenced. Nothing that it acknowledged is lost.")
    Output(as_json).result({"fenced": fenced}, f"Stopped the cluster at {folder.root}.")


@cluster_command.command("reshard")
@_root_argument
@click.option("--shards", metavar="N", type=_SHARDS, required=True, help="The new number of shards.")
@click.option("--from", "source", metavar="DIR", type=_FOLDER, help="A stopped daemon's folder, to copy.")
@json_option
def reshard(root: Path, shards: int, source: Path | None, as_json: bool) -> None:
    """Change a stopped cluster's number of shards, or make one from a daemon's folder.

    It is safe to interrupt, and needs room for a second copy of the data.
    """
    from onlearn.cluster import resharding

    numbers = count(1)

    def on_model() -> None:
        if (done := next(numbers)) % _MODELS_PER_NOTE == 0:
            note(f"Copied {counted(done, 'model')}.")

    folder = _folder(root)
    if source is None:
        folder.cluster()
    with folder.locked():
        resharding.reshard(folder, shards, source, on_model)
    moved = next(numbers) - 1
    Output(as_json).result(
        {"shards": shards, "models": moved},
        f"Copied {counted(moved, 'model')}. The cluster at {folder.root} has {counted(shards, 'shard')}.",
    )


def _folder(root: Path) -> "ClusterFolder":
    from onlearn.cluster.folder import ClusterFolder

    return ClusterFolder(Path(str(root).removeprefix("cluster:")))
