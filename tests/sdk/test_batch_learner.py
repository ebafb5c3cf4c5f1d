"""What all batch learners share: which samples they keep, when they refit, and what careless data does."""

import tracemalloc

import numpy as np
import pytest
from pytest import approx

from onlearn.sdk import BadState, BatchLearner, Names, Records, Tokens, read_array
from onlearn.sdk.conformance.comparing import identical, stored
from onlearn_plugins.batch import GradientDescent, Svm
from onlearn_plugins.neural import Mlp
from onlearn_plugins.trees import OneR, Prism, Tree
from tests.sdk.teaching import Model, as_records, tokens, vectors

each_learner = pytest.mark.parametrize("plugin", [GradientDescent, Svm, Mlp, Tree, OneR, Prism])


class Recording(BatchLearner):
    name = "recording"

    def __init__(self, settings, context):
        super().__init__(settings, context)
        self.batches = []

    def train(self, batch):
        self.batches.append(batch)
        return {"shares": np.bincount(batch.targets.astype(int), batch.weights) / batch.weights.sum()}

    def load(self, model):
        self.shares = read_array(model, "shares", (self.outputs,))

    def answer(self, rows):
        return np.tile(self.shares, (len(rows), 1))

    def model_memory(self, samples, entries, width, outputs):
        return 8 * outputs


def numbered(labels, **settings):
    """A model whose samples are the numbers of their lessons."""
    model = Model(Recording, **settings)
    model.learn(vectors(np.arange(len(labels))[:, None]), labels)
    return model


def fitted(model):
    model.learner.fit()
    return model.learner.learner.batches[-1]


def test_it_refits_at_growing_counts_and_then_at_a_steady_pace():
    batches = numbered([0] * 300, capacity=100).learner.learner.batches
    counts = [batch.rows.values[-1] + 1 for batch in batches]
    assert counts == [1, 2, 3, 4, 6, 9, 13, 19, 28, 42, 63, 94, 141, 191, 241, 291]


@pytest.mark.parametrize("lessons", [30, 300, 3000])
def test_each_lesson_pays_for_a_bounded_number_of_fits(lessons):
    batches = numbered(np.arange(lessons) % 20, capacity=100).learner.learner.batches
    assert sum(len(batch.rows) for batch in batches) < 3.5 * lessons


def test_the_oldest_samples_go_but_a_rare_label_is_spared():
    kept = fitted(numbered([0] * 3 + [1] * 50 + [2] * 1000, capacity=90)).rows.values.tolist()
    assert kept == [0, 1, 2, *range(47, 53), *range(1053 - 81, 1053)]


def test_common_labels_keep_their_shares():
    assert fitted(numbered([0, 0, 0, 1] * 500, capacity=100)).targets.mean() == 0.25


def test_with_more_labels_than_room_the_newest_are_kept():
    model = numbered(range(30), capacity=10)
    assert fitted(model).rows.values.tolist() == list(range(20, 30))
    assert model.score(vectors([[0]]))[0].tolist() == approx([0] * 20 + [0.1] * 10)


def test_wide_samples_are_kept_in_smaller_numbers_however_they_are_cut():
    widths = np.random.default_rng(0).integers(1, 4000, 60)
    features = tokens(*(dict.fromkeys(range(width), 1) for width in widths))
    whole, cut = Model(Recording, Tokens, capacity=20), Model(Recording, Tokens, capacity=20)
    foreseen = whole.learner.memory(2, features)
    whole.learn(features, np.arange(60) % 2)
    for at in range(60):
        cut.learn(features[at : at + 1], [at % 2])
        assert cut.learner.memory(2) <= foreseen
    assert identical(stored(whole.learner.state()), stored(cut.learner.state()))
    assert 10 * 512 < len(fitted(whole).rows.values) <= 20 * 512


def test_endless_ids_and_fields_cost_bounded_memory():
    model, sizes = Model(Recording, Records, capacity=100), []
    for start in range(0, 3000, 100):
        model.learn(Records([{"id": str(at), f"x{at}": 1.0} for at in range(start, start + 100)]), [0] * 100)
        sizes.append(model.learner.memory(1))
    assert max(sizes) == max(sizes[:3])


def test_a_lesson_that_is_taken_back_leaves_the_next_fit():
    model = Model(Recording, Records)
    model.learn(Records([{"a": 1.0, "b": "x"}, {"a": 2.0, "b": "x"}, {"a": 1.0, "b": "x"}]), [0, 0, 1])
    model.take_back(Records([{"b": "x", "a": 1.0}, {"a": 7.0}]), [0, 0])
    batch = fitted(model)
    assert (batch.rows.values.tolist(), batch.targets.tolist()) == ([2, 1, 1, 1], [0, 1])


def test_light_weights_are_raised_together():
    model = Model(Recording)
    model.learn(vectors([[0], [1]]), [0, 1], [0.01, 0.03])
    assert fitted(model).weights == approx([0.5, 1.5])


@pytest.mark.parametrize(
    ("part", "name", "value"),
    [
        ("samples", "targets", 2),
        ("samples", "targets", 0.5),
        ("samples", "lengths", 2),
        ("entries", "keys", 1),
    ],
)
def test_saved_samples_that_point_astray_are_refused(part, name, value):
    model = numbered([0, 1, 0])
    state = stored(model.learner.state())
    state["learner"][part][name][0] = value
    with pytest.raises(BadState):
        model.trial.build().restore(state, 2)


def accuracy(plugin, features, labels):
    model = Model(plugin, type(features), growth=4)
    model.learn(features[:256], labels[:256])
    return np.mean(model.predict(features[256:]) == labels[256:])


def stream():
    random = np.random.default_rng(0)
    labels = random.integers(2, size=1256)
    rows = random.normal(size=(1256, 3)) + np.outer(labels, [4, 1, 0])
    return rows * [1e-3, 1, 1e4] + [0, 1e6, -5], labels


@each_learner
@pytest.mark.parametrize("value", [1e20, -1e308, np.nan])
def test_raw_columns_with_an_absurd_value_are_learned(plugin, value):
    rows, labels = stream()
    rows[[0, 100], 0] = value
    assert accuracy(plugin, vectors(rows), labels) > 0.94


@each_learner
def test_ids_and_passing_fields_do_little_harm(plugin):
    rows, labels = stream()
    records = as_records(rows)
    for at, row in enumerate(records.rows):
        row |= {"id": str(at), f"passing {at // 50}": float(at % 7)}
    assert accuracy(plugin, records, labels) > 0.93


@pytest.mark.parametrize("plugin", [GradientDescent, Mlp])
def test_one_absurd_target_does_not_ruin_a_regression(plugin):
    rows, _ = stream()
    values = 500 + rows[:, 0] * 1e3
    model = Model(plugin, task="regress", growth=4)
    model.learn(vectors(rows[:1024]), [1e20, *values[1:1024]])
    assert np.abs(model.score(vectors(rows[1024:]))[:, 0] - values[1024:]).mean() < values.std() / 10


@each_learner
def test_a_heavier_lesson_counts_for_more(plugin):
    for weight, winner in [(0.2, 0), (5, 1)]:
        model = Model(plugin)
        model.learn(vectors([[0], [0]] * 14), [0, 1] * 14, [1, weight] * 14)
        assert model.predict(vectors([[0]])) == [winner]


@each_learner
def test_samples_with_no_features_and_a_set_with_no_samples_still_get_answers(plugin):
    model, empty = Model(plugin, Records), Records([{}] * 4)
    model.learn(empty, [0, 1, 1, 1])
    for _ in range(2):
        assert model.score(Records([{"new": 1.0}])).sum() == approx(1)
        assert model.learner.inspect(Names())[0]
        assert isinstance(model.learner.explain(empty[:1], 0, 1, Names()), list)
        model.trial.build().restore(stored(model.learner.state()), 2)
        model.take_back(empty, [0, 1, 1, 1])
        model.learner.fit()
    assert model.learner.inspect(Names())[1] == {"fitted": 0, "waiting": 0}


@each_learner
def test_the_foreseen_memory_covers_the_peak_of_a_fit(plugin):
    random = np.random.default_rng(0)
    rows = random.normal(size=(400, 100))
    model, labels = Model(plugin, growth=4), (rows[:, 0] > 0).astype(int)
    model.learn(vectors(rows[:399]), labels[:399])
    foreseen = model.learner.memory(2, vectors(rows[399:]))
    tracemalloc.start()
    try:
        model.learner.fit()
        peak = tracemalloc.get_traced_memory()[1] + model.learner.memory(2)
    finally:
        tracemalloc.stop()
    assert foreseen / 2 < peak <= foreseen


def test_a_correction_and_a_fit_survive_a_crash(onlearn_daemon, onlearn_client):
    client, xs = onlearn_client, [{"size": size} for size in range(5)]
    client.create("sizes", "record", {"name": "tree", "prune": "none"})
    client.learn_many("sizes", xs, ["small", "small", "small", "large", "large"], ids=list("abcde"))
    client.feedback("sizes", "c", "large")
    client.fit("sizes")
    before = client.inspect("sizes")["text"]
    assert "size > 1.5: large (3)" in before
    onlearn_daemon.kill()
    onlearn_daemon.start()
    assert client.inspect("sizes")["text"] == before
