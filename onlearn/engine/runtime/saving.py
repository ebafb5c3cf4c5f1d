"""Writes a model's snapshot, with the layers of the users whose parts have changed."""

from collections.abc import Iterable
from typing import IO, NamedTuple

from onlearn.engine.model.model import Model
from onlearn.store.layer_index import Layer, LayerHead, at_snapshot
from onlearn.store.records import SnapshotFile
from onlearn.store.store import Store


class Saved(NamedTuple):
    """Files that count once `Transaction.set_snapshots` has named them."""

    file: SnapshotFile
    layers: list[LayerHead]


def save(store: Store, id: int, model: Model, base: int) -> Saved:
    file = store.snapshots.write(id, model.seq, model.save(base))
    return Saved(file, store.layers.write(id, unsaved_layers(model, base)))


def unsaved_layers(model: Model, base: int) -> Iterable[Layer]:
    return model.users.unsaved(model.seq, base) if model.users else ()


def page_from(store: Store, id: int, model: Model) -> Model:
    """Tells a new instance where its users' layers are."""
    if model.users:
        model.users.saved = _StoredLayers(store, id)
    return model


class _StoredLayers:
    def __init__(self, store: Store, model: int) -> None:
        self._store, self._model = store, model

    def heads(self, seq: int) -> list[LayerHead]:
        return list(at_snapshot(self._store.layers.heads(self._model), seq).values())

    def find(self, user: int, seq: int) -> Layer | None:
        return self._store.layers.find(self._model, user, seq)

    def scratch_file(self) -> IO[bytes]:
        return self._store.folder.disk.scratch_file(self._store.folder.path)
