import numpy as np
import pytest

from onlearn.sdk import Names, Records
from onlearn.sdk.conformance.comparing import identical, stored
from onlearn_plugins.neural import Backprop
from tests.sdk.teaching import GATES, INPUTS, Model, learns_gate, vectors

PLAIN = {"adapt": False, "scale": False}
ACTIVATIONS = {
    "sigmoid": lambda net: 1 / (1 + np.exp(-net)),
    "tanh": np.tanh,
    "relu": lambda net: np.maximum(net, 0),
    "linear": lambda net: net,
}


@pytest.mark.parametrize("seed", range(5))
def test_learns_xor_with_its_defaults(seed):
    assert learns_gate(Model(Backprop, seed=seed), "xor", epochs=200)


def test_learns_xor_as_in_the_textbook():
    model = Model(Backprop, hidden=[4], activation="sigmoid", loss="squared", rate=0.5, momentum=0.9, **PLAIN)
    assert learns_gate(model, "xor", epochs=2000)


def test_learns_xor_of_categories():
    records = [{"a": str(a), "b": str(b)} for a, b in INPUTS]
    model = Model(Backprop, Records)
    model.learn(Records(records * 500), GATES["xor"] * 500)
    assert model.predict(Records(records)) == GATES["xor"]


@pytest.mark.parametrize("gate", GATES)
def test_without_hidden_units_it_learns_every_gate_but_xor(gate):
    assert learns_gate(Model(Backprop, hidden=[]), gate, epochs=300) == (gate != "xor")


def test_regresses_on_a_curve():
    x = np.random.default_rng(0).uniform(-2, 2, size=(10_000, 1))
    model = Model(Backprop, task="regress")
    model.learn(vectors(x), 100 + x[:, 0] ** 2)
    assert model.score(vectors([[-1.5], [0], [1.5]]))[:, 0] == pytest.approx([102.25, 100, 102.25], abs=0.3)


def test_the_seed_decides_the_starting_weights():
    def trained(seed):
        model = Model(Backprop, seed=seed)
        learns_gate(model, "xor", epochs=2)
        return model.own_state

    assert identical(trained(1), trained(1))
    assert not identical(trained(1), trained(2))


def loss_of(layers, x, activation, loss):
    """The loss of a lesson whose target is 1, from an independent forward pass."""
    for layer in layers[:-1]:
        x = ACTIVATIONS[activation](layer[0] + x @ layer[1:])
    nets = layers[-1][0] + x @ layers[-1][1:]
    if loss == "regress":
        return (1 - nets[0]) ** 2 / 2
    outputs, wanted = ACTIVATIONS["sigmoid"](nets), np.eye(3)[1]
    if loss == "squared":
        return ((wanted - outputs) ** 2).sum() / 2
    if len(layers) == 1:
        return -np.log(np.where(wanted, outputs, 1 - outputs)).sum()
    return np.log(np.exp(nets).sum()) - nets[1]


def weights_of(model):
    state = stored(model.own_state)
    return [state[f"layer_{index}"][0] for index in range(len(state) - 1)]


def warmed_up(task="classify", **settings):
    model = Model(Backprop, task=task, rate=0.1, **PLAIN, **settings)
    model.learn(vectors(np.random.default_rng(0).normal(size=(9, 2))), [0, 1, 2] * 3)
    return model


@pytest.mark.parametrize("hidden", [[], [5, 4]])
@pytest.mark.parametrize("loss", ["squared", "cross_entropy", "regress"])
@pytest.mark.parametrize("activation", ACTIVATIONS)
def test_a_step_is_the_gradient_by_finite_differences(activation, loss, hidden):
    chosen = {"task": "regress"} if loss == "regress" else {"loss": loss}
    model, x = warmed_up(hidden=hidden, activation=activation, **chosen), np.array([0.7, -0.4])
    before = weights_of(model)
    model.learn(vectors([x]), [1])
    for layer, after in zip(before, weights_of(model), strict=True):
        gradient = np.zeros_like(layer)
        for place, weight in np.ndenumerate(layer.copy()):
            for nudge in (1e-6, -1e-6):
                layer[place] = weight + nudge
                gradient[place] += loss_of(before, x, activation, loss) / (2 * nudge)
            layer[place] = weight
        assert gradient.any()
        assert (layer - after) / 0.1 == pytest.approx(gradient, abs=1e-7)


def test_momentum_repeats_a_share_of_the_last_change():
    model = warmed_up(hidden=[], momentum=0.5)
    first = weights_of(model)[0]
    model.learn(vectors([[1, 1]]), [1])
    second = weights_of(model)[0]
    # An input of zero has no gradient, so its weights move by momentum alone.
    model.learn(vectors([[0, 0]]), [1])
    assert (weights_of(model)[0] - second)[1:] == pytest.approx(0.5 * (second - first)[1:])


def test_explain_and_inspect_point_at_the_input_that_matters():
    x = np.random.default_rng(0).normal(size=(2000, 3))
    model = Model(Backprop, hidden=[8])
    model.learn(vectors(x), x[:, 1] > 0)
    asked = vectors([[1, 1, 1]])
    (name, part), *others = model.learner.explain(asked, 0, 1, Names())
    assert name == "x[1]" and part > 5 * max(abs(other) for _, other in others)
    assert model.learner.explain(asked, 0, 0, Names())[0] == (name, pytest.approx(-part))
    shown = model.learner.inspect(Names())[1]
    assert (shown["sizes"], shown["strongest"][0][0]) == ([3, 8, 2], "x[1]")
