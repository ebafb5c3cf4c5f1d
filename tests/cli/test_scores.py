"""Scores go out as CSV, and labels come back by id."""

import csv
import io
import json
import shlex
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from tests.client.relay import until


@pytest.fixture(params=["record", "vector"])
def scored(request, onlearn, client):
    client.create("m", request.param, "logistic")
    Path("old.csv").write_text("n,label\n" + "1,0\n9,1\n" * 20)
    Path("new.csv").write_text('Txn No,n\n007,1\n=1+1,9\n"a,b",9\n')
    onlearn("learn", "m", "old.csv")
    onlearn("predict", "m", "new.csv", "--id", "txn no", "--output", "scores.csv")
    return Path("scores.csv").read_text()


def test_scores_have_the_ids_under_their_own_name_and_no_formula(onlearn, client, scored):
    header, *rows = csv.reader(io.StringIO(scored))
    assert header == ["Txn No", "label", "probability", "probability_0", "probability_1"]
    assert [row[:2] for row in rows] == [["007", "0"], ["'=1+1", "1"], ["a,b", "1"]]
    assert rows[1][2] == rows[1][4] and float(rows[1][3]) + float(rows[1][4]) == pytest.approx(1)
    assert onlearn("predict", "m", "new.csv", "--id", "1", "--output", "-").stdout == scored
    assert client.describe("m")["held"] == 3


def test_a_command_that_stops_goes_on_below_and_one_that_is_refused_overwrites_nothing(onlearn, scored):
    onlearn("predict", "m", "new.csv", "--id", "nope", "--output", "scores.csv", status=1)
    assert "overwrite" in onlearn("predict", "m", "scores.csv", "--output", "scores.csv", status=2).stderr
    Path("bad.csv").write_text('Txn No,n\n007,1\n=1+1,nine\n"a,b",9\n')
    assert Path("scores.csv").read_text() == scored
    onlearn("predict", "m", "bad.csv", "--id", "1", "--output", "scores.csv", status=1)
    onlearn("predict", "m", "new.csv", "--id", "1", "--output", "scores.csv", "--skip", "1")
    assert Path("scores.csv").read_text() == scored


@pytest.mark.parametrize(
    ("content", "options"),
    [
        ("txn,label\n'=1+1,1\ngone,1\n", []),
        ("txn\n=1+1\ngone\n", ["--as", "1"]),
        ('{"txn": "=1+1", "label": 1}\n{"txn": "gone", "label": 1}\n', []),
    ],
)
def test_a_file_of_ids_and_labels_is_feedback(onlearn, client, scored, content, options):
    Path("labels").write_text(content)
    done = onlearn("learn", "m", "labels", "--id", "txn", *options)
    assert (done.stdout, "1 id (gone)" in done.stderr) == ("Learned 1 sample.\n", True)
    assert [(each["id"], each["y"]) for each in client.history("m", after=40)["samples"]] == [("=1+1", 1)]
    assert "1 duplicate" in onlearn("learn", "m", "labels", "--id", "txn", *options).stdout


def test_feedback_that_finds_nothing_fails_and_ids_alone_are_no_samples(onlearn, scored):
    Path("labels.csv").write_text("id,label\n5,1\n")
    assert "predict --id" in onlearn("learn", "m", "labels.csv", "--id", "id", status=1).stderr
    assert "--id" in onlearn("learn", "m", "labels.csv", status=1).stderr


def test_rows_that_get_no_label_are_taught_the_default(onlearn, client, scored):
    client.configure("m", hold={"days": 1e-5})
    onlearn("predict", "m", "new.csv", "--id", "1", "--default", "0")
    until(lambda: client.describe("m")["learned"] == 43)
    assert client.describe("m")["labels"] == [[0, 23], [1, 20]]


def test_a_files_labels_are_pythons_and_a_pipe_says_how_to_have_text(onlearn, client, scored):
    assert (
        client.learn("m", {"n": 9} if client.describe("m")["sample_type"] == "record" else [9], 1)["label"]
        == 1
    )
    client.create("piped", "record", "logistic")
    with onlearn.start("learn", "piped", "-", bufsize=0) as process:
        process.stdin.write(b"n,label\n1,1\n")
        until(lambda: client.describe("piped")["learned"])
        assert b"--label-type text" in process.communicate(b"2,A\n")[1]


def test_a_model_that_does_not_recognise_dates_gets_its_columns_as_before(onlearn, client):
    client.create("m", {"name": "record", "recognise": False}, "logistic")
    Path("f.csv").write_text("id,day,zip,label\n1,03/04/2030,02134,a\n2,04/04/2030,10115,b\n")
    assert "`fork`" in onlearn("learn", "m", "f.csv").stderr
    assert client.history("m")["samples"][0]["x"] == {"id": 1, "day": "03/04/2030", "zip": 2134}


@pytest.mark.parametrize(("wanted", "share"), [("recall", 0.8), ("precision", 0.4)])
def test_evaluate_finds_losses_that_give_a_wanted_recall_or_precision(onlearn, client, wanted, share):
    random = np.random.default_rng(0)
    for name in ("old", "new"):
        frauds = random.random(3000) < 0.04
        rows = zip(random.normal(size=3000) + 1.6 * frauds, frauds * 1, strict=True)
        Path(f"{name}.csv").write_text("n,label\n" + "".join(f"{n},{y}\n" for n, y in rows))
    choices = ["--extractor", "record", "--learner", "logistic"]
    text = onlearn("evaluate", "old.csv", "--test", "new.csv", *choices, f"--{wanted}", str(share)).stdout
    onlearn("create", "m", *choices)
    onlearn("learn", "m", "old.csv")
    onlearn(*shlex.split(text.partition("To act on that: onlearn")[2].replace("MODEL", "m")))
    replies, table = onlearn.json("predict", "m", "new.csv"), text.partition("majority")[0]
    for field in ("label", "action"):
        flagged = np.array([reply[field] == 1 for reply in replies])
        found = {"precision": frauds[flagged].mean(), "recall": flagged[frauds].mean()}
        assert field == "action" or all(f"{each:.2%}" in table for each in found.values()), json.dumps(found)
    assert share <= found[wanted] < share + 0.05


def test_a_date_that_is_the_id_is_still_a_feature(onlearn, client):
    client.create("m", "record", "widrow_hoff", task="regress")
    Path("old.csv").write_text("day,shop,target\n31.01.2030,a,5\n")
    Path("new.csv").write_text("day,shop\n01.02.2030,a\n")
    Path("late.csv").write_text("day,target\n01.02.2030,6\n")
    onlearn("learn", "m", "old.csv", "--id", "day")
    assert onlearn("predict", "m", "new.csv", "--id", "day", "--output", "-").stdout.startswith(
        "day,value\n01.02.2030,"
    )
    onlearn("learn", "m", "late.csv", "--id", "day")
    assert [each["x"] for each in client.history("m")["samples"]] == [
        {"day": day, "shop": "a"} for day in ("2030-01-31", "2030-02-01")
    ]


def test_versions_stay_categories_in_a_second_file(onlearn, client):
    client.create("m", "record", "logistic")
    Path("f.csv").write_text("release,label\n1.2.11,a\n")
    for _ in range(2):
        onlearn("learn", "m", "f.csv")
    assert [each["x"] for each in client.history("m")["samples"]] == [{"release": "1.2.11"}] * 2


def test_a_list_of_disputes_never_takes_the_place_of_the_held_rows(onlearn, client):
    client.create("m", "record", "logistic")
    client.learn("m", row := {"amount": 5, "shop": "a", "items": 2}, 0)
    client.predict_many("m", [row, row], ids=["7", "8"])
    Path("some.csv").write_text("txn,amount,reason,label\n8,5,stolen,1\n")
    assert "(shop, items)" in onlearn("learn", "m", "some.csv", "--id", "txn", status=1).stderr
    onlearn("learn", "m", "some.csv", "--id", "txn", "--ignore", "amount", "--ignore", "reason")
    Path("none.csv").write_text("txn,reason,label\n7,stolen,1\n")
    assert "as feedback" in onlearn("learn", "m", "none.csv", "--id", "txn").stderr
    assert [(each["x"], each["y"]) for each in client.history("m", after=1)["samples"]] == [(row, 1)] * 2


@pytest.mark.parametrize("form", ["jsonl", "parquet"])
def test_nor_does_a_nested_list_of_disputes(onlearn, client, form):
    def learn(disputed, status=0):
        if form == "jsonl":
            Path("f").write_text(json.dumps(disputed))
        else:
            pd.DataFrame([disputed]).to_parquet("f")
        return onlearn("learn", "m", "f", "--id", "txn", status=status).stderr

    client.create("m", "record", "logistic")
    client.learn("m", row := {"amount": 5, "card": {"country": "NO", "kind": "debit"}}, 0)
    client.predict_many("m", [row, row], ids=["7", "8"])
    assert "card.kind" in learn({"txn": 7, "amount": 5, "reasons": ["stolen"], "label": 1}, status=1)
    assert "as feedback" in learn({"txn": 7, "reasons": ["stolen"], "label": 1})
    assert "as feedback" in learn({"txn": 8, "card": {"blocked": True}, "label": 1})
    learn({"txn": 9, **row, "label": 1})
    assert [(each["x"], each["y"]) for each in client.history("m", after=1)["samples"]] == [(row, 1)] * 3
