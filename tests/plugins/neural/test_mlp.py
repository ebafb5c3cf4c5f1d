from functools import cache
from typing import get_args

import numpy as np
import pytest
from pytest import approx

from onlearn.sdk import Names, Records
from onlearn.sdk._pipeline.hashing import record_words
from onlearn.sdk.conformance import checks_for
from onlearn_plugins.neural import Mlp
from onlearn_plugins.neural.mlp import Optimizer
from onlearn_plugins.neural.network import Activation, forward
from onlearn_plugins.neural.surface import Outputs, Surface, as_layers
from tests.sdk.teaching import Model, learns_gate, vectors

each_optimiser = pytest.mark.parametrize("optimizer", get_args(Optimizer))


def fitted(x, targets, task="regress", **settings):
    model = Model(Mlp, task=task, growth=4, **settings)
    model.learn(vectors(x), targets)
    model.learner.fit()
    return model


def last_run(model):
    return model.learner.inspect(Names())[1]


def wave(points):
    x = np.linspace(-2, 2, points)[:, None]
    return x, 1 + np.sin(np.pi * x[:, 0] / 4)


@cache
def on_the_wave(optimizer):
    return fitted(*wave(21), hidden=[3], optimizer=optimizer)


@each_optimiser
def test_every_optimiser_fits_a_sine_wave_with_three_units(optimizer):
    x, values = wave(50)
    assert on_the_wave(optimizer).score(vectors(x))[:, 0] == approx(values, abs=0.05)


def test_levenberg_marquardt_needs_far_fewer_steps_than_momentum():
    fast, slow = (last_run(on_the_wave(optimizer)) for optimizer in ("levenberg_marquardt", "momentum"))
    assert fast["error"] <= 1e-4 and fast["steps"] * 10 < slow["steps"]


@each_optimiser
@pytest.mark.parametrize("loss", ["squared", "cross_entropy"])
def test_every_optimiser_learns_xor(optimizer, loss):
    assert learns_gate(Model(Mlp, optimizer=optimizer, loss=loss, growth=4), "xor", epochs=1)


def somewhere(activation, outputs):
    random, sizes = np.random.default_rng(0), [2, 4, 3, 3]
    targets, shares = np.eye(3)[random.integers(3, size=9)], random.dirichlet(np.ones(9))[:, None]
    surface = Surface(sizes, activation, outputs, random.normal(size=(9, 2)), targets, shares)
    return surface.at(random.normal(size=39)), random.normal(size=39)


@pytest.mark.parametrize("activation", get_args(Activation))
@pytest.mark.parametrize("outputs", get_args(Outputs))
def test_the_gradient_agrees_with_finite_differences(activation, outputs):
    point, _ = somewhere(activation, outputs)
    slopes = [(point.moved(nudge).error - point.moved(-nudge).error) / 2e-6 for nudge in np.eye(39) * 1e-6]
    assert point.gradient == approx(slopes, abs=1e-6)


def test_the_curvatures_agree_with_finite_differences():
    point, direction = somewhere("tanh", "linear")
    surface, (ahead, behind) = point.surface, (point.moved(direction * nudge) for nudge in (1e-4, -1e-4))
    bend = (ahead.error - 2 * point.error + behind.error) / 1e-8
    assert direction @ point.hessian_times(direction) == approx(bend, rel=1e-3)
    a, b = (forward(as_layers(at.weights, surface.sizes), "tanh", surface.x)[-1] for at in (ahead, behind))
    squares = (surface.shares * ((a - b) / 2e-4) ** 2).sum()
    assert direction @ point.gauss_newton_times(direction) == approx(squares, rel=1e-3)


def test_early_stopping_keeps_it_from_learning_noise():
    random = np.random.default_rng(0)
    x = random.normal(size=(1200, 10))
    values = x[:, 0] + random.normal(size=1200)

    def error(validation):
        model = fitted(x[:200], values[:200], validation=validation)
        return np.abs(model.score(vectors(x[200:]))[:, 0] - x[200:, 0]).mean()

    assert error(0.25) < error(0) / 2


def test_restarts_keep_the_best_run():
    errors = [last_run(fitted(*wave(21), hidden=[3], steps=5, restarts=count))["error"] for count in range(6)]
    assert errors == sorted(errors, reverse=True) and errors[-1] < errors[0]


def test_a_rate_that_diverges_leaves_the_best_weights_on_the_way():
    x, values = wave(21)
    model = fitted(x, values, optimizer="momentum", activation="relu", rate=100)
    assert np.abs(model.score(vectors(x))[:, 0] - values).max() < 2


def test_inspect_puts_a_telling_word_before_the_many_rare_ones():
    rows = [{"text": (("ham", "spam")[at % 2], f"rare{at}", f"scarce{at}")} for at in range(64)]
    model = Model(Mlp, Records, growth=4)
    model.learn(Records(rows), [0, 1] * 32)
    first, second, third = model.learner.inspect(Names(record_words(Records(rows))))[1]["strongest"][:3]
    assert {first[0], second[0]} == {"text has ham", "text has spam"} and second[1] > 3 * third[1]


def test_the_reasons_share_out_the_change_from_the_mean():
    x = np.random.default_rng(0).normal(5, size=(80, 2))
    model, asked = fitted(x, 10 * x[:, 0] ** 2), vectors([[6.5, 4]])
    reasons = dict(model.learner.explain(asked, 0, 0, Names()))
    change = model.score(asked) - model.score(vectors([x.mean(axis=0)]))
    assert sum(reasons.values()) == approx(change[0, 0], rel=0.01)
    assert reasons["x[0]"] > 20 * abs(reasons["x[1]"])


@pytest.mark.parametrize("optimizer", ["variable_rate", "newton", "levenberg_marquardt"])
def test_the_other_optimisers_survive_extreme_values_unscaled(optimizer):
    settings = {"optimizer": optimizer, "activation": "relu", "scale": False, "hidden": [4, 4], "steps": 5}
    for check in checks_for(Mlp, settings):
        if check.promise == "extreme_values_leave_scores_finite":
            check()
