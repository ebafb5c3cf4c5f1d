import json
import re
from importlib.metadata import entry_points
from pathlib import Path

import msgspec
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


def test_the_catalogue_lists_every_built_in_setting_with_its_default():
    page = (Path(__file__).parents[2] / "docs" / "catalogue.md").read_text(encoding="utf-8")
    rows = re.findall(r"^\| `(\w+)` \| `(\w+)` \| `(.+?)` \|", page, re.MULTILINE)
    defaults = {
        (name, setting): default
        for name, plugin in PLUGINS.items()
        if plugin.__module__.startswith("onlearn_plugins.")
        for setting, default in json.loads(msgspec.json.encode(plugin.Settings())).items()
    }
    assert {(name, setting): json.loads(default) for name, setting, default in rows} == defaults
