import numpy as np
import pytest

from onlearn.sdk import BadState
from onlearn.sdk.conformance.comparing import stored
from onlearn_plugins.trees import OneR, Prism
from tests.plugins.trees.tables import DEGREES, EYES, LENSES, PLAY, WEATHER, Fitted


def right(fitted, rows, labels):
    return sum(answer == label for answer, label in zip(fitted.predict(rows), labels, strict=True))


@pytest.mark.parametrize(
    ("rows", "labels", "attribute", "count"), [(WEATHER, PLAY, "outlook", 10), (EYES, LENSES, "tears", 17)]
)
def test_one_r_on_the_classic_tables(rows, labels, attribute, count):
    fitted = Fitted(OneR, rows, labels)
    assert (fitted.data["attribute"], fitted.data["right"]) == (attribute, count)
    assert right(fitted, rows, labels) == count


def test_one_r_gives_a_tie_to_the_field_that_is_written_first():
    assert (
        Fitted(OneR, [dict(reversed(day.items())) for day in WEATHER], PLAY).data["attribute"] == "humidity"
    )


def test_one_r_cuts_numbers_into_ranges_that_have_enough_samples():
    fitted = Fitted(OneR, [{"degrees": float(day)} for day in DEGREES], PLAY, min_bucket=3)
    rules = [(*rule["if"], rule["then"]) for rule in fitted.data["rules"]]
    assert rules == [("degrees <= 77.5", "yes"), ("degrees > 77.5", "no")]


def test_one_r_has_a_rule_for_a_missing_value():
    fitted = Fitted(OneR, [{"x": "a"}] * 3 + [{}] * 2, ["p"] * 3 + ["q"] * 2)
    assert fitted.predict([{"x": "a"}, {}]) == ["p", "q"]
    assert "if x = a then p (3)\notherwise q (2)" in fitted.text


def test_one_r_passes_over_an_id_unless_told_not_to():
    rows = [{"id": str(at), **day} for at, day in enumerate(WEATHER)]
    assert Fitted(OneR, rows, PLAY).data["attribute"] == "outlook"
    assert Fitted(OneR, rows, PLAY, min_bucket=1).data["attribute"] == "id"


def test_prism_covers_the_contact_lenses_with_nine_exact_rules():
    fitted = Fitted(Prism, EYES, LENSES)
    assert len(fitted.data["rules"]) == 9 and fitted.predict(EYES) == LENSES
    assert [set(rule["if"]) for rule in fitted.data["rules"] if rule["then"] == "hard"] == [
        {"astigmatism = yes", "tears = normal", "prescription = myope"},
        {"age = young", "astigmatism = yes", "tears = normal"},
    ]


def test_prism_bounds_a_number_on_both_sides():
    fitted = Fitted(Prism, [{"x": float(x)} for x in range(9)], list("aaabbbaaa"))
    assert [rule["if"] for rule in fitted.data["rules"]] == [["x <= 2.5"], ["x > 5.5"], ["2.5 < x <= 5.5"]]


def test_prism_ends_when_samples_contradict_each_other():
    rows = [{"x": "a"}] * 4 + [{"x": "b"}] * 2
    assert Fitted(Prism, rows, list("pppqqq")).predict(rows[3:5]) == ["p", "q"]


def test_prism_keeps_to_its_number_of_rules_on_noise():
    random = np.random.default_rng(0)
    rows = [{"a": random.random(), "b": random.random()} for _ in range(200)]
    assert len(Fitted(Prism, rows, random.integers(2, size=200).tolist(), max_rules=5).data["rules"]) == 10


@pytest.mark.parametrize("plugin", [OneR, Prism])
def test_explain_names_the_rule_that_applied(plugin):
    fitted = Fitted(plugin, WEATHER, PLAY)
    assert ("outlook = overcast", 4) in fitted.explain(WEATHER[2], "yes")
    assert fitted.explain({"outlook": "foggy"}, "yes") == [("no rule applies", 9 - 5)]


@pytest.mark.parametrize(
    ("name", "value"), [("tested", 4), ("lengths", 9), ("conclusions", 3), ("ranges", -1)]
)
def test_saved_rules_that_point_astray_are_refused(name, value):
    model = Fitted(Prism, EYES, LENSES).model
    state = stored(model.learner.state())
    state["learner"]["model"][name][0] = value
    with pytest.raises(BadState):
        model.trial.build().restore(state, 3)
