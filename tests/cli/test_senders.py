"""`onlearn history --senders`."""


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
