"""Reads the evaluation sets out of a data folder, as `(x, y)` pairs in the order of use."""

import csv
import gzip
import json
import tarfile
from pathlib import Path
from typing import Any

Pairs = list[tuple[Any, str]]


def drawings(folder: Path, name: str, part: str) -> Pairs:
    """`ink/NAME.PART.jsonl.gz`: a map with `strokes` and `label` on each line."""
    with gzip.open(folder / "ink" / f"{name}.{part}.jsonl.gz") as lines:
        return [(row["strokes"], row["label"]) for row in map(json.loads, lines)]


def messages(folder: Path, name: str, index: str) -> Pairs:
    """`mail/NAME.tar.xz`, in which each line of `NAME/INDEX.tsv` has a label and a message's path."""
    files = {}
    with tarfile.open(folder / "mail" / f"{name}.tar.xz") as archive:
        for member in archive:
            if file := archive.extractfile(member):
                files[member.name] = file.read()
    rows = (line.split("\t") for line in files[f"{name}/{index}.tsv"].decode().splitlines())
    return [(files[f"{name}/{path}"], label) for label, path in rows]


def numeric_records(folder: Path, name: str) -> Pairs:
    """`streams/NAME.csv.gz`: columns of numbers, and one called `label`."""
    with gzip.open(folder / "streams" / f"{name}.csv.gz", "rt", newline="") as lines:
        return [
            ({column: float(cell) for column, cell in row.items() if column != "label"}, row["label"])
            for row in csv.DictReader(lines)
        ]
