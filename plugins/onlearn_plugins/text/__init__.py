"""Plain text."""

from onlearn.sdk import Extractor, hookimpl
from onlearn_plugins.text.extractor import Text


@hookimpl
def onlearn_extractors() -> list[type[Extractor]]:
    return [Text]
