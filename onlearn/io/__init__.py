"""Reads files of samples as people save them. It needs no daemon, and prints nothing."""

import os
from collections.abc import Iterator
from typing import Any

from onlearn.client.batches import Sample
from onlearn.io.errors import Note, unheard
from onlearn.io.files import FileReader
from onlearn.io.reading import Reading
from onlearn.io.schema import Schema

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

    `warn` is told what was left out or looks doubtful. The `options` are those of `Reading`.
    """
    reader = FileReader(schema or Schema(), Reading(**options), labelled, label_all, warn)
    return (sample for _, sample in reader.samples([os.fspath(path)], skip_bad))
