"""What careless data does to each built-in learner, with its default settings."""

import numpy as np
import pytest

from onlearn.sdk import Records, Rejected
from onlearn_plugins.bayes import NaiveBayes
from onlearn_plugins.linear import Perceptron, WidrowHoff
from onlearn_plugins.neural import Backprop
from tests.sdk.teaching import Model, as_records, calibration_error, vectors

each_learner = pytest.mark.parametrize("plugin", [WidrowHoff, Perceptron, Backprop, NaiveBayes])
SAMPLES = 4000


def stream():
    """Overlapping labels, in columns of very different units that all matter."""
    random = np.random.default_rng(0)
    labels = random.integers(3, size=SAMPLES)
    rows = 2.5 * np.eye(3)[labels] + random.normal(size=(SAMPLES, 3))
    return rows * [1e-3, 1, 1e4] + [0, 1e6, -5], labels


def accuracy(plugin, features, labels):
    return (Model(plugin, type(features)).learn(features, labels).argmax(axis=1) == labels).mean()


@each_learner
def test_raw_columns_need_no_scaling(plugin):
    rows, labels = stream()
    assert accuracy(plugin, vectors(rows), labels) > 0.9


@each_learner
@pytest.mark.parametrize("value", [1e9, 1e20, -1e308])
@pytest.mark.parametrize("at", [0, 1, 2, 5, 2000])
def test_one_absurd_value_costs_less_than_a_point(plugin, value, at):
    rows, labels = stream()
    clean = accuracy(plugin, vectors(rows), labels)
    rows[at, 0] = value
    assert accuracy(plugin, vectors(rows), labels) > clean - 0.01


@each_learner
def test_an_absurd_value_in_a_constant_column_costs_less_than_a_point(plugin):
    rows, labels = stream()
    rows = np.column_stack([rows, np.zeros(SAMPLES)])
    clean = accuracy(plugin, vectors(rows), labels)
    rows[0, 3] = 1e20
    assert accuracy(plugin, vectors(rows), labels) > clean - 0.01


@pytest.mark.parametrize("plugin", [WidrowHoff, Backprop])
@pytest.mark.parametrize("value", [1e20, -1e308])
@pytest.mark.parametrize("at", [0, 1, 2, 2000])
def test_one_absurd_target_hardly_moves_a_regression(plugin, value, at):
    rows, _ = stream()
    targets = 500 + rows @ [3e3, 0, 1e-4] + np.random.default_rng(1).normal(size=SAMPLES)

    def error(taught):
        values = Model(plugin, task="regress").learn(vectors(rows), taught)[:, 0]
        return np.abs(values - targets)[20:].mean()

    assert error(targets) < 1
    assert error(np.where(np.arange(SAMPLES) == at, value, targets)) < 1.05 * error(targets)


@each_learner
def test_fields_that_appear_and_vanish_cost_less_than_a_point(plugin):
    rows, labels = stream()
    records, random = as_records(rows), np.random.default_rng(1)
    clean = accuracy(plugin, records, labels)
    for at, row in enumerate(records.rows):
        row[f"number {at // 400}"] = float(random.normal(1e3, 50))
        if at % 1000 > 600:
            row[f"category {at // 1000}"] = str(random.integers(4))
    assert accuracy(plugin, records, labels) > clean - 0.01


@each_learner
def test_nan_in_a_vector_is_like_a_field_left_out(plugin):
    rows, labels = stream()
    rows[1:][np.random.default_rng(1).random((SAMPLES - 1, 3)) < 0.1] = np.nan
    with_nan = Model(plugin).learn(vectors(rows), labels)
    assert with_nan == pytest.approx(Model(plugin, Records).learn(as_records(rows), labels))
    assert (with_nan.argmax(axis=1) == labels).mean() > 0.85


@each_learner
def test_a_vector_of_another_width_is_rejected(plugin):
    model = Model(plugin)
    model.learn(vectors([[1, 2]]), [0])
    with pytest.raises(Rejected, match="takes 2 numbers per sample, not 3"):
        model.learner.check(vectors([[1, 2, 3]]))


@each_learner
def test_probabilities_are_honest_when_columns_repeat_each_other(plugin):
    rows, labels = stream()
    scores = Model(plugin).learn(vectors(np.tile(rows[:, :2], 10)), labels)
    assert calibration_error(scores, labels) < 0.04


@each_learner
@pytest.mark.parametrize("earlier", [0, 40, 400])
def test_a_correction_moves_the_model_to_the_new_label(plugin, earlier):
    model = Model(plugin, Records)
    for at in range(earlier):
        model.learn(Records([{"text": (f"word{at % 2}", "the")}]), [at % 2])
    sample = Records([{"text": ("never", "seen", "before")}])
    model.learn(sample, [0])
    if "take_back" in plugin.abilities:
        model.take_back(sample, [0])
    model.learn(sample, [1])
    assert model.predict(sample) == [1]


@each_learner
def test_a_heavier_lesson_counts_for_more(plugin):
    def belief(weight):
        model = Model(plugin)
        model.learn(vectors([[0], [0]] * 20), [0, 1] * 20, [1, weight] * 20)
        model.learn(vectors([[0], [0]]), [0, 1], [1, weight])
        return model.score(vectors([[0]]))[0, 1]

    assert belief(0.2) < 0.5 < belief(5)


@each_learner
def test_a_small_model_is_small(plugin):
    model = Model(plugin, Records)
    model.learn(Records([{"a": float(at), "b": f"value {at}"} for at in range(20)]), [0, 1] * 10)
    assert model.learner.memory(2) < 32_000
