import numpy as np
import pytest

from onlearn.protocol.errors import Conflict, Invalid, Unsupported

TOPICS = {
    "billing": "refund invoice charged twice payment card money bank",
    "post": "parcel courier late delivery tracking address lost box",
    "login": "password reset locked account login code email access",
}


def cloud(random, centres, count):
    centres = np.array(centres, float)
    return (centres[np.arange(count) % len(centres)] + random.normal(size=(count, centres.shape[1]))).tolist()


@pytest.fixture
def pile(rig):
    random, words = np.random.default_rng(0), [each.split() for each in TOPICS.values()]
    rig("create", "m", extractor="text", task="cluster")
    for user in ("ann", "bob", None):
        xs = [" ".join(random.choice(words[at % 3], 5, replace=False)) for at in range(60)]
        rig("observe_many", "m", xs=xs, ids=[f"t{at}" for at in range(60)] if user else None, user=user)
    rig("fit", "m")
    return rig


def cluster_of(rig, topic):
    return rig("predict", "m", x=TOPICS[topic])["label"]


@pytest.mark.parametrize(("groups", "width"), [(1, 2), (2, 2), (5, 8), (1, 100), (4, 100)])
def test_it_finds_the_number_of_groups(rig, groups, width):
    random = np.random.default_rng(0)
    rig("create", "m", extractor="vector", task="cluster")
    centres = random.normal(size=(groups, width)) * 4 if width > 2 else 9 * np.eye(groups, width)
    rig("observe_many", "m", xs=cloud(random, centres, 1200))
    assert len(set(rig("predict_many", "m", xs=centres.tolist())["labels"])) == groups
    assert len(rig("inspect", "m")["data"]["clusters"]) == groups


def test_moving_groups_keep_their_numbers_and_a_new_one_gets_a_new_number(rig):
    random, centres = np.random.default_rng(0), np.array([[0, 0], [0, 14.0]])
    rig("create", "m", extractor="vector", task="cluster", learner={"name": "communities", "capacity": 512})
    rig("observe_many", "m", xs=cloud(random, centres, 600))
    numbers = rig("predict_many", "m", xs=centres.tolist())["labels"]
    for _ in range(30):
        rig("observe_many", "m", xs=cloud(random, centres := centres + 0.5, 200))
    rig("observe_many", "m", xs=cloud(random, three := [*centres.tolist(), [35, 20]], 900))
    *old, new = rig("predict_many", "m", xs=three)["labels"]
    assert old == numbers and len({*old, new}) == 3


def test_a_few_samples_that_keep_coming_are_a_cluster_each(rig):
    rig("create", "m", extractor="record", task="cluster")
    assert rig("inspect", "m")["data"]["clusters"] == []
    labels = rig("observe_many", "m", xs=[{"event": each} for each in "abc" * 40])["labels"]
    assert labels[0] is None and len(set(labels[-30:])) == 3


def test_naming_the_clusters_of_a_pile_makes_a_router(pile):
    clusters = pile("inspect", "m")["data"]["clusters"]
    assert [each["size"] for each in clusters] == [60] * 3
    for at, topic in enumerate(TOPICS):
        reply = pile(
            "name_cluster", "m", cluster=cluster_of(pile, topic), label=topic, to="router", members=20
        )
        assert (reply["to"], reply["created"], reply["seq"]) == ("router", at == 0, 20 * (at + 1))
        assert {each["user"] for each in reply["copies"]} == {"ann", "bob", None}
    pile.restart()
    assert pile("predict_many", "router", xs=["lost parcel", "refund"])["labels"] == ["post", "billing"]
    originals = {
        (each["user"], each["id"]): each["x"] for each in pile("history", "m", user="ann")["samples"]
    }
    copies = pile("history", "router", user="ann")["samples"]
    assert copies and all(originals["ann", each["id"]] == each["x"] for each in copies)


def test_naming_again_teaches_nothing_twice_and_overturns_no_label_unasked(pile):
    naming = {"cluster": cluster_of(pile, "post"), "label": "post", "to": "router"}
    first = pile("name_cluster", "m", **naming)
    assert pile("name_cluster", "m", **naming) == {**first, "created": False}
    pile("feedback", "router", **first["copies"][0], y="urgent")
    assert pile("name_cluster", "m", **naming)["kept"] == first["copies"][:1]
    pile("name_cluster", "m", **naming, relabel=True)
    assert dict(pile("describe", "router")["labels"]) == {"post": 10, "urgent": 0}


def test_what_cannot_be_named_is_refused(pile):
    naming = {"cluster": cluster_of(pile, "post"), "label": "post", "to": "router"}
    with pytest.raises(Conflict, match="inspect"):
        pile("name_cluster", "m", **naming | {"cluster": 99})
    with pytest.raises(Invalid, match="does not classify"):
        pile("name_cluster", "m", **naming | {"to": "m"})
    with pytest.raises(Unsupported, match="takes no labels"):
        pile("learn", "m", x="parcel", y="post")
    assert len(pile("models")["models"]) == 1
    pile("create", "router", extractor="vector")
    with pytest.raises(Invalid, match="cannot take the sample"):
        pile("name_cluster", "m", **naming)
    with pytest.raises(Unsupported, match="no clusters"):
        pile("name_cluster", "router", **naming)
