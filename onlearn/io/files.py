"""Tells the formats apart, and gives the samples of any of them with their places."""

import io
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from importlib import import_module
from itertools import chain, islice
from pathlib import Path
from typing import Any, NamedTuple

from onlearn._text import option, to_json
from onlearn.client.batches import Entry, Rows, Sample
from onlearn.io.errors import BadRow, Note, Unreadable, unheard
from onlearn.io.fields import SharedFields
from onlearn.io.label_type import label_type_of
from onlearn.io.numbers import Numbers
from onlearn.io.reading import Reading
from onlearn.io.schema import Schema
from onlearn.io.sheets import refuse_partitioned
from onlearn.io.source import Source, name_of, opened
from onlearn.io.text_files import text_of
from onlearn.protocol.errors import Invalid

# Each has a module with `recognises` and `read`, which is imported only if a file might be of its kind.
_MEDIA = ("mail", "ink", "images")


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
        self._fields = SharedFields(
            schema, reading, needs_label and as_label is None, warn, on_columns, needs_label
        )
        self.bytes_read = 0
        self.on_idle: Callable[[], None] = lambda: None
        # Whether there are several messages, images or files of drawings, which only their places tell apart.
        self.many_media = False
        self._has_named_drawings = False

    @property
    def id_name(self) -> str | None:
        """What the files so far call their ids."""
        return self._fields.id_name or ("id" if self._has_named_drawings else None)

    def read(self, paths: Sequence[str]) -> Iterator[Item]:
        """An `Unreadable` ends its file."""
        for done, path in enumerate(paths, 1):
            for item in self._read_path(path, len(paths) > 1, paths[done:]):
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

    def _read_path(self, path: str, several: bool, later: Sequence[str]) -> Iterator[Item]:
        name = name_of(path)
        try:
            if path != "-" and Path(path).is_dir():
                refuse_partitioned(Path(path))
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
                    yield from self._read_text(path, source, later)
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
        extra = [self._reading.writers, self._schema.takes_lines] if medium == "ink" else []
        read_label = self._fields.label_reader(Numbers(), any_text=True)
        module = _module(medium)
        read = module.read_attached if medium == "mail" and self._reading.attached else module.read
        items = _placed(read(Path(path), stream, *extra))
        first = list(islice(items, 2 if medium == "mail" and not (several or self._needs_label) else 0))
        self.many_media = several or len(first) > 1
        for item in chain(first, items):
            content = item.content
            if isinstance(content, Sample) and not self._needs_label:
                # A message's or an image's id only keeps it from being learned twice. A drawing's is a name.
                content = content._replace(y=None, id=content.id if medium == "ink" else None)
                self._has_named_drawings |= content.id is not None
            elif isinstance(content, Sample) and self._as_label is None:
                try:
                    if content.y is None:
                        raise BadRow(f"there is no label; give all samples one with {option('label_all')}")
                    content = content._replace(y=read_label(_written(content.y)))
                except BadRow as error:
                    content = error
            yield item._replace(content=content)

    def _read_text(self, path: str, source: Source, later: Sequence[str]) -> Iterator[Item]:
        name = name_of(path)

        def remark(message: str) -> None:
            self._warn(f"{name}: {message}")

        with text_of(path, source, self._reading, remark) as text:
            try:
                if self._fields.needs_label and self._schema.label_type is None:
                    self._schema.label_type = label_type_of(text, later, self._schema, self._reading)
                reader = text.row_reader(text.lines, self._fields, remark)
            except BadRow as error:
                yield Item(Unreadable(str(error), error.column), name, text.lines.taken and text.lines.start)
                return
            while True:
                content: Sample | Rows | BadRow | None
                try:
                    content = reader.read()
                except BadRow as error:
                    content = error
                if content is None:
                    return
                yield Item(content, name, text.lines.start)
                if isinstance(content, Unreadable):
                    return


def _written(label: Any) -> str:
    """A file of drawings may have a number or a boolean where a table has its text."""
    if isinstance(label, list | dict):
        raise BadRow("a label must be text, a number or a boolean")
    return label if isinstance(label, str) else to_json(label)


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
