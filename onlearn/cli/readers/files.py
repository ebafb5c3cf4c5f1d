"""Tells the formats apart."""

from collections.abc import Iterator
from itertools import chain

from onlearn.cli.readers.jsonl import read_object
from onlearn.cli.readers.lines import Lines
from onlearn.cli.readers.table import Columns, TableReader
from onlearn.cli.target import Target
from onlearn.client.batches import Sample


class FileReader:
    def __init__(self, target: Target, columns: Columns, needs_label: bool) -> None:
        self._table = TableReader(target, columns, needs_label)
        self._needs_label = needs_label

    def read(self, lines: Lines) -> Iterator[Sample]:
        rest = iter(lines)
        first = next(rest, None)
        if first is None:
            return
        text = chain([first], rest)
        if not _is_json(lines.name.lower(), first):
            yield from self._table.read(lines, text)
            return
        for line in text:
            yield read_object(line, self._needs_label)
            lines.end_row()


def _is_json(name: str, first_line: str) -> bool:
    if name.endswith((".jsonl", ".ndjson", ".json")):
        return True
    return not name.endswith(".csv") and first_line.lstrip().startswith(("{", "["))
