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
