"""Late labels, repeats, corrections and taking back, and how users keep their ids apart."""

import pytest
from pytest import approx

from tests.protocol.raw import NOTES, columns

TAUGHT = len(NOTES)
# A lesson leaves its counts exactly. How often the model has been right is not undone with it.
COUNTS = {"name": "naive_bayes", "temper": False}


def test_a_late_label_teaches_what_learn_would(client):
    late, prompt = client.taught(), client.taught()
    served = late.predict(x="cheap lunch", id="one")
    assert late.describe()["seq"] == TAUGHT
    reply = late.feedback(id="one", y="ham", weight=2)
    prompt.learn(x="cheap lunch", y="ham", weight=2)
    assert (reply["label"], reply["seq"]) == (served["label"], TAUGHT + 1)
    assert not reply.keys() & {"duplicate", "corrected"}
    assert late.opinions() == prompt.opinions()
    assert late.held_ids() == []


def test_an_id_that_was_never_given_is_unknown(client):
    model = client.taught()
    client.taught().predict(x="word", id="elsewhere")
    model.refused("unknown_id", "feedback", id="elsewhere", y="ham")
    assert "id" in model.refused("unknown_id", "feedback", id="elsewhere", y=None)["message"]


def test_learn_under_a_held_id_ends_its_wait(client):
    model = client.taught()
    model.predict(x="word", id="one")
    assert model.learn(x="word", y="ham", id="one")["seq"] == TAUGHT + 1
    assert model.held_ids() == []
    assert model.feedback(id="one", y="ham")["duplicate"] is True


def test_predicting_under_a_learned_id_does_not_let_it_be_learned_twice(client):
    model = client.taught()
    model.predict(x=NOTES[0][0], id="n0")
    assert model.feedback(id="n0", y="spam")["duplicate"] is True
    assert model.describe()["learned"] == TAUGHT


def test_the_same_label_again_changes_nothing(client):
    model = client.taught()
    before = model.everything(), model.opinions()
    for reply in (
        model.learn(x=NOTES[0][0], y="spam", id="n0"),
        model.feedback(id="n0", y="spam", weight=5),
    ):
        assert reply["duplicate"] is True
        assert "corrected" not in reply
    assert (model.everything(), model.opinions()) == before


@pytest.mark.parametrize(("op", "fields"), [("feedback", {}), ("learn", {"x": "cheap lunch"})])
def test_another_label_corrects_the_lesson_at_once(client, op, fields):
    model, twin = client.taught(learner=COUNTS), client.taught(learner=COUNTS)
    model.learn(x="cheap lunch", y="spam", id="one", weight=4)
    reply = getattr(model, op)(id="one", y="ham", weight=2, **fields)
    twin.learn(x="cheap lunch", y="ham", weight=2)
    assert (reply["corrected"], reply["seq"]) == (True, TAUGHT + 2)
    assert model.opinions() == approx(twin.opinions())
    assert model.counts() == twin.counts()
    assert model.describe()["learned"] == TAUGHT + 1
    assert model.feedback(id="one", y="ham")["duplicate"] is True


def test_a_correction_can_be_corrected(client):
    model = client.taught(learner=COUNTS)
    before = model.opinions()
    assert [model.feedback(id="n0", y=y)["corrected"] for y in ("ham", "bill", "spam")] == [True] * 3
    assert model.opinions() == approx(before)


def test_nil_takes_the_lesson_back(client):
    model, twin = client.taught(learner=COUNTS), client.model(learner=COUNTS)
    twin.learn_many(**columns(NOTES[:3] + NOTES[4:]))
    assert model.feedback(id="n3", y=None)["seq"] == TAUGHT + 1
    assert model.counts() == twin.counts()
    assert model.describe()["learned"] == TAUGHT - 1
    assert model.opinions() == approx(twin.opinions())


def test_a_lesson_is_taken_back_only_once_and_can_be_taught_again(client):
    model = client.taught(learner=COUNTS)
    before = model.opinions()
    model.feedback(id="n3", y=None)
    assert model.feedback(id="n3", y=None)["duplicate"] is True
    assert model.feedback(id="n3", y="spam")["seq"] == TAUGHT + 2
    assert model.describe()["learned"] == TAUGHT
    assert model.opinions() == approx(before)


def test_a_learner_that_cannot_take_back_says_so_but_still_takes_corrections(client):
    model = client.taught(learner="widrow_hoff")
    assert "forget" in model.refused("unsupported", "feedback", id="n0", y=None)["message"]
    before = model.opinions()
    assert model.feedback(id="n0", y="ham")["corrected"] is True
    assert model.counts() == {"spam": 1, "ham": 3, "bill": 2}
    assert model.opinions() != before


def test_each_user_has_ids_of_their_own(client):
    model = client.model()
    for user, y in [(None, "a"), ("ana", "b"), ("ben", "b")]:
        assert not model.learn(x="word", y=y, id="same", user=user).keys() & {"duplicate", "corrected"}
    model.refused("unknown_id", "feedback", id="same", y="a", user="eve")
    assert model.feedback(id="same", y="c", user="ana")["corrected"] is True
    assert model.feedback(id="same", y="b", user="ben")["duplicate"] is True
    assert model.counts() == {"a": 1, "b": 1, "c": 1}


def test_user_and_id_do_not_run_together(client):
    model = client.model()
    pairs = [("ab", "c"), ("a", "bc"), (None, "abc")]
    assert [model.learn(x="word", y="a", user=user, id=id)["seq"] for user, id in pairs] == [1, 2, 3]


def test_batches_and_held_samples_belong_to_their_user(client):
    model = client.model()
    model.learn_many(xs=["word"], ys=["a"], ids=["learned"], user="ana")
    model.predict_many(xs=["from ana"], ids=["held"], user="ana")
    model.append(id="held", x="from ben", user="ben")
    model.append(id="held", x="from nobody")
    assert model.feedback_many(ids=["learned"], ys=["a"], user="ben")["missing"] == ["learned"]
    model.discard(id="held")
    assert sorted((one["user"], one["x"]) for one in model.held()["samples"]) == [
        ("ana", "from ana"),
        ("ben", "from ben"),
    ]
    assert [one["x"] for one in model.held(user="ben")["samples"]] == ["from ben"]
    assert model.feedback_many(ids=["held", "learned"], ys=["b", "b"], user="ana")["missing"] == []
    assert [one["user"] for one in model.held()["samples"]] == ["ben"]


def test_a_learner_that_does_not_personalise_learns_from_all_users_alike(client):
    model, twin = client.model(), client.taught()
    for number, (x, y) in enumerate(NOTES):
        model.learn(x=x, y=y, user=f"user{number % 2}")
    assert model.opinions() == twin.opinions()
    assert model.predict(x="cheap", user="user0") == model.predict(x="cheap", user="stranger")
