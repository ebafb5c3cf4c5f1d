import contextlib
import json
import math
import re
import shutil
import signal
from pathlib import Path

import numpy as np
import pytest
from sklearn import metrics

from onlearn.client.batches import Sample
from onlearn.evaluate import comparison
from onlearn.evaluate.dataset import Dataset
from onlearn.evaluate.methods import hold_out
from onlearn.evaluate.studies import split_error
from onlearn.io.files import Item
from onlearn.io.spool import Spool
from tests.client.relay import until

LINEAR = ("--extractor", "vector", "--learner", "widrow_hoff")


def clouds(count=200, labels=("no", "yes"), spread=1.0):
    random = np.random.default_rng(0)
    ys = random.choice(len(labels), count, p=np.arange(len(labels), 0, -1) / sum(range(len(labels) + 1)))
    return (random.normal(0, spread, (count, 2)) + np.eye(3, 2)[ys] * 2).tolist(), [labels[y] for y in ys]


def write(xs, ys, name="f.jsonl"):
    Path(name).write_text("".join(json.dumps({"x": x, "y": y}) + "\n" for x, y in zip(xs, ys, strict=True)))


@pytest.fixture
def evaluate(onlearn, client, monkeypatch):
    """Saves starting a daemon for each run, and gives the figures by name."""
    monkeypatch.setattr(comparison, "scratch_client", lambda warn: contextlib.nullcontext(client))

    def evaluate(*options, file="f.jsonl", status=0):
        result = onlearn("evaluate", file, *options, "--json", status=status)
        return {"error": result.stderr} | {
            row["name"]: row for row in map(json.loads, result.stdout.splitlines())
        }

    return evaluate


def test_predict_then_learn_agrees_with_a_models_own_metrics(evaluate, client):
    xs, ys = clouds()
    write(xs, ys)
    found = evaluate(*LINEAR)
    client.create("m", "vector", "widrow_hoff")
    client.learn_many("m", xs, ys)
    own = client.describe("m")["metrics"]
    assert found["widrow_hoff"]["accuracy"] == pytest.approx(own["accuracy"])
    assert found["widrow_hoff"]["log_loss"] == pytest.approx(own["log_loss"], rel=1e-3)
    assert found["majority"]["accuracy"] == pytest.approx(own["majority_accuracy"])
    assert found["no change"]["accuracy"] == pytest.approx(own["no_change_accuracy"])


@pytest.mark.parametrize("labels", [("no", "yes"), ("a", "b", "c")])
def test_the_figures_on_a_test_file_are_scikit_learns(evaluate, client, labels):
    xs, ys = clouds(300, labels)
    write(xs[:200], ys[:200])
    write(xs[200:], truth := ys[200:], "test.jsonl")
    found = evaluate(*LINEAR, "--test", "test.jsonl")["widrow_hoff"]
    client.create("m", "vector", "widrow_hoff")
    client.learn_many("m", xs[:200], ys[:200])
    reply = client.predict_many("m", xs[200:], top=3)
    scores = np.array([[share for _, share in sorted(row)] for row in reply["scores"]])
    right = np.array(truth)[:, None] == np.array(labels)
    ranked = (right[:, 1], scores[:, 1]) if len(labels) == 2 else (right, scores)
    assert found["accuracy"] == pytest.approx(metrics.accuracy_score(truth, reply["labels"]))
    assert found["balanced_accuracy"] == pytest.approx(
        metrics.balanced_accuracy_score(truth, reply["labels"])
    )
    assert found["log_loss"] == pytest.approx(metrics.log_loss(truth, scores))
    assert found["auc"] == pytest.approx(metrics.roc_auc_score(*ranked), abs=1e-3)
    assert found["average_precision"] == pytest.approx(metrics.average_precision_score(*ranked), abs=2e-3)


def test_a_learner_that_knows_only_which_labels_are_common_has_an_auc_of_a_half(evaluate):
    random = np.random.default_rng(0)
    write(
        random.normal(size=(3000, 2)).tolist(), random.choice(list("abc"), 3000, p=[0.8, 0.15, 0.05]).tolist()
    )
    assert evaluate("--extractor", "vector", "--learner", "logistic")["logistic"]["auc"] == pytest.approx(
        0.5, abs=0.04
    )


def test_a_late_label_is_learned_only_after_so_many_more_predictions(evaluate, client):
    xs = np.random.default_rng(0).normal(size=(40, 2)).tolist()
    ys = [n / 4 + x[0] for n, x in enumerate(xs)]
    write(xs, ys)
    found = evaluate(*LINEAR, "--task", "regress", "--delay", "5")
    client.create("m", "vector", "widrow_hoff", task="regress")
    errors = []
    for n in range(6, 40):
        client.learn("m", xs[n - 6], ys[n - 6])
        errors.append(abs(client.predict("m", xs[n])["value"] - ys[n]))
    assert found["widrow_hoff"]["mae"] == pytest.approx(np.mean(errors))
    assert found["no change"]["mae"] == pytest.approx(np.abs(np.subtract(ys[6:], ys[:-6])).mean())


@pytest.mark.parametrize(("method", "scored"), [(["--folds", "4"], 60), (["--holdout", "0.25"], 15)])
def test_samples_that_are_set_aside_are_never_learned(evaluate, method, scored):
    # Each sample has a word and a label of its own, so only one that was learned can be right.
    write([f"word{n}" for n in range(60)], list(range(60)))
    options = ["--extractor", "text", "--learner", "naive_bayes", "--task", "classify", "--epochs", "2"]
    found = evaluate(*options, *method, "--shuffle")["naive_bayes"]
    assert (found["scored"], found["accuracy"]) == (scored, 0)
    assert evaluate(*options, "--shuffle")["naive_bayes"]["accuracy"] == 1


def test_folds_and_hold_outs_keep_the_labels_shares(evaluate):
    ys = ["a"] * 20 + ["b"] * 16 + ["c"] * 4
    with Spool() as spool:
        dataset = Dataset(spool, "classify")
        dataset.extend((Item(Sample([0], y), "f"), Sample([0], y)) for y in ys)
        for seed in range(5):
            assert np.bincount(dataset.ys[hold_out(dataset, 0.25, seed).test].astype(int)).tolist() == [
                5,
                4,
                1,
            ]
    write([[0]] * 40, ys)
    # Were a fold to hold more than its share of a, b would be the majority of the rest.
    assert evaluate(*LINEAR, "--folds", "4")["majority"]["accuracy"] == 0.5


def test_bias_and_variance_add_up_to_the_error():
    answers = np.array([[0.0, 1], [0, 1], [0, 0], [0, 0]])
    assert split_error(answers, np.array([1.0, 1]), regresses=False) == pytest.approx((3 / 4 - 1 / 6, 1 / 6))
    assert split_error(answers * 3, np.array([1.0, 0]), regresses=True) == pytest.approx((2.75 - 1.5, 1.5))


def test_a_learner_that_refuses_the_samples_leaves_the_others_scores(evaluate):
    write(["red", "green", "blue"], ["a", "b", "c"])
    found = evaluate("--extractor", "text", "--learner", "graham", "--learner", "naive_bayes", status=1)
    assert "graham: f.jsonl, line 3: " in found["error"]
    assert found["naive_bayes"]["scored"] == 3


@pytest.mark.parametrize(
    ("options", "status", "reason"),
    [
        ([], 1, "--task regress"),
        (["--learner", "percepton"], 1, "did you mean 'perceptron'"),
        (["--task", "regress", "--folds", "31"], 1, "lower --folds"),
        (["--task", "regress", "--delay", "30"], 1, "lower --delay"),
        (["--task", "regress", "--holdout", "0.001"], 1, "none to test on"),
        (["--folds", "2", "--delay", "0"], 2, "choose one"),
        (["--report", "f.csv"], 2, "overwrite"),
    ],
)
def test_what_cannot_be_evaluated_is_refused(evaluate, options, status, reason):
    Path("f.csv").write_text("p,target\n" + "".join(f"{n},{n / 4}\n" for n in range(30)))
    assert reason in evaluate(*LINEAR, *options, file="f.csv", status=status)["error"]


@pytest.mark.parametrize("options", [["--folds", "2"], ["--task", "regress"]])
def test_a_report_survives_constant_samples_and_changes_no_score(evaluate, options):
    write([[1, 1]] * 4, [3] * 4)
    plain, reported = (
        evaluate(*LINEAR, *options, *more)["widrow_hoff"] for more in ([], ["--report", "r.html"])
    )
    assert plain | {"seconds": 0} == {key: reported[key] for key in plain} | {"seconds": 0}
    assert not re.search(r"\bnan\b|\binf\b", Path("r.html").read_text())


def test_the_report_shows_every_chart_loads_nothing_and_keeps_names_as_text(evaluate):
    if not (chromium := shutil.which("chromium")):
        pytest.skip("Debian's chromium is not installed")
    from playwright.sync_api import sync_playwright

    label, field, file = '</text><img src="x.png">', "<b>&amp;", "<i>f.jsonl"
    xs, ys = clouds(120, ("no", label), spread=0.3)
    write([{field: p, "q": q} for p, q in xs], ys, file)
    found = evaluate("--extractor", "record", "--learner", "widrow_hoff", "--report", "r.html", file=file)
    with sync_playwright() as playwright:
        page = playwright.chromium.launch(executable_path=chromium).new_page()
        requests = []
        page.on("request", lambda request: requests.append(request.url))
        page.goto(address := Path("r.html").resolve().as_uri())
        assert requests == [address]
        assert [chart.get_attribute("aria-label") for chart in page.locator("svg").all()] == [
            "Learning curves",
            "Decision regions",
            "ROC curves",
            "Precision-recall curves",
            "Calibration",
            "Confusion matrix",
            "Bias and variance",
        ]
        assert page.locator("img, script, h1 i, svg b").count() == 0
        assert page.locator("h1").inner_text() == file
        assert all(name in page.locator("main").inner_text() for name in (label, field))
        assert page.locator("tbody td").first.inner_text() == f"{found['widrow_hoff']['accuracy']:.2%}"
        # The clouds lie apart, so each point must be drawn over the region of its own colour.
        agreeing = page.evaluate(
            """() => [...document.querySelectorAll('[aria-label="Decision regions"] circle')].map(dot => {
                dot.scrollIntoView();
                const box = dot.getBoundingClientRect();
                const under = document.elementsFromPoint(box.x + box.width / 2, box.y + box.height / 2);
                return under.find(each => each.matches('.regions path'))?.getAttribute('fill')
                    === dot.getAttribute('fill');
            })"""
        )
        assert math.fsum(agreeing) > 115


def test_it_runs_a_daemon_of_its_own_and_leaves_nothing_even_when_terminated(onlearn, monkeypatch, tmp_path):
    (scratch := tmp_path / "t").mkdir()
    monkeypatch.setenv("TMPDIR", str(scratch))
    with onlearn.start("evaluate", "-", *LINEAR) as process:
        until(lambda: list(scratch.glob("*/data/*")))
        process.send_signal(signal.SIGTERM)
        assert process.wait() == 128 + signal.SIGTERM
    assert list(scratch.iterdir()) == []


def test_a_file_that_is_sorted_by_label_is_scored_as_if_shuffled(evaluate):
    xs, ys = clouds()
    write(*zip(*sorted(zip(xs, ys, strict=True), key=lambda pair: pair[1]), strict=True))
    found, shuffled = evaluate(*LINEAR), evaluate(*LINEAR, "--shuffle")
    assert found["widrow_hoff"]["accuracy"] == shuffled["widrow_hoff"]["accuracy"]
    assert found["no change"]["accuracy"] < 0.7
    assert "--delay 0 keeps their order" in found["error"]
    assert evaluate(*LINEAR, "--delay", "0")["no change"]["accuracy"] == 0.99
