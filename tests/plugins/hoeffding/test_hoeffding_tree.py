import numpy as np
import pytest
from river import tree

from onlearn.sdk import BadState, Names, Records
from onlearn.sdk._pipeline.hashing import record_words
from onlearn.sdk.conformance import checks_for
from onlearn.sdk.conformance.comparing import stored
from onlearn_plugins.hoeffding import HoeffdingTree
from tests.sdk.teaching import Model, vectors

LITERATURE = {"grace": 200, "delta": 1e-7, "tie": 0.05}


def corner(count):
    rows = np.random.default_rng(0).uniform(size=(count, 3))
    return rows, (rows[:, 0] > 0.3) & (rows[:, 1] > 0.6)


def taught(rows, labels, weights=1.0, **settings):
    model = Model(HoeffdingTree, **settings)
    model.learn(vectors(rows), labels, weights)
    return model


def shape(model, names=None):
    return model.learner.inspect(names or Names())[1]


def test_conforms_while_it_splits_often():
    for check in checks_for(HoeffdingTree, {"grace": 10, "delta": 0.3, "leaves": "majority"}):
        check()


def test_it_first_splits_when_and_where_rivers_tree_does():
    rows, labels = corner(3000)
    peer, lessons = tree.HoeffdingTreeClassifier(), 0
    while peer.n_leaves in (None, 0, 1):
        peer.learn_one(dict(enumerate(rows[lessons])), bool(labels[lessons]))
        lessons += 1
    assert shape(taught(rows[: lessons - 1], labels[: lessons - 1], **LITERATURE))["leaves"] == 1
    root = taught(rows[:lessons], labels[:lessons], **LITERATURE).own_state["nodes"][0]
    column, _, threshold = peer.debug_one(dict(enumerate(rows[0]))).split()[:3]
    assert root[1:3] == pytest.approx([int(column), float(threshold)])


def test_its_splits_alone_find_a_corner():
    rows, labels = corner(4000)
    assert (taught(rows, labels, leaves="majority").predict(vectors(rows)) == labels).mean() > 0.97


def test_twin_columns_wait_for_the_tie_rule():
    rows, labels = corner(3400)
    twins = rows[:, [1, 1]]
    # The bound falls below 0.05 at 3,224 lessons.
    assert shape(taught(twins[:3200], labels[:3200], **LITERATURE))["leaves"] == 1
    assert shape(taught(twins, labels, **LITERATURE))["leaves"] == 2


def test_heavy_lessons_are_no_more_evidence_than_light_ones():
    rows, labels = corner(400)
    assert shape(taught(rows[:, [1, 1]], labels, 1e6, **LITERATURE))["leaves"] == 1


def test_it_stops_growing_at_its_most_leaves():
    rows, labels = corner(3000)
    model = taught(rows, labels, max_leaves=3)
    assert shape(model)["leaves"] == 3
    assert model.learner.memory(2, vectors(rows)) == model.learner.memory(2)


def test_a_missing_number_follows_the_majority():
    rows = np.random.default_rng(0).uniform(size=(1000, 1))
    for labels in (rows[:, 0] > 0.2, rows[:, 0] < 0.8):
        assert taught(rows, labels, leaves="majority").predict(vectors([[np.nan]])) == [1]


@pytest.mark.parametrize("at", [0, 1, 50])
def test_an_absurd_number_does_no_lasting_harm(at):
    rows, labels = corner(1500)
    spoilt = rows.copy()
    spoilt[at, 1] = 1e20
    assert (taught(spoilt, labels).predict(vectors(rows)) == labels).mean() > 0.95


def test_it_splits_on_a_field_of_two_categories_and_says_so():
    rows = Records([{"sky": sky} for sky in ("clear", "dark")] * 100)
    model, names = Model(HoeffdingTree, Records, **LITERATURE), Names(record_words(rows))
    model.learner.label_names = ["dry", "wet"]
    model.learn(rows, [0, 1] * 100)
    assert model.learner.inspect(names)[0].splitlines() == [
        "all",
        "|  not sky = clear: wet (100% of 100)",
        "|  sky = clear: dry (100% of 100)",
    ]
    # Half a lesson of smoothing is shared between the two labels.
    reasons = {"prior": 0.5, "sky = clear": 100.25 / 100.5 - 0.5}
    assert dict(model.learner.explain(rows[:1], 0, 0, names)) == reasons


def test_a_label_that_a_leaf_has_not_met_is_unlikely_but_not_impossible():
    rows = Records([{"sky": "clear"}, {"sky": "rain"}] * 100)
    model = Model(HoeffdingTree, Records, **LITERATURE)
    model.learn(rows, [0, 1] * 100)
    assert 1e-6 < model.score(rows[:1])[0, 1] < 0.05


@pytest.mark.parametrize(
    ("place", "value"), [((0, 0), 99), ((0, 0), 1.5), ((1, 0), 1), ((0, 1), 3), ((1, 3), 99)]
)
def test_saved_nodes_that_make_no_tree_are_refused(place, value):
    state = stored(taught(*corner(1000)).learner.state())
    state["learner"]["nodes"][place] = value
    with pytest.raises(BadState, match="tree"):
        Model(HoeffdingTree).learner.restore(state, 2)
