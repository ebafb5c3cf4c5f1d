"""Handwriting and pen gestures."""

from onlearn.sdk import Extractor, hookimpl
from onlearn_plugins.ink.angles import InkAngles
from onlearn_plugins.ink.extractor import Ink
from onlearn_plugins.ink.grid import InkGrid
from onlearn_plugins.ink.line import InkLine


@hookimpl
def onlearn_extractors() -> list[type[Extractor]]:
    return [Ink, InkGrid, InkAngles, InkLine]
