"""The screens of models that learn from samples without labels."""

import numpy as np
import pytest
from playwright.sync_api import expect


def readings(count, around=0.0):
    rows = np.random.default_rng(0).normal(around, 1, (count, 2)).round(2).tolist()
    return [{"heat": heat, "noise": noise} for heat, noise in rows]


def try_heat(desk, heat):
    desk.open("m", "try")
    desk.page.get_by_label("heat").fill(str(heat))
    desk.page.get_by_label("noise").fill(str(heat))
    desk.press("Predict")


def test_an_anomaly_is_called_one_charted_and_labelled(desk, client):
    client.create("m", "record", task="anomaly")
    flagged = client.observe_many("m", readings(590) + readings(10, 30))["anomalous"]
    desk.open("m")
    desk.sees(f"{np.mean(flagged[-60:]):.1%}", ".legend")
    try_heat(desk, 0)
    desk.sees("Normal", ".answer .value")
    try_heat(desk, -500)
    desk.sees("AnomalousAbout one normal sample in", ".answer .value")
    desk.press("It is an anomaly")
    desk.sees("Taught as anomalous", "#toast")
    (lesson,) = client.history("m", after=600)["samples"]
    assert (lesson["x"], lesson["y"]) == ({"heat": -500, "noise": -500}, True)
    desk.open("m", "history")
    expect(desk.page.locator(".outcome")).to_contain_text(["anomalousstrangeness", "no labelstrangeness"])

    client.predict("m", {"heat": 900, "noise": 0}, id="odd")
    desk.open("m", "queue")
    desk.press("It is normal", "article:has-text('odd')")
    desk.sees("Taught as normal", "#toast")
    assert client.history("m", ids=["odd"])["samples"][0]["y"] is False


def test_clusters_are_shown_by_their_members_and_named(desk, client):
    client.create("m", "record", task="cluster")
    client.observe_many("m", [x for pair in zip(readings(200), readings(200, 40), strict=True) for x in pair])
    far = client.predict("m", {"heat": 40, "noise": 40})["label"]
    try_heat(desk, 40)
    desk.sees(f"Cluster {far}", ".answer")
    desk.open("m")
    expect(desk.page.locator("article")).to_have_count(len(client.inspect("m")["data"]["clusters"]))
    card = f"article:has(h2:text-is('Cluster {far}'))"
    desk.sees("heat", f"{card} .sample")
    desk.press("Name it", card)
    desk.page.get_by_label("Label").fill("hot")
    desk.press("Teach", "dialog")
    desk.sees("Taught 10 members as hot", "#toast")
    taught = client.history("m-named")["samples"]
    assert [(each["y"], each["x"]["heat"] > 30) for each in taught] == [("hot", True)] * 10
    client.fork("m", "next", follow=True)
    desk.open("m", "challenger")
    desk.sees("Learned400400", ".figures")


@pytest.fixture
def shown(client):
    """The typical members of the first cluster."""
    client.create("m", "record", task="cluster")
    client.observe_many("m", [x for pair in zip(readings(100), readings(100, 40), strict=True) for x in pair])
    client.fit("m")
    return client.inspect("m")["data"]["clusters"][0]["typical"]


def begin_naming(visit, label):
    visit.open("m")
    visit.press("Name it")
    visit.page.get_by_label("Label", exact=True).fill(label)


def test_naming_teaches_the_ticked_members_though_others_have_become_more_typical(phone, client, shown):
    begin_naming(phone, "hot")
    expect(phone.page.locator("dialog .sample")).to_contain_text([str(each["x"]["heat"]) for each in shown])
    expect(phone.page.locator("dialog .primary")).to_be_in_viewport()
    phone.page.get_by_role("checkbox").first.uncheck()
    client.observe_many("m", [*readings(30, 0.3), *readings(30, 40.3)])
    client.fit("m")
    assert shown not in [each["typical"] for each in client.inspect("m")["data"]["clusters"]]
    phone.press("Teach", "dialog")
    phone.sees("Taught 9 members as hot", "#toast")
    assert [each["x"] for each in client.history("m-named")["samples"]] == [each["x"] for each in shown[1:]]


def test_naming_teaches_nothing_if_a_member_has_gone(desk, client, shown):
    begin_naming(desk, "hot")
    client.forget("m", after=shown[0]["seq"] - 1, until=shown[0]["seq"])
    desk.press("Teach", "dialog")
    desk.sees("nothing was taught", "dialog")
    assert [each["model"] for each in client.models()["models"]] == ["m"]


@pytest.mark.parametrize(("known", "typed"), [("hot", "Hot"), (7, "7")])
def test_a_clusters_name_is_read_as_the_classifiers_labels_are(desk, client, shown, known, typed):
    client.create("m-named", "record", "naive_bayes")
    client.learn("m-named", {"heat": 1, "noise": 1}, known)
    begin_naming(desk, typed)
    desk.press("Teach", "dialog")
    if known == "hot":
        desk.press("Teach", "dialog:has-text('has that label already')")
    desk.sees(f"Taught 10 members as {known}", "#toast")
    assert dict(client.describe("m-named")["labels"]) == {known: 11}


@pytest.fixture
def classifier(client):
    client.create("m", "record")
    client.learn_many("m", [*readings(1), *readings(1, 40)] * 10, ["cool", "hot"] * 10)


def test_a_sample_is_observed_and_does_not_count_as_a_mistake(desk, client, classifier):
    desk.open("m")
    desk.sees("Model100.0%", ".legend")
    try_heat(desk, 39)
    desk.press("Observe it without a label")
    desk.sees("Observed", "#toast")
    assert [each["y"] for each in client.history("m", after=20)["samples"]] == [None]
    desk.open("m")
    desk.sees("Model100.0%", ".legend")


def test_an_observed_sample_is_labelled_in_the_queue_and_put_back(desk, client, classifier):
    client.observe("m", {"heat": 20, "noise": 20}, id="one")
    desk.open("m", "queue")
    desk.guess("hot", "article").click()
    desk.sees("Taught as hot", "#toast")
    assert client.history("m", ids=["one"])["samples"][-1]["y"] == "hot"
    desk.press("Undo", "#toast")
    desk.sees("one", "article footer")
    assert [each["y"] for each in client.history("m", ids=["one"])["samples"]] == [None]


def test_an_observed_sample_is_discarded_from_the_queue(desk, client, classifier):
    client.observe("m", {"heat": 20, "noise": 20}, id="one")
    desk.open("m", "queue")
    desk.press("Discard", "article")
    desk.sees("It stays a lesson")
    desk.sees("Nothing waits for a label", "main")
    assert client.held("m")["samples"] == [] and len(client.history("m", ids=["one"])["samples"]) == 1
