"""A folder of format 1 migrates, and loses nothing wherever that stops."""

import itertools
import shutil
import sqlite3
from contextlib import closing, suppress

import pytest

from onlearn.store.checksums import read_checked
from onlearn.store.errors import FolderRefused
from onlearn.store.inspection import Inspection
from onlearn.store.rows import RowHead
from tests.compatibility.stored.release import HOME, Release
from tests.support.disks import FailingDisk
from tests.support.rig import Rig, files_holding


@pytest.fixture(scope="module")
def released(tmp_path_factory):
    return Release(HOME / "format-1").unpack(tmp_path_factory.mktemp("released")) / "data"


@pytest.fixture
def copy(released, tmp_path, monkeypatch):
    monkeypatch.setattr("onlearn.store.reserve._RESERVE_BYTES", 4096)
    monkeypatch.setattr("onlearn.store.transaction.SLICE_ROWS", 40)

    def copy():
        shutil.rmtree(tmp_path / "data", ignore_errors=True)
        return shutil.copytree(released, tmp_path / "data", ignore=shutil.ignore_patterns("reserve"))

    return copy


def rows_of(store):
    return {
        name: list(store.reader.rows(record, record.base))
        for name in store.catalog.names
        for record in [store.catalog.named(name)]
    }


def heads(folder):
    with closing(sqlite3.connect(f"file:{folder}/journal.db?mode=ro", uri=True)) as database:
        found = [
            read_checked(value, RowHead, "") for (value,) in database.execute("SELECT value FROM journal")
        ]
    return [head for head in found if head.samples]


def formats(folder):
    return {head.format for head in heads(folder)}


def migrate(rig):
    while rig.store.catalog.totals.format < 2:
        rig.maintain_store()


def test_every_row_is_rewritten_once_and_reads_as_before(copy, logs):
    with Rig(copy()) as rig:
        assert (rig.folder / "format").read_text().endswith("format 2\n") and formats(rig.folder) == {1}
        expected = rows_of(rig.store)
        migrate(rig)
        assert formats(rig.folder) == {2} and rows_of(rig.store) == expected
        rig.restart()
        rig.maintain_store()
    assert [entry["event"] for entry in logs].count("folder_migrated") == 1


def test_a_crash_at_any_operation_loses_nothing(copy):
    """The disk stops for good at each operation of the start in turn, and then at every 47th."""
    with Rig(copy()) as rig:
        expected = rows_of(rig.store)
    mixed = 0
    for number in itertools.chain(range(1, 60), itertools.count(60, 47)):
        disk, folder = FailingDisk(), copy()
        disk.left, disk.stays_broken = number, True
        with suppress(FolderRefused), Rig(folder, disk) as rig:
            while not disk.failed and rig.store.catalog.totals.format < 2:
                rig.maintain_store()
            rig.crash()
        if not disk.failed:
            break
        with Rig(folder) as rig:
            mixed += formats(folder) == {1, 2}
            assert rows_of(rig.store) == expected
            migrate(rig)
            assert formats(folder) == {2} and rows_of(rig.store) == expected
    assert mixed > 10


def test_a_forget_whose_rows_move_under_it_leaves_no_copy(copy, monkeypatch):
    with Rig(copy()) as rig:
        stored_rows = rig.store.reader.stored_rows

        def migrating_once_read(*arguments, **named):
            rows = list(stored_rows(*arguments, **named))
            if rig.store.catalog.named("shop/notes").erasure:
                migrate(rig)
            return iter(rows)

        monkeypatch.setattr(rig.store.reader, "stored_rows", migrating_once_read)
        assert files_holding(rig.folder, "the last")
        assert rig("forget", "shop/notes", user="zoë")["forgotten"] == 1
        assert formats(rig.folder) == {2} and files_holding(rig.folder, "the last") == []


def test_a_damaged_row_is_passed_over_and_still_reported(copy):
    folder = copy()
    shelf, part = heads(folder)[0].body.parts[0]
    with closing(sqlite3.connect(folder / "journal.db")) as database, database:
        database.execute(f"UPDATE shelf_{shelf} SET value = x'00' WHERE id = ?", (part,))
    with Rig(folder) as rig:
        migrate(rig)
    assert [head.format for head in heads(folder)].count(1) == 1
    with Inspection(folder) as inspection:
        assert sum(bool(model.problems) for model in inspection.models()) == 1
