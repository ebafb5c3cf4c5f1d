"""Fields that appear and vanish, with each built-in learner and its default settings."""

from functools import cache

import numpy as np
import pytest

from onlearn.sdk import BadState, Records, Sparse
from onlearn.sdk.conformance.comparing import identical, stored
from onlearn_plugins.bayes import NaiveBayes
from onlearn_plugins.linear import Perceptron, WidrowHoff
from onlearn_plugins.neural import Backprop
from tests.sdk.teaching import Model, as_records
from tests.sdk.test_conversion import seen

each_learner = pytest.mark.parametrize("plugin", [WidrowHoff, Perceptron, Backprop, NaiveBayes])
SAMPLES, LABELS = 4000, 12
CLUTTER = {
    "brief numbers": lambda at, draw: {f"n{at // 50}": draw() * 1000},
    "a wide first row": lambda at, draw: {f"n{field}": draw() for field in range(3000 * (at == 0))},
    "three wide rows": lambda at, draw: {f"n{field}": draw() for field in range(1000 * (at < 3))},
    "a number per row": lambda at, draw: {f"n{at}": draw()},
    "brief fields of categories": lambda at, draw: {f"n{at // 50}": str(int(draw() * 4))},
    "brief categories": lambda at, draw: {"n": f"{at // 50} {int(draw() * 4)}"},
    "an id": lambda at, draw: {"n": str(at)},
    "first half": lambda at, draw: {"n": draw()} if at < SAMPLES / 2 else {},
    "second half": lambda at, draw: {"n": draw()} if at >= SAMPLES / 2 else {},
    "at random": lambda at, draw: {"n": draw()} if draw() < 0.5 else {},
}


def stream(clutter=None):
    """Many labels that overlap, so that noise has close calls to sway."""
    random = np.random.default_rng(0)
    labels = random.integers(LABELS, size=SAMPLES)
    records = as_records(random.normal(size=(LABELS, 8))[labels] + random.normal(size=(SAMPLES, 8)))
    for at, row in enumerate(records.rows if clutter else ()):
        row.update(CLUTTER[clutter](at, random.random))
    return records, labels


@cache
def accuracy(plugin, clutter=None):
    records, labels = stream(clutter)
    return (Model(plugin, Records).learn(records, labels).argmax(axis=1) == labels).mean()


@each_learner
@pytest.mark.parametrize("clutter", CLUTTER)
def test_useless_fields_cost_less_than_a_point(plugin, clutter):
    assert accuracy(plugin, clutter) > accuracy(plugin) - 0.01


@each_learner
@pytest.mark.parametrize("kind", [float, str])
def test_a_useful_field_that_comes_late_is_learned(plugin, kind):
    random = np.random.default_rng(0)
    labels = random.integers(2, size=1000)
    rows = [{"old": random.random()} for _ in labels]
    for row, label in zip(rows[500:], labels[500:], strict=True):
        row["new"] = kind(label)
    guesses = Model(plugin, Records).learn(Records(rows), labels).argmax(axis=1)
    assert (guesses == labels)[700:].mean() > 0.95


def test_a_network_learns_the_xor_of_two_late_fields():
    rows = np.random.default_rng(0).normal(size=(3000, 3))
    labels = rows[:, 0] * rows[:, 1] > 0
    rows[:500, :2] = np.nan
    guesses = Model(Backprop, Records).learn(as_records(rows), labels).argmax(axis=1)
    assert (guesses == labels)[2000:].mean() > 0.85


@each_learner
def test_a_few_lessons_are_enough_for_a_young_model(plugin):
    rows = Records([{"size": 1.0, "colour": "red"}, {"size": 5.0, "colour": "blue"}] * 3)
    model = Model(plugin, Records)
    model.learn(rows, [0, 1] * 3)
    assert model.predict(rows[:2]) == [0, 1]


def test_a_new_field_is_faded_in_beside_an_old_one_but_not_alone():
    rows = [{"old": "a"}] * 300 + [{"old": "a", "young": "b"}] * 300 + [{"other": "c"}]
    values = seen(Records(rows), Sparse, scaled=True).values
    young = values[301:900:2]
    assert young[0] < 0.01
    assert young[100] == pytest.approx(0.5, abs=0.01)
    assert (young[200:] == 1).all()
    assert values[-1] == 1


def restless():
    """The only old field is an id, for which a question has no entry."""
    random = np.random.default_rng(0)
    rows = [
        {"id": str(at), f"n{at // 40}": random.random(), f"c{at // 150}": str(random.integers(3))}
        for at in range(400)
    ]
    return Records(rows), [0, 1] * 200


@each_learner
def test_changing_fields_do_not_depend_on_chunks_questions_or_restores(plugin):
    records, labels = restless()
    whole, stepwise = Model(plugin, Records), Model(plugin, Records)
    scores = whole.learn(records, labels)
    stepwise.learn(records[:2], labels[:2])
    for at in range(2, len(labels)):
        if at % 7 == 0:
            state, stepwise = stored(stepwise.learner.state()), Model(plugin, Records)
            stepwise.learner.restore(state, 2)
            stepwise.labels = 2
        assert stepwise.score(records[at : at + 1])[0] == pytest.approx(scores[at])
        stepwise.learn(records[at : at + 1], labels[at : at + 1])
    assert identical(stored(whole.learner.state()), stored(stepwise.learner.state()))


def test_a_lesson_among_changing_fields_is_taken_back_exactly():
    records, labels = restless()
    never, undone = (Model(NaiveBayes, Records, calibrate=False) for _ in range(2))
    never.learn(Records(records.rows[:320] + records.rows[321:]), labels[:320] + labels[321:])
    undone.learn(records, labels)
    undone.take_back(records[320:321], labels[320:321])
    assert undone.score(records) == pytest.approx(never.score(records), rel=1e-9)


@pytest.mark.parametrize("at", [0, 1])
def test_a_networks_saved_start_is_checked(at):
    model = Model(Backprop, Records)
    model.learn(*restless())
    state = stored(model.learner.state())
    state["learner"]["start"]["started"][at] = 1 << 20
    with pytest.raises(BadState, match="out of range"):
        Model(Backprop, Records).learner.restore(state, 2)
