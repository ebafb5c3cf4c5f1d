# ruff: noqa: F811
"""A file that is learned again leaves later corrections alone."""

from pathlib import Path

import pytest

from onlearn import Sample
from tests.cli.reading import learn  # noqa: F401


def table(*labels):
    return "id,p,label\n" + "".join(f"r{n},{n},{label}\n" for n, label in enumerate(labels))


def labels(client, model="m"):
    return {each["id"]: each["y"] for each in client.history(model)["samples"]}


@pytest.fixture(autouse=True)
def model(client):
    client.create("m", "vector", "naive_bayes")


@pytest.mark.parametrize("corrections", [["b"], ["b", "c"], [None], [None, "c"], ["b", "a", "c"]])
def test_an_old_file_does_not_undo_feedback(learn, client, corrections):
    learn(table("a", "a"), "--id", "id")
    for y in corrections:
        client.feedback("m", "r0", y)
    result = learn(table("a", "b", "a"), "--id", "id")
    assert labels(client) == {"r0": corrections[-1], "r1": "b", "r2": "a"}
    assert "1 label" in result.stderr and "--relabel" in result.stderr


def test_an_old_file_does_not_undo_a_newer_one_unless_asked(learn, client):
    learn(table("a"), "--id", "id")
    for label in "bcb":
        learn(f"id,label\nr0,{label}\n", "--id", "id")
    learn(table("a"), "--id", "id")
    assert labels(client) == {"r0": "c"}
    assert "--relabel" not in learn(table("a"), "--id", "id", "--relabel").stderr
    assert labels(client) == {"r0": "a"}


def test_a_file_with_epochs_does_not_undo_a_correction_in_any(learn, client):
    learn(table("a"), "--id", "id", "--epochs", "3")
    client.feedback("m", "r0", "b")
    learn(table("a"), "--id", "id", "--epochs", "3")
    assert labels(client) == {"r0": "b", "r0#2": "b", "r0#3": "b"}


def test_a_correction_reaches_the_epochs_that_outlast_the_first(learn, client):
    learn(table("a"), "--id", "id", "--epochs", "2")
    client.forget("m", until=1)
    client.feedback("m", "r0", "b")
    assert labels(client) == {"r0#2": "b"}


@pytest.mark.parametrize("batch_size", [1, 10])
def test_a_stream_may_change_its_own_mind_and_ends_the_same_when_run_again(client, batch_size):
    samples = [Sample([1], y, "s") for y in "abab"]
    assert client.learn_stream("m", samples, batch_size=batch_size)["corrections"] == 3
    totals = client.learn_stream("m", samples, batch_size=batch_size)
    assert (totals["corrections"], totals["duplicates"], totals["outdated"]) == (0, 4, 2)
    client.learn_stream("m", samples[:1], relabel=True)
    assert labels(client) == {"s": "a"}


def test_mail_follows_its_moves_between_folders_but_not_over_a_report(onlearn, client):
    client.create("mail", "mail", "naive_bayes")
    Path("one.eml").write_text("Message-ID: <1@example.org>\nSubject: lunch\n\nAt noon?\n")
    for label in ("ham", "spam", "ham"):
        onlearn("learn", "mail", "one.eml", "--as", label)
        ((id, y),) = labels(client, "mail").items()
        assert y == label
    client.feedback("mail", id, "spam")
    onlearn("learn", "mail", "one.eml", "--as", "ham")
    assert labels(client, "mail") == {id: "spam"}
