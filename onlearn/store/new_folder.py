"""Makes a new data folder out of models from elsewhere: a backup, or a damaged folder."""

import shutil
import tempfile
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path

from onlearn.store.disk import Disk
from onlearn.store.draft import Contents, Draft, Summary
from onlearn.store.errors import FolderRefused
from onlearn.store.receipts import Receipt
from onlearn.store.store import Store
from onlearn.store.transaction import Transaction


class NewFolder:
    def __init__(self, store: Store) -> None:
        self._store = store
        # By a model's id in the old folder: its summary, and its id in the new one.
        self._added: dict[int, tuple[Summary, int]] = {}

    def add(self, name: str, contents: Contents) -> None:
        with Draft(self._store, contents.summary) as draft:
            draft.fill(contents)
            draft.publish(name)
        self._added[contents.summary.id] = contents.summary, draft.model

    def add_receipts(self, receipts: Iterable[Receipt]) -> None:
        self._store.commit(partial(Transaction.add_receipts, receipts=receipts))

    def link_followers(self, transaction: Transaction) -> None:
        for summary, model in self._added.values():
            if summary.leader in self._added and not self._leads_in_a_circle(summary):
                leader, leader_model = self._added[summary.leader]
                transaction.update(model, leader=leader_model, cursor=min(summary.cursor, leader.seq))

    def _leads_in_a_circle(self, summary: Summary) -> bool:
        for _ in self._added:
            if summary.leader not in self._added:
                return False
            summary = self._added[summary.leader][0]
        return True


@contextmanager
def make_folder(path: Path) -> Iterator[NewFolder]:
    """The folder appears at `path` only once it is whole."""
    path = path.resolve()
    if path.exists() and any(entry.name != "lost+found" for entry in path.iterdir()):
        raise FolderRefused(f"{path} is not empty; choose a new folder, or move this one away first")
    disk = Disk()
    disk.make_folder(path)
    # Inside, not beside: the folder may be a mount point, or stand where we may not write.
    scratch = Path(tempfile.mkdtemp(prefix="unfinished-", dir=path))
    try:
        with Store(scratch) as store:
            folder = NewFolder(store)
            yield folder
            store.commit(folder.link_followers)
        # Until its format file has come, a daemon refuses the folder.
        for entry in sorted(scratch.iterdir(), key=lambda entry: entry.name == "format"):
            disk.rename(entry, path / entry.name)
            disk.sync(path)
    finally:
        shutil.rmtree(scratch, ignore_errors=True)
