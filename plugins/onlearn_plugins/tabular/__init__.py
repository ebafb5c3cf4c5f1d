"""Extractors for rows of numbers and for records of named values."""

from onlearn.sdk import Extractor, hookimpl
from onlearn_plugins.tabular.block_counts import BlockCounts
from onlearn_plugins.tabular.concat import Concat
from onlearn_plugins.tabular.record import Record
from onlearn_plugins.tabular.vector import Vector


@hookimpl
def onlearn_extractors() -> list[type[Extractor]]:
    return [Vector, Record, BlockCounts, Concat]
