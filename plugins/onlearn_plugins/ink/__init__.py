"""Handwriting and pen gestures."""

from onlearn.sdk import Extractor, hookimpl
from onlearn_plugins.ink.extractor import Ink


@hookimpl
def onlearn_extractors() -> list[type[Extractor]]:
    return [Ink]
