import shutil
import subprocess
from pathlib import Path

import pytest

from benchmarks.cluster_load import model_on
from onlearn.client.cluster.shard_map import shard_of
from onlearn.cluster.control import status
from onlearn.cluster.folder import ClusterFolder
from onlearn.cluster.resharding import reshard
from tests.cluster.local import json_lines, onlearn
from tests.cluster.steps import before_each_step
from tests.support.rig import Rig

MODELS = [model_on(shard, 6) for shard in range(3)]
FOLLOWER = f"{{{MODELS[0]}}}-next"


def contents(rig):
    return {
        name: (
            rig("history", name)["samples"],
            rig("held", name),
            rig("predict", name, x=[1, 0])["label"],
            rig("describe", name).get("follows"),
        )
        for name in (entry["model"] for entry in rig("models")["models"])
    }


@pytest.fixture
def lone(tmp_path):
    """What the stopped daemon in `data` has."""
    with Rig(tmp_path / "data") as rig:
        for number, name in enumerate(MODELS, 1):
            rig("create", name, extractor="vector", learner="perceptron")
            rig("learn_many", name, xs=[[1, 0], [0, 1]], ys=[name, "other"], once=["client", number])
            rig("predict", name, x=[1, 1], id="waiting")
        rig("snapshot", MODELS[1])
        rig("fork", MODELS[0], to=FOLLOWER, follow=True)
        rig.chores()
        return contents(rig)


def dealt(root, shards):
    """All shards' models, once each is seen to be in its place and to know its `once` records."""
    found, folders = {}, status(ClusterFolder(root))
    assert len(folders) == shards
    assert len(list(root.glob("layouts/*"))) == 1
    for shard in folders:
        with Rig(Path(shard.data)) as rig:
            own = contents(rig)
            assert all(shard_of(name, shards) == shard.shard for name in own)
            for name in own.keys() & MODELS:
                again = rig("learn", name, x=[1, 0], y="again", once=["client", MODELS.index(name) + 1])
                assert again == {"duplicate": True}
            found |= own
    return found


def states_after_a_kill(root, work):
    """A copy of `root` as it is before each step of `work`."""
    copies = []

    def keep():
        copies.append(root.with_name(f"killed-{len(copies)}"))
        subprocess.run(["cp", "-a", root, copies[-1]], check=True)

    with before_each_step(keep):
        work(keep)
    return copies


def test_a_daemons_folder_becomes_a_cluster_and_keeps_its_models(lone, cluster, tmp_path):
    made = json_lines("cluster", "reshard", cluster.root, "--shards", 2, "--from", tmp_path / "data")
    assert made == [{"shards": 2, "models": 4}]
    assert dealt(cluster.root, 2) == lone
    with Rig(tmp_path / "data") as rig:
        assert contents(rig) == lone
    cluster.up("--insecure")
    with cluster.client() as client:
        assert [client.predict(name, [1, 0])["label"] for name in MODELS] == MODELS
        assert client.feedback(MODELS[1], "waiting", "other")["seq"] == 3


def test_no_serial_from_before_fits_a_model_afterwards(lone, cluster, tmp_path):
    def serials(folders):
        for folder in folders:
            with Rig(Path(folder)) as rig:
                yield from (entry["serial"] for entry in rig("models")["models"])

    seen = list(serials([tmp_path / "data"]))
    for options in (["--shards", 2, "--from", tmp_path / "data"], ["--shards", 1], ["--shards", 2]):
        cluster.command("reshard", *options)
        seen += serials(shard.data for shard in status(cluster.folder))
    assert len(set(seen)) == 4 * len(lone) and max(seen) < 2**53


def test_shards_may_be_added_and_taken_away(lone, cluster, tmp_path):
    cluster.command("reshard", "--shards", 2, "--from", tmp_path / "data")
    for shards in (3, 2, 1):
        cluster.command("reshard", "--shards", shards)
        assert dealt(cluster.root, shards) == lone


def test_resharding_may_be_killed_at_any_step(lone, tmp_path):
    folder = ClusterFolder(tmp_path / "cluster")
    with folder.locked():
        reshard(folder, 1, tmp_path / "data")
    copies = states_after_a_kill(folder.root, lambda keep: reshard(folder, 2, on_model=keep))
    assert {ClusterFolder(copy).cluster().shards for copy in copies} == {1, 2}
    for copy in copies:
        onlearn("cluster", "reshard", copy, "--shards", 2)
        assert dealt(copy, 2) == lone, copy
        shutil.rmtree(copy)


def test_making_a_cluster_may_be_killed_at_any_step(lone, tmp_path):
    folder, source = ClusterFolder(tmp_path / "cluster"), tmp_path / "data"
    with folder.locked():
        copies = states_after_a_kill(folder.root, lambda keep: reshard(folder, 2, source, keep))
    assert len(copies) > 10
    for copy in copies:
        if not ClusterFolder(copy).file.exists():
            onlearn("cluster", "reshard", copy, "--shards", 2, "--from", source)
        assert dealt(copy, 2) == lone, copy
        shutil.rmtree(copy)


@pytest.mark.parametrize("step", ["on_model", "the map"])
def test_an_interrupt_leaves_the_old_shards(lone, tmp_path, monkeypatch, step):
    def interrupt(*_):
        raise KeyboardInterrupt

    folder = ClusterFolder(tmp_path / "cluster")
    with folder.locked():
        reshard(folder, 2, tmp_path / "data")
    monkeypatch.setattr(folder, "write", interrupt)
    with pytest.raises(KeyboardInterrupt):
        reshard(folder, 3, on_model=interrupt if step == "on_model" else lambda: None)
    assert json_lines("cluster", "reshard", folder.root, "--shards", 2)[0]["models"] == 0
    assert dealt(folder.root, 2) == lone


def test_a_follower_is_not_parted_from_its_leader(cluster, rig):
    rig("create", model_on(0, 2), extractor="vector", learner="perceptron")
    rig("fork", model_on(0, 2), to=model_on(1, 2), follow=True)
    options = ["--shards", 2, "--from", rig.folder]
    assert "is locked" in cluster.command("reshard", *options, status=1).stderr
    rig.stop()
    assert "rename or drop a follower" in cluster.command("reshard", *options, status=1).stderr
    assert not cluster.folder.file.exists()


def test_a_classifier_is_not_parted_from_the_clusters_whose_samples_it_has(cluster, tmp_path):
    pile, router = model_on(0, 2), model_on(1, 2)
    with Rig(tmp_path / "data") as rig:
        rig("create", pile, extractor="vector", task="cluster")
        rig("observe_many", pile, xs=[[n % 2 * 9, n / 50] for n in range(50)], ids=list(map(str, range(50))))
        group = rig("predict", pile, x=[0, 0.5])["label"]
        copied = rig("name_cluster", pile, cluster=group, label="a", to=router)["copies"][0]["id"]
    options = ["--shards", 2, "--from", tmp_path / "data"]
    assert f"first rename {router!r}" in cluster.command("reshard", *options, status=1).stderr
    with Rig(tmp_path / "data") as rig:
        rig("rename", router, to=f"{{{pile}}}-router")
    cluster.command("reshard", *options)
    with Rig(Path(cluster.shard(0).data)) as rig:
        assert [each["forgotten"] for each in rig("forget", pile, ids=[copied])["copies"]] == [1]


def test_shards_whose_map_is_lost_are_not_written_over(lone, cluster, tmp_path):
    cluster.command("reshard", "--shards", 1, "--from", tmp_path / "data")
    cluster.up("--insecure")
    cluster.command("down")
    saved = cluster.folder.file.rename(tmp_path / "saved")
    assert "put it back" in cluster.up("--shards", 1, "--insecure", status=1).stderr
    saved.rename(cluster.folder.file)
    assert dealt(cluster.root, 1) == lone
