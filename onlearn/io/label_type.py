"""Settles the type of a new model's labels, by all the labels of its first files."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from itertools import chain
from pathlib import Path

from onlearn.client.batches import Sample
from onlearn.io.csv import TableReader
from onlearn.io.errors import BadRow, Unreadable, unheard
from onlearn.io.fields import SharedFields
from onlearn.io.jsonl import JsonLines
from onlearn.io.label_cells import MAY_BE_MISSING
from onlearn.io.labels import type_of_labels
from onlearn.io.reading import Reading
from onlearn.io.schema import Schema
from onlearn.io.source import opened
from onlearn.io.text_files import TextFile, text_of


def label_type_of(first: TextFile, later: Sequence[str], schema: Schema, reading: Reading) -> type | None:
    """None if they have no label. It stops at the first that is text, and reads of a pipe what has come.

    Whatever is wrong with the files shows when they are read in earnest.
    """
    fields = SharedFields(replace(schema, label_type=str), reading, True, unheard, unheard, True)
    # A slow pipe may have sent only its header so far.
    for least in range(2, 100) if first.is_pipe else ():
        if any(_labels(first, fields)) or len(first.lines.ahead(least, least)) < least:
            break
    labels = chain(_labels(first, fields), _labels_in(later, fields))
    return type_of_labels(chain([label], labels)) if (label := next(labels, None)) else None


def _labels_in(paths: Sequence[str], fields: SharedFields) -> Iterator[str]:
    for path in paths:
        if path != "-" and Path(path).is_file():
            with (
                suppress(BadRow, OSError),
                opened(path) as source,
                text_of(path, source, fields.reading, unheard) as text,
            ):
                yield from _labels(text, fields)


def _labels(text: TextFile, fields: SharedFields) -> Iterator[str]:
    with suppress(BadRow), text.again() as lines:
        reader = text.row_reader(lines, fields, unheard)
        if isinstance(reader, TableReader):
            yield from (cell for cell in reader.label_cells() if cell not in fields.missing | MAY_BE_MISSING)
            return
        while True:
            try:
                if not isinstance(sample := reader.read(), Sample):
                    return
            except BadRow as error:
                if isinstance(error, Unreadable):
                    return
                continue
            if isinstance(reader, JsonLines):
                # JSON says what is text, and its first label what all must be.
                yield repr(sample.y)
                return
            yield sample.y
