"""Plugins that break, go missing, change version or clash, as a real daemon meets them."""

import shutil

import pytest

from onlearn import Client
from onlearn.protocol.errors import Unavailable, UnknownPlugin
from tests.support.daemons import daemon_with_plugins, events, install

FIRST = """
from onlearn.sdk import hookimpl
from tests.support.plugins import Ledger

class Counter(Ledger):
    name = "counter"

@hookimpl
def onlearn_learners():
    return [Counter]
"""
SECOND = """
from types import SimpleNamespace
from onlearn.sdk import Settings, hookimpl
from tests.support.plugins import Ledger

class Renamed(Settings):
    fade: float = 0.0

class Counter(Ledger):
    name = "counter"
    version = 2
    Settings = Renamed

    def __init__(self, settings, context):
        super().__init__(settings, context)
        self.settings = SimpleNamespace(decay=1 - settings.fade)

    def state(self):
        return {"totals": self.sums}

    def restore(self, state, labels):
        super().restore({"sums": state["totals"]}, labels)

    @classmethod
    def upgrade_settings(cls, version, settings):
        return {"fade": 1 - settings["decay"]}

    @classmethod
    def upgrade_state(cls, version, state):
        return {"totals": state["sums"]}

@hookimpl
def onlearn_learners():
    return [Counter]
"""


@pytest.fixture
def site(tmp_path):
    install(tmp_path / "site", "counter", "counter", FIRST)
    return tmp_path / "site"


@pytest.fixture
def daemon(tmp_path, site):
    with daemon_with_plugins(tmp_path / "data", site) as running:
        yield running


@pytest.fixture
def client(daemon):
    """Of a daemon whose two models are alike, each with a snapshot and a row after it."""
    with Client(daemon.endpoint) as connected:
        for name, learner in (("m", "counter"), ("twin", "ledger")):
            connected.create(name, "vector", {"name": learner, "decay": 0.5})
            connected.learn(name, [3], "a")
            connected.snapshot(name)
            connected.learn(name, [4], "b")
        daemon.kill()
        yield connected


def assert_unavailable(client, cause):
    assert [entry["status"] for entry in client.models()["models"]] == ["unavailable", "ready"]
    with pytest.raises(Unavailable, match=cause):
        client.predict("m", [1])
    assert client.predict("twin", [1])["label"] == "b"


def test_plugins_that_fail_to_load_are_reported_and_the_rest_load(daemon, site, client):
    install(site, "a_raises", "a_raises", "raise RuntimeError('no')")
    install(site, "a_exits", "a_exits", "raise SystemExit")
    install(site, "a_absent", "not_there")
    install(site, "a_misspelt", "a_misspelt", FIRST.replace("onlearn_learners", "onlearn_lerners"))
    install(site, "a_wrong", "a_wrong", FIRST.replace("[Counter]", "[int]"))
    daemon.start()
    assert {entry["plugin"] for entry in events(daemon, "plugin_not_loaded")} == {
        "a_raises", "a_exits", "a_absent", "a_misspelt", "a_wrong"
    }  # fmt: skip
    assert {"counter", "perceptron"} <= {learner["name"] for learner in client.plugins()["learners"]}
    with pytest.raises(UnknownPlugin, match="plugin_not_loaded"):
        client.create("new", "vector", "never_loaded")


def test_a_missing_plugin_makes_its_models_unavailable_and_harms_nothing(daemon, site, client):
    shutil.rmtree(site / "counter-1.0.dist-info")
    daemon.start()
    assert_unavailable(client, "counter")
    assert daemon.stop() == 0
    install(site, "counter", "counter")
    daemon.start()
    assert client.predict("m", [1]) == client.predict("twin", [1])


def test_a_newer_plugin_upgrades_its_models_and_an_older_one_leaves_them_alone(daemon, site, client):
    install(site, "counter", "counter", SECOND)
    daemon.start()
    assert client.describe("m")["learner"] == {"name": "counter", "fade": 0.5}
    assert client.learn("m", [5], "b") == client.learn("twin", [5], "b")
    daemon.stop()
    install(site, "counter", "counter", FIRST)
    daemon.start()
    with pytest.raises(Unavailable):
        client.describe("m")
    assert_unavailable(client, "version 2.*too old")
    daemon.stop()
    install(site, "counter", "counter", SECOND)
    daemon.start()
    assert client.predict("m", [1]) == client.predict("twin", [1])


def test_two_plugins_with_one_name_are_both_refused(daemon, site, client):
    install(site, "rival", "rival", SECOND)
    daemon.start()
    (clash,) = events(daemon, "plugin_name_clash")
    assert (clash["name"], sorted(clash["sources"])) == ("counter", ["counter", "rival"])
    assert_unavailable(client, "two installed plugins")
    with pytest.raises(UnknownPlugin, match="uninstall one"):
        client.create("new", "vector", "counter")
