"""What a release stored opens whole, and gives the same answers. See docs/developing.md."""

import pytest

from onlearn.store.records import FORMAT
from tests.cluster.local import LocalCluster, json_lines, onlearn
from tests.compatibility.built_in import EXTRACTORS, LEARNERS
from tests.compatibility.stored.answers import mismatches
from tests.compatibility.stored.corrections import corrected
from tests.compatibility.stored.features import extracted
from tests.compatibility.stored.opening import serving
from tests.compatibility.stored.release import differences, releases

RELEASES = releases()
CURE = "store a new folder with `python -m tests.compatibility.stored`"


@pytest.fixture(params=RELEASES, ids=str)
def release(request):
    return request.param


@pytest.fixture
def files(release, tmp_path):
    return release.unpack(tmp_path)


def test_the_present_format_is_stored():
    assert f"format-{FORMAT}" in map(str, RELEASES), CURE


def test_every_plugin_is_stored():
    replies = [entry["reply"] for each in RELEASES for entry in each.read("answers")]
    described = [reply for reply in replies if "learner" in reply and reply["learned"]]
    assert LEARNERS.keys() - {reply["learner"]["name"] for reply in described} == set(), CURE
    assert EXTRACTORS.keys() - {reply["extractor"]["name"] for reply in described} == set(), CURE
    with_features = {entry["extractor"]["name"] for each in RELEASES for entry in each.read("features")}
    assert EXTRACTORS.keys() - with_features == set(), CURE


def test_a_killed_daemons_folder_answers_learns_and_undoes(release, files):
    onlearn("check", "--data", files / "data")
    with serving(files) as (daemon, client, keyed):
        assert mismatches(client, corrected(release, "answers")) == []
        assert mismatches(keyed, corrected(release, "keyed")) == []
        assert mismatches(client, corrected(release, "learning")) == []
        assert mismatches(client, corrected(release, "undoing")) == []
        # A damaged snapshot is passed over, and the answers would not show it.
        assert [entry for entry in daemon.logs() if entry["level"] == "error"] == []
    onlearn("check", "--data", files / "data")


def test_a_backup_restores(release, files):
    (files / "data").rename(files / "lost")
    onlearn("restore", files / "backup.zip", "--data", files / "data")
    with serving(files) as (daemon, client, keyed):
        assert mismatches(client, corrected(release, "answers")) == []
        assert mismatches(keyed, corrected(release, "keyed")) == []
        assert [entry for entry in daemon.logs() if entry["level"] == "error"] == []


def test_an_export_imports(release, files, onlearn_client):
    (export,) = files.glob("*.onlearn")
    onlearn_client.import_model(export.stem, export)
    for stage in ("answers", "learning", "undoing"):
        own = [entry for entry in corrected(release, stage) if entry["request"].get("model") == export.stem]
        assert mismatches(onlearn_client, own) == []


def test_a_cluster_comes_up_and_finds_each_model_on_its_shard(release, files):
    with LocalCluster(files / "cluster") as cluster:
        cluster.up("--insecure")
        with cluster.client() as client:
            assert mismatches(client, release.read("cluster")) == []


def test_a_revoked_key_stays_revoked(files):
    keys = json_lines("keys", "list", "--keys", files / "keys")
    assert {key["name"]: bool(key["revoked"]) for key in keys} == {"shop": False, "former": True}


def test_extractors_give_the_stored_features(release):
    found = [
        f"line {line}, {entry['extractor']['name']}: {difference}"
        for line, entry in enumerate(release.read("features"), 1)
        for difference in differences(
            entry["features"], extracted(entry["extractor"], entry["x"]), entry["tolerance"], "features"
        )
    ]
    assert found == []


def test_a_stored_model_is_retrained_once_and_then_has_the_fixes(tmp_path):
    files = RELEASES[0].unpack(tmp_path)
    snapshots = files / "data" / "snapshots"
    name, size = "auto, of records", 25.0
    first = set(snapshots.rglob("*.snapshot"))
    with serving(files) as (_, client, _):
        expected = client.predict(name, {"size": size})
        assert client.predict(name, {"Size": str(size)}) == expected
        assert client.predict(name, {"weight": 1})["unknown_fields"] == ["weight"]
        # What it learned before its history is converted, and not lost.
        assert client.describe("trimmed")["learned"] == 20
        assert client.forget("trimmed", user="ann", dry_run=True)["remains"]
    second = set(snapshots.rglob("*.snapshot"))
    assert second != first
    with serving(files) as (_, client, _):
        assert client.predict(name, {"size": size}) == expected
    assert set(snapshots.rglob("*.snapshot")) == second
