"""LIBSVM: a label, then `index:value` for each feature that is not 0."""

import math
import re
from collections.abc import Callable, Iterable
from typing import Any

from onlearn._text import option
from onlearn.client.batches import WIDEST_FILLED_RECORD, Sample
from onlearn.io.errors import BadRow, Note
from onlearn.io.fields import SharedFields
from onlearn.io.lines import Lines
from onlearn.io.numbers import Numbers
from onlearn.protocol.limits import Limits

_INDEX = re.compile(r"(?<!\S)(\d{1,9}):", re.ASCII)


class Libsvm:
    """`preview` gives the lines by which to judge the width: all of a file, or the first of a pipe."""

    def __init__(
        self, lines: Lines, fields: SharedFields, note: Note, preview: Callable[[], Iterable[str]]
    ) -> None:
        self._lines, self._fields, self._numbers = lines, fields, Numbers()
        if fields.shape is str:
            raise BadRow("LIBSVM files hold numbers; use the extractor vector or record")
        self._read_label = fields.label_reader(self._numbers)
        lowest, highest = 1, 0
        for line in preview():
            if indices := [int(index) for index in _INDEX.findall(line.partition("#")[0])]:
                lowest, highest = min(lowest, *indices), max(highest, *indices)
        if lowest == 0 and not fields.zero_based:
            note(
                "its features are counted from 0; "
                f"pass {option('zero_based', True)} for files like it that lack feature 0"
            )
            fields.zero_based = True
        self._first = 0 if fields.zero_based else 1
        needed = max(highest + 1 - self._first, 1)
        if fields.shape is list:
            fields.width = fields.width or (
                len(fields.schema.recent[-1])
                if fields.schema.recent
                else min(needed, Limits().vector_numbers)
            )
        else:
            known = [int(name) + 1 - self._first for name in fields.kinds if _INDEX.fullmatch(f"{name}:")]
            fields.width = fields.reading.width or max(fields.width or 0, needed, *known)
        self._width = fields.width
        self._zeros: dict[str, float] = {}
        if fields.shape is dict and self._width <= WIDEST_FILLED_RECORD:
            self._zeros = {str(index + self._first): 0.0 for index in range(self._width)}
        elif fields.shape is dict:
            note("a record this wide takes the features that a row leaves out as missing, and not as 0")

    def read(self) -> Sample | None:
        """None at the end."""
        while (line := self._lines.begin_row()) is not None:
            if words := line.partition("#")[0].split():
                return self._sample(words)
        return None

    def _sample(self, words: list[str]) -> Sample:
        labelled = ":" not in words[0]
        y, column = None, 0
        values: dict[int, float] = {}
        try:
            if self._fields.needs_label:
                y = self._label(words[0] if labelled else "")
            for column in range(labelled, len(words)):
                if not words[column].startswith("qid:"):
                    self._add(words[column], values)
        except BadRow as error:
            raise BadRow(str(error), f"column {column + 1}") from None
        if self._fields.shape is dict:
            named = {str(index): None if math.isnan(value) else value for index, value in values.items()}
            return Sample(self._zeros | named, y)
        x = [0.0] * self._width
        for index, value in values.items():
            x[index - self._first] = value
        return Sample(x, y)

    def _label(self, text: str) -> Any:
        if "," in text:
            raise BadRow("the row has several labels; a model learns one a sample")
        return self._read_label(text.removeprefix("+"))

    def _add(self, word: str, values: dict[int, float]) -> None:
        if not (match := _INDEX.match(word)):
            raise BadRow("after the label, each feature must be written index:value, as in 3:0.5")
        index, text = int(match[1]), word[match.end() :]
        if index in values:
            raise BadRow(f"feature {index} is given twice; keep one")
        if index < self._first:
            raise BadRow(f"there is a feature 0, so pass {option('zero_based', True)}")
        if self._fields.shape is list and index - self._first >= self._width:
            raise BadRow(
                f"feature {index} is beyond the model's {self._width}; "
                f"teach a new model with a larger {option('width')}, or use the extractor record"
            )
        values[index] = math.nan if text and text in self._fields.missing else self._numbers.read(text)
