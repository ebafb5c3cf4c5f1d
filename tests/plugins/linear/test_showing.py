import numpy as np
import pytest

from onlearn.sdk import Names, Records
from onlearn.sdk._pipeline.hashing import record_words
from onlearn_plugins.linear import Logistic, PassiveAggressive, Perceptron, WidrowHoff
from tests.sdk.teaching import Model, vectors

each_learner = pytest.mark.parametrize("plugin", [WidrowHoff, Perceptron, Logistic, PassiveAggressive])


@each_learner
def test_the_reasons_add_up_to_the_lead_over_the_other_label(plugin):
    rows = np.random.default_rng(0).normal(size=(300, 3))
    model, question = Model(plugin, scale=False), vectors([[0.1, 2.0, -0.2]])
    model.learn(vectors(rows), rows[:, 1] > 0.2)
    reasons = model.learner.explain(question, 0, 1, Names())
    converted = model.learner._conversion.convert(question, learn=False)
    ((other, own),) = model.learner.learner.score(converted, None)
    assert reasons[0][0] == "x[1]"
    assert sum(contribution for _, contribution in reasons) == pytest.approx(own - other)


@each_learner
def test_inspect_names_the_heaviest_weights_of_each_label(plugin):
    rows = Records([{"sky": sky} for sky in ("clear", "dark", "grey")] * 40)
    model = Model(plugin, Records)
    model.learner.label_names = ["dry", "wet"]
    model.learn(rows, [0, 1, 0] * 40)
    text, data = model.learner.inspect(Names(record_words(rows)))
    wet = data["responses"][1]
    assert wet["label"] == "wet"
    assert max(wet["weights"], key=lambda pair: pair[1])[0] == "sky = dark"
    assert "sky = dark" in text
