"""Deals the models of a stopped cluster, or of one daemon, out to a new set of shards.

The new layout is built beside the old one, and counts from the moment that the map names it.
"""

import secrets
import shutil
from collections import defaultdict
from collections.abc import Callable, Sequence
from contextlib import ExitStack
from pathlib import Path

import msgspec

from onlearn.client.cluster.shard_map import MAX_SHARDS, Cluster, check_together, shard_of
from onlearn.cluster.errors import ClusterRefused, Superseded
from onlearn.cluster.folder import ClusterFolder
from onlearn.cluster.generations import Generation, claim, inherit, remove_older
from onlearn.protocol.errors import Invalid
from onlearn.protocol.operations.daemon import ReceiptsRequest
from onlearn.store.disk import Disk
from onlearn.store.draft import contents_of
from onlearn.store.errors import Damaged
from onlearn.store.folder import Folder
from onlearn.store.lessons import encode
from onlearn.store.new_folder import NewFolder
from onlearn.store.receipts import MAX_CLIENTS, Receipt
from onlearn.store.store import Store

_DISK = Disk()
# Each shard numbers its models from its own start, so that a backup of them all can tell them apart.
# So does each layout, or an earlier `if_serial` could fit another model. A browser's integers have 53 bits.
_SERIAL_BITS, _LAYOUTS = 32, 512
# A commit is the unit in which a folder remembers how recent a client is.
_RECEIPTS_PER_COMMIT = 1000


def reshard(
    folder: ClusterFolder,
    shards: int,
    source: Path | None = None,
    on_model: Callable[[], None] = lambda: None,
) -> Cluster:
    """Makes the cluster if there is none. The caller holds its lock. `source` keeps its models."""
    old = folder.cluster() if folder.file.exists() else None
    if old is not None and source is not None:
        raise ClusterRefused(f"{folder.root} is a cluster already; choose a new folder for --from")
    if old is not None and old.run is not None:
        raise ClusterRefused(f"the cluster is up; stop it first with `onlearn cluster down {folder.root}`")
    if source is not None and Folder(source, _DISK).is_new():
        raise ClusterRefused(f"{source} is not an onlearn data folder; give --from that of a stopped daemon")
    if old is None and any(folder.layouts.glob("*/*/[1-9]*")):
        raise ClusterRefused(f"{folder.root} has shards that were in use, but no {folder.file}; put it back")
    remove_other_layouts(folder, old)
    if old is not None and old.shards == shards:
        return old
    new = Cluster(old.id, old.layout + 1, shards) if old else Cluster(secrets.token_hex(8), 1, shards)
    try:
        with ExitStack() as opened:
            if old is not None:
                sources = [_take(folder.shard(old, shard), opened) for shard in range(old.shards)]
            else:
                sources = [opened.enter_context(Store(source))] if source else []
            _deal(folder, new, sources, on_model)
    except BaseException:
        remove_other_layouts(folder, old)
        raise
    folder.write(new)
    remove_other_layouts(folder, new)
    return new


def remove_other_layouts(folder: ClusterFolder, cluster: Cluster | None) -> None:
    """What an interrupted change left holds samples, which a `forget` would not reach."""
    kept = str(cluster.layout) if cluster else None
    for path in (*folder.layouts.glob("*"), *folder.folder.glob("*-*")):
        if path.name.partition("-")[0] != kept:
            shutil.rmtree(path)


def _take(shard: Path, opened: ExitStack) -> Store:
    """As a keeper would, since a daemon that never heard of the stop may still be somewhere."""
    try:
        own = claim(shard)
        inherit(own)
    except Superseded:
        raise ClusterRefused(f"a keeper has just claimed {shard}; wait a moment, and try again") from None
    remove_older(own)
    opened.callback(own.release)
    return opened.enter_context(Store(own.data))


def _deal(
    folder: ClusterFolder, new: Cluster, sources: Sequence[Store], on_model: Callable[[], None]
) -> None:
    hands: defaultdict[int, list[tuple[str, Store, int]]] = defaultdict(list)
    for source in sources:
        _check_followers(source, new.shards)
        _check_copies(source, new.shards)
        for name, model in source.catalog.names.items():
            hands[shard_of(name, new.shards)].append((name, source, model))
    # A `once` record does not say which models it was for, so every shard gets them all.
    combined = ReceiptsRequest.combine(
        {}, [{"data": encode(list(each.catalog.receipts.values()))} for each in sources]
    )
    receipts = msgspec.msgpack.decode(combined["data"], type=list[Receipt])[-MAX_CLIENTS:]
    _DISK.make_folder(folder.layouts)
    for shard in range(new.shards):
        first = Generation(folder.shard(new, shard) / "0")
        with Store(first.data) as store:
            store.catalog.totals.last_model = (new.layout % _LAYOUTS * MAX_SHARDS + shard) << _SERIAL_BITS
            filling = NewFolder(store)
            for start in range(0, len(receipts), _RECEIPTS_PER_COMMIT):
                filling.add_receipts(receipts[start : start + _RECEIPTS_PER_COMMIT])
            for name, source, model in hands[shard]:
                try:
                    filling.add(name, contents_of(source, model))
                except Damaged as damage:
                    raise ClusterRefused(
                        f"the model {name!r} is damaged ({damage}); start again, and rescue or drop it first"
                    ) from None
                on_model()
            store.commit(filling.link_followers)
        first.released.touch()
        for path in (first.path, first.path.parent):
            _DISK.sync(path)
    for path in (folder.shard(new, 0).parent, folder.layouts, folder.root):
        _DISK.sync(path)


def _check_copies(source: Store, shards: int) -> None:
    """A `forget` finds the copies that `name_cluster` made only on its own shard."""
    named = [(record.name, record) for record in source.catalog.records.values() if record.name]
    marked = defaultdict(list)
    for name, record in named:
        marked[record.mark].append(name)
    for name, record in named:
        for original in (each for mark in record.copies_after for each in marked[mark]):
            try:
                check_together(original, name, shards)
            except Invalid as apart:
                raise ClusterRefused(
                    f"first rename {name!r}, or `forget` would miss its copies of samples from {original!r}: "
                    f"{apart.message}"
                ) from None


def _check_followers(source: Store, shards: int) -> None:
    records = source.catalog.records
    for record in records.values():
        leader = records.get(record.leader or 0)
        if record.name and leader and leader.name:
            try:
                check_together(leader.name, record.name, shards)
            except Invalid as apart:
                raise ClusterRefused(f"first rename or drop a follower: {apart.message}") from None
