"""The commands, the clients and the guide for samples without labels."""

import asyncio
import json
import re
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from onlearn import AsyncClient, Sample
from onlearn.evaluate import compare
from onlearn.protocol.errors import Invalid
from tests.support.daemons import ROOT
from tests.test_manual import shell

GUIDE = (ROOT / "docs/unlabelled.md").read_text(encoding="utf-8")
ROWS = np.random.default_rng(0).normal(size=(600, 2)).round(3) + 9 * (np.arange(600) % 2)[:, None]


def run_from_guide(holding, folder, daemon):
    (script,) = [each for each in re.findall(r"```sh\n(.*?)```", GUIDE, re.DOTALL) if holding in each]
    done = shell(script, folder, ONLEARN_ENDPOINT=daemon.endpoint)
    assert done.returncode == 0, done.stderr
    return done.stdout


def test_the_operators_example_shows_the_odd_line(onlearn, onlearn_daemon, tmp_path):
    random = np.random.default_rng(0)
    lines = [
        {
            "timestamp": f"2030-01-01T10:{at // 60:02}:{at % 60:02}Z",
            "level": "info",
            "event": "summary",
            "requests": int(random.poisson(200)),
        }
        for at in range(900)
    ]
    lines[700] = {
        "timestamp": "2030-01-01T10:11:40Z",
        "level": "error",
        "event": "storage_failed",
        "cause": "full",
    }
    texts = [json.dumps(line) for line in lines]
    texts[300] = "Traceback (most recent call last):"
    Path("daemon.log").write_text("\n".join(texts) + "\n")
    shown = [
        line for line in run_from_guide("daemon.log", tmp_path, onlearn_daemon).splitlines() if "why:" in line
    ]
    (odd,) = [line for line in shown if "storage_failed" in line]
    assert "line 701" in odd and "level = error" in odd and len(shown) <= 4


def test_the_guide_gets_from_a_pile_to_a_router(onlearn, onlearn_daemon, client, tmp_path):
    words = [
        "refund invoice charged twice payment card money bank",
        "parcel courier late delivery address lost box van",
    ]
    random = np.random.default_rng(0)
    texts = [" ".join(random.choice(words[at % 3 // 2].split(), 5, replace=False)) for at in range(120)]
    pd.DataFrame({"number": range(120), "text": texts}).to_csv("tickets.csv", index=False)
    assert "in the new model router" in run_from_guide("name-cluster", tmp_path, onlearn_daemon)
    assert client.predict("router", "charged twice")["label"] == "billing"
    assert len(onlearn.json("held", "router", "--limit", "200")) == 110


def test_observe_reads_a_table_and_can_print_every_prediction(onlearn, client):
    pd.DataFrame(ROWS, columns=["a", "b"]).to_csv("rows.csv", index=False)
    onlearn("create", "m", "--extractor", "vector", "--task", "anomaly")
    assert onlearn("observe", "m", "rows.csv").stdout == "Observed 600 samples.\n"
    assert client.describe("m")["columns"] == ["a", "b"]
    assert "observed" in onlearn("describe", "m").stdout
    shown = onlearn.json("observe", "m", "rows.csv", "--show", "all", "--false-alarms", "0.2")
    assert len(shown) == 600 and 60 < sum(each["anomalous"] for each in shown) < 240
    assert onlearn("predict", "m", "rows.csv", "--output", "-").stdout.startswith("value,anomalous\n")
    Path("odd.csv").write_text("b,a\n0,0\n50,0\n")
    (odd,) = onlearn.json("observe", "m", "odd.csv", "--show", "anomalies")
    assert (odd["x"], odd["why"][0][0]) == ([0, 50], "b") and odd["source"].endswith("3")


def test_observe_says_when_a_model_has_no_use_for_it(onlearn, taught):
    Path("rows.csv").write_text("a,b\n1,2\n")
    assert "no use of samples without labels" in onlearn("observe", "m", "rows.csv", status=1).stderr


def test_both_clients_observe_streams(client, onlearn_daemon):
    client.create("m", "vector", task="cluster")
    assert client.observe_stream("m", pd.DataFrame(ROWS, columns=["a", "b"]), batch_size=100)["seq"] == 600

    async def observe():
        async with AsyncClient(onlearn_daemon.endpoint) as other:
            return await other.observe_stream("m", [Sample([0, 0], id="a")] * 2 + [[9, 9]], user="ann")

    assert asyncio.run(observe()) == {"samples": 3, "duplicates": 1, "seq": 602}
    assert client.observe("m", [0, 0])["label"] != client.observe_many("m", [[9, 9]])["labels"][0]


def test_evaluate_scores_anomalies_clusters_and_few_labels(onlearn):
    rows = ROWS + 30 * (np.arange(600) % 100 == 99)[:, None]
    table = pd.DataFrame(rows, columns=["a", "b"])
    table.assign(label=1 * (rows[:, 0] > 20)).to_csv("odd.csv", index=False)
    (found,) = onlearn.json("evaluate", "odd.csv", "--extractor", "vector", "--task", "anomaly")
    assert found["auc"] > 0.98 and found["false_alarms"] < 0.03
    pairs = [(x, at % 2) for at, x in enumerate(ROWS.tolist())]
    figures = compare(pairs, "vector", task="cluster")["communities"].figures
    assert (figures["adjusted_rand"], figures["clusters"]) == (1, 2)
    results = compare(pairs, "vector", ["auto", "knn"], holdout=0.5, labels=2)
    assert results["auto"].figures["accuracy"] == 1 and "Only 2 of each" in results.summary
    assert (
        results["knn"].figures["memory"]
        < compare(pairs, "vector", "knn", holdout=0.5)["knn"].figures["memory"]
    )
    with pytest.raises(Invalid, match="goes with"):
        compare(pairs, "vector", labels=2)


@pytest.fixture
def pile(client):
    client.create("pile", "vector", task="cluster")
    client.observe_many("pile", ROWS)
    return str(client.predict("pile", [0, 0])["label"])


def answering(onlearn, answer, *arguments):
    with onlearn.start(*arguments) as command:
        _, said = command.communicate(f"{answer}\n".encode())
    assert command.returncode == (answer != "y"), said
    return said.decode()


def test_naming_asks_before_it_labels_many_or_replaces_a_label(onlearn, client, pile):
    naming = "name-cluster", "pile", pile
    shown = onlearn(*naming, "low", "--to", "router", "--dry-run")
    assert shown.stdout.startswith("Would label 10 members") and len(shown.stderr.splitlines()) == 11
    assert "Would label 50" in answering(onlearn, "n", *naming, "low", "--to", "router", "--members", "50")
    assert len(client.models()["models"]) == 1
    onlearn(*naming, "low", "--to", "router")
    relabelling = *naming, "near", "--to", "router", "--relabel"
    assert "10 of them in place of another" in answering(onlearn, "n", *relabelling)
    assert client.describe("router")["labels"] == [["low", 10]]
    answering(onlearn, "y", *relabelling)
    onlearn(*naming, "near", "--to", "router", "--members", "50", "--yes")
    assert dict(client.describe("router")["labels"])["near"] == 50


def test_a_log_keeps_its_odd_types_and_the_fields_that_look_like_labels(onlearn):
    usual = {"class": "Cart", "target": "shop::cart", "ms": 20}
    lines = [usual | {"ms": 20 + at % 7, "label": 0} for at in range(400)]
    lines += [usual | {"ms": "timeout"}, usual | {"target": "db::pool"}]
    Path("log.jsonl").write_text("".join(f"{json.dumps(line)}\n" for line in lines))
    onlearn("create", "m", "--extractor", "record", "--task", "anomaly", "--false-alarms", "0.005")
    shown = onlearn.json("observe", "m", "log.jsonl", "--show", "anomalies")
    assert [each["x"] for each in shown] == lines[-2:]
    assert [each["why"][0][0] for each in shown] == ["ms = timeout", "target = db::pool"]
