"""`onlearn cluster up`, `status` and `down`."""

import os
import signal
import subprocess
import sys

import pytest

from benchmarks.cluster_load import model_on
from onlearn import Client, errors
from onlearn.cluster.resharding import reshard
from tests.cluster.local import json_lines, onlearn


def states(cluster, status):
    return [shard["state"] for shard in json_lines("cluster", "status", cluster.root, status=status)]


def test_a_client_rides_out_a_stop_and_a_change_of_shards(cluster, tmp_path):
    models = [model_on(shard, 2) for shard in range(2)]
    (tmp_path / "onlearn.toml").write_text(
        "".join(f'[models.{name}]\nextractor = "text"\n' for name in models)
    )
    options = ["--insecure", "--config", tmp_path / "onlearn.toml"]
    assert cluster.endpoint in cluster.up("--shards", 2, *options).stdout
    assert states(cluster, 0) == ["serving", "serving"]
    with cluster.client() as client:
        assert [entry["model"] for entry in client.models()["models"]] == sorted(models)
        for number, name in enumerate(models, 1):
            client.request("learn", model=name, x="hello", y="hi", once=("mine", number))

        assert "other options" in cluster.up("--insecure", status=1).stderr
        assert "cluster reshard" in cluster.up("--shards", 3, *options, status=1).stderr
        assert "stop it first" in cluster.command("reshard", "--shards", 1, status=1).stderr
        assert not cluster.command("down").stderr
        assert states(cluster, 75) == ["stopped", "stopped"]
        cluster.command("reshard", "--shards", 1)
        cluster.up(*options)

        for number, name in enumerate(models, 1):
            assert client.request("learn", model=name, x="hello", y="hi", once=("mine", number))["duplicate"]
        assert [entry["learned"] for entry in client.models()["models"]] == [1, 1]


def test_down_fences_a_shard_that_does_not_answer(cluster):
    cluster.up("--shards", 1, "--insecure")
    cluster.freeze_node(0)
    assert states(cluster, 75) == ["unreachable"]
    with cluster.client(wait=0.5, timeout=0.5) as client, pytest.raises(errors.Unreachable, match="shard 0"):
        client.models()
    assert "was fenced" in cluster.command("down", "--without-ray", "--wait", 0).stderr
    cluster.signal_node(0, signal.SIGCONT)
    cluster.keepers[0].wait(120)
    assert states(cluster, 75) == ["stopped"]


def test_up_says_why_a_daemon_cannot_start(cluster):
    with cluster.folder.locked():
        reshard(cluster.folder, 1)
    (format_file,) = cluster.root.glob("layouts/1/0/0/data/format")
    format_file.write_text("onlearn data folder, format 99\n")
    assert "upgrade onlearn" in cluster.up("--insecure", status=1).stderr


@pytest.mark.parametrize(
    ("options", "cure"),
    [
        (["--shards", 2], "--keys"),
        (["--insecure"], "give --shards"),
        (["--shards", 9, "--insecure"], "lower --cpus"),
        (["--shards", 2, "--insecure", "--config", "absent.toml"], "cannot be read"),
    ],
)
def test_up_refuses_with_the_cure_and_makes_no_cluster(cluster, options, cure):
    assert cure in cluster.up(*options, status=1).stderr
    assert not cluster.folder.file.exists()


def test_up_hands_the_keys_in_its_environment_to_the_nodes(cluster, tmp_path, monkeypatch):
    monkeypatch.setenv("ONLEARN_KEYS", str(tmp_path / "keys"))
    onlearn("keys", "make", "shop", "--role", "admin", "--out", tmp_path / "shop.key")
    monkeypatch.setattr(cluster, "start_keeper", lambda shard: None)
    cluster.up("--shards", 1, "--wait", 0, status=1)
    assert cluster.folder.cluster().run.keys == str(tmp_path / "keys")


def test_up_leaves_a_folder_with_other_files_alone(cluster):
    cluster.root.mkdir()
    (cluster.root / "notes").touch()
    assert "neither empty nor a cluster" in cluster.up("--shards", 1, "--insecure", status=1).stderr
    assert [path.name for path in cluster.root.iterdir()] == ["notes"]


def test_two_commands_do_not_change_one_cluster_at_once(cluster):
    with cluster.folder.locked():
        assert "is at work" in cluster.up("--shards", 1, "--insecure", status=1).stderr


@pytest.mark.parametrize(
    ("address", "cure"),
    [("auto", "onlearn[cluster]"), ("local", "no Ray of its own"), ("http://127.0.0.1:8265", "HOST:PORT")],
)
def test_without_ray_up_gives_the_cure(cluster, monkeypatch, address, cure):
    monkeypatch.setitem(sys.modules, "ray", None)
    monkeypatch.setattr(os, "environ", dict(os.environ))
    refused = onlearn("cluster", "up", cluster.root, "--shards", 1, "--insecure", "--ray", address, status=1)
    assert cure in refused.stderr


def test_up_joins_ray_with_its_reports_and_its_address_lookup_off(cluster, tmp_path):
    (tmp_path / "ray.py").write_text("""
import os, types
seen = [os.environ[name] for name in ("RAY_USAGE_STATS_ENABLED", "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER")]
seen.append(os.environ.get("RAY_ADDRESS"))
exceptions = types.SimpleNamespace(RayError=RuntimeError)
def init(address, **options):
    raise ConnectionError(seen)
""")
    command = [sys.executable, "-m", "onlearn", "cluster", "up", cluster.root, "--shards", "1", "--insecure"]
    env = {**os.environ, "PYTHONPATH": str(tmp_path), "RAY_USAGE_STATS_ENABLED": "1", "RAY_ADDRESS": "local"}
    refused = subprocess.run([*command, "--ray", "auto"], env=env, capture_output=True, text=True)
    assert "cannot join Ray at auto (['0', '0', None])" in refused.stderr


def test_a_folder_without_a_map_is_unreachable(cluster):
    with (
        Client(cluster.endpoint) as client,
        pytest.raises(errors.Unreachable, match="no cluster can be read"),
    ):
        client.ping()
