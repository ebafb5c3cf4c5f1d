"""A task unknown to the engine, whose targets are texts or none at all, needs no other change."""

from functools import partial

import numpy as np
import pytest

from onlearn.engine.model.tasks import TASKS
from onlearn.engine.model.tasks.regression import Regression
from onlearn.engine.model.tasks.task import Numbered
from onlearn.engine.operations.manage import create
from onlearn.engine.runtime.context import RequestContext
from onlearn.protocol.errors import Invalid, Unavailable
from onlearn.protocol.operations.models import CreateRequest
from onlearn.store.targets import NO_TARGET, Targets
from tests.support.rig import export, files_holding, import_


class Lengths(Regression):
    """A target is a text, which the learner knows by its length. A lesson with "?" has none."""

    def read_targets(self, ys, nil):
        return Targets.of([NO_TARGET if y == "?" else y for y in ys])

    def numbered(self, lessons):
        replaced = None if lessons.replaced is None else self._numbers(lessons.replaced)
        return Numbered(self._numbers(lessons.targets), replaced, [] if self.outputs else [0])

    def target_of(self, number):
        return None if np.isnan(number) else "x" * round(number) or NO_TARGET

    @staticmethod
    def _numbers(targets):
        return np.array(
            [np.nan if y is None else 0 if y is NO_TARGET else len(y) for y in targets.tolist()], float
        )


@pytest.fixture
def make(rig, monkeypatch):
    """Past the protocol, which would refuse the task's name."""
    monkeypatch.setitem(TASKS, "lengths", Lengths)
    request = partial(CreateRequest, model="m", extractor="vector", task="lengths")
    return lambda learner: create(rig.engine, request(learner=learner), RequestContext())


@pytest.fixture
def taught(rig, make):
    make("length_mean")
    rig("learn_many", "m", xs=[[1], [2], [3]], ys=["xx", "?", "xxxx"], ids=["a", "b", "c"])
    rig("learn", "m", x=[4], y="a secret line of text", user="ann")
    rig("learn", "m", x=[5], y="?")
    return rig


def seen(rig, name="m"):
    history = [(each["x"], each["y"]) for each in rig("history", name)["samples"]]
    return history, rig("describe", name)["learned"], rig("predict", name, x=[0])["value"]


def test_texts_and_unlabelled_samples_are_stored_replayed_and_exported(taught):
    lessons = [([1], "xx"), ([2], None), ([3], "xxxx"), ([4], "a secret line of text"), ([5], None)]
    assert seen(taught) == (lessons, 5, 9.0)
    taught.restart()
    import_(taught, "copy", export(taught, "m"))
    taught("fork", "m", to="challenger", learner={"name": "length_mean", "decay": 0.5})
    assert seen(taught) == seen(taught, "copy") == seen(taught, "challenger") == (lessons, 5, 9.0)


def test_a_later_target_replaces_none_and_a_repeat_is_a_duplicate(taught):
    assert taught("learn", "m", x=[2], y="?", id="b")["duplicate"]
    assert taught("feedback", "m", id="b", y="xxxxx")["corrected"]
    taught.restart()
    assert seen(taught)[1:] == (5, 8.0)


def test_forgetting_erases_a_text(taught):
    assert taught("forget", "m", label="a secret line of text", user="ann")["forgotten"] == 1
    assert files_holding(taught.folder, "a secret line") == []
    assert taught("forget", "m", ids=["b"])["forgotten"] == 1
    assert seen(taught) == ([([1], "xx"), ([3], "xxxx"), ([5], None)], 3, 3.0)


def test_a_model_of_an_unknown_task_is_out_of_service_and_loses_nothing(taught, monkeypatch):
    expected = seen(taught)
    with monkeypatch.context() as patched:
        patched.delitem(TASKS, "lengths")
        taught.restart()
        with pytest.raises(Unavailable, match="no task 'lengths'"):
            taught("describe", "m")
    taught.restart()
    assert seen(taught) == expected


def test_a_learner_that_lacks_one_of_its_abilities_is_refused(make, monkeypatch):
    with pytest.raises(Invalid, match="naive_bayes cannot regress"):
        make("naive_bayes")
    monkeypatch.setattr(Lengths, "abilities", frozenset({"regress", "take_back"}))
    with pytest.raises(Invalid, match="needs a learner that can take_back"):
        make("widrow_hoff")


def test_a_built_in_learner_gets_its_numbers_as_those_of_the_task_that_it_is_taught_as(rig, make):
    make("widrow_hoff")
    rig("create", "values", extractor="vector", learner="widrow_hoff", task="regress")
    lengths = [1 + n * 7 % 9 for n in range(100)]
    rig("learn_many", "m", xs=[[n] for n in lengths], ys=["x" * n for n in lengths])
    rig("learn_many", "values", xs=[[n] for n in lengths], ys=lengths)
    rig.restart()
    assert rig("predict", "m", x=[5])["value"] == rig("predict", "values", x=[5])["value"]
    assert rig("predict", "m", x=[5])["value"] == pytest.approx(5, abs=0.5)
