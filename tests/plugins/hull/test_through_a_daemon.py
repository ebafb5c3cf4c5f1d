"""Handwriting as an application meets it."""

import math
from random import Random

import pytest

from onlearn import errors
from onlearn.datasets.alphabet import lessons
from tests.client.relay import until

SEVEN = [[[10, 12], [62, 10], [30, 90]]]
STAR = [[[0, 90], [35, 0], [70, 90], [-10, 35], [80, 35], [0, 90]]]
ANOTHER_STAR = [[[205, 380], [280, 190], [340, 385], [180, 262], [366, 255], [215, 370]]]


@pytest.fixture
def client(onlearn_client):
    onlearn_client.create("m", "ink")
    onlearn_client.learn_stream("m", lessons(["digits"]))
    return onlearn_client


def test_a_symbol_taught_once_is_that_users_alone(client):
    assert client.describe("m")["learner"]["name"] == "nearest_hull"
    assert client.learn("m", STAR, "star", user="ann")["unfamiliar"] is True
    hers = client.predict("m", ANOTHER_STAR, user="ann", explain=True)
    assert (hers["label"], hers["unfamiliar"]) == ("star", False)
    assert hers["why"][0][0]["x"] == STAR
    assert client.predict("m", SEVEN, user="ann")["label"] == "7"
    for user in ("bob", None):
        theirs = client.predict("m", ANOTHER_STAR, user=user, top=100, explain=True)
        assert theirs["unfamiliar"] is True
        assert len(theirs["scores"]) == 10
        assert "star" not in repr(theirs)
        assert client.predict("m", STAR, user=user, among=["star"])["label"] is None
    assert "star" not in repr(client.inspect("m"))


def test_one_correction_is_enough_and_can_be_taken_back(client):
    client.learn("m", SEVEN, "1", user="ann", id="a")
    similar = [[[11, 12], [60, 11], [31, 88]]]
    assert [client.predict("m", similar, user=user)["label"] for user in ("ann", "bob")] == ["1", "7"]
    client.feedback("m", "a", None, user="ann")
    assert client.predict("m", similar, user="ann")["label"] == "7"


def test_a_users_symbols_are_forgotten_even_after_trimming(client):
    seq = client.learn("m", STAR, "star", user="ann")["seq"]
    client.configure("m", history={"samples": 1})
    client.learn_stream("m", lessons(["capitals"]))
    until(lambda: client.describe("m")["oldest"] >= seq)
    client.forget("m", user="ann")
    assert "star" not in repr([client.predict("m", STAR, user="ann", top=100), client.describe("m")])
    assert client.inspect("m")["data"]["users"] == 0


def test_scribbles_are_unfamiliar(client):
    random = Random(0)
    scribbles = [[[[random.random(), random.random()] for _ in range(12)]] for _ in range(50)]
    assert sum(client.predict_many("m", scribbles)["remarks"]["unfamiliar"]) >= 45
    assert client.predict("m", SEVEN)["unfamiliar"] is False


def test_dots_are_ordinary_and_bad_ink_is_refused(client):
    client.learn_many("m", [[[[5, 5]]], [[[5, 2]], [[5, 8]]]], [".", ":"])
    assert client.predict_many("m", [[[[0, 0], [0, 0]]], [[[0, 0]], [[1, 40]]]])["labels"] == [".", ":"]
    with pytest.raises(errors.Invalid, match="NaN"):
        client.predict("m", [[[0, math.nan]]])
    with pytest.raises(errors.TooLarge, match="20,001 points"):
        client.predict("m", [[[0, 0]] * 20_000, [[1, 1]]])
