"""é is one label, whether it comes as one character or as e and an accent."""

from contextlib import contextmanager

import numpy as np
import pytest

ONE, TWO = "\u00e9", "e\u0301"
HERE, THERE, ELSEWHERE = [0.0, 1.0], [1.0, 1.0], [1.0, 0.0]


def labels(rig):
    return dict(map(tuple, rig("describe", "m")["labels"]))


@pytest.fixture
def first_release(monkeypatch):
    """Inside, labels stay as they are spelt."""

    @contextmanager
    def as_spelt():
        with monkeypatch.context() as patch:
            for module in ("store.targets", "engine.model.labels"):
                patch.setattr(f"onlearn.{module}.composed", lambda label: label)
            yield

    return as_spelt


def test_every_request_takes_either_spelling(rig):
    rig("create", "m", extractor="vector", learner="nearest_hull")
    rig("learn_many", "m", xs=[HERE, THERE, ELSEWHERE], ys=[TWO, ONE, "e"], ids=["a", "b", "c"])
    assert labels(rig) == {ONE: 2, "e": 1}
    assert rig("feedback", "m", id="a", y=ONE)["duplicate"]
    assert rig("feedback", "m", id="b", y=TWO)["duplicate"]
    assert rig("predict", "m", x=ELSEWHERE, among=[TWO])["label"] == ONE
    assert rig("predict", "m", x=HERE, losses=[["keep", TWO, 5], ["ask", "e", 1]])["action"] == "ask"
    rig("forget", "m", label=TWO)
    assert labels(rig) == {"e": 1}


@pytest.mark.parametrize("crash", [True, False], ids=["from the journal", "from a snapshot"])
def test_a_stored_model_with_both_becomes_what_a_new_one_would_be(rig, first_release, crash):
    def teach(model):
        rig("create", model, extractor="vector", learner="nearest_hull")
        rig("learn_many", model, xs=[HERE, THERE, ELSEWHERE], ys=[TWO, "e", TWO], ids=["a", "b", "c"])
        rig("feedback_many", model, ids=["b", "c"], ys=[TWO, "e"])
        rig("learn_many", model, xs=[[0.5, 1.0], [0.9, 0.0]], ys=[ONE, "e"])

    with first_release():
        teach("m")
        assert labels(rig) == {TWO: 2, ONE: 1, "e": 2}
        rig.crash() if crash else rig.stop()
    rig.start()
    teach("new")
    assert labels(rig) == {ONE: 3, "e": 2}
    assert rig("predict", "m", x=[0.6, 0.6]) == rig("predict", "new", x=[0.6, 0.6])
    assert {each["y"] for each in rig("history", "m")["samples"]} == {ONE, "e"}
    rig("forget", "m", label=ONE)
    assert labels(rig) == {"e": 1}


@pytest.mark.parametrize("learner", ["nearest_hull", "naive_bayes"])
def test_spellings_from_before_the_history_answer_as_one(rig, first_release, learner):
    noise = np.random.default_rng(0).normal(0, 0.1, (60, 2))
    with first_release():
        rig("create", "m", extractor="vector", learner=learner, history={"samples": 0})
        rig("learn_many", "m", xs=noise + [HERE, THERE, ELSEWHERE] * 20, ys=[TWO, ONE, "e"] * 20)
        before = dict(map(tuple, rig("predict", "m", x=[0.6, 0.6])["scores"]))
        rig.chores()
        assert rig("describe", "m")["oldest"] == 60
        rig.stop()
    rig.start()
    after = dict(map(tuple, rig("predict", "m", x=[0.6, 0.6])["scores"]))
    assert after == pytest.approx({ONE: before[ONE] + before[TWO], "e": before["e"]})
    rig("learn", "m", x=HERE, y=TWO)
    rig.restart(crash=False)
    assert labels(rig) == {ONE: 41, "e": 20}
    assert rig("predict_many", "m", xs=[HERE, THERE])["labels"] == [ONE, ONE]
    assert not rig("predict", "m", x=THERE, among=[TWO]).get("unfamiliar")
