import re
import time

import pytest

from tests.protocol.raw import NOTES, packed


def test_history_has_each_lesson_with_what_was_predicted_oldest_first(client):
    model = client.model()
    started = time.time()
    predicted = [model.learn(x="cheap pills", y="spam", id="one", user="ana")["label"]]
    predicted += model.learn_many(xs=["at noon", "noon"], ys=["ham", "ham"], ids=[None, "two"])["labels"]
    reply = model.history()
    times = [sample["time"] for sample in reply["samples"]]
    assert started <= times[0] <= times[1] <= times[2] <= time.time()
    fields = ("seq", "id", "user", "key", "x", "y", "predicted")
    assert [tuple(sample[field] for field in fields) for sample in reply["samples"]] == [
        (1, "one", "ana", None, "cheap pills", "spam", None),
        (2, None, None, None, "at noon", "ham", "spam"),
        (3, "two", None, None, "noon", "ham", predicted[2]),
    ]
    assert reply["more"] is False


def test_a_late_label_is_recorded_with_the_prediction_that_was_served(client):
    model = client.taught()
    assert model.predict(x="cheap", id="late")["label"] == "spam"
    model.learn(x="cheap", y="bill", weight=50)
    assert model.predict(x="cheap")["label"] == "bill"
    model.feedback(id="late", y="ham")
    (sample,) = model.history(ids=["late"])["samples"]
    assert (sample["x"], sample["y"], sample["predicted"]) == ("cheap", "ham", "spam")


def test_samples_of_a_packed_batch_come_back_one_by_one_and_can_be_sent_again(client):
    model, twin = client.model("vector", "widrow_hoff"), client.model("vector", "widrow_hoff")
    xs = [[1, 2], [3, 5], [0, 1]]
    model.learn_many(xs=packed("float32", xs), ys=packed("uint8", [0, 1, 0]))
    for sample in model.history()["samples"]:
        twin.learn(x=sample["x"], y=sample["y"])
    assert twin.opinions(xs) == model.opinions(xs)


def test_mail_is_kept_without_its_attachment(client):
    model = client.model("mail")
    header = b"Subject: scan\nContent-Type: image/png\n\n"
    model.learn(x=header + b"QUJD\n" * 50_000, y="ham")
    # A digest of the file stands in its place.
    assert re.fullmatch(
        re.escape(header) + rb".{0,60}[0-9a-f]{13}", model.history()["samples"][0]["x"], re.DOTALL
    )


def test_pages_follow_one_another_through_a_batch(client):
    model = client.taught()
    first = model.history(limit=4)
    second = model.history(limit=2, after=first["samples"][-1]["seq"])
    assert (first["more"], second["more"]) == (True, False)
    assert [(sample["x"], sample["y"]) for sample in first["samples"] + second["samples"]] == NOTES


@pytest.fixture
def mixed(client):
    model = client.model()
    model.learn_many(xs=["word"] * 3, ys=["a", "b", "a"], ids=["one", "two", None])
    model.learn_many(xs=["word"] * 2, ys=["a", "b"], ids=["one", "three"], user="ana")
    model.learn(x="word", y="b", user="ben")
    return model


def seqs(model, **selection):
    return [sample["seq"] for sample in model.history(**selection)["samples"]]


@pytest.mark.parametrize(
    ("selection", "expected"),
    [
        ({"ids": ["two", "one", "three", "lost"]}, [1, 2]),
        ({"ids": ["one"], "user": "ana"}, [4]),
        ({"ids": []}, []),
        ({"user": "ana"}, [4, 5]),
        ({"user": "nobody"}, []),
        ({"label": "b"}, [2, 5, 6]),
        ({"label": "never taught"}, []),
        ({"key": "nobody"}, []),
        ({"after": 2}, [3, 4, 5, 6]),
        ({"until": 2}, [1, 2]),
        ({"after": 1, "until": 5, "label": "a"}, [3, 4]),
        ({"user": "ana", "label": "b"}, [5]),
        ({"label": "b", "limit": 2}, [2, 5]),
    ],
)
def test_a_selection_matches_all_that_it_names(mixed, selection, expected):
    assert seqs(mixed, **selection) == expected


def test_since_and_before_cut_history_in_two_at_a_time(mixed):
    moment = mixed.history()["samples"][3]["time"]
    assert seqs(mixed, before=moment) == [1, 2, 3]
    assert seqs(mixed, since=moment) == [4, 5, 6]


def test_a_correction_shows_as_the_latest_entry_of_its_id(client):
    model = client.taught()
    seq = model.feedback(id="n0", y="ham")["seq"]
    latest = model.history(ids=["n0"])["samples"][-1]
    assert (latest["seq"], latest["x"], latest["y"]) == (seq, NOTES[0][0], "ham")
