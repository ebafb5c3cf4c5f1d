"""A shard's daemon: an ordinary one, behind a fence, that takes only its own models. A keeper runs this."""

import os
import sys
from functools import partial
from pathlib import Path

import msgspec
import structlog
from msgspec import Struct
from msgspec.structs import replace

from onlearn._refusal import Refused
from onlearn.client.cluster.shard_map import Run, check_together, shard_of
from onlearn.cluster.fence import FencedDisk
from onlearn.cluster.generations import Generation
from onlearn.protocol.errors import Busy
from onlearn.server.logging.setup import configure_logs
from onlearn.server.settings import DaemonSettings, read_settings

log = structlog.get_logger()


class Post(Struct, frozen=True):
    run: Run
    shard: int
    shards: int
    generation: str
    listen: list[str]


def run_settings(run: Run, **flags: object) -> DaemonSettings:
    flags |= {name: value for name, value in (("keys", run.keys), ("insecure", run.insecure)) if value}
    return read_settings(Path(run.config) if run.config else None, os.environ, flags)


def _own_settings(post: Post) -> DaemonSettings:
    settings = run_settings(post.run, data=str(Generation(Path(post.generation)).data), listen=post.listen)
    own = {name: each for name, each in settings.models.items() if shard_of(name, post.shards) == post.shard}
    return replace(settings, models=own)


def _check_names(post: Post, disk: FencedDisk, models: tuple[str, ...]) -> None:
    disk.confirm_lately()
    if len(models) == 2:
        check_together(models[0], models[1], post.shards)
    if models and (shard := shard_of(models[0], post.shards)) != post.shard:
        # `busy`, because a client whose map is out of date does right to read it and send again.
        raise Busy(
            f"this is shard {post.shard} of {post.shards}, and the model belongs to shard {shard}; "
            "connect to cluster://FOLDER, or read the cluster's map again"
        )


def main(post: Post) -> None:
    repeats = configure_logs()
    disk = FencedDisk(Generation(Path(post.generation)))
    disk.confirm_ownership()
    disk.watch()
    read = partial(_own_settings, post)
    try:
        from onlearn.server.daemon import serve

        serve(read(), read, repeats, disk, partial(_check_names, post, disk))
    except Refused as refusal:
        log.error("start_refused", cause=str(refusal))
        sys.exit(1)


if __name__ == "__main__":
    main(msgspec.json.decode(sys.argv[1], type=Post))
