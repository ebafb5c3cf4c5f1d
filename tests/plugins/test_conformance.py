from importlib.metadata import entry_points

import pytest

from onlearn.sdk import hooks
from onlearn.sdk.conformance import checks_for


def registered_plugins():
    offers = [hooks.offered(source.load()) for source in entry_points(group=hooks.PROJECT)]
    return {plugin.name: plugin for extractors, learners in offers for plugin in (*extractors, *learners)}


PLUGINS = registered_plugins()
OTHER_SETTINGS = [
    ("vector", {"resample": 2}),
    ("record", {"fields": {"outlook": "text", "visitors": "category", "windy": "ignore"}}),
    ("widrow_hoff", {"scale": False, "adapt": False, "rate": 0.01}),
    ("perceptron", {"scale": False, "average": False, "margin": 0}),
    ("backprop", {"hidden": [8], "activation": "relu", "loss": "squared", "momentum": 0.5}),
    ("naive_bayes", {"calibrate": False}),
]


def test_the_built_in_plugins_are_registered():
    names = """
        vector record text mail ink ink_grid ink_angles block_counts pixels histogram hog concat
        widrow_hoff perceptron backprop naive_bayes logistic passive_aggressive bayes knn centroid
        nearest_hull graham spam hoeffding_tree threshold_network auto gradient_descent mlp svm tree
        one_r prism one_vs_rest one_vs_one ecoc bagging adaboost stacking select ink_line ctc forecast
    """
    assert set(names.split()) <= PLUGINS.keys()


# One that downloads is checked in its own tests, with files that they make.
AT_HAND = [plugin for _, plugin in sorted(PLUGINS.items()) if not getattr(plugin, "downloads", False)]


@pytest.mark.parametrize("check", [check for plugin in AT_HAND for check in checks_for(plugin)], ids=str)
def test_every_registered_plugin_conforms(check):
    check()


@pytest.mark.parametrize(("name", "settings"), OTHER_SETTINGS, ids=[name for name, _ in OTHER_SETTINGS])
def test_plugins_conform_with_other_settings(name, settings):
    for check in checks_for(PLUGINS[name], settings):
        check()
