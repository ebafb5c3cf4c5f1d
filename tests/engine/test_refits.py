"""Predictions go on while a model that observes is refitted."""

import threading

import numpy as np
import pytest

from onlearn.sdk._spreading import spreading
from onlearn_plugins.unsupervised import communities

ROWS = (np.random.default_rng(0).normal(size=(400, 2)) + 9 * (np.arange(400) % 2)[:, None]).tolist()


@pytest.fixture
def during_refit(rig, monkeypatch):
    """Sends a request, and gives what `ask` returns while the request's first refit stands still."""

    def send(module, name, ask, op, **fields):
        begun, go_on, fit = threading.Event(), threading.Event(), getattr(module, name)

        def held_up(*arguments):
            begun.set()
            assert go_on.wait(60)
            return fit(*arguments)

        monkeypatch.setattr(module, name, held_up)
        ref = rig.send(op, b"teacher", model="m", **fields)
        try:
            assert begun.wait(60)
            answer = ask()
            assert ref not in rig.replies
        finally:
            go_on.set()
        assert rig.reply(ref)["ok"]
        return answer

    return send


@pytest.mark.parametrize(
    ("op", "fields"),
    [("observe_many", {"xs": ROWS[200:]}), ("learn_many", {"xs": ROWS[200:204], "ys": [0, 1] * 2})],
)
def test_a_classifier_answers_during_a_refit(rig, during_refit, op, fields):
    rig("create", "m", extractor="vector")
    rig("learn_many", "m", xs=ROWS[:6], ys=[0, 1] * 3)
    rig("observe_many", "m", xs=ROWS[6:200])

    def ask():
        return rig("predict_many", "m", xs=[[0, 0], [9, 9]], ids=["a", "b"])["labels"]

    assert during_refit(spreading, "SpreadLabels", ask, op, **fields) == [0, 1]
    after = rig("predict", "m", x=[4, 4])
    rig.restart(True)
    assert rig("predict", "m", x=[4, 4]) == after


@pytest.mark.parametrize(("op", "fields"), [("observe_many", {"xs": ROWS[200:]}), ("fit", {})])
def test_clusters_are_given_during_a_refit(rig, during_refit, op, fields):
    rig("create", "m", extractor="vector", task="cluster")
    rig("observe_many", "m", xs=ROWS[:200])

    def ask():
        return rig("predict_many", "m", xs=ROWS[:20])["labels"]

    before = ask()
    assert during_refit(communities, "louvain", ask, op, **fields) == before and len(set(before)) == 2


def test_a_held_sample_stays_held_when_it_is_observed(rig):
    rig("create", "m", extractor="vector")
    rig("predict", "m", x=[0, 0], id="a")
    rig("observe", "m", x=[0, 0], id="a")
    assert rig("describe", "m")["held"] == 1
