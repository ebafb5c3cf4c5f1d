import numpy as np
import pytest
from pytest import approx

from onlearn.sdk import BadState, Names
from onlearn.sdk.conformance import checks_for
from onlearn.sdk.conformance.comparing import stored
from onlearn_plugins.trees import Tree
from tests.plugins.trees.tables import DEGREES, EYES, HUMIDITY, LENSES, PLAY, WEATHER, Fitted
from tests.sdk.teaching import Model, learns_gate, vectors

ID3 = {"criterion": "gain", "prune": "none"}
NUMBERED = [{**day, "id": f"day {at}"} for at, day in enumerate(WEATHER)]


def root_on(field, rows, labels):
    return Fitted(Tree, [{field: row[field]} for row in rows], labels, max_depth=1, **ID3).data["tree"]


@pytest.mark.parametrize(
    ("field", "gain", "ratio"),
    [
        ("outlook", 0.247, 0.156),
        ("temperature", 0.029, 0.019),
        ("humidity", 0.152, 0.152),
        ("windy", 0.048, 0.049),
        ("id", 0.940, 0.247),
    ],
)
def test_gains_on_the_weather_table(field, gain, ratio):
    root = root_on(field, NUMBERED, PLAY)
    assert (root["gain"], root["gain_ratio"]) == approx((gain, ratio), abs=5e-4)


@pytest.mark.parametrize(("field", "gain"), [("temperature", 0.571), ("humidity", 0.971), ("windy", 0.020)])
def test_gains_on_the_sunny_days(field, gain):
    sunny = [at for at, day in enumerate(WEATHER) if day["outlook"] == "sunny"]
    root = root_on(field, [WEATHER[at] for at in sunny], [PLAY[at] for at in sunny])
    assert root["gain"] == approx(gain, abs=5e-4)


def test_the_information_left_by_splitting_the_temperature_at_71_5():
    root = root_on("degrees", [{"degrees": float(np.clip(day, 71, 72))} for day in DEGREES], PLAY)
    assert [branch["test"] for branch in root["branches"]] == ["degrees <= 71.5", "degrees > 71.5"]
    assert root_on("id", NUMBERED, PLAY)["gain"] - root["gain"] == approx(0.939, abs=5e-4)


@pytest.mark.parametrize("settings", [ID3, {}])
def test_the_weather_tree_has_outlook_at_its_root_and_five_leaves(settings):
    fitted = Fitted(Tree, WEATHER, PLAY, **settings)
    assert (fitted.data["tree"]["attribute"], fitted.data["leaves"]) == ("outlook", 5)
    assert fitted.predict(WEATHER) == PLAY
    assert "outlook = sunny\n|   humidity = high: no (3)\n|   humidity = normal: yes (2)\n" in fitted.text
    assert "if outlook = rainy and windy = true then no (2)\n" in fitted.text


def test_the_contact_lens_tree_has_nine_leaves_and_four_once_pruned():
    whole = Fitted(Tree, EYES, LENSES, **ID3)
    assert (whole.data["leaves"], whole.predict(EYES)) == (9, LENSES)
    assert Fitted(Tree, EYES, LENSES).data["leaves"] == 4


def test_a_threshold_lies_halfway_between_two_numbers():
    rows = [{**day, "humidity": float(percent)} for day, percent in zip(WEATHER, HUMIDITY, strict=True)]
    assert "if outlook = sunny and humidity <= 77.5 then yes (2)" in Fitted(Tree, rows, PLAY, **ID3).text


def test_a_threshold_parts_neighbouring_floats():
    rows = [{"x": float(np.nextafter(1, 0))}, {"x": 1.0}]
    assert Fitted(Tree, rows, ["a", "b"], **ID3).predict(rows) == ["a", "b"]


def test_an_id_leads_id3_astray_but_not_the_defaults():
    assert Fitted(Tree, NUMBERED, PLAY, **ID3).data["tree"]["attribute"] == "id"
    assert Fitted(Tree, NUMBERED, PLAY).data["tree"]["attribute"] == "outlook"


def test_a_question_with_no_value_goes_down_every_branch():
    fitted, day = Fitted(Tree, WEATHER, PLAY), {"humidity": "high", "windy": "false"}
    by_outlook = [fitted.chance({**day, "outlook": each}, "yes") for each in ("sunny", "overcast", "rainy")]
    assert fitted.chance(day, "yes") == approx(np.average(by_outlook, weights=[5, 4, 5]))
    assert fitted.chance({**day, "outlook": "foggy"}, "yes") == fitted.chance(day, "yes")


def test_a_lesson_with_no_value_is_shared_among_the_branches():
    rows = [{"x": "a"}] * 3 + [{"x": "b"}, {}]
    root = Fitted(Tree, rows, ["p", "p", "p", "q", "q"], **ID3).data["tree"]
    assert [(branch["samples"], branch["wrong"]) for branch in root["branches"]] == [(3.75, 0.75), (1.25, 0)]
    assert root["gain"] == approx(0.8 * 0.811, abs=1e-3)


def test_a_weight_counts_like_repeats():
    weights = np.random.default_rng(0).integers(1, 4, len(EYES))
    repeated = Fitted(Tree, np.repeat(EYES, weights).tolist(), np.repeat(LENSES, weights).tolist())
    assert Fitted(Tree, EYES, LENSES, weights).data["rules"] == repeated.data["rules"]


def test_unpruned_it_learns_xor_although_no_first_test_gains():
    model = Model(Tree, prune="none")
    assert learns_gate(model, "xor", epochs=1)


@pytest.mark.parametrize("prune", ["pre", "post"])
def test_pruning_leaves_out_noise(prune):
    random = np.random.default_rng(0)
    x = random.normal(size=(400, 3))
    labels = ((x[:, 0] > 0) ^ (random.random(400) < 0.1)).tolist()
    rows = [dict(zip("abc", row, strict=True)) for row in x.tolist()]
    assert Fitted(Tree, rows, labels, prune="none").data["leaves"] > 30
    pruned = Fitted(Tree, rows, labels, prune=prune).data
    assert pruned["leaves"] <= 4 and pruned["tree"]["attribute"] == "a"


def test_it_answers_as_scikit_learn_does():
    from sklearn.tree import DecisionTreeClassifier

    random = np.random.default_rng(0)
    x = random.normal(size=(2000, 4)).astype(np.float32)
    labels, weights = (x[:, :3] + random.normal(size=(2000, 3))).argmax(axis=1), random.uniform(1, 2, 2000)
    model = Model(Tree, max_depth=4, **ID3)
    model.learn(vectors(x[:1000]), labels[:1000], weights[:1000])
    model.learner.fit()
    peer = DecisionTreeClassifier(criterion="entropy", max_depth=4).fit(
        x[:1000], labels[:1000], weights[:1000]
    )
    assert model.predict(vectors(x[1000:])) == peer.predict(x[1000:]).tolist()


def test_explain_gives_the_tests_on_the_path_and_what_each_changed():
    fitted, day = Fitted(Tree, WEATHER, PLAY), WEATHER[0]
    reasons = dict(fitted.explain(day, "no"))
    assert reasons.keys() == {"outlook = sunny", "humidity = high"}
    assert sum(reasons.values()) == approx(fitted.chance(day, "no") - 5.5 / 15)


def test_words_are_tested_by_their_presence():
    rows = [{"note": ("free", "pills")}, {"note": ("free", "cash")}, {"note": ("lunch",)}, {"note": ()}]
    fitted = Fitted(Tree, rows, ["spam", "spam", "ham", "ham"], **ID3)
    assert [rule["if"] for rule in fitted.data["rules"]] == [["not note has free"], ["note has free"]]
    assert [reason for reason, _ in fitted.explain(rows[2], "ham")] == ["the fields or words that it lacks"]


def test_a_very_large_tree_is_shown_in_part():
    random, model = np.random.default_rng(0), Model(Tree, growth=4, max_depth=100, **ID3)
    model.learn(vectors(random.normal(size=(4096, 2))), random.integers(8, size=4096))
    text, data = model.learner.inspect(Names())
    assert len(data["rules"]) < 1001 < data["leaves"] and " ...\n" in text


@pytest.mark.parametrize(
    ("name", "damaged"),
    [
        ("branches", [0, 3, 0, 2, 2, 0, 0, 0]),
        ("branches", [3, 2, 0, 3, 0, 0, 0, 0]),
        ("tested", [0, 9, -1, 3, -1, -1, -1, -1]),
        ("tested", [0, -1, -1, 3, -1, -1, -1, -1]),
        ("attributes", [0, 1, 2, 99]),
        ("ranges", [[0, 99]] * 8),
        ("counts", [[0, 0]] * 8),
    ],
)
def test_a_saved_tree_that_points_astray_is_refused(name, damaged):
    model = Fitted(Tree, WEATHER, PLAY).model
    state = stored(model.learner.state())
    state["learner"]["model"][name][:] = damaged
    with pytest.raises(BadState):
        model.trial.build().restore(state, 2)


@pytest.mark.parametrize("settings", [{**ID3, "capacity": 60}, {"prune": "pre"}])
def test_it_conforms_with_other_settings(settings):
    for check in checks_for(Tree, settings):
        check()


def test_a_daemon_shows_fields_and_categories_by_name(onlearn_client):
    onlearn_client.create("play", "record", "tree")
    onlearn_client.learn_many("play", [{**day, "windy": day["windy"] == "true"} for day in WEATHER], PLAY)
    assert "Lessons since: 1; `fit`" in onlearn_client.inspect("play")["text"]
    onlearn_client.fit("play")
    assert onlearn_client.inspect("play")["text"] == Fitted(Tree, WEATHER, PLAY).text
    why = onlearn_client.predict("play", {"outlook": "overcast"}, explain=True)["why"]
    assert why == [["outlook = overcast", approx(0.9 - 9.5 / 15)]]


def test_the_deepest_tree_reaches_a_client(onlearn_client):
    onlearn_client.create("deep", "vector", {"name": "tree", "max_depth": 100, "growth": 4, **ID3})
    onlearn_client.learn_many("deep", [[x] for x in range(256)], [0, 1] * 128)
    assert max(len(rule["if"]) for rule in onlearn_client.inspect("deep")["data"]["rules"]) == 100


def test_an_action_flips_at_nine_tenths_when_losing_ham_costs_nine_times_missing_spam(onlearn_client):
    onlearn_client.create(
        "mail", "record", {"name": "tree", **ID3}, losses=[["bin", "ham", 9], ["keep", "spam", 1]]
    )
    # A leaf adds half a sample to each label, so these have P(spam) = 0.899 and 0.901.
    xs, ys = [{"from": "a"}] * 2 + [{"from": "b"}] * 2 + [{"from": "c"}], ["spam", "ham"] * 2 + ["ham"]
    onlearn_client.learn_many("mail", xs, ys, weights=[898.5, 100.5, 900.5, 98.5, 1])
    onlearn_client.fit("mail")
    replies = [onlearn_client.predict("mail", {"from": sender}) for sender in "ab"]
    assert [dict(reply["scores"])["spam"] for reply in replies] == approx([0.899, 0.901])
    assert [reply["action"] for reply in replies] == ["keep", "bin"]
