"""Weka's ARFF: a declaration per column, then dense or sparse rows."""

import re
from typing import NamedTuple

from onlearn._text import counted
from onlearn.client.batches import Sample
from onlearn.io.cells import Kind
from onlearn.io.column_roles import ColumnRoles
from onlearn.io.errors import BadRow, Note
from onlearn.io.fields import SharedFields
from onlearn.io.lines import Lines
from onlearn.io.numbers import NUMBER, Numbers

_TOKEN = re.compile(
    r"""\s*+(?:'((?:[^'\\]|\\.)*+)'|"((?:[^"\\]|\\.)*+)"|([{},])|(%.*|$)|([^\s{},%'"][^\s{},%]*+))"""
)
_ESCAPE = re.compile(r"\\(.)")
_ESCAPED = {"n": "\n", "r": "\r", "t": "\t"}
_KINDS: dict[str, Kind] = {
    "numeric": "number",
    "real": "number",
    "integer": "number",
    "string": "text",
    "date": "text",
}


class _Token(NamedTuple):
    text: str
    bare: bool = True


_OPEN, _CLOSE, _COMMA, _MISSING = map(_Token, "{},?")


class _Attribute(NamedTuple):
    name: str
    kind: Kind
    # In their declared order, if the column is nominal.
    values: dict[str, None]

    @property
    def left_out(self) -> str:
        """What a sparse row means by not listing it."""
        return next(iter(self.values), "0" if self.kind == "number" else "")


class Arff:
    def __init__(self, lines: Lines, fields: SharedFields, note: Note) -> None:
        self._lines, self._missing = lines, fields.missing
        self._attributes: list[_Attribute] = []
        while (tokens := self._next_tokens()) and (keyword := tokens[0].text.lower()) != "@data":
            if keyword == "@attribute":
                self._attributes.append(_attribute(tokens))
            elif keyword != "@relation":
                raise BadRow("before @data, each line must be @relation, @attribute or a % comment")
        if not tokens or not self._attributes:
            raise BadRow("an ARFF file needs @attribute lines, and then @data")
        self._layout = layout = ColumnRoles([each.name for each in self._attributes], fields, note, True)
        kinds: dict[int, Kind | None] = {
            place: layout.settled_kind(place) or self._attributes[place].kind for place in layout.features
        }
        dates = {place: fields.date_reader([], tuple) for place, kind in kinds.items() if kind == "date"}
        layout.prepare(kinds, Numbers(), dates, declared_labels=True)

    def read(self) -> Sample | None:
        """None at the end."""
        if not (tokens := self._next_tokens()):
            return None
        weight = None
        if len(tokens) > 3 and (tokens[-3], tokens[-1]) == (_OPEN, _CLOSE):
            if not NUMBER.fullmatch(tokens[-2].text):
                raise BadRow("the weight in braces at the end of the row must be a number")
            weight, tokens = float(tokens[-2].text), tokens[: -4 if tokens[-4] == _COMMA else -3]
        cells = self._sparse(tokens) if tokens[:1] == [_OPEN] else self._dense(tokens)
        for place, (cell, attribute) in enumerate(zip(cells, self._attributes, strict=True)):
            if attribute.values and cell not in attribute.values and cell not in self._missing:
                raise BadRow(
                    f"{cell[:40]!r} is not among the column's declared values; add it to its @attribute line",
                    self._layout.column(place),
                )
        return self._layout.sample(cells, self._missing, weight)

    def _next_tokens(self) -> list[_Token]:
        while (line := self._lines.begin_row()) is not None:
            if tokens := _tokens(line):
                return tokens
        return []

    def _dense(self, tokens: list[_Token]) -> list[str]:
        width = len(self._attributes)
        groups = _groups(tokens) if _COMMA in tokens else [[token] for token in tokens]
        if len(groups) == width + 1 and not groups[-1]:
            groups.pop()
        if len(groups) != width:
            raise BadRow(
                f"the row has {counted(len(groups), 'value')} for {counted(width, 'attribute')}; "
                "write ? for a missing one, and put quotes around one that holds a comma",
                self._layout.column(min(len(groups), width)),
            )
        return [_cell(group) for group in groups]

    def _sparse(self, tokens: list[_Token]) -> list[str]:
        form = "a sparse row looks like {0 1.5, 3 yes}, with each column's number once, counted from 0"
        if len(tokens) < 2 or tokens[-1] != _CLOSE:
            raise BadRow(form)
        given: dict[int, str] = {}
        for group in filter(None, _groups(tokens[1:-1])):
            index = group[0].text
            place = int(index) if index.isdecimal() and len(index) < 10 else -1
            if len(group) < 2 or not 0 <= place < len(self._attributes) or place in given:
                raise BadRow(form, f"entry {len(given) + 1}")
            given[place] = _cell(group[1:])
        return [given.get(place, each.left_out) for place, each in enumerate(self._attributes)]


def _tokens(line: str) -> list[_Token]:
    tokens: list[_Token] = []
    position = 0
    while match := _TOKEN.match(line, position):
        single, double, mark, end, word = match.groups()
        if end is not None:
            return tokens
        if mark or word:
            tokens.append(_Token(mark or word))
        else:
            text = _ESCAPE.sub(lambda escape: _ESCAPED.get(escape[1], escape[1]), single or double or "")
            tokens.append(_Token(text, bare=False))
        position = match.end()
    raise BadRow(
        "a quote is not closed; write a quote inside a value as \\'", f"column {tokens.count(_COMMA) + 1}"
    )


def _groups(tokens: list[_Token]) -> list[list[_Token]]:
    groups: list[list[_Token]] = [[]]
    for token in tokens:
        if token == _COMMA:
            groups.append([])
        else:
            groups[-1].append(token)
    return groups


def _cell(group: list[_Token]) -> str:
    return "" if group == [_MISSING] else " ".join(token.text for token in group)


def _attribute(tokens: list[_Token]) -> _Attribute:
    if len(tokens) > 2 and (name := tokens[1].text):
        if len(tokens) > 4 and (tokens[2], tokens[-1]) == (_OPEN, _CLOSE):
            inner = tokens[3:-1]
            groups = _groups(inner) if _COMMA in inner else [[token] for token in inner]
            return _Attribute(name, "category", dict.fromkeys(map(_cell, filter(None, groups))))
        if kind := _KINDS.get(tokens[2].text.lower()):
            return _Attribute(name, kind, {})
    raise BadRow(
        "@attribute needs a name, in quotes if it has spaces, and then numeric, string, date or {its, values}"
    )
