"""Appends that wait together are all made, and only the newest ink is recognised."""

import math
import random

import pytest

from onlearn_plugins.ink.extractor import Ink

ONE, SEVEN = [[[5, 0], [5, 4], [5, 9]]], [[[0, 0], [8, 0], [3, 9]]]


@pytest.fixture
def extracted(rig, monkeypatch):
    """The drawings that the model "m" has read."""
    rig("create", "m", extractor="ink")
    rig("learn_many", "m", xs=[ONE, SEVEN], ys=["1", "7"])
    drawings, extract = [], Ink.extract
    monkeypatch.setattr(Ink, "extract", lambda self, x: drawings.append(x) or extract(self, x))
    return drawings


def held(rig):
    return {
        (each["id"], each["user"]): each["x"] for each in rig.reply(rig.send("held", model="m"))["samples"]
    }


def at_once(rig, requests):
    refs = [rig.send(**{"op": "append", "model": "m", **each}) for each in requests]
    rig.run_until(lambda: len(rig.replies) == len(refs))
    assert list(rig.replies) == refs
    return list(map(rig.reply, refs))


def test_each_drawing_is_read_once_and_every_append_gets_its_newest_guess(rig, extracted):
    drawings = {"a": SEVEN, "b": ONE}
    growing = [{"id": id, "at": 0, "x": [x[0][:count]]} for count in (1, 2, 3) for id, x in drawings.items()]
    replies = at_once(rig, growing)
    assert len(extracted) == 2
    assert [(reply["label"], reply["pieces"]) for reply in replies] == [("7", 1), ("1", 1)] * 3
    assert held(rig) == {("a", None): SEVEN, ("b", None): ONE}


def test_an_append_that_asks_otherwise_gets_its_own_answer(rig, extracted):
    append = {"id": "a", "at": 0, "x": SEVEN}
    replies = at_once(rig, [append, {**append, "among": ["1"]}, append])
    assert [reply["label"] for reply in replies] == ["7", "1", "7"]


def test_a_bad_piece_is_refused_alone(rig, extracted):
    replies = at_once(rig, [{"id": "a", "x": x} for x in (ONE, [["no point"]], SEVEN)])
    assert [reply.get("pieces") or reply["error"]["code"] for reply in replies] == [1, "invalid", 2]
    assert held(rig)["a", None] == ONE + SEVEN


@pytest.mark.parametrize(
    "bad", [[["no point"]], [[[math.inf, 1]]], [[[math.nan, 1]]], {"strokes": ONE, "box": [0, 0]}]
)
def test_a_bad_piece_is_refused_although_a_later_one_replaces_it(rig, extracted, bad):
    replies = at_once(rig, [{"id": "a", "at": 0, "x": x} for x in (ONE, bad, SEVEN)])
    assert [reply.get("pieces") or reply["error"]["code"] for reply in replies] == [1, "invalid", 1]
    assert held(rig)["a", None] == SEVEN


def test_a_lesson_between_appends_learns_the_ink_before_it(rig, extracted):
    lesson = {"op": "feedback", "id": "a", "y": "1"}
    refs = [
        rig.send(**{"op": "append", "model": "m", **each})
        for each in ({"id": "a", "x": ONE}, lesson, {"id": "a", "x": SEVEN})
    ]
    assert [rig.reply(ref)["ok"] for ref in refs] == [True, True, False]
    assert rig("history", "m", ids=["a"])["samples"][0]["x"] == ONE


@pytest.mark.parametrize("seed", range(5))
def test_waiting_appends_hold_what_they_would_one_by_one(rig, extracted, seed):
    chance, outcomes = random.Random(seed), []
    requests = [
        {"id": chance.choice("abc"), "user": chance.choice([None, "ann"]), "at": chance.randrange(3)}
        | chance.choice([{"x": ONE}, {"x": SEVEN}, {"x": SEVEN, "box": [9, 9]}, {"x": [[], *ONE]}, {}])
        for _ in range(80)
    ]
    for size in (1, len(requests)):
        replies = [
            each for at in range(0, len(requests), size) for each in at_once(rig, requests[at : at + size])
        ]
        rig.restart(crash=False)
        outcomes.append(([reply.get("pieces", reply["ok"]) for reply in replies], held(rig)))
        for id, user in held(rig):
            rig("discard", "m", id=id, user=user)
    assert outcomes[0] == outcomes[1]
    assert outcomes[0][1]


def test_earlier_strokes_are_not_read_again_and_do_not_outlive_their_sample(rig, extracted):
    for at in range(3):
        rig("append", "m", id="a", at=at, x=ONE)
    assert extracted[2][0] is extracted[1][0] is extracted[0][0]
    rig("predict", "m", id="a", x=SEVEN)
    assert rig("append", "m", id="a", x=ONE)["pieces"] == 2
    assert held(rig)["a", None] == SEVEN + ONE
