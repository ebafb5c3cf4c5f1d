"""A released mail model keeps its rules, and the operator is told at once how to change that."""

from onlearn.store.records import FORMAT
from tests.cli.test_mail_guide import shell
from tests.compatibility.stored.opening import serving
from tests.compatibility.stored.release import HOME, Release
from tests.gateways.spamd.conftest import Spamd
from tests.support.daemons import events, eventually


def outdated(client):
    alarms = client.stats()["alarms"]
    return {each["model"]: each["message"] for each in alarms if each["alarm"] == "rules_outdated"}


def test_the_alarms_command_gives_the_present_rules_and_keeps_the_rest(tmp_path, monkeypatch):
    with serving(Release(HOME / "format-1").unpack(tmp_path)) as (daemon, client, _):
        eventually(lambda: len(events(daemon, "rules_outdated")) == 2)
        messages = {entry["model"]: entry["cause"] for entry in events(daemon, "rules_outdated")}
        assert messages == outdated(client) and messages.keys() == {"spam", "graham"}
        with Spamd(daemon.endpoint, tmp_path / "log", "--model", "spam") as spamd:
            assert [entry["cause"] for entry in spamd.events("mail_model_outdated")] == [messages["spam"]]

        monkeypatch.setenv("ONLEARN_ENDPOINT", daemon.endpoint)
        models = len(client.models()["models"])
        for name, changed in (
            ("spam", {"trust": "earned", "half_life": 5000, "passages": True}),
            ("graham", {}),
        ):
            before, history = client.describe(name), client.history(name)["samples"]
            shell(messages[name].partition("run: ")[2])
            after = client.describe(name)
            assert after["extractor"] == {**before["extractor"], "reading": 2} != before["extractor"]
            assert after["learner"] == {**before["learner"], **changed}
            assert [each["x"] for each in client.history(name)["samples"]] == [each["x"] for each in history]
        assert (outdated(client), len(client.models()["models"])) == ({}, models)


def test_a_model_of_this_release_raises_no_such_alarm(tmp_path):
    with serving(Release(HOME / f"format-{FORMAT}").unpack(tmp_path)) as (_, client, _):
        assert client.describe("spam")["learned"] and outdated(client) == {}
