"""Reads many clean rows of numbers at once, straight into a packed batch.

It gives exactly what `Table` would give row by row, and leaves to it every block that it has doubts about.
The numbers go through a JSON decoder, whose grammar is a part of ours, and which is the fastest at hand.
"""

import math
import re
import struct
from collections.abc import Sequence
from itertools import repeat
from typing import Any

import msgspec

from onlearn.cli.readers.errors import BadRow
from onlearn.cli.readers.fields import Fields
from onlearn.cli.readers.layout import Layout
from onlearn.cli.readers.lines import BOM, UNDECODED, Lines
from onlearn.cli.readers.numbers import Numbers, looks_numeric
from onlearn.client.batches import Rows

_MOST_ROWS, _MOST_CELLS = 32_768, 1 << 19
# Each block is a request, so smaller ones are not worth having.
_LEAST_CELLS = 4096
_STEP = 8
_decode = msgspec.json.Decoder(list[float]).decode


class _Doubt(Exception):
    pass


class Blocks:
    """`width` is the number of cells in a line."""

    def __init__(self, layout: Layout, fields: Fields, numbers: Numbers, separator: str, width: int) -> None:
        self._layout, self._fields, self._numbers = layout, fields, numbers
        self._separator, self._width = separator, width
        self._least = max(1, _LEAST_CELLS // width)
        self._most = self._size = max(1, min(_MOST_ROWS, _MOST_CELLS // width))
        self._wait_until = 0
        self._missing_numbers = any(map(looks_numeric, fields.missing))
        self._label = layout.label if fields.needs_label else None
        self._label_last = layout.label == width - 1 and layout.features == list(range(width - 1))
        edge = f"{re.escape(separator)}\n"
        self._simply_quoted = re.compile(f'"(?<![^{edge}]")([^"{edge}]*+)"(?![^{edge}])')

    def take(self, lines: Lines) -> Rows | None:
        """Tries ever smaller blocks, so that an odd line slows only its neighbours."""
        while lines.taken >= self._wait_until:
            block = lines.ahead(self._size)
            if len(block) >= self._least:
                try:
                    rows = self._read(block)
                except (_Doubt, BadRow):
                    pass
                else:
                    lines.take(len(block))
                    self._size = min(self._size * _STEP, self._most)
                    return rows
            if len(block) <= self._least:
                self._wait_until = lines.taken + max(len(block), 1)
            if len(block) >= self._least:
                self._size = max(len(block) // _STEP, self._least)
        return None

    def _read(self, block: list[str]) -> Rows:
        layout, separator = self._layout, self._separator
        if set(map(str.count, block, repeat(separator))) != {self._width - 1}:
            raise _Doubt
        text = "\n".join(block)
        if not text.isascii() and (BOM in text or UNDECODED.search(text)):
            raise _Doubt
        if '"' in text:
            text = self._simply_quoted.sub(r"\1", text)
            if '"' in text:
                raise _Doubt
            block = text.split("\n")

        if self._label_last and layout.id is None:
            starts, _, labels = zip(*map(str.rpartition, block, repeat(separator)), strict=True)
            if (values := self._decoded(starts, len(block) * (self._width - 1))) is not None:
                return self._rows(values, labels, None)

        # These lines are no samples: a blank one, and a total that is named in a column that is left out.
        if not all(line.replace(separator, " ").strip() for line in block):
            raise _Doubt
        cells = separator.join(block).split(separator)
        columns = [cells[place :: self._width] for place in range(self._width)]
        if 0 not in (*layout.features, layout.label) and _names_a_total(columns[0][-1]):
            raise _Doubt
        for place in (*layout.unnamed, *range(len(layout.names), self._width)):
            if place < self._width and any(columns[place]):
                raise _Doubt
        values = [0.0] * (len(block) * len(layout.features))
        for index, place in enumerate(layout.features):
            values[index :: len(layout.features)] = self._column(columns[place])
        labels_or_none = None if layout.label is None else columns[layout.label]
        return self._rows(values, labels_or_none, None if layout.id is None else columns[layout.id])

    def _decoded(self, pieces: Sequence[str], count: int) -> list[float] | None:
        """The numbers in `pieces`, if they are `count` plain ones."""
        separator, mark = self._separator, self._numbers.mark
        body = separator.join(pieces)
        if self._missing_numbers or ("." in body if mark == "," else separator != "," and "," in body):
            return None
        if separator != ",":
            body = body.replace(",", ".").replace(separator, ",")
        try:
            values: list[float] = _decode(f"[{body}]")
        except (msgspec.DecodeError, ValueError):
            return None
        return values if len(values) == count else None

    def _column(self, cells: Sequence[str]) -> list[float]:
        if (values := self._decoded(cells, len(cells))) is not None:
            return values
        missing, read = self._fields.missing, self._numbers.read
        return [math.nan if text in missing else read(text) for text in map(str.strip, cells)]

    def _rows(self, values: list[float], labels: Sequence[str] | None, ids: Sequence[str] | None) -> Rows:
        layout, missing = self._layout, self._fields.missing
        width = len(layout.features)
        # A header that comes again may be all numbers but for one name, as in 0,1,2,label.
        for place, cells in ((layout.label, labels), (layout.id, ids)):
            if place is not None and cells and layout.names[place] in map(str.strip, set(cells)):
                raise _Doubt
        return Rows(
            struct.pack(f"<{len(values)}d", *values),
            width,
            self._labels(labels) if labels and self._label is not None else None,
            (ids and [None if text in missing else text for text in map(str.strip, ids)]) or None,
        )

    def _labels(self, cells: Sequence[str]) -> list[Any]:
        if self._fields.target.label_type is float and (values := self._decoded(cells, len(cells))):
            return values
        missing, read = self._fields.missing, self._layout.read_label
        labels = {
            cell: read("" if cell.strip() in missing else cell.strip()) for cell in dict.fromkeys(cells)
        }
        return list(map(labels.__getitem__, cells))


def _names_a_total(cell: str) -> bool:
    return "total" in cell.lower() or "sum" in cell.lower()
