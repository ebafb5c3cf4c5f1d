"""A backup is a zip file: an index, the `once` records, and each model as `export` gives it."""

from typing import Literal

from msgspec import Struct

from onlearn.protocol.requests import Name

INDEX = "onlearn-backup.json"
RECEIPTS = "receipts"


class Index(Struct):
    format: Literal[1]
    # The member that holds each model. A model's name is never used as a path.
    models: dict[Name, str]
