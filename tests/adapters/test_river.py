import subprocess
import sys

import pytest
from river import checks, datasets, evaluate, metrics

from onlearn.adapters.river import RiverClassifier, RiverRegressor

CHECKS = [
    pytest.param(model, check, id=f"{model}-{check.__name__}")
    for model in (RiverClassifier(), RiverRegressor())
    for check in checks.yield_checks(model)
    # It would take half a minute to weigh an object whose model is in another process.
    if check.__name__ != "check_bounded_memory_growth"
]


@pytest.mark.parametrize(("model", "check"), CHECKS)
def test_it_passes_rivers_checks(model, check):
    check(model.clone())


def test_river_evaluates_it_on_a_named_model(onlearn_client):
    model = RiverClassifier(model="phishing", endpoint=onlearn_client.endpoint)
    accuracy = evaluate.progressive_val_score(datasets.Phishing().take(200), model, metrics.Accuracy()).get()
    assert accuracy > 0.75 and onlearn_client.describe("phishing")["learned"] == 200


def test_the_private_daemon_ends_with_its_program(tmp_path, monkeypatch):
    monkeypatch.setenv("TMPDIR", str(tmp_path))
    program = "from onlearn.adapters.river import *; m = RiverRegressor()\n"
    program += "m.learn_one({1: 2}, 3); print(m.predict_one({1: 2}))"
    done = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True)
    assert (done.stdout, done.stderr, list(tmp_path.iterdir())) == ("3.0\n", "", [])
