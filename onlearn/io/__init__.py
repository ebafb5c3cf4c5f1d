"""Reads files of samples as people save them. It needs no daemon, and prints nothing."""

import os
from collections.abc import Iterator
from functools import partial
from typing import Any

from onlearn.client.batches import NamedRow, Sample
from onlearn.io.errors import Note, unheard
from onlearn.io.files import FileReader
from onlearn.io.reading import Reading, check_choice
from onlearn.io.schema import Schema
from onlearn.protocol.errors import Invalid

__all__ = ["Schema", "read"]


def read(
    path: str | os.PathLike[str],
    schema: Schema | None = None,
    *,
    labelled: bool = True,
    label_all: Any = None,
    skip_bad: bool = False,
    warn: Note = unheard,
    **options: Any,
) -> Iterator[Sample]:
    """The samples of a file, or of a folder of mail or images. A bad row raises `Invalid`, with its place.

    Pass `labelled=False` for samples to predict, or `label_all` to give them all one label. `warn` is told
    what was left out or looks doubtful. The `options` are named after the flags of `onlearn learn`, such as
    `label="rent"` and `encoding="cp1252"`.
    """
    if not isinstance(schema := schema or Schema(), Schema):
        raise Invalid("`schema` must be a `Schema`, such as Schema('vector')")
    for name in options:
        check_choice("option", name, Reading.__dataclass_fields__)
    # The schema keeps the first table's order of columns, so that later ones follow it.
    on_columns = partial(setattr, schema, "columns")
    reader = FileReader(schema, Reading(**options), labelled, label_all, warn, on_columns)
    return (_named(sample, schema) for _, sample in reader.samples([os.fspath(path)], skip_bad))


def _named(sample: Sample, schema: Schema) -> Sample:
    if not (schema.columns and type(sample.x) is list and len(sample.x) == len(schema.columns)):
        return sample
    row = NamedRow(sample.x)
    row.columns = schema.columns
    return sample._replace(x=row)
