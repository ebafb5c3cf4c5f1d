"""Records what new models answer after the lessons that the `nearest_hull` models of format 1 had.

It was run while the extractors' defaults were still those of that format.
"""

from tempfile import TemporaryDirectory

from onlearn import Client
from onlearn.testing import Daemon
from tests.compatibility.stored import models
from tests.compatibility.stored.answers import record
from tests.compatibility.stored.corrections import HULLS, NEW_HULLS, corrected_fields
from tests.compatibility.stored.release import HOME, Release

old = Release(HOME / "format-1-b")
with TemporaryDirectory() as folder, Daemon(f"{folder}/data") as daemon, Client(daemon.endpoint) as client:
    for name in HULLS:
        models.teach_before_the_snapshot(client, name)
        models.teach_after_the_snapshot(client, name)
    for stage in ("answers", "learning", "undoing"):
        entries = record(
            client, [each["request"] for each in old.read(stage) if each["request"].get("model") in HULLS]
        )
        NEW_HULLS.write(stage, [corrected_fields(each["request"], each["reply"]) for each in entries])
