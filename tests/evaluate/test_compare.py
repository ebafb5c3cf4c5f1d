"""`onlearn.evaluate.compare`. The command's tests cover the methods and the figures."""

import json
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from click.testing import CliRunner

from onlearn.cli.main import main
from onlearn.evaluate import compare
from onlearn.io import Schema, read
from onlearn.protocol.errors import Invalid

XS = np.random.default_rng(0).normal(size=(120, 2))
YS = (XS[:, 0] > 0).astype(int)


def test_arrays_on_any_thread_get_the_figures_that_the_command_gives_for_a_file(tmp_path):
    path = tmp_path / "f.jsonl"
    path.write_text(
        "".join(json.dumps({"x": x, "y": y}) + "\n" for x, y in zip(XS.tolist(), YS.tolist(), strict=True))
    )
    arguments = ["evaluate", str(path), "--extractor", "vector", "--learner", "perceptron", "--json"]
    printed = json.loads(CliRunner().invoke(main, arguments).stdout.splitlines()[0])
    with ThreadPoolExecutor() as threads:
        results = threads.submit(
            compare, zip(XS, YS, strict=True), "vector", "perceptron", report=True
        ).result()
    assert [result.name for result in results] == ["perceptron", "majority", "no change"]
    assert results["perceptron"].figures["log_loss"] == printed["log_loss"]
    assert "Confusion matrix" in results.report


def test_a_learner_that_refuses_the_samples_has_an_error_and_the_others_their_figures():
    pairs = [(f"word{n % 3}", "abc"[n % 3]) for n in range(30)]
    results = compare(pairs, "text", ["graham", "naive_bayes"], test=pairs[:6])
    assert "index 2" in results["graham"].error and results["naive_bayes"].figures["accuracy"] == 1


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"folds": 3, "delay": 1}, "`delay` and `folds`"),
        ({"folds": 1}, "`folds`"),
        ({"holdout": 30}, "share"),
    ],
)
def test_bad_options_are_refused_by_their_names(options, words):
    with pytest.raises(Invalid, match=words):
        compare([], "vector", **options)


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"task": "regression"}, "did you mean 'regress'"),
        ({"fold": 3}, "did you mean 'folds'"),
        ({"label_type": "integer"}, "`label_type` must be one of the types"),
    ],
)
def test_a_mistaken_option_is_named(options, cause):
    with pytest.raises(Invalid, match=cause):
        compare([([1], "a"), ([2], "b")], "vector", **options)


def test_it_takes_what_read_gives_and_numpys_numbers(tmp_path):
    (path := tmp_path / "f.csv").write_text("p,q,label\n" + "1,2,a\n9,8,b\n" * 30)
    results = compare(read(path, Schema("vector")), "vector", "knn", folds=np.int64(3))
    assert (results["knn"].figures["accuracy"], results["knn"].as_json()["scored"]) == (1, 60)
