from importlib.metadata import entry_points

import pluggy
import pytest

from onlearn.sdk import hooks
from onlearn.sdk.conformance import checks_for


def registered_plugins():
    manager = pluggy.PluginManager(hooks.PROJECT)
    manager.add_hookspecs(hooks)
    for entry_point in entry_points(group=hooks.PROJECT):
        manager.register(entry_point.load())
    offers = manager.hook.onlearn_extractors() + manager.hook.onlearn_learners()
    return {plugin.name: plugin for offer in offers for plugin in offer}


PLUGINS = registered_plugins()
OTHER_SETTINGS = [
    ("vector", {"resample": 2}),
    ("record", {"fields": {"outlook": "text", "visitors": "category", "windy": "ignore"}}),
    ("widrow_hoff", {"scale": False, "normalise": False, "rate": 0.01}),
    ("perceptron", {"scale": False, "average": False, "margin": 0}),
    ("backprop", {"hidden": [8], "activation": "relu", "loss": "squared", "momentum": 0.5}),
    ("naive_bayes", {"calibrate": False}),
]


def test_the_built_in_plugins_are_registered():
    extractors = {"vector", "record", "text", "mail", "ink"}
    assert extractors | {"widrow_hoff", "perceptron", "backprop", "naive_bayes"} <= PLUGINS.keys()


@pytest.mark.parametrize("check", [c for _, p in sorted(PLUGINS.items()) for c in checks_for(p)], ids=str)
def test_every_registered_plugin_conforms(check):
    check()


@pytest.mark.parametrize(("name", "settings"), OTHER_SETTINGS, ids=[name for name, _ in OTHER_SETTINGS])
def test_plugins_conform_with_other_settings(name, settings):
    for check in checks_for(PLUGINS[name], settings):
        check()
