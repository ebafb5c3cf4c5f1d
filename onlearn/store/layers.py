"""The files of users' layers. Like a snapshot, one counts only once a commit names it, and never changes.

Each holds one user's data alone, so erasing it touches nobody else's.
"""

import secrets
from collections.abc import Iterable, Sequence
from pathlib import Path
from zlib import crc32

from onlearn.store.checksums import read_checked
from onlearn.store.errors import Damaged, disk_errors
from onlearn.store.folder import Folder
from onlearn.store.layer_index import Layer, LayerHead, LayerIndex, at_snapshot
from onlearn.store.reader import Reader
from onlearn.store.records import ModelRecord


class Layers:
    def __init__(self, folder: Folder, reader: Reader) -> None:
        self._folder, self._disk, self._reader = folder, folder.disk, reader
        # The models that are known to have no file but those that the database names.
        self._swept: set[int] = set()

    def heads(self, model: int, user: int | None = None) -> list[LayerHead]:
        """The versions of one user's layer, or of all. Only the whole list shows that none is missing."""
        with self._reader.view() as database:
            found = database.execute("SELECT value FROM models WHERE id = ?", (model,)).fetchone()
            count = read_checked(found and found[0], ModelRecord, "the model's entry").layers
            heads = list(LayerIndex(database, model).versions(user)) if count else []
        if user is None and len(heads) != count:
            raise Damaged(f"{len(heads)} of {count} users' layers are there")
        return heads

    def find(self, model: int, user: int, seq: int) -> Layer | None:
        """At the snapshot of that seq, which must have some layers."""
        with self._reader.view() as database:
            head = at_snapshot(LayerIndex(database, model).versions(user), seq).get(user)
        return None if head is None else self.read(head)

    def read(self, head: LayerHead) -> Layer:
        with disk_errors():
            try:
                data = self._disk.read(self._path(head))
            except FileNotFoundError:
                raise Damaged(f"a user's layer at seq {head.since} is missing") from None
        if len(data) != head.size or crc32(data) != head.checksum:
            raise Damaged(f"a user's layer at seq {head.since} fails its checksum")
        return Layer(head.user, head.since, head.tally, data)

    def check_between(self, record: ModelRecord, after: int, until: int) -> None:
        """Raises `Damaged` for a bad layer among those that the snapshot at `until` has got since `after`."""
        if record.layers:
            with self._reader.view() as database:
                heads = LayerIndex(database, record.id).later_than(after)
            for head in at_snapshot(heads, until).values():
                self.read(head)

    def write(self, model: int, layers: Iterable[Layer]) -> list[LayerHead]:
        """They are durable when it returns."""
        heads, folders = list[LayerHead](), set[Path]()
        with disk_errors():
            for layer in layers:
                if not heads:
                    self._folder.check_in_place()
                    self._swept.discard(model)
                name = f"{_hex(layer.user)}-{secrets.token_hex(4)}.layer"
                facts = layer.tally, name, len(layer.data), crc32(layer.data)
                heads.append(head := LayerHead(model, layer.user, layer.since, *facts))
                if (path := self._path(head)).parent not in folders:
                    # One level at a time, so that each is private.
                    for folder in (self._folder.layers, path.parent.parent, path.parent):
                        if folder not in folders:
                            self._disk.make_folder(folder)
                            folders.add(folder)
                self._disk.write(path, [layer.data])
            for path in (*map(self._path, heads), *folders, self._folder.path) if heads else ():
                self._disk.sync(path)
        return heads

    def settle(self, model: int, unneeded: Sequence[LayerHead]) -> None:
        """After the commit that names all that was written since a `sweep`, and lets the `unneeded` go."""
        self._swept.discard(model)
        self._remove(list(map(self._path, unneeded)))
        self._swept.add(model)

    def has_strays(self, model: int) -> bool:
        """Whether a crash or a failed commit has left files that the database does not name."""
        if model not in self._swept and not self._strays(model, None):
            self._swept.add(model)
        return model not in self._swept

    def sweep(self, model: int, user: int | None = None) -> None:
        """Removes those files, of one user or of all. Like `Snapshots.sweep`, only after a good commit."""
        self._remove(self._strays(model, user))
        if user is None:
            self._swept.add(model)

    def remove_all(self, model: int) -> None:
        self._swept.discard(model)
        if (root := self._folder.layers / str(model)).exists():
            with disk_errors():
                for folder in self._disk.list_folder(root):
                    for path in self._disk.list_folder(folder):
                        self._disk.remove(path)
                    self._disk.remove_folder(folder)
                self._disk.remove_folder(root)
                self._disk.sync(root.parent)

    def _strays(self, model: int, user: int | None) -> list[Path]:
        root, start = self._folder.layers / str(model), "" if user is None else _hex(user)
        if not (root / start[:2]).exists():
            return []
        named = {head.name for head in self.heads(model, user)}
        with disk_errors():
            folders = [root / start[:2]] if start else self._disk.list_folder(root)
            paths = (path for folder in folders for path in self._disk.list_folder(folder))
            return [path for path in paths if path.name.startswith(start) and path.name not in named]

    def _remove(self, paths: list[Path]) -> None:
        with disk_errors():
            for path in paths:
                self._disk.remove(path)
            for folder in {path.parent for path in paths}:
                self._disk.sync(folder)

    def _path(self, head: LayerHead) -> Path:
        return self._folder.layers.joinpath(str(head.model), head.name[:2], head.name)


def _hex(user: int) -> str:
    return f"{user % 2**64:016x}"
