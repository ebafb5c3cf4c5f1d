"""The plugins that come with onlearn, whatever else is installed."""

from importlib.metadata import entry_points

from onlearn.sdk import hooks

_OFFERS = [
    hooks.offered(source.load())
    for source in entry_points(group=hooks.PROJECT)
    if source.module.startswith("onlearn_plugins.")
]
EXTRACTORS = {plugin.name: plugin for extractors, _ in _OFFERS for plugin in extractors}
LEARNERS = {plugin.name: plugin for _, learners in _OFFERS for plugin in learners}
