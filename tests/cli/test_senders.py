"""`onlearn history --senders`."""

from random import Random

from onlearn.datasets.alphabet import starter
from onlearn.datasets.hands import Hand


def test_the_user_who_contradicts_the_others_comes_first(onlearn, client, taught, monkeypatch):
    monkeypatch.setattr("onlearn.cli.commands.undo._PAGE", 7)
    client.learn_many("m", [[1, 0], [0, 1]] * 20, [1, 2] * 20, user="ana")
    client.learn_many("m", [[1, 0], [0, 1]], [2, 1], user="prankster")
    assert onlearn.json("history", "m", "--senders", "--after", "4") == [
        {"user": "prankster", "key": None, "lessons": 2, "errors": 2},
        {"user": "ana", "key": None, "lessons": 40, "errors": 0},
    ]
    first = onlearn("history", "m", "--senders", "--after", "4").stdout.splitlines()[1]
    assert first.split() == ["prankster", "-", "2", "100.0%"]


def test_in_regression_errors_are_distances(onlearn, client):
    client.create("m", "vector", "widrow_hoff", task="regress")
    client.learn("m", [1], 1.0)
    predicted = client.learn("m", [1], 100.0, user="prankster")["value"]
    row = onlearn("history", "m", "--senders").stdout.splitlines()[1]
    assert row.split() == ["prankster", "-", "1", f"{100 - predicted:.3g}"]


def test_in_transcription_errors_are_shares_of_characters(onlearn, client):
    client.create("m", "ink_line")
    client.learn("m", starter().x, "starter")
    ink = Hand(Random(1)).write("the old mill")
    client.learn("m", ink, client.predict("m", ink)["label"], user="ana")
    client.learn("m", ink, "QQQQQQ", user="prankster")
    head, first, *others = onlearn("history", "m", "--senders").stdout.splitlines()
    assert head.endswith("characters misread") and float(first.split()[-1][:-1]) >= 100
    assert ["ana", "-", "1", "0.0%"] in [row.split() for row in others]
