"""held, discard and append."""

import pytest
from pytest import approx

from tests.protocol.raw import packed

DOWN, ACROSS = [[5, 0], [5, 9]], [[0, 5], [9, 5]]


def test_held_lists_what_waits_least_certain_first(client):
    model = client.taught()
    xs = {"sure": "cheap pills for sale", "unsure": "nothing known", "between": "noon"}
    served = {id: model.predict(x=x, id=id) for id, x in xs.items()}
    model.predict(x="not held")
    samples = model.held()["samples"]
    assert [sample["id"] for sample in samples] == ["unsure", "between", "sure"]
    for sample in samples:
        id = sample["id"]
        assert (sample["x"], sample["user"], sample["label"]) == (xs[id], None, served[id]["label"])
        assert dict(sample["scores"]) == approx(dict(served[id]["scores"]))
    assert model.held_ids(limit=2) == ["unsure", "between"]


def test_predicting_again_under_an_id_replaces_the_held_sample(client):
    model = client.taught()
    model.predict(x="first", id="one")
    model.predict(x="second", id="one")
    assert [sample["x"] for sample in model.held()["samples"]] == ["second"]


def test_a_discarded_sample_is_unknown(client):
    model = client.taught()
    model.predict_many(xs=["a", "b"], ids=["one", "two"])
    model.discard(id="one")
    assert model.held_ids() == ["two"]
    model.refused("unknown_id", "feedback", id="one", y="ham")
    model.refused("unknown_id", "discard", id="one")


def test_discard_does_not_touch_a_lesson(client):
    model = client.taught()
    before = model.everything()
    assert client.ask("discard", model=model.name, id="n0")["ok"] is False
    assert model.everything() == before


@pytest.mark.parametrize(
    ("extractor", "pieces", "whole"),
    [
        ("text", ["che", "ap pi", "lls"], "cheap pills"),
        ("mail", [b"Subject: h", b"i\n\nbo", b"dy"], b"Subject: hi\n\nbody"),
        ("ink", [[DOWN], [ACROSS], [DOWN, DOWN]], [DOWN, ACROSS, DOWN, DOWN]),
        ({"name": "vector", "resample": 3}, [[1, 2], [3], [9, 4]], [1, 2, 3, 9, 4]),
        (
            {"name": "vector", "resample": 3},
            [packed("uint8", [1, 2]), [3], packed("int32", [9])],
            [1, 2, 3, 9],
        ),
    ],
)
def test_pieces_join_end_to_end(client, extractor, pieces, whole):
    model, twin = client.model(extractor, "widrow_hoff"), client.model(extractor, "widrow_hoff")
    for each in (model, twin):
        each.learn_many(xs=[pieces[0], whole] * 5, ys=["part", "whole"] * 5)
    replies = [model.append(id="one", x=piece) for piece in pieces]
    assert [reply["pieces"] for reply in replies] == [1, 2, 3]
    assert dict(replies[0]["scores"]) == approx(dict(model.predict(x=pieces[0])["scores"]))
    assert dict(replies[-1]["scores"]) == approx(dict(model.predict(x=whole)["scores"]))
    assert [sample["x"] for sample in model.held()["samples"]] == [whole]
    model.feedback(id="one", y="new")
    twin.learn(x=whole, y="new")
    assert model.opinions([whole]) == twin.opinions([whole])


def test_at_replaces_a_growing_piece_and_undoes(client):
    model = client.taught()

    def after(**fields):
        pieces = model.append(id="one", **fields)["pieces"]
        return pieces, model.held()["samples"][0]["x"]

    assert after(x="ch", at=0) == (1, "ch")
    assert after(x="cheap ", at=0) == (1, "cheap ")
    assert after(x="lunch ", at=1) == after(x="lunch ", at=1) == (2, "cheap lunch ")
    assert after(x="noon") == after() == (3, "cheap lunch noon")
    assert after(at=1) == (1, "cheap ")
    assert model.append(id="one")["scores"] == model.predict(x="cheap ")["scores"]
    assert model.describe()["seq"] == 6


def test_undoing_every_stroke_leaves_no_answer_and_a_fresh_start(client):
    model = client.model("ink", "widrow_hoff")
    model.learn(x=[DOWN], y="|")
    model.append(id="one", x=[DOWN])
    reply = model.append(id="one", at=0)
    assert (reply["pieces"], reply["label"], reply["scores"]) == (0, None, [])
    assert model.append(id="one", x=[ACROSS], at=0)["pieces"] == 1


def test_a_sample_held_by_predict_is_one_piece(client):
    model = client.taught()
    model.predict(x="cheap", id="one")
    assert model.append(id="one", x=" pills")["pieces"] == 2
    assert model.held()["samples"][0]["x"] == "cheap pills"


def test_at_past_the_end_is_a_conflict_that_says_how_many_pieces_there_are(client):
    model = client.taught()
    assert model.refused("conflict", "append", id="one", x="word", at=1)["pieces"] == 0
    model.append(id="one", x="word")
    assert model.refused("conflict", "append", id="one", x="word", at=2)["pieces"] == 1
    assert model.refused("conflict", "append", id="one", at=2)["pieces"] == 1


def test_a_learned_sample_cannot_grow(client):
    assert "learned" in client.taught().refused("conflict", "append", id="n0", x="more")["message"]


@pytest.mark.parametrize("piece", ["text", 7, {"x": 1}, [[[0, float("nan")]]]])
def test_a_bad_piece_leaves_the_earlier_ones(client, piece):
    model = client.model("ink", "widrow_hoff")
    model.append(id="one", x=[DOWN])
    model.refused("invalid", "append", id="one", x=piece)
    model.refused("invalid", "append", id="one", x=piece, at=0)
    assert model.append(id="one", x=[ACROSS])["pieces"] == 2
