"""Has real daemons write a release's files, and records their answers."""

import shutil
from itertools import chain
from random import Random

import numpy as np

from onlearn.store.inspection import Inspection
from tests.cluster.local import LocalCluster, onlearn
from tests.compatibility.stored import features, lines, models, samples, unlabelled
from tests.compatibility.stored.answers import record
from tests.compatibility.stored.models import KEEP_HELD, MODELS
from tests.compatibility.stored.opening import serving
from tests.support.daemons import eventually

_SETTINGS = """\
keys = "keys"
memory_budget = "1GiB"
log_level = "info"

[limits]
batch_samples = 300

[models."shop/notes"]
extractor = "text"
learner = { name = "naive_bayes", smoothing = 0.5 }
watch = "corrections"
losses = [["ask", "a", 0.2], ["ask", "b", 0.2], ["file", "b", 1]]
history = { samples = 500, bytes = 1000000 }
"""
_NOTES = "shop/notes"
_EXPORTED = "spam"
_SHARDED = ("inbox", "ann", "{ann}-new", "{bob}-new", "größe", "{}")


def write(release, scratch):
    files = scratch / "files"
    files.mkdir()
    _write_folder(release, files)
    _check_journals(shutil.copytree(files / "data", scratch / "inspected"))
    _write_cluster(release, files)
    release.pack(files)
    release.write("features", features.entries())
    with serving(release.unpack(scratch / "copy")) as (_, client, _):
        release.write("learning", record(client, _further_lessons()))
        release.write("undoing", record(client, _undoing()))


def _write_folder(release, files):
    (files / "onlearn.toml").write_text(_SETTINGS)
    keys = ("--keys", files / "keys")
    onlearn(
        "keys", "make", "shop", "--role", "learn", "--prefix", "shop/", "--out", files / "shop.key", *keys
    )
    onlearn("keys", "make", "former", "--role", "admin", "--out", files / "former.key", *keys)
    onlearn("keys", "revoke", "former", *keys)
    with serving(files) as (daemon, client, keyed):
        _teach_notes(client, keyed)
        _teach_a_trimmed_model(client)
        _teach_packed_rows(client)
        lines.teach(client)
        unlabelled.teach(client)
        for name in MODELS:
            models.teach_before_the_snapshot(client, name)
        for name in MODELS:
            client.snapshot(name)
            models.teach_after_the_snapshot(client, name)
        release.write("answers", record(client, _questions()))
        release.write("keyed", record(keyed, _questions_with_the_key()))
        onlearn("backup", files / "backup.zip", "--connect", daemon.endpoint)
        client.export_model(_EXPORTED, files / f"{_EXPORTED}.onlearn")
        daemon.kill()


def _teach_notes(client, keyed):
    """Keys, receipts, a follower, gaps left by undoing, and a sample held in pieces."""
    chance = Random("notes")
    client.configure(_NOTES, hold=KEEP_HELD)
    client.fork(_NOTES, "challenger", learner="logistic", follow=True)
    for sender, number in ((keyed, 1), (keyed, 2), (client, 1), (client, 3)):
        sender.request(**_numbered_lesson(number))
    xs = [samples.text(chance, place % 2) for place in range(8)]
    client.learn_many(_NOTES, xs, ["a", "b"] * 4, ids=[f"note {place}" for place in range(8)])
    client.feedback(_NOTES, "note 1", None)
    client.forget(_NOTES, ids=["note 4"])
    seq = client.learn(_NOTES, "kept", "a")["seq"]
    client.learn(_NOTES, "rolled back", "c")
    client.rollback(_NOTES, to=seq)
    client.learn(_NOTES, "the last", "b", user="zoë")
    for piece in ("free ", "lunch"):
        client.append(_NOTES, "typing", piece)
    client.create("empty", "text", paused=True)
    client.create("dropped", "text")
    client.drop("dropped")


def _numbered_lesson(number):
    return {"op": "learn", "model": _NOTES, "x": f"offer {number}", "y": "a", "once": ["till", number]}


def _teach_a_trimmed_model(client):
    chance = Random("trimmed")
    client.create("trimmed", "text", history={"samples": 8})
    for place in range(20):
        client.learn("trimmed", samples.text(chance, place % 3), place % 3, id=str(place), user="ann")
    # A history may be an eighth over its bound.
    eventually(lambda: len(client.history("trimmed")["samples"]) <= 9)


def _teach_packed_rows(client):
    chance = Random("packed")
    client.create("packed", "vector", "logistic")
    xs = np.array([samples.numbers(chance, place % 2) for place in range(6)], np.float32)
    client.request("learn_many", model="packed", xs=xs, ys=np.arange(6) % 2, columns=list("wxyz"))
    client.learn("packed", xs[0], 1)


def _for_each_model(requests):
    return chain.from_iterable(map(requests, MODELS))


def _questions():
    yield {"op": "describe", "model": "challenger", "caught_up_with": _NOTES}
    for name in (_NOTES, "challenger", "trimmed", "empty", "packed"):
        yield from ({"op": op, "model": name} for op in ("describe", "history", "held"))
        yield {"op": "predict", "model": name, "x": [1, 2, 0, -1] if name == "packed" else "free lunch offer"}
    yield {"op": "forget", "model": "trimmed", "ids": ["0"], "user": "ann", "dry_run": True}
    yield {"op": "forget", "model": "trimmed", "user": "bob", "dry_run": True}
    yield {"op": "models"}
    yield from lines.questions()
    yield from unlabelled.questions()
    yield from _for_each_model(models.questions)


def _questions_with_the_key():
    yield from map(_numbered_lesson, (1, 2))
    yield {"op": "predict", "model": _NOTES, "x": "offer"}
    # Refused for the key's prefix, for its role, and for a limit in the settings file.
    yield {"op": "predict", "model": "text", "x": "offer", "refused_as": "forbidden"}
    yield {"op": "drop", "model": _NOTES, "refused_as": "forbidden"}
    yield {"op": "predict_many", "model": _NOTES, "xs": [""] * 301, "refused_as": "too_large"}


def _further_lessons():
    # Of these, only the first was never applied.
    yield from map(_numbered_lesson, (2, 3))
    yield {"op": "append", "model": _NOTES, "id": "typing", "x": "bonus", "at": 1}
    yield {"op": "feedback", "model": _NOTES, "id": "typing", "y": "a"}
    yield {"op": "predict", "model": "challenger", "x": "free bonus", "caught_up_with": _NOTES}
    yield {"op": "learn", "model": "empty", "x": "word", "y": "a", "refused_as": "paused"}
    yield from _for_each_model(models.further_lessons)


def _undoing():
    yield {"op": "forget", "model": _NOTES, "key": "shop"}
    yield {"op": "rollback", "model": "trimmed", "to": 0, "refused_as": "conflict"}
    yield {"op": "rollback", "model": "trimmed", "to": 15}
    for name in (_NOTES, "challenger", "trimmed"):
        yield {"op": "predict", "model": name, "x": "free lunch offer"}
    yield from lines.undoing()
    yield from unlabelled.undoing()
    yield from _for_each_model(models.undoing)


def _check_journals(data):
    with Inspection(data) as inspection:
        for stored in (each.record for each in inspection.models() if each.record.name in MODELS):
            if not (stored.snapshots and stored.snapshots[-1].seq < stored.seq and stored.held.samples == 2):
                raise RuntimeError(f"{stored.name} lacks a snapshot, later rows or held samples; try again")


def _write_cluster(release, files):
    with LocalCluster(files / "cluster") as cluster:
        cluster.up("--shards", 2, "--insecure")
        with cluster.client() as client:
            for name in _SHARDED:
                client.create(name, "text")
                client.learn(name, "a word", name)
            questions = [{"op": "predict", "model": name, "x": "word"} for name in _SHARDED]
            release.write("cluster", record(client, questions))
        cluster.command("down", "--without-ray")
    (files / "cluster.log").unlink()
