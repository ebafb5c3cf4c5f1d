import numpy as np
import pytest
from sklearn.neighbors import KNeighborsClassifier

from onlearn.sdk import BadState, Names, Records
from onlearn.sdk._pipeline.hashing import record_words
from onlearn.sdk.conformance.comparing import arrays_in, identical, stored
from onlearn_plugins.auto import Auto
from tests.sdk.teaching import GATES, Model, as_records, calibration_error, learns_gate, vectors
from tests.sdk.test_changing_fields import CLUTTER, accuracy, restless

SMALL = {"capacity": 256, "trees": 4}


def right(rows, labels, **settings):
    return Model(Auto, **settings).learn(vectors(rows), labels).argmax(axis=1) == labels


def clouds(count, labels=3, width=4, seed=0):
    random = np.random.default_rng(seed)
    targets = np.concatenate([np.arange(labels), random.integers(labels, size=count - labels)])
    centres = np.random.default_rng(1).normal(50, 4, (labels, width))
    return centres[targets] + random.normal(size=(count, width)), targets


def state_of(model):
    return stored(model.learner.state())


@pytest.mark.parametrize("gate", GATES)
def test_learns_every_gate_from_its_four_rows(gate):
    assert learns_gate(Model(Auto), gate, epochs=1)


def test_learns_a_chessboard_among_columns_of_noise():
    rows = np.random.default_rng(0).uniform(0, 3, (4000, 6))
    assert right(rows, rows[:, :2].astype(int).sum(axis=1) % 2)[-1000:].mean() > 0.85


def test_catches_up_when_the_labels_swap():
    rows = np.random.default_rng(0).normal(size=(3400, 3))
    assert right(rows, (rows[:, 0] > 0) ^ (np.arange(3400) >= 3000))[-200:].mean() > 0.85


def test_learns_which_label_follows_which_only_if_it_expects_runs():
    rows = np.random.default_rng(0).normal(size=(600, 2))
    assert right(rows, np.arange(600) % 5, expect_runs=True)[-200:].mean() > 0.95
    assert right(rows, np.arange(600) % 5)[-200:].mean() < 0.5


def test_is_as_sure_as_it_is_right():
    random = np.random.default_rng(0)
    rows = random.normal(size=(4000, 3))
    labels = rows[:, 0] + random.normal(size=4000) > 0
    assert calibration_error(Model(Auto).learn(vectors(rows), labels), labels) < 0.03


@pytest.mark.parametrize("count", [3, 15, 1500])
def test_lessons_sorted_by_label_teach_about_as_much_as_they_teach_the_nearest_neighbour(count):
    (rows, labels), (questions, answers) = clouds(count), clouds(200, seed=2)
    order, model = labels.argsort(kind="stable"), Model(Auto)
    model.learn(vectors(rows[order]), labels[order])
    units = rows.std(axis=0)
    nearest = KNeighborsClassifier(1).fit(rows / units, labels).score(questions / units, answers)
    assert (model.predict(vectors(questions)) == answers).mean() > nearest - 0.03


def test_one_lesson_per_category_is_enough():
    rows = Records([{"colour": colour} for colour in ("red", "green", "blue")])
    model = Model(Auto, Records)
    model.learn(rows, [0, 1, 2])
    assert model.predict(rows) == [0, 1, 2]


def test_a_rare_label_outlasts_the_window():
    rows, labels = clouds(3000, labels=2)
    rare = np.full((3, 4), 70.0) + np.eye(3, 4)
    model = Model(Auto, **SMALL)
    model.learn(vectors([*rows[:100], *rare, *rows[100:]]), [*labels[:100], 2, 2, 2, *labels[100:]])
    assert (model.own_state["window"]["lessons"][0] == 2).sum() == 3
    assert model.predict(vectors(rare)) == [2, 2, 2]


def test_the_later_of_two_lessons_on_a_sample_wins_unless_it_is_lighter():
    for weight, expected in ((1.0, 1), (0.2, 0)):
        model = Model(Auto)
        model.learn(vectors([[1, 2], [8, 9], [1, 2]]), [0, 1, 1], [1, 1, weight])
        assert model.predict(vectors([[1, 2]])) == [expected]


def test_the_neighbours_are_the_nearest_kept_rows_on_the_latest_scale():
    rows, labels = clouds(600)
    model = Model(Auto, **SMALL)
    model.learn(vectors(rows), labels)
    window, question = model.learner.learner._window, np.array([[0.3, -1.0, 0.0, 2.0]])
    kept = window.state()
    distances = np.sqrt(((kept["values"].T - question) ** 2) @ kept["relevance"][:4])
    found = window.neighbours_of(question)[0, :12]
    # Distances within half a percent count as ties.
    assert found[:, 2] == pytest.approx(np.sort(distances)[:12], rel=0.005)
    assert np.corrcoef(np.sort(kept["values"][0]), np.sort(rows[-256:, 0]))[0, 1] > 0.999


def test_the_far_columns_of_a_wide_vector_reach_the_neighbours():
    rows = np.zeros((600, 700))
    rows[:, -2:] = np.random.default_rng(0).normal(size=(600, 2))
    assert right(rows, rows[:, -1] * rows[:, -2] > 0)[-200:].mean() > 0.9


@pytest.mark.parametrize("clutter", CLUTTER)
def test_useless_fields_cost_less_than_a_point(clutter):
    assert accuracy(Auto, clutter) > accuracy(Auto) - 0.01


@pytest.mark.parametrize("at", [0, 1, 5, 300])
def test_an_absurd_value_costs_less_than_a_point(at):
    rows, labels = clouds(1500, labels=8)
    clean = right(rows, labels).mean()
    rows[at, 0] = 1e20
    assert right(rows, labels).mean() > clean - 0.01


def curve(count):
    rows = np.random.default_rng(0).uniform(0, 10, (count, 2))
    return rows, 1e6 + 100 * np.sin(rows[:, 0]) + 10 * rows[:, 1]


@pytest.mark.parametrize("absurd_at", [None, 0, 1, 700])
def test_regresses_on_a_curve_in_its_own_unit_despite_an_absurd_target(absurd_at):
    rows, values = curve(1500)
    taught = np.where(np.arange(1500) == absurd_at, 1e20, values)
    answers = Model(Auto, task="regress").learn(vectors(rows), taught)[:, 0]
    assert np.abs(answers - values)[-700:].mean() < 8


def test_follows_a_level_that_wanders_if_it_expects_runs():
    random = np.random.default_rng(0)
    values = random.normal(size=3000).cumsum()
    answers = Model(Auto, task="regress", expect_runs=True).learn(
        vectors(random.normal(size=(3000, 2))), values
    )[:, 0]
    assert np.abs(answers - values)[1:].mean() < 1.15 * np.abs(np.diff(values)).mean()


def test_a_line_that_is_taught_in_order_is_known_along_its_length():
    model = Model(Auto, task="regress")
    model.learn(vectors(np.arange(200)[:, None]), np.arange(200) * 2 + 5)
    assert model.score(vectors([[10], [100], [190]]))[:, 0] == pytest.approx([25, 205, 385], abs=4)


def crowded():
    """More numbers than there are slots, most of which then vanish."""
    random = np.random.default_rng(0)
    rows = [{f"n{at}": random.normal() for at in range(300 if row % 150 < 9 else 3)} for row in range(400)]
    return Records(rows), [0, 1] * 200


@pytest.mark.parametrize("task", ["classify", "regress"])
@pytest.mark.parametrize("lessons", [restless, crowded])
def test_a_full_window_does_not_depend_on_chunks_questions_or_restores(lessons, task):
    records, targets = lessons()
    whole, stepwise = (Model(Auto, Records, task, **SMALL) for _ in range(2))
    scores = whole.learn(records, targets)
    stepwise.learn(records[:2], targets[:2])
    for at in range(2, len(targets)):
        if at % 7 == 0:
            state, stepwise = state_of(stepwise), Model(Auto, Records, task, **SMALL)
            stepwise.learner.restore(state, whole.labels)
            stepwise.labels = whole.labels
        assert stepwise.score(records[at : at + 1])[0] == pytest.approx(scores[at])
        stepwise.learn(records[at : at + 1], targets[at : at + 1])
    assert identical(state_of(whole), state_of(stepwise))


def test_memory_is_small_at_first_and_stops_growing():
    rows, labels = clouds(6000)
    model, sizes = Model(Auto, capacity=256), []
    for run in (slice(10), slice(10, 3000), slice(3000, None)):
        model.learn(vectors(rows[run]), labels[run])
        sizes.append(model.learner.memory(3))
        assert sizes[-1] >= sum(holder[key].nbytes for holder, key in arrays_in(state_of(model)))
    assert sizes[0] < 32_000
    assert sizes[1] == sizes[2]


@pytest.mark.parametrize(
    ("part", "array", "place", "value"),
    [
        ("forest", "links", (0, 0, 0), 10_000),
        ("forest", "links", (0, 0, 1), 4),
        ("forest", "links", (0, 5, 0), 3),
        ("forest", "links", (0, -1, 2), 3),
        ("forest", "counts", 1, 10_000),
        ("window", "lessons", (0, 0), 3),
        ("window", "lessons", (0, 0), -1),
        ("window", "clock", 1, 256),
        ("window", "clock", 10, 256),
        ("slots", "slots", (0, 0), 5),
        ("polls", "last", 0, 3),
        ("polls", "followers", (0, 0), 4),
    ],
)
def test_a_saved_index_that_leads_nowhere_is_refused(part, array, place, value):
    rows, labels = clouds(300)
    model = Model(Auto, **SMALL)
    model.learn(vectors(rows), labels)
    state = state_of(model)
    state["learner"][part][array][place] = value
    with pytest.raises(BadState):
        Model(Auto, **SMALL).learner.restore(state, 3)


def test_explain_and_inspect_point_at_the_column_that_matters():
    rows = np.random.default_rng(0).normal(size=(800, 4))
    model = Model(Auto)
    model.learn(vectors(rows), rows[:, 2] > 0.5)
    (name, contribution), *_ = model.learner.explain(vectors([[1, 1, 1.5, 1]]), 0, 1, Names())
    assert name == "x[2]"
    assert contribution > 0.8
    text, data = model.learner.inspect(Names())
    assert data["columns"][0][0] == "x[2]"
    assert "forest" in text


def test_a_missing_number_is_the_same_in_a_record_and_in_a_vector():
    rows, labels = clouds(300)
    rows[5::3, 1] = np.nan
    as_vectors = Model(Auto).learn(vectors(rows), labels)
    assert Model(Auto, Records).learn(as_records(rows), labels) == pytest.approx(as_vectors)


def test_inspect_gives_no_credit_to_a_value_that_was_seen_once():
    random = np.random.default_rng(0)
    rows = [{"n": random.normal(), "invoice": f"no. {at}"} for at in range(60)]
    values = random.normal(size=60) + 50 * (np.arange(60) == 5)
    model = Model(Auto, Records, "regress")
    model.learn(Records(rows), values)
    names = Names(record_words(Records(rows)))
    assert [name for name, _ in model.learner.inspect(names)[1]["columns"]] == ["n"]


def test_rounding_does_not_let_the_trees_tell_sorted_lessons_apart():
    random = np.random.default_rng(0)
    rows = random.integers(3, size=(1400, 6)) * 0.5
    labels = (rows[:, :3].sum(axis=1) + random.normal(0, 0.5, 1400) > 1.5) * 1
    order, model = labels[:900].argsort(kind="stable"), Model(Auto)
    model.learn(vectors(rows[order]), labels[order])
    assert np.mean(model.predict(vectors(rows[900:]))) == pytest.approx(labels.mean(), abs=0.07)
