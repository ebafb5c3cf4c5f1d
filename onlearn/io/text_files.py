"""Tells the formats of rows apart, and opens a file of them as lines that can be looked at twice."""

import codecs
import io
import re
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Protocol

from onlearn.client.batches import Rows, Sample
from onlearn.io.arff import Arff
from onlearn.io.csv import TableReader
from onlearn.io.errors import EMPTY, BadRow, Note
from onlearn.io.fields import SharedFields
from onlearn.io.jsonl import JsonLines
from onlearn.io.libsvm import Libsvm
from onlearn.io.lines import BOM, Lines
from onlearn.io.reading import Reading
from onlearn.io.sheets import exported, is_sheet
from onlearn.io.source import ARCHIVE, Source, opened

_SUFFIXES = {
    ".csv": "csv",
    ".tsv": "csv",
    ".arff": "arff",
    ".jsonl": "jsonl",
    ".ndjson": "jsonl",
    ".json": "jsonl",
    ".libsvm": "libsvm",
    ".svm": "libsvm",
    ".svmlight": "libsvm",
}
_OPENINGS = {
    "jsonl": re.compile(r'\{\s*("|$)|\[\s*([{\[]|$)'),
    "arff": re.compile(r"@(relation|attribute)\s", re.IGNORECASE),
    "libsvm": re.compile(r"([^\s:;]++\s++)?(qid:\d++\s++)?(\d++:[-+.\deE]++\s*+)++(#|$)"),
}
_PREVIEWED_LINES = 100_000


class RowReader(Protocol):
    def read(self) -> Sample | Rows | None: ...


class TextFile:
    """`mark` is the decimal mark of a table that we wrote ourselves, between commas."""

    def __init__(
        self,
        path: str,
        source: Source,
        encoding: str,
        format: str | None,
        mark: str | None = None,
        categories: frozenset[str] = frozenset(),
    ) -> None:
        if encoding == "utf-8" and source.start.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
            encoding = "utf-32" if source.start.startswith(codecs.BOM_UTF32_LE) else "utf-16"
        self._path, self._encoding, self._mark = path, encoding, mark
        self._categories = categories
        self._format = format or _SUFFIXES.get(Path(path.lower().removesuffix(".gz")).suffix)
        self.is_pipe = path == "-" or not Path(path).is_file()
        self.lines = Lines(source, encoding)

    @contextmanager
    def again(self) -> Iterator[Lines]:
        """All of a file, or what has come of a pipe and is not yet taken."""
        if not self.is_pipe:
            with opened(self._path) as source:
                yield Lines(source, self._encoding)
        else:
            text = "".join(f"{line}\n" for line in self.lines.ahead(_PREVIEWED_LINES))
            yield Lines(Source(io.BufferedReader(io.BytesIO(text.encode(errors="replace")))))

    def row_reader(self, lines: Lines, fields: SharedFields, note: Note) -> RowReader:
        """For its `lines`, or for those of `again`."""
        least = 1
        while len(ahead := lines.ahead(_PREVIEWED_LINES, least)) >= least and _are_blank(ahead):
            least = len(ahead) + 1
            if least > _PREVIEWED_LINES:
                lines.take(len(ahead))
                least = 1
        if _are_blank(ahead):
            # Damage is the better explanation, if there is any.
            lines.begin_row()
            raise BadRow(EMPTY)
        if "\0" in ahead[0]:
            lines.begin_row()
            raise BadRow(lines.not_text)
        fields.categories = self._categories
        match self._format or _format_of(lines):
            case "jsonl":
                return JsonLines(lines, fields, note, self._preview, self.is_pipe)
            case "arff":
                return Arff(lines, fields, note)
            case "libsvm":
                return Libsvm(lines, fields, note, self._preview)
            case kind:
                separator = "," if self._mark else "\t" if kind == "tsv" else None
                return TableReader(lines, fields, note, self._preview, separator, self._mark, self.is_pipe)

    def _preview(self) -> Iterator[str]:
        with self.again() as lines:
            while block := lines.ahead(_PREVIEWED_LINES):
                lines.take(len(block))
                yield from block


@contextmanager
def text_of(path: str, source: Source, reading: Reading, note: Note) -> Iterator[TextFile]:
    with ExitStack() as held:
        if is_sheet(source.start):
            export = held.enter_context(exported(source, reading, note))
            yield TextFile(
                export.path,
                held.enter_context(opened(export.path)),
                "utf-8",
                export.format,
                export.mark,
                export.categories,
            )
        elif ARCHIVE.match(source.start):
            raise BadRow("this is an archive; unpack it (only gzip is read)")
        else:
            yield TextFile(path, source, reading.encoding, reading.format)


def _are_blank(lines: list[str]) -> bool:
    return not any(line.lstrip(BOM).strip() for line in lines)


def _format_of(lines: Lines) -> str:
    """By the first lines that are no comments."""
    least = 1
    while True:
        ahead = lines.ahead(2000, least)
        text = [line for each in ahead if (line := each.lstrip(BOM).strip()) and line[0] not in "#%"]
        if text or len(ahead) < least or len(ahead) == 2000:
            break
        least = len(ahead) + 1
    # A LIBSVM row whose features are all 0 is only a label.
    telling = next((line for line in text if not re.fullmatch(r"[-+.\d]+", line)), "")
    return next((name for name, opening in _OPENINGS.items() if opening.match(telling)), "csv")
