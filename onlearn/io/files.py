"""Tells the formats apart, and gives the samples of any of them with their places."""

import io
import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from importlib import import_module
from itertools import chain, islice
from pathlib import Path
from typing import Any, NamedTuple, Protocol

from onlearn._text import option
from onlearn.client.batches import Entry, Rows, Sample
from onlearn.io.arff import Arff
from onlearn.io.csv import TableReader
from onlearn.io.errors import BadRow, Note, Unreadable, unheard
from onlearn.io.fields import SharedFields
from onlearn.io.jsonl import JsonLines
from onlearn.io.libsvm import Libsvm
from onlearn.io.lines import BOM, Lines
from onlearn.io.numbers import Numbers
from onlearn.io.reading import Reading
from onlearn.io.schema import Schema
from onlearn.io.source import ARCHIVE, Source, name_of, opened
from onlearn.protocol.errors import Invalid

# Each has a module with `recognises` and `read`, which is imported only if a file might be of its kind.
_MEDIA = ("mail", "ink", "images")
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


class Item(NamedTuple):
    """A sample, a block of them on successive lines, or what is wrong with a row."""

    content: Sample | Entry | Rows | BadRow
    # A file and its line, or else a place in words and 0.
    name: str
    line: int = 0

    @property
    def size(self) -> int:
        return len(self.content) if type(self.content) is Rows else 1

    def place(self) -> str:
        return place(self.name, self.line, self.content.column if isinstance(self.content, BadRow) else None)


def place(name: str, line: int, column: str | None = None) -> str:
    return ", ".join(filter(None, [name, f"line {line}" if line else None, column]))


def is_passed_over(item: Item, skip_bad: bool, warn: Note) -> bool:
    """Says so, if a bad row is to be left out."""
    if passed := skip_bad and not isinstance(item.content, Unreadable):
        warn(f"{item.place()}: {item.content} (left out)")
    return passed


class _RowReader(Protocol):
    def read(self) -> Sample | Rows | None: ...


class FileReader:
    """Reads files that belong together. With `as_label`, all their samples get that label."""

    def __init__(
        self,
        schema: Schema,
        reading: Reading,
        needs_label: bool,
        as_label: Any = None,
        warn: Note = unheard,
        on_columns: Callable[[list[str]], None] = unheard,
    ) -> None:
        """`on_columns` hears the names of a table's columns, if the schema has none."""
        self._schema, self._reading = schema, reading
        self._needs_label, self._as_label, self._warn = needs_label, as_label, warn
        self._fields = SharedFields(schema, reading, needs_label and as_label is None, warn, on_columns)
        self.bytes_read = 0
        self.on_idle: Callable[[], None] = lambda: None
        # Whether there are several messages, images or files of drawings, which only their places tell apart.
        self.many_media = False

    def read(self, paths: Sequence[str]) -> Iterator[Item]:
        """An `Unreadable` ends its file."""
        for path in paths:
            for item in self._read_path(path, len(paths) > 1):
                content = item.content
                if self._as_label is not None and isinstance(content, Sample):
                    yield item._replace(content=content._replace(y=self._as_label))
                elif self._as_label is not None and isinstance(content, Rows):
                    yield item._replace(content=replace(content, ys=[self._as_label] * len(content)))
                else:
                    yield item

    def samples(self, paths: Sequence[str], skip_bad: bool) -> Iterator[tuple[Item, Sample]]:
        """One by one, each with its place. A bad row raises `Invalid`."""
        for item in self.read(paths):
            if isinstance(item.content, Rows):
                for row, sample in enumerate(item.content):
                    yield Item(sample, item.name, item.line + row), sample
            elif isinstance(item.content, Sample):
                yield item, item.content
            elif not is_passed_over(item, skip_bad, self._warn):
                raise Invalid(f"{item.place()}: {item.content}")

    def _read_path(self, path: str, several: bool) -> Iterator[Item]:
        name = name_of(path)
        try:
            if path != "-" and Path(path).is_dir():
                if not (medium := self._medium(Path(path), b"", folder=True)):
                    raise BadRow(
                        "this is a folder, and not of mail or images for such a model; name its files"
                    )
                yield from self._read_medium(medium, path, None, several=True)
                return
            with opened(path, self._count, lambda: self.on_idle()) as source:
                if medium := self._medium(Path(path), source.start, folder=False):
                    yield from self._read_medium(medium, path, source, several)
                else:
                    yield from self._read_text(path, name, source)
        except BadRow as error:
            yield Item(Unreadable(str(error)), name)

    def _count(self, size: int) -> None:
        self.bytes_read += size

    def _medium(self, path: Path, start: bytes, folder: bool) -> str | None:
        if self._reading.format:
            return self._reading.format if self._reading.format in _MEDIA else None
        if self._schema.sample_type not in (None, "message"):
            return None
        # Almost anything passes for a message, so another extractor gets one only on clear signs.
        is_mail = folder or start.startswith(b"From ") or path.suffix.lower() == ".eml"
        media = ["ink", "images", *(["mail"] if is_mail else [])]
        if self._schema.sample_type == "message":
            media = ["mail"]
        return next((name for name in media if _module(name).recognises(path, start)), None)

    def _read_medium(self, medium: str, path: str, source: Source | None, several: bool) -> Iterator[Item]:
        stream = source and io.BufferedReader(source, 1 << 16)
        extra = [self._reading.writers] if medium == "ink" else []
        read_label = self._fields.label_reader(Numbers(), any_text=True)
        module = _module(medium)
        read = module.read_attached if medium == "mail" and self._reading.attached else module.read
        items = _placed(read(Path(path), stream, *extra))
        first = list(islice(items, 2 if medium == "mail" and not (several or self._needs_label) else 0))
        self.many_media = several or len(first) > 1
        for item in chain(first, items):
            content = item.content
            if isinstance(content, Sample) and not self._needs_label:
                # A message's id is there to keep it from being learned twice, and not to have it held.
                content = content._replace(y=None, id=None)
            elif isinstance(content, Sample) and self._as_label is None:
                try:
                    if content.y is None:
                        raise BadRow(f"there is no label; give all samples one with {option('label_all')}")
                    content = content._replace(y=read_label(content.y))
                except BadRow as error:
                    content = error
            yield item._replace(content=content)

    def _read_text(self, path: str, name: str, source: Source) -> Iterator[Item]:
        if ARCHIVE.match(source.start):
            raise BadRow("this is a workbook or an archive; save it as CSV, or unpack it (only gzip is read)")
        lines = Lines(source, self._reading.encoding)
        try:
            reader = self._row_reader(path, name, lines)
        except BadRow as error:
            yield Item(Unreadable(str(error), error.column), name, lines.start)
            return
        while reader:
            content: Sample | Rows | BadRow | None
            try:
                content = reader.read()
            except BadRow as error:
                content = error
            if content is None:
                return
            yield Item(content, name, lines.start)
            if isinstance(content, Unreadable):
                return

    def _row_reader(self, path: str, name: str, lines: Lines) -> _RowReader | None:
        def remark(message: str) -> None:
            self._warn(f"{name}: {message}")

        if not lines.ahead(1):
            lines.begin_row()
            return None
        if "\0" in lines.ahead(1)[0]:
            raise BadRow(lines.not_text)
        suffix = Path(path.lower().removesuffix(".gz")).suffix
        match self._reading.format or _SUFFIXES.get(suffix) or _format_of(lines):
            case "jsonl":
                return JsonLines(lines, self._fields, remark)
            case "arff":
                return Arff(lines, self._fields, remark)
            case "libsvm":
                return Libsvm(lines, self._fields, remark, lambda: self._preview(path, lines))
            case kind:
                return TableReader(lines, self._fields, remark, "\t" if kind == "tsv" else None)

    def _preview(self, path: str, lines: Lines) -> Iterator[str]:
        if path == "-" or not Path(path).is_file():
            yield from lines.ahead(100_000)
            return
        with opened(path) as source:
            again = Lines(source, self._reading.encoding)
            while block := again.ahead(100_000):
                again.take(len(block))
                yield from block


def _module(medium: str) -> Any:
    return import_module(f"onlearn.io.{medium}")


def _placed(samples: Iterator[tuple[str, Sample]]) -> Iterator[Item]:
    try:
        for where, sample in samples:
            yield Item(sample, where)
    except Unreadable:
        raise
    except BadRow as error:
        where, _, message = str(error).partition(": ")
        yield Item(Unreadable(message), where)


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
