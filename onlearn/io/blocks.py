"""Reads many clean rows of numbers at once, straight into a packed batch.

It gives exactly what `TableReader` would give row by row, and leaves doubtful blocks to it.
Long stretches go through Arrow. Short or odd ones go through a JSON decoder, whose grammar is a part of ours.
"""

import math
import re
import struct
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import cached_property
from itertools import chain, repeat
from typing import TYPE_CHECKING, Any

import msgspec

from onlearn.client.batches import Rows
from onlearn.io.column_roles import ColumnRoles
from onlearn.io.errors import BadRow
from onlearn.io.fields import SharedFields
from onlearn.io.lines import BOM, UNDECODED, Lines
from onlearn.io.numbers import Numbers, looks_numeric
from onlearn.io.totals import may_name_total

if TYPE_CHECKING:
    from onlearn.io.bulk import ColumnParser

_MOST_ROWS, _MOST_CELLS = 32_768, 1 << 19
# Few enough to stay in the processor's cache, and enough to be worth a request of their own.
_PIECE_CELLS = 4096
# Less text than this is read before Arrow would be imported.
LONG_TEXT = 1 << 19
_decode = msgspec.json.Decoder(list[float]).decode
_NEGATIVE_ZERO = re.compile(r"-0(?![.\d])").search


class _Doubt(Exception):
    pass


def _pack(values: Sequence[float]) -> bytes:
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
        self._wait_until = self._long_from = 0
        self._is_long = False
        self._missing_numbers = any(map(looks_numeric, fields.missing))
        self._label = layout.label if fields.needs_label else None
        edge = f"{re.escape(separator)}\n"
        self._simply_quoted = re.compile(f'"(?<![^{edge}]")([^"{edge}]*+)"(?![^{edge}])')

    def take(self, lines: Lines) -> Rows | None:
        """The clean pieces that come next. An odd line thus slows only the piece that it is in."""
        if lines.taken < self._wait_until:
            return None
        self._known_labels: dict[str, Any] = {}
        if lines.taken >= self._long_from and (rows := self._take_long(lines)):
            return rows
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

    @cached_property
    def _parser(self) -> "ColumnParser":
        from onlearn.io.bulk import ColumnParser

        return ColumnParser(self._width, self._layout.features, self._separator, self._numbers.mark)

    def _take_long(self, lines: Lines) -> Rows | None:
        """As much of what has arrived as makes a batch, if it is clean."""
        text = lines.text_ahead()
        self._is_long |= len(text) >= LONG_TEXT
        with suppress(_Doubt, BadRow):
            if self._is_long and len(text) > _PIECE_CELLS and not self._missing_numbers:
                line_length = _PIECE_CELLS // (text.count("\n", 0, _PIECE_CELLS) or 1)
                end = text.find("\n", self._most * line_length) + 1 or len(text)
                rows = self._read_long(text[:end])
                lines.take_text(len(rows), left=text[end:])
                return rows
        self._long_from = lines.taken + text.count("\n")
        return None

    def _read_long(self, text: str) -> Rows:
        if not (parsed := self._parser.parse(self._unquoted(text))):
            raise _Doubt
        data, others = parsed
        self._check_others({place: column.distinct for place, column in others.items()})
        label, id = (others.get(-1 if at is None else at) for at in (self._layout.label, self._layout.id))
        rows = self._rows(data, label.distinct if label else None, id.distinct if id else None)
        return replace(
            rows,
            ys=list(map(rows.ys.__getitem__, label.places)) if label and rows.ys else None,
            ids=list(map(rows.ids.__getitem__, id.places)) if id and rows.ids else None,
        )

    def _unquoted(self, text: str) -> str:
        if not text.isascii() and (BOM in text or UNDECODED.search(text)):
            raise _Doubt
        if '"' in text:
            text = self._simply_quoted.sub(r"\1", text)
            if '"' in text:
                raise _Doubt
        return text

    def _check_others(self, others: Mapping[Any, list[str]]) -> None:
        if any(map(may_name_total, map(str.strip, others.get(0, ())))):
            raise _Doubt
        if any(any(column) for place, column in others.items() if place in self._blank):
            raise _Doubt

    def _read(self, block: list[str]) -> Rows:
        layout, separator = self._layout, self._separator
        block = self._unquoted("\n".join(block)).split("\n")
        if set(map(str.count, block, repeat(separator))) != {self._width - 1}:
            raise _Doubt
        # A line of empty cells is no sample.
        if not all(line.replace(separator, " ").strip() for line in block):
            raise _Doubt
        cells = separator.join(block).split(separator)
        others: dict[int | None, list[str]] = {place: cells[place :: self._width] for place in self._others}
        self._check_others(others)
        return self._rows(self._features(cells, len(block)), others.get(layout.label), others.get(layout.id))

    def _features(self, cells: list[str], count: int) -> bytes:
        features, width = self._layout.features, self._width
        if features == sorted(features):
            kept = cells.copy()
            for gone, place in enumerate(reversed(self._others)):
                del kept[place :: width - gone]
            if data := self._packed(kept):
                return data
        values = [0.0] * (count * len(features))
        for index, place in enumerate(features):
            values[index :: len(features)] = self._column(cells[place::width])
        return _pack(values)

    def _packed(self, cells: Sequence[str]) -> bytes | None:
        """If all are plain numbers."""
        separator, mark = self._separator, self._numbers.mark
        body = separator.join(cells)
        if self._missing_numbers or ("." in body if mark == "," else separator != "," and "," in body):
            return None
        if separator != ",":
            body = body.replace(",", ".").replace(separator, ",")
        with suppress(msgspec.DecodeError, ValueError):
            # JSON's integer zero has no sign.
            if len(values := _decode(f"[{body}]")) == len(cells) and not _NEGATIVE_ZERO(body):
                return _pack(values)
        return None

    def _plain_column(self, cells: Sequence[str]) -> list[float] | None:
        data = self._packed(cells)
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
