"""A learner for each user cannot keep users apart where lessons set everybody's columns and scales."""

import pytest

from onlearn.protocol.errors import Invalid

SAMPLES = {
    "record": [{"size": 1.0}, {"size": 9.0}, {"size": 1e6, "secret": "yes"}],
    "text": ["good morning", "late parcel", "a secret word"],
}


@pytest.fixture(params=SAMPLES)
def extractor(request):
    return request.param


def begin(rig, extractor, learner):
    rig("create", "m", extractor=extractor, learner=learner, hold={"days": 1})
    rig("learn_many", "m", xs=SAMPLES[extractor][:2], ys=["a", "b"])
    return SAMPLES[extractor][2]


def answers(rig, extractor, model="m"):
    return rig("predict_many", model, xs=SAMPLES[extractor], top=3, user="bob")


def test_no_lesson_of_one_user_changes_anothers_answers(rig, extractor):
    x = begin(rig, extractor, "nearest_hull")
    before = answers(rig, extractor)
    rig("predict", "m", x=x, id="held", user="ann")
    for op, fields in {
        "learn": {"x": x, "y": "c"},
        "learn_many": {"xs": [x], "ys": ["a"]},
        "feedback": {"id": "held", "y": "a"},
        "feedback_many": {"ids": ["held"], "ys": ["a"]},
        "predict": {"x": x, "id": "other", "default": "a"},
    }.items():
        with pytest.raises(Invalid, match="cannot keep a user's lessons private"):
            rig(op, "m", user="ann", **fields)
    assert answers(rig, extractor) == before
    assert [sample["id"] for sample in rig("held", "m")["samples"]] == ["held"]


def test_a_challenger_and_a_follower_skip_them(rig, extractor):
    x = begin(rig, extractor, "shared_hull")
    rig("fork", "m", to="follower", learner="nearest_hull", follow=True)
    before = answers(rig, extractor, "follower")
    rig("learn", "m", x=x, y="c", user="ann")
    assert rig("fork", "m", to="challenger", learner="nearest_hull")["skipped"] == 1
    assert rig("describe", "follower")["missed"] == 1
    assert answers(rig, extractor, "follower") == answers(rig, extractor, "challenger") == before


def test_they_are_taken_where_they_are_meant_for_everybody(rig, extractor):
    x = begin(rig, extractor, {"name": "nearest_hull", "share": True})
    rig("learn", "m", x=x, y="c", user="ann")
    assert answers(rig, extractor)["labels"][2] == "c"
