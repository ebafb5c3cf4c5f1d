"""Extractors for rows of numbers and for records of named values."""

from onlearn.sdk import Extractor, hookimpl
from onlearn_plugins.tabular.record import Record
from onlearn_plugins.tabular.vector import Vector


@hookimpl
def onlearn_extractors() -> list[type[Extractor]]:
    return [Vector, Record]
