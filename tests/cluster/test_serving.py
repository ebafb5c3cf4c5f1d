"""What clients, commands and gateways see of a cluster of two shards, with keys."""

import asyncio
import subprocess
import sys

import pytest

from benchmarks.cluster_load import model_on
from onlearn import AsyncClient, Client, errors
from onlearn.testing import Daemon
from tests.cluster.local import LocalCluster, json_lines, onlearn
from tests.gateways.console.running import Console
from tests.gateways.spamd.conftest import Spamd
from tests.support.daemons import events
from tests.support.mail import message, teach

A, B = (model_on(shard, 2) for shard in range(2))


def make_key(cluster, name, role, *options):
    file = cluster.root.with_name(f"{name}.key")
    keys = cluster.root.with_name("keys")
    onlearn("keys", "make", name, "--role", role, "--keys", keys, "--out", file, *options)
    return file


@pytest.fixture(scope="module")
def cluster(tmp_path_factory):
    folder = tmp_path_factory.mktemp("serving")
    with LocalCluster(folder / "cluster") as local:
        make_key(local, "admin", "admin")
        local.up("--shards", 2, "--keys", folder / "keys")
        yield local


@pytest.fixture
def client(cluster, monkeypatch):
    """Each shard has one model, with two lessons."""
    monkeypatch.setenv("ONLEARN_ENDPOINT", cluster.endpoint)
    monkeypatch.setenv("ONLEARN_KEY", str(cluster.root.with_name("admin.key")))
    with Client() as client:
        for name in names(client):
            client.drop(name)
        for name in (A, B):
            client.create(name, "vector", "perceptron")
            client.learn_many(name, [[1, 0], [0, 1]], [name, "other"])
        yield client


def names(client, **fields):
    return [entry["model"] for entry in client.models(**fields)["models"]]


def test_a_shard_has_only_its_own_models_and_refuses_others(cluster, client):
    for shard, (own, other) in enumerate([(A, B), (B, A)]):
        with Client(cluster.shard(shard).endpoint) as direct:
            assert names(direct) == [own]
            with pytest.raises(errors.Invalid, match="different shards"):
                direct.fork(own, other)
        with (
            Client(cluster.shard(shard).endpoint, wait=2) as direct,
            pytest.raises(errors.Busy, match=f"belongs to shard {1 - shard}"),
        ):
            direct.create(other, "vector")


def test_fork_and_rename_need_a_shared_tag(client):
    for operation in (client.fork, client.rename):
        with pytest.raises(errors.Invalid, match=r"share a \{tag\}"):
            operation(A, model_on(1, 2, "far"))
    client.fork(A, f"{{{A}}}-new", follow=True)
    client.rename(f"{{{A}}}-new", f"old/{{{A}}}")
    assert client.describe(f"old/{{{A}}}")["follows"] == A


def test_models_pages_through_all_shards_in_order(client):
    made = [f"page-{number:02}" for number in range(11)]
    for name in made:
        client.create(name, "vector", "perceptron")
    pages = [client.models(prefix="page-", limit=4, after=after) for after in ("", made[3], made[7])]
    assert [entry["model"] for page in pages for entry in page["models"]] == made
    assert [page["more"] for page in pages] == [True, True, False]


def test_stats_sums_the_shards_in_a_lone_daemons_form(cluster, client):
    parts = []
    for shard in range(2):
        with Client(cluster.shard(shard).endpoint) as direct:
            parts.append(direct.stats())
    whole = client.stats()
    assert whole.keys() == {*parts[0], "shards"}
    assert (whole["shards"], whole["models"]["total"]) == (2, 2)
    assert whole["learned"] == sum(part["learned"] for part in parts) > parts[0]["learned"]
    assert whole["latency"]["learn_many"]["count"] == sum(part["requests"]["learn_many"] for part in parts)
    assert {entry["model"] for entry in whole["active"]} == {A, B}


def test_bad_requests_get_a_daemons_errors(client):
    with pytest.raises(errors.Invalid):
        client.request("predict", model=7, x=[1, 0])
    with pytest.raises(errors.Invalid):
        client.request("models", limit="many")
    with pytest.raises(errors.UnknownModel):
        client.predict("nobody", [1, 0])


def test_an_asynchronous_client_uses_all_shards_at_once(client):
    async def use():
        async with AsyncClient() as other:
            await asyncio.gather(*(other.learn(name, [1, 0], name) for name in [A, B] * 150), other.stats())
            return await asyncio.gather(other.predict(A, [1, 0]), other.predict(B, [1, 0]))

    assert [reply["label"] for reply in asyncio.run(use())] == [A, B]
    assert [entry["learned"] for entry in client.models()["models"]] == [152, 152]


def test_roles_and_revoking_hold_on_every_shard(cluster, client):
    with Client(key=make_key(cluster, "reader", "predict")) as reader:
        for name in (A, B):
            assert reader.predict(name, [1, 0])["label"] == name
            with pytest.raises(errors.Forbidden):
                reader.learn(name, [1, 0], "x")
        with pytest.raises(errors.Forbidden):
            reader.models()
        onlearn("keys", "revoke", "reader", "--keys", cluster.root.with_name("keys"))
        for name in (A, B):
            with pytest.raises(errors.Forbidden):
                reader.predict(name, [1, 0])


def test_a_prefix_holds_on_every_shard(cluster, client):
    own = sorted(model_on(shard, 2, "shop/m") for shard in range(2))
    with Client(key=make_key(cluster, "shop", "admin", "--prefix", "shop/")) as shop:
        for name in own:
            shop.create(name, "vector", "perceptron")
        assert (names(shop), shop.stats()["models"]["total"]) == (own, 2)
        for name in (A, B):
            with pytest.raises(errors.Forbidden):
                shop.describe(name)


def test_without_a_key_nobody_gets_in(client, monkeypatch):
    monkeypatch.delenv("ONLEARN_KEY")
    with Client() as stranger, pytest.raises((errors.Forbidden, errors.Unreachable), match="needs a key"):
        stranger.predict(A, [1, 0])


def test_commands_take_a_cluster(client, tmp_path):
    (tmp_path / "rows.csv").write_text("a,b,label\n1,0,new\n0,1,other\n")
    for name in (A, B):
        onlearn("learn", name, tmp_path / "rows.csv")
    assert [(entry["model"], entry["learned"]) for entry in json_lines("models")] == sorted([(A, 4), (B, 4)])
    assert json_lines("stats")[0]["shards"] == 2
    onlearn("export", A, tmp_path / "model")
    onlearn("import", model_on(1, 2, "moved"), tmp_path / "model")
    assert client.describe(model_on(1, 2, "moved"))["learned"] == 4


def test_the_copy_that_an_undo_offers_stays_on_the_models_shard(client):
    command = [sys.executable, "-m", "onlearn", "forget", A, "--label", "other"]
    subprocess.run(command, input=b"f\n", check=True)
    assert [client.describe(name)["learned"] for name in (A, f"{A}-copy-1{{{A}}}")] == [1, 2]


def test_a_backup_covers_all_shards_and_restores_to_one_folder(cluster, client, tmp_path):
    for name in (A, B):
        client.fork(name, f"{{{name}}}-next", follow=True)
        client.request("learn", model=name, x=[1, 1], y="other", once=("mine", 1 + (name == B)))
    onlearn("backup", tmp_path / "backup")
    onlearn("restore", tmp_path / "backup", "--data", tmp_path / "data")
    # Over TCP, because `once` records belong to a key.
    options = ["--listen", "tcp://127.0.0.1:*", "--keys", str(cluster.root.with_name("keys"))]
    with (
        Daemon(tmp_path / "data", options) as daemon,
        Client(events(daemon, "ready")[0]["endpoints"][-1]) as lone,
    ):
        assert [lone.describe(f"{{{name}}}-next")["follows"] for name in (A, B)] == [A, B]
        for number in (1, 2):
            assert lone.request("learn", model=A, x=[1, 1], y="other", once=("mine", number))["duplicate"]


def test_the_console_takes_a_cluster(cluster, client):
    with Console(cluster.endpoint, "--wait", "120") as console:
        for name in (A, B):
            assert console.post("/v1/predict", {"model": name, "x": [1, 0]}).json["label"] == name
        assert console.send("GET", "/healthz").status == 200
        assert {A, B} <= {label for sample in console.metrics() for label in sample}


def test_the_consoles_names_for_copies_suit_the_shard_and_a_keys_prefix(cluster, client):
    client.create("till/ana", "vector", "perceptron")
    key = make_key(cluster, "till", "admin", "--prefix", "till/")
    with Console(cluster.endpoint, "--wait", "120", "--key", str(key)) as console:
        for purpose in ("copy", "copy", "challenger"):
            name = console.post("/page/name", {"model": "till/ana", "purpose": purpose}).json["name"]
            assert console.post("/v1/fork", {"model": "till/ana", "to": name}).status == 200
    assert len(names(client, prefix="till/ana-")) == 3


def test_the_classifier_that_the_console_proposes_is_on_the_shard_of_its_clusters(cluster, client):
    piles = [f"pile-{number}" for number in range(8)]
    with Console(cluster.endpoint, "--wait", "120") as console:
        for pile in piles:
            client.create(pile, "vector", task="cluster")
            proposed = console.post("/page/name", {"model": pile, "purpose": "named"}).json["name"]
            with pytest.raises(errors.Conflict, match="no member"):
                client.name_cluster(pile, 0, "a", to=proposed)
            client.create(proposed, "vector", "perceptron")
            assert console.post("/page/name", {"model": pile, "purpose": "named"}).json["name"] == proposed


def test_spamd_takes_a_cluster(cluster, client, tmp_path):
    client.create("mail", "mail")
    teach(client, "mail")
    raw = message("spam", 1000)
    with Spamd(cluster.endpoint, tmp_path / "log", "--wait", "120") as spamd:
        assert b"Spam: True" in spamd.ask(
            b"CHECK SPAMC/1.5\r\nContent-length: %d\r\n\r\n%s" % (len(raw), raw)
        )


def test_a_client_imports_no_ray_and_a_lone_daemons_no_routing(cluster, client):
    program = """
import sys, onlearn
unwanted = {"ray", "numpy", "onlearn.cluster", "onlearn.client.cluster.router"}
onlearn.Client(sys.argv[1], wait=120).ping()
print(sorted(unwanted & set(sys.modules)))
onlearn.Client().ping()
print(sorted(unwanted & set(sys.modules)))
"""
    printed = subprocess.check_output([sys.executable, "-c", program, cluster.shard(0).endpoint], text=True)
    assert printed == "[]\n['onlearn.client.cluster.router']\n"
