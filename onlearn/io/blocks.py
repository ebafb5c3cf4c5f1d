"""Reads many clean rows of numbers at once, straight into a packed batch.

It gives exactly what `TableReader` would give row by row, and leaves doubtful blocks to it.
The numbers go through a JSON decoder, whose grammar is a part of ours, and which is the fastest at hand.
"""

import math
import re
import struct
from collections.abc import Sequence
from contextlib import suppress
from itertools import chain, repeat
from typing import Any

import msgspec

from onlearn.client.batches import Rows
from onlearn.io.column_roles import ColumnRoles
from onlearn.io.errors import BadRow
from onlearn.io.fields import SharedFields
from onlearn.io.lines import BOM, UNDECODED, Lines
from onlearn.io.numbers import Numbers, looks_numeric
from onlearn.io.totals import may_name_total

_MOST_ROWS, _MOST_CELLS = 32_768, 1 << 19
# Few enough to stay in the processor's cache, and enough to be worth a request of their own.
_PIECE_CELLS = 4096
_decode = msgspec.json.Decoder(list[float | None]).decode


class _Doubt(Exception):
    pass


def _pack(values: Sequence[float | None]) -> bytes:
    # Unlike `struct.pack`, this need not copy the values to put a format before them.
    return struct.Struct(f"<{len(values)}d").pack(*values)


class Blocks:
    """`width` is the number of cells in a line."""

    def __init__(
        self, layout: ColumnRoles, fields: SharedFields, numbers: Numbers, separator: str, width: int
    ) -> None:
        self._layout, self._fields, self._numbers = layout, fields, numbers
        self._separator, self._width = separator, width
        self._piece = max(1, _PIECE_CELLS // width)
        self._others = sorted(set(range(width)) - set(layout.features))
        self._blank = {*layout.unnamed, *range(len(layout.names), width)}
        self._most = max(1, min(_MOST_ROWS, _MOST_CELLS // width))
        self._wait_until = 0
        self._missing_numbers = any(map(looks_numeric, fields.missing))
        self._label = layout.label if fields.needs_label else None
        self._label_last = layout.label == width - 1 and layout.features == list(range(width - 1))
        edge = f"{re.escape(separator)}\n"
        self._simply_quoted = re.compile(f'"(?<![^{edge}]")([^"{edge}]*+)"(?![^{edge}])')

    def take(self, lines: Lines) -> Rows | None:
        """The clean pieces that come next. An odd line thus slows only the piece that it is in."""
        if lines.taken < self._wait_until:
            return None
        self._known_labels: dict[str, Any] = {}
        ahead, pieces = lines.ahead(self._most), []
        with suppress(_Doubt, BadRow):
            for start in range(0, len(ahead) if len(ahead) >= self._piece else 0, self._piece):
                pieces.append(self._read(ahead[start : start + self._piece]))
        if not pieces:
            self._wait_until = lines.taken + min(len(ahead), self._piece)
            return None
        rows = Rows(
            b"".join(piece.data for piece in pieces),
            pieces[0].width,
            list(chain.from_iterable(piece.ys or () for piece in pieces)) or None,
            list(chain.from_iterable(piece.ids or () for piece in pieces)) or None,
        )
        lines.take(len(rows))
        return rows

    def _read(self, block: list[str]) -> Rows:
        layout, separator = self._layout, self._separator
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
            if data := self._packed(starts, self._width - 1):
                return self._rows(data, labels, None)

        if set(map(str.count, block, repeat(separator))) != {self._width - 1}:
            raise _Doubt
        # A line of empty cells is no sample.
        if not all(line.replace(separator, " ").strip() for line in block):
            raise _Doubt
        cells = separator.join(block).split(separator)
        others: dict[int | None, list[str]] = {place: cells[place :: self._width] for place in self._others}
        if any(map(may_name_total, map(str.strip, others.get(0, ())))):
            raise _Doubt
        if any(any(column) for place, column in others.items() if place in self._blank):
            raise _Doubt
        return self._rows(self._features(cells, len(block)), others.get(layout.label), others.get(layout.id))

    def _features(self, cells: list[str], count: int) -> bytes:
        features, width = self._layout.features, self._width
        if features == sorted(features):
            kept = cells.copy()
            for gone, place in enumerate(reversed(self._others)):
                del kept[place :: width - gone]
            if data := self._packed([self._separator.join(kept)], len(kept)):
                return data
        values = [0.0] * (count * len(features))
        for index, place in enumerate(features):
            values[index :: len(features)] = self._column(cells[place::width])
        return _pack(values)

    def _packed(self, rows: Sequence[str], width: int) -> bytes | None:
        """The numbers in `rows`, if each has `width` plain ones."""
        separator, mark = self._separator, self._numbers.mark
        # Looking for these nulls afterwards is much quicker than counting each row's separators.
        body = f"{separator}null{separator}".join(rows)
        if self._missing_numbers or ("." in body if mark == "," else separator != "," and "," in body):
            return None
        if separator != ",":
            body = body.replace(",", ".").replace(separator, ",")
        with suppress(msgspec.DecodeError, ValueError, struct.error):
            values = _decode(f"[{body},null]")
            if len(values) == len(rows) * (width + 1):
                # A null that is out of its place stays, and cannot be packed.
                del values[width :: width + 1]
                return _pack(values)
        return None

    def _plain_column(self, cells: Sequence[str]) -> list[float] | None:
        data = self._packed([self._separator.join(cells)], len(cells))
        return list(struct.unpack(f"<{len(cells)}d", data)) if data else None

    def _column(self, cells: Sequence[str]) -> list[float]:
        if values := self._plain_column(cells):
            return values
        missing, read = self._fields.missing, self._numbers.read
        return [math.nan if text in missing else read(text) for text in map(str.strip, cells)]

    def _rows(self, data: bytes, labels: Sequence[str] | None, ids: Sequence[str] | None) -> Rows:
        layout, missing = self._layout, self._fields.missing
        # A header that comes again may be all numbers but for one name, as in 0,1,2,label.
        for place, cells in ((layout.label, labels), (layout.id, ids)):
            if place is not None and cells and layout.names[place] in map(str.strip, set(cells)):
                raise _Doubt
        return Rows(
            data,
            len(layout.features),
            self._labels(labels) if labels and self._label is not None else None,
            (ids and [None if text in missing else layout.read_id(text) for text in map(str.strip, ids)])
            or None,
        )

    def _labels(self, cells: Sequence[str]) -> list[Any]:
        if self._fields.schema.label_type is float and (values := self._plain_column(cells)):
            return values
        known = self._known_labels
        with suppress(KeyError):
            return list(map(known.__getitem__, cells))
        for cell in dict.fromkeys(cells):
            known[cell] = self._layout.read_label(
                "" if cell.strip() in self._fields.missing else cell.strip()
            )
        return list(map(known.__getitem__, cells))
